"""The tables of a target file that rule out a form of an op, or two ops as neighbours."""

import pytest

import legalize
from legalize._backports import tomllib
from legalize.targets.catalog import find_target
from legalize.targets.files import amended
from legalize.targets.writing import table_lines
from tests.command import UNFIXABLE, run
from tests.support import as_model, assert_legalizes, assert_refused, fired


@pytest.fixture
def extending(tmp_path):
    def write(tables, base="opset@17", name="mine.toml"):
        (tmp_path / name).write_text(f'format = 2\nextends = "{base}"\n{tables}')
        return tmp_path / name

    return write


def forbid(op, features=""):
    return f'[[forbid]]\nop = "{op}"\n' + features.replace("; ", "\n") + "\n"


def one(node, inputs="float[2,3,4] x", output="float[2,3,4]"):
    return f"g ({inputs}) => ({output} y) {{ {node} }}"


WEIGHT = "w = Constant<value = float[2,2,2] {1, 2, 3, 4, -1, 2, -3, 5}>()"
FORMS = {  # the op, its features, a model that has them all, and one that lacks one
    "whole op": ("Softplus", "", one("y = Softplus(x)"), one("y = Relu(x)")),
    "conjunction": (
        "Conv",
        "rank = 3; attributes = { dilations = { min = 2 } }",
        one(f"{WEIGHT} y = Conv<dilations = [2]>(x, w)", "float[1,2,7] x", "float[1,2,5]"),
        one(f"{WEIGHT} y = Conv(x, w)", "float[1,2,7] x", "float[1,2,6]"),
    ),
    "asymmetric": (
        "Conv",
        'attributes = { pads = "asymmetric" }',
        one(f"{WEIGHT} y = Conv<pads = [0, 1]>(x, w)", "float[1,2,7] x", "float[1,2,7]"),
        one(f"{WEIGHT} y = Conv<pads = [1, 1]>(x, w)", "float[1,2,7] x", "float[1,2,8]"),
    ),
    "axis": ("Softmax", "attributes = { axis = -2 }", one("y = Softmax<axis = 1>(x)"), one("y = Softmax(x)")),
    "not the default": (
        "Elu",
        'attributes = { alpha = "*" }',
        one("y = Elu<alpha = 0.5>(x)"),
        one("y = Elu<alpha = 1.0>(x)"),
    ),
    "exact list": (
        "ReduceSum",
        "attributes = { axes = { exactly = [0, 2] } }",
        one("a = Constant<value_ints = [0, -1]>() y = ReduceSum(x, a)", output="float[1,3,1]"),
        one("a = Constant<value_ints = [0]>() y = ReduceSum(x, a)", output="float[1,3,4]"),
    ),
    "omitted": (
        "MaxPool",
        'omitted = ["strides"]',
        one("y = MaxPool<kernel_shape = [1]>(x)"),
        one("y = MaxPool<kernel_shape = [1], strides = [1]>(x)"),
    ),
    "written": ("Softmax", 'written = ["axis"]', one("y = Softmax<axis = -1>(x)"), one("y = Softmax(x)")),
    "dtype": ("Abs", 'dtypes = ["int32"]', one("y = Abs(x)", "int32[3] x", "int32[3]"), one("y = Abs(x)")),
    "rank": (
        "Tanh",
        "max_rank = { min = 3 }",
        one("y = Tanh(x)"),
        one("y = Tanh(x)", "float[3] x", "float[3]"),
    ),
    "broadcast": (
        "Add",
        'broadcast = "channel"',
        one("y = Add(x, z)", "float[2,3,4] x, float[4] z"),
        one("y = Add(x, z)", "float[2,3,4] x, float z"),
    ),
    "computed input": (
        "PRelu",
        "inputs = { slope = { constant = false } }",
        one("y = PRelu(x, s)", "float[2,3,4] x, float[1] s"),
        one("s = Constant<value_floats = [0.5]>() y = PRelu(x, s)"),
    ),
    "sizes": (
        "Softplus",
        "inputs = { X = { shape = [2, 3, 4] } }",
        one("y = Softplus(x)"),
        one("y = Softplus(x)", "float[3] x", "float[3]"),
    ),
    "arity": ("Sum", "arity = 3", one("y = Sum(x, x, x)"), one("y = Sum(x, x)")),
    "limit": (
        "Softmax",
        'limits = ["negative-axis"]',
        one("y = Softmax<axis = -2>(x)"),
        one("y = Softmax<axis = 1>(x)"),
    ),
}


@pytest.mark.parametrize(("op", "features", "inside", "outside"), FORMS.values(), ids=FORMS)
def test_a_node_with_all_the_features_is_mended_and_any_other_left(extending, op, features, inside, outside):
    target = extending(forbid(op, features))
    assert assert_legalizes(inside, target, opset=17).report.changed
    assert legalize.check(as_model(outside, 17), target) == []


def test_a_version_that_is_ruled_out_moves_the_opset(extending):
    result = assert_legalizes(one("y = Relu(x)"), extending(forbid("Relu", "versions = 14")), opset=17)
    assert (result.model.opset_import[0].version, result.model.graph.node[0].op_type) == (13, "Relu")


def test_an_op_of_another_domain_can_be_ruled_out(extending):
    assert_refused(UNFIXABLE, extending(forbid("acme::Magic")), "no Magic of domain acme")


def test_a_refusal_names_the_form(extending):
    source = one("y = NonZero(x)", output="int64[3,N]")
    assert_refused(
        source, extending(forbid("NonZero", "rank = 3")), "rules out NonZero with rank = 3", opset=17
    )


PAIR = "g (float[2,3] x) => (float[2,3] y) { t = Tanh(x) y = Relu(t) }"
BARRIER = '[[barrier]]\nafter = "Tanh"\nbefore = "Relu"\n'


@pytest.mark.parametrize(
    ("through", "rule"),
    [
        ([], "barrier-of-identity"),
        (["Identity"], "barrier-of-reshape"),
        (["Identity", "Reshape"], "barrier-of-negations"),
        (["Identity", "Reshape", "Neg"], "barrier-of-copy"),
    ],
)
def test_a_barrier_is_of_the_cheapest_kind_that_counts(extending, through, rule):
    target = extending(f"{BARRIER}through = {through}\n" + forbid("Max") + forbid("Clip"))
    assert_legalizes(PAIR, target, opset=17, rule=rule)


def test_a_barrier_for_shared_tensors_leaves_the_others(extending):
    target = extending(f"{BARRIER}shared = true")
    assert legalize.check(as_model(PAIR, 17), target) == []
    result = assert_legalizes(PAIR.replace("y)", "y, float[2,3] t)"), target, opset=17)
    assert fired(result) == {"barrier-of-identity"}


def test_a_barrier_with_lists_holds_for_each_pair(extending):
    target = extending('[[barrier]]\nafter = ["Exp", "Tanh"]\nbefore = ["Relu", "Abs"]')
    assert len(find_target(target).barriers) == 4
    assert_legalizes(PAIR, target, opset=17, rule="barrier-of-identity")


def test_tables_add_up_and_read_back_the_same(extending, tmp_path):
    extending(forbid("Erf") + BARRIER, "mxnet@1.9", "base.toml")
    path = extending("".join(forbid(op, features) for op, features, *_ in FORMS.values()), "base.toml")
    (tmp_path / "copy.toml").write_text(run("targets", path, "--toml").out)
    target, copy = find_target(path), find_target(tmp_path / "copy.toml")
    assert (len(target.forms), len(target.barriers)) == (len(FORMS) + 1, 1)
    assert (copy.forms, copy.barriers) == (target.forms, target.barriers)
    assert "Relu right after Tanh" in run("targets", path).out


def test_amending_in_memory_is_extending(extending):
    tables = "opset = 13\n" + forbid("Conv", "rank = 3") + BARRIER
    in_memory, read = amended(find_target("opset@17"), tomllib.loads(tables)), find_target(extending(tables))
    assert (in_memory.opset, in_memory.ops, in_memory.exceptions) == (13, read.ops, read.exceptions)


def test_a_comment_stays_a_comment():
    lines = table_lines("forbid", {"op": "Erf"}, 'node "a"\n[[forbid]]\rop = "Add"\x1b[2J\x00 é')
    assert tomllib.loads("\n".join(lines)) == {"forbid": [{"op": "Erf"}]}
    assert all(line.isascii() and line.isprintable() for line in lines)


@pytest.mark.parametrize(
    ("tables", "saying"),
    [
        ('[forbid]\nop = "Add"', "write [[forbid]]"),
        ("[[forbid]]\nrank = 2", "lacks the key 'op'"),
        (forbid("Cnv"), "Conv"),
        (forbid("Conv", "rang = 2"), "rank"),
        (forbid("Conv", "attributes = { stride = 2 }"), "strides"),
        (forbid("Conv", 'attributes = { pads = "symmetric" }'), "asymmetric"),
        (forbid("Conv", "attributes = { pads = { exactly = 1 } }"), "must have a list"),
        (forbid("Conv", "inputs = { W = { shape = 3 } }"), "list of whole numbers"),
        (forbid("Conv", "inputs = { W = { static = true } }"), "static = false"),
        (forbid("Conv", "dtypes = []"), "says nothing"),
        (forbid("Conv", "opset = 11"), "belongs above"),
        (forbid("acme::Magic", "rank = 2"), "another domain"),
        ('[[barrier]]\nafter = "Conv"', "lacks the key 'before'"),
        (BARRIER + 'through = ["Identiy"]', "Identity"),
    ],
)
def test_a_mistake_gets_a_message(extending, tables, saying):
    with pytest.raises(legalize.LegalizeError, match="mine") as error:
        find_target(extending(tables))
    assert saying in str(error.value)
