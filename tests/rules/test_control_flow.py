import time

import numpy as np
import pytest

import legalize
from tests.support import as_model, assert_executes, assert_legalizes, assert_refused, fired

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2.5
BOTH_WAYS = [{"x": X}, {"x": -X - 1}, {"x": X + 1}]


def branches(then, otherwise="b = Softplus(x)", condition="", shape="N,3"):
    condition = condition or "m = ReduceMean<keepdims = 0>(x) c = Greater(m, zero)"
    return f"""
        g (float[N,3] x) => (float[{shape}] z) <float zero = {{0.5}}, int64[1] first = {{0}}> {{
            {condition}
            y = If(c) <
                then_branch = yes () => (float[{shape}] a) {{ {then} }},
                else_branch = no () => (float[{shape}] b) {{ {otherwise} }}
            >
            z = Tanh(y)
        }}"""


def loop(body="t = Add(s, x)", inputs="n, go", count="3", condition="d = Identity(c)", stacked=False):
    declared, stored = (", int64 n", "") if count == "live" else ("", f", int64 n = {{{count}}}")
    return f"""
        g (float[N,3] x{declared}) => (float[N,3] y{", float[?,N,3] all" * stacked})
            <bool go = {{1}}, float most = {{9}}, int64 three = {{3}}{stored}> {{
            y{", all" * stacked} = Loop({inputs}, x) <
                body = step (int64 i, bool c, float[N,3] s) => (bool d, float[N,3] t{", float[N,3] u" * stacked}) {{
                    {body} {condition} {"u = Neg(t)" * stacked}
                }}
            >
        }}"""


def counts(*steps):
    return [{"x": np.resize(X, (2 + step, 3)), "n": np.array(step)} for step in steps]


UNTIL_LARGE = "top = ReduceMax<keepdims = 0>(t) d = Less(top, most)"


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
def test_constant_condition(target):
    text = branches("a = Neg(x)", condition="c = Constant<value = bool {1}>()")
    assert_legalizes(text, target, opset=13, rule="inline-taken-branch")


@pytest.mark.parametrize(
    ("target", "rule"), [("mxnet", "select-between-branches"), ("caffe2", "name-branch-outputs")]
)
def test_rules_fire_inside_branches(target, rule):
    result = assert_legalizes(branches("a = HardSwish(x)"), target, opset=14, rule=rule, samples=BOTH_WAYS)
    assert all(each.verdict == "matched" for each in result.report.passes if each.rules)


def test_wrong_rule_inside_a_branch_is_caught():
    @legalize.rule("HardSwish")
    def wrong(b, node):
        return b.Relu(node.inputs[0])

    with pytest.raises(legalize.VerificationError):
        legalize.legalize(as_model(branches("a = HardSwish(x)"), 14), "caffe2", extra_rules=[wrong])


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
def test_nested_branches(target):
    inner = """
        top = ReduceMax<keepdims = 0>(x) low = Less(top, m)
        a = If(low) <
            then_branch = p () => (float[N,3] e) { e = Identity(x) },
            else_branch = q () => (float[N,3] f) { f = Transpose<perm = [0, 1]>(x) }
        >"""
    assert_legalizes(branches(inner), target, opset=11, samples=BOTH_WAYS)


GUARDED_LOG = """g (float[1,3] x, bool[1] c) => (float[1,3] y) {
    y = If(c) <
        then_branch = yes () => (float[1,3] a) { a = Log(x) },
        else_branch = no () => (float[1,3] b) { b = Tanh(x) }
    >
}"""


@pytest.mark.parametrize("target", ["mxnet@1.9", "opencv@4.14"])
def test_nothing_leaks_from_the_branch_not_taken(target):
    rows = {False: [-1, 0, np.inf], True: [1, 2, 3]}
    samples = [{"x": np.array([row], np.float32), "c": np.array([taken])} for taken, row in rows.items()]
    assert_legalizes(GUARDED_LOG, target, opset=13, rule="select-between-branches", samples=samples)


def test_branch_whose_nan_would_leak_is_refused():
    assert_refused(GUARDED_LOG, "opencv@4.6", "has no If", opset=13)


def test_branch_that_may_fail_is_not_run_regardless():
    text = branches("i = Cast<to = 7>(m) r = Gather(x, i) a = Add(x, r)")
    assert_refused(text, "mxnet", "whatever the condition")


def test_condition_on_a_size_asks_for_the_shape():
    test = "s = Shape(x) n = Gather(s, first) one = Constant<value = int64 {1}>() c = Equal(n, one)"
    text = branches("a = Neg(x)", condition=test)
    assert_refused(text, "mxnet", "--input-shape")
    assert_legalizes(text, "mxnet", input_shapes={"x": (2, 3)}, rule="inline-taken-branch")


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@11"])
def test_rules_fire_inside_functions(target):
    text = """
        <ir_version: 8, opset_import: ["" : 17, "local" : 1]>
        g (float[N,3] x) => (float[N,3] y) { h = local.act(x) y = local.act(h) }
        <domain: "local", opset_import: ["" : 17]>
        act (a) => (b) { s = HardSwish(a) b = Softmax<axis = 0>(s) }"""
    assert_legalizes(text, target)


@pytest.mark.parametrize(
    "text",
    [
        loop("f = Cast<to = 1>(i) t = Add(s, f)", stacked=True),
        loop(inputs='n, ""'),
        loop(inputs='"", go', condition="d = Less(i, three)", stacked=True),
        loop("a = Abs(s) t = Add(a, a)", count="5", condition=UNTIL_LARGE),
    ],
    ids=["stacked", "no-condition", "no-count", "early-exit"],
)
@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
def test_fixed_count(text, target):
    assert_executes(text, opset=13)
    assert_legalizes(text, target, opset=13, rule="unroll-loop" if target == "mxnet" else None)


def test_loop_is_kept_where_the_target_has_one():
    text = loop("t = HardSwish(s)", count="live", stacked=True)
    result = assert_legalizes(
        text, "caffe2", opset=14, rule="stack-by-concatenation", samples=counts(2, 1, 4)
    )
    assert "Loop" in {node.op_type for node in result.model.graph.node}


def test_loop_without_a_condition():
    text = loop(inputs='n, ""', count="live")
    assert_legalizes(text, "caffe2", rule="complete-loop-inputs", samples=counts(3, 0))


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@9"])
def test_loop_that_carries_nothing(target):
    text = """
        g (float[3,2] x) => (float[3,2] y) <int64 n = {3}, bool go = {1}> {
            y = Loop(n, go) <body = step (int64 i, bool c) => (bool d, float[2] u) {
                d = Identity(c) r = Gather(x, i) u = Tanh(r)
            }>
        }"""
    assert_legalizes(text, target, opset=13)


def test_billion_steps_are_refused_at_once():
    start = time.process_time()
    assert_refused(loop(count="1000000000"), "mxnet", "1000000000 steps")
    assert time.process_time() - start < 2


def test_open_loops_are_refused():
    assert_refused(loop(count="live"), "mxnet", "only known at run time")
    assert_refused(loop(inputs='"", go', condition=UNTIL_LARGE), "mxnet", "only known at run time")


def scan(steps, attributes, stacked):
    return f"""
        g (float[N,3] first, float[N,{steps},3] x) => (float[N,3] last, float[{stacked}] y) {{
            last, y = Scan(first, x) <
                num_scan_inputs = 1, {attributes},
                body = step (float[N,3] s, float[N,3] e) => (float[N,3] t, float[N,3] u) {{
                    a = Add(s, e) t = Tanh(a) u = Mul(t, e)
                }}
            >
        }}"""


BACKWARDS = "scan_input_axes = [-2], scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1]"


@pytest.mark.parametrize(
    ("target", "steps", "rule"),
    [
        ("mxnet", 4, "unroll-scan"),
        ("caffe2", "T", "scan-as-loop"),
        ("opset@9", "T", "count-scan-axes-from-the-front"),
    ],
)
def test_scan(target, steps, rule):
    text = scan(steps, BACKWARDS, f"N,3,{steps}")
    assert_executes(text, opset=16)
    assert_legalizes(text, target, opset=16, rule=rule)


def test_scan_of_opset_8():
    text = """
        g (float[2,3] first, float[2,4,3] x) => (float[2,3] last, float[2,4,3] y) {
            last, y = Scan("", first, x) <
                num_scan_inputs = 1, directions = [1],
                body = step (float[3] s, float[3] e) => (float[3] t, float[3] u) { t = Add(s, e) u = Neg(t) }
            >
        }"""
    assert_legalizes(text, "caffe2", opset=8, rule="scan-each-batch-row")


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@9"])
@pytest.mark.parametrize(
    ("rule", "body"),
    [
        (
            "element-of-split",
            "s = SplitToSequence<axis = 1, keepdims = 0>(x) e = SequenceAt(s, back) y = Neg(e)",
        ),
        (
            "element-of-sequence",
            "s = SplitToSequence<axis = -2>(x, two) e = SequenceAt(s, back) y = Flatten(e)",
        ),
        (
            "concat-elements",
            """a = SplitToSequence<axis = 1, keepdims = 0>(x) e = SequenceAt(a, two) n = Neg(e)
            b = SequenceInsert(a, n, back) c = SequenceErase(b, two)
            t = ConcatFromSequence<axis = -1, new_axis = 1>(c) m = MatMul(t, w) y = Flatten(m)""",
        ),
        (
            "length-of-sequence",
            """a = SequenceConstruct(x, x) n = SequenceLength(a) f = Cast<to = 1>(n)
            m = ReduceMax<axes = [1], keepdims = 0>(x) y = Mul(m, f)""",
        ),
        (
            "concat-elements",
            """a = SplitToSequence<axis = 1, keepdims = 0>(x) none = SequenceEmpty() n = SequenceLength(a)
            b = Loop(n, go, none) <
                body = step (int64 i, bool c, seq(float[N,3]) s) => (bool d, seq(float[N,3]) t) {
                    d = Identity(c) e = SequenceAt(a, i) r = Tanh(e) t = SequenceInsert(s, r)
                }
            >
            t = ConcatFromSequence<axis = 2, new_axis = 1>(b) m = MatMul(t, w) y = Flatten(m)""",
        ),
        (
            "element-of-sequence",
            """a = SplitToSequence<axis = 1, keepdims = 0>(x)
            b = SequenceMap(a) <body = each (float[N,3] e) => (float[N,3] r) { r = Tanh(e) }>
            y = SequenceAt(b, two)""",
        ),
    ],
    ids=["unbind", "uneven-split", "edits", "length", "list-in-a-loop", "map"],
)
def test_sequences(rule, body, target):
    text = f"""
        g (float[N,5,3] x, float[5,1] w) => (float[N,3] y) <int64 back = {{-1}}, int64 two = {{2}}, bool go = {{1}}> {{
            {body}
        }}"""
    assert_legalizes(text, target, opset=17, rule=rule)


def test_steps_of_a_symbolic_length():
    text = """
        g (float[T,3] x) => (float[3] y) <bool go = {1}> {
            rows = SplitToSequence<keepdims = 0>(x) n = SequenceLength(rows)
            top = ReduceMax<axes = [0], keepdims = 0>(x)
            y = Loop(n, go, top) <body = step (int64 i, bool c, float[3] s) => (bool d, float[3] t) {
                d = Identity(c) e = SequenceAt(rows, i) a = Add(s, e) t = Tanh(a)
            }>
        }"""
    assert "element-of-split" in fired(assert_legalizes(text, "caffe2", opset=13, rule="length-of-split"))


def test_sequence_that_is_an_output_is_refused():
    text = "g (float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x, x) }"
    assert_refused(text, "caffe2", "returns only tensors", opset=11)
    assert_refused(text, "caffe2", "no SequenceConstruct", opset=11, skip=["refuse-container"])


def test_sequence_that_is_an_input_is_refused():
    text = "g (seq(float[2]) s) => (float[?] y) { y = ConcatFromSequence<axis = 0>(s) }"
    assert_refused(text, "caffe2", "only known at run time", opset=11)


@pytest.mark.parametrize("target", ["caffe2", "opset@13"])
def test_optionals(target):
    text = """
        g (float[N,3] x) => (float[N,3] y, bool has) {
            o = Optional(x) has = OptionalHasElement(o) e = OptionalGetElement(o) y = Neg(e)
        }"""
    assert "presence-of-element" in fired(
        assert_legalizes(text, target, opset=18, rule="element-of-optional")
    )


def test_steps_of_nested_loops_multiply():
    inner = """t = Loop(n, go, s) <
        body = within (int64 j, bool e, float[N,3] p) => (bool f, float[N,3] q) { f = Identity(e) q = Add(p, x) }
    >"""
    assert_refused(loop(inner, count="1000"), "mxnet", "1000000 steps", opset=13)


def test_carried_values_that_change_places():
    text = """g (float[N,3] x, float[N,3] z) => (float[N,3] a, float[N,3] b) <int64 n = {3}, bool go = {1}> {
        a, b = Loop(n, go, x, z) <
            body = step (int64 i, bool c, float[N,3] s, float[N,3] t) => (bool c, float[N,3] u, float[N,3] s) {
                u = Add(s, t)
            }
        >
    }"""
    assert_legalizes(text, "caffe2", rule="copy-moved-states")
