"""What each key of target format 2 allows, and what it objects to."""

import pytest

import legalize
from legalize.targets.catalog import find_target
from tests.command import assert_bad_input, run
from tests.support import as_model


@pytest.fixture
def target_file(tmp_path):
    def write(text, opset=13, version=2, name="npu.toml"):
        (tmp_path / name).write_text(f"format = {version}\nopset = {opset}\n{text}\n")
        return tmp_path / name

    return write


def conv(attributes, kernel="3,3", image="8,8"):
    shape = ",".join("?" * (2 + len(image.split(","))))
    return f"g (float[1,2,{image}] x, float[2,2,{kernel}] w) => (float[{shape}] y) {{ y = Conv{attributes}(x, w) }}"


def unary(node, constants="", shape="2,3,4", result="?,?,?"):
    return f"g (float[{shape}] x) => (float[{result}] y) <{constants}> {{ y = {node} }}".replace("<>", "")


def added(left, right):
    return f"g (float[{left}] a, float[{right}] b) => (float[?,?,?] y) {{ y = Add(a, b) }}"


def sliced(step):
    constants = f"int64[1] s = {{0}}, int64[1] e = {{4}}, int64[1] a = {{-1}}, int64[1] t = {{{step}}}"
    return unary("Slice(x, s, e, a, t)", constants)


CONV = (
    'Conv = { rank = 4, attributes = { kernel_shape = { max = 3 }, strides = [1, 2], pads = "symmetric" } }'
)
SLICE = 'Slice = { attributes = ["starts", "ends", "axes"] }'
LIVE_SLICE = "g (float[4] x, int64[1] e) => (float[?] y) <int64[1] s = {0}> { y = Slice(x, s, e) }"
TWO_CONVS = (
    '[[ops.Conv]]\nrank = 4\nattributes = ["strides"]\n[[ops.Conv]]\nrank = 3\nattributes = ["dilations"]'
)


@pytest.mark.parametrize(
    ("entry", "model", "codes"),
    [
        (CONV, conv("<strides = [2,1], pads = [1,0,1,0], dilations = [1,1], group = 1>"), []),
        (CONV, conv("", "5,1"), ["attribute"]),
        (CONV, conv("<strides = [1,3]>"), ["attribute"]),
        (CONV, conv("<pads = [1,1,0,0]>"), ["attribute"]),
        (CONV, conv("<dilations = [2,2]>"), ["attribute"]),
        (CONV, conv("", "3", "8"), ["rank"]),
        (
            'Conv = { attributes = { auto_pad = "*", pads = "symmetric" } }',
            conv('<auto_pad = "SAME_UPPER">'),
            [],
        ),
        (
            'Conv = { attributes = { auto_pad = "*", pads = "symmetric" } }',
            conv('<auto_pad = "SAME_UPPER">', "2,2"),
            ["attribute"],
        ),
        ('Conv = { required = ["strides"] }', conv(""), ["missing-attribute"]),
        ("Conv = { inputs = { W = { constant = true } } }", conv(""), []),
        ("Conv = { inputs = { X = { constant = true } } }", conv(""), ["constant"]),
        ("Conv = { inputs = { W = { rank = 3 } } }", conv(""), ["rank"]),
        ('Conv = { inputs = { W = { dtypes = ["float16"] } } }', conv(""), ["dtype"]),
        ("Conv = { inputs = { X = { static = true } } }", conv("", image="H,8"), ["static"]),
        ("Conv = { versions = [1, 11] }", conv(""), []),
        ("Conv = { versions = 1 }", conv(""), ["operator"]),
        (TWO_CONVS, conv("<strides = [2,2]>"), []),
        (TWO_CONVS, conv("<dilations = [2]>", "3", "8"), []),
        (TWO_CONVS, conv("<dilations = [2,2]>"), ["attribute"]),
        ("Softmax = { attributes = { axis = -1 } }", unary("Softmax<axis = 2>(x)"), []),
        ("Softmax = { attributes = { axis = 2 } }", unary("Softmax(x)"), []),
        ("Softmax = {}", unary("Softmax<axis = 2>(x)"), []),
        ("Softmax = { attributes = { axis = { max = 1 } } }", unary("Softmax(x)"), ["attribute"]),
        ("ReduceMean = { attributes = { axes = [1, 2] } }", unary("ReduceMean<axes = [-1]>(x)"), []),
        ("ReduceMean = { attributes = { axes = [1, 2] } }", unary("ReduceMean(x)"), ["attribute"]),
        ("ReduceMean = { attributes = { keepdims = false } }", unary("ReduceMean(x)"), ["attribute"]),
        ("LeakyRelu = { attributes = { alpha = 0.1 } }", unary("LeakyRelu<alpha = 0.1>(x)"), []),
        ("LeakyRelu = { attributes = { alpha = 0.1 } }", unary("LeakyRelu(x)"), ["attribute"]),
        (
            "Clip = { attributes = { min = 0, max = 6 } }",
            unary("Clip(x, a, b)", "float a = {0}, float b = {6}"),
            [],
        ),
        (
            "Clip = { attributes = { min = 0 } }",
            unary("Clip(x, a, b)", "float a = {0}, float b = {6}"),
            ["attribute"],
        ),
        (SLICE, sliced(1), []),
        (SLICE, sliced(2), ["attribute"]),
        (SLICE, LIVE_SLICE, ["constant"]),
        (SLICE[:-1] + ", inputs = { ends = { constant = false } } }", LIVE_SLICE, []),
        ('Slice = { attributes = ["*"] }', LIVE_SLICE, []),
        ("Concat = {}", unary("Concat<axis = 1>(x, x)"), []),
        (
            'MaxPool = { attributes = ["*"], outputs = 1 }',
            "g (float[1,1,4] x) => (float[1,1,3] y, int64[1,1,3] i) { y, i = MaxPool<kernel_shape = [2]>(x) }",
            ["outputs"],
        ),
    ],
)
def test_an_entry(target_file, entry, model, codes):
    path = target_file(entry if entry.startswith("[") else f"[ops]\n{entry}")
    assert [each.code for each in legalize.check(as_model(model, 13), path)] == codes


LEVELS = ["none", "scalar", "channel", "unidirectional", "full"]


@pytest.mark.parametrize(
    ("model", "least"),
    [
        (added("N,3,4", "N,3,4"), "none"),
        (added("1", "N,3,4"), "scalar"),
        (added("N,3,4", "3,1"), "channel"),
        (added("N,3,4", "4"), "unidirectional"),
        (added("N,3,1", "4"), "full"),
        (added("3,4", "1,1,1"), "full"),
    ],
)
def test_each_kind_of_broadcast_includes_those_before_it(target_file, model, least):
    paths = {
        level: target_file(f'[ops]\nAdd = {{ broadcast = "{level}" }}', name=f"{level}.toml")
        for level in LEVELS
    }
    legal = [level for level, path in paths.items() if not legalize.check(as_model(model, 13), path)]
    assert legal == LEVELS[LEVELS.index(least) :]


RESHAPE = unary("Reshape(x, s)", "int64[5] s = {1, 1, 2, 3, 4}", result="1,1,2,3,4")
GATHER = "g (float[4] x, int64[2] i) => (float[2] y) { y = Gather(x, i) }"


@pytest.mark.parametrize(
    ("keys", "model", "codes"),
    [
        ('dtypes = ["float32"]', RESHAPE, []),
        ('dtypes = ["float32"]\nparameter_dtypes = ["int32"]', RESHAPE, ["dtype"]),
        ('dtypes = ["float32"]', GATHER, ["dtype"]),
        ('dtypes = ["float32"]', unary("Gather(x, i)", "int64[1] i = {1}"), []),
        ('input_dtypes = ["float32"]', GATHER, ["input-dtype"]),
        ("max_rank = 5", RESHAPE, []),
        ("max_rank = 4", RESHAPE, ["max-rank"]),
        ("static_shapes = true", added("N,3,4", "4"), ["static"]),
    ],
)
def test_a_key_of_the_file(target_file, keys, model, codes):
    path = target_file(f"other_ops = true\n{keys}")
    assert [each.code for each in legalize.check(as_model(model, 13), path)] == codes


def test_static_shapes_ask_for_the_flag(target_file):
    path, model = target_file("other_ops = true\nstatic_shapes = true"), as_model(added("N,3,4", "4"), 13)
    with pytest.raises(legalize.UnsupportedError, match="--input-shape a:1,3,4"):
        legalize.legalize(model, path)
    assert legalize.legalize(model, path, input_shapes={"a": [2, 3, 4]}).report.verdict == "matched"


@pytest.mark.parametrize(
    ("text", "model", "codes"),
    [
        (f"[ops]\n{SLICE}", sliced(2), []),
        (f"[ops]\n{SLICE}", LIVE_SLICE, []),
        ('dtypes = ["float32"]\n[ops]\nReshape = {}', RESHAPE, ["dtype"]),
        ("[ops]\nConv = {}", conv("<group = 1>"), ["attribute"]),
        ('[ops]\nAdd = { limits = ["implicit-broadcast"] }', added("2,3,4", "4"), ["implicit-broadcast"]),
        (
            'extends = "opset@13"\n[ops]\nPad = { attributes = ["mode"] }',
            unary("Pad(x, p, v)", "int64[6] p = {0,0,0,1,1,1}, float v = {2}"),
            [],
        ),
    ],
)
def test_format_1_keeps_its_meaning_and_can_be_printed_in_format_2(target_file, tmp_path, text, model, codes):
    path = target_file(text, version=1)
    (tmp_path / "new.toml").write_text(run("targets", path, "--toml").out)
    for each in (path, tmp_path / "new.toml"):
        assert [found.code for found in legalize.check(as_model(model, 13), each)] == codes


def test_a_format_1_file_keeps_and_lifts_what_a_built_in_target_now_has_as_data(target_file):
    def faults(entry, model):
        path = target_file(f'extends = "mxnet@1.4"\n[ops]\nConv = {entry}', opset=9, version=1)
        return [each for each in legalize.check(as_model(model), path) if each.op == "Conv"]

    line, same = (
        conv("<kernel_shape = [3]>", "3", "8"),
        conv('<kernel_shape = [3,3], auto_pad = "SAME_UPPER">'),
    )
    relisted = '{ attributes = ["auto_pad", "pads"] }'
    assert faults(relisted, line)
    assert faults(relisted, same)
    assert not faults('{ without_limits = ["conv-1d"] }', line)
    assert not faults('{ without_limits = ["same-padding"] }', same)
    assert faults(
        '{ without_limits = ["conv-1d"] }', conv("<kernel_shape = [1,1,1,1]>", "1,1,1,1", "2,2,2,2")
    )


def test_every_constraint_reads_back_the_same(target_file, tmp_path):
    path = target_file(f"""max_rank = 4\nstatic_shapes = true\ntolerance = 0.03\ninput_dtypes = ["float32"]
        [ops]\n{SLICE}
        Pad = {{ attributes = {{ mode = ["edge", "reflect"], pads = {{ max = 3, symmetric = true }} }} }}
        Elu = {{ attributes = {{ alpha = {{ min = 0.5 }} }}, rank = [2, 4], versions = 6, outputs = 1 }}
        {TWO_CONVS}\ninputs = {{ W = {{ constant = true, static = true, rank = 3, dtypes = ["float32"] }} }}""")
    (tmp_path / "copy").mkdir()
    (copy := tmp_path / "copy" / path.name).write_text(run("targets", path, "--toml").out)
    assert find_target(copy) == find_target(path)
    assert "rank: 3" in run("targets", path).out


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("[ops]\nConv = { attributes = { stride = 1 } }", "Did you mean 'strides'?"),
        ('[ops]\nConv = { attributes = { strides = "2" } }', "ops.Conv.attributes.strides must be a number"),
        ("[ops]\nConv = { attributes = { auto_pad = 1 } }", "must be a string"),
        ("[ops]\nConv = { attributes = { strides = [[1, 2]] } }", "must be a number"),
        ("[ops]\nConv = { attributes = { strides = { maximum = 2 } } }", "Did you mean 'max'?"),
        ("[ops]\nConv = { attributes = { strides = { min = 3, max = 2 } } }", "allows nothing"),
        ('[ops]\nConv = { attributes = { strides = "symmetric" } }', "only pads can be symmetric"),
        ('[ops]\nConv = { attributes = { pads = "symetric" } }', "symmetric"),
        ("[ops]\nConv = { rank = 4.5 }", "ops.Conv.rank must be a whole number"),
        ("[ops]\nConv = { inputs = { weight = {} } }", "ops.Conv.inputs has the unknown name 'weight'"),
        ("[ops]\nConv = { inputs = { W = true } }", "must be a table"),
        ("[ops]\nConv = { inputs = { W = { const = true } } }", "Did you mean 'constant'?"),
        ('[ops]\nAdd = { broadcast = "chanel" }', "Did you mean 'channel'?"),
        ('[ops]\nRelu = { broadcast = "none" }', "Relu has no operands that broadcast"),
        ("[ops]\nRelu = []", "must be a table"),
        ('[ops]\n"acme::Op" = { rank = 4 }', "an op of another domain"),
        ("[ops]\nRelu = {}\nmax_rank = 4", "belongs above the first [table]"),
        ("max_rank = 0\n[ops]", "max_rank must be from 1"),
        ("tolerance = 3\n[ops]", "tolerance must be from 0"),
    ],
)
def test_a_mistake_is_named(target_file, text, saying):
    assert_bad_input(run("targets", target_file(text)), saying)


@pytest.mark.parametrize(
    "text", ["max_rank = 4\n[ops]", "[ops]\nConv = { rank = 4 }", TWO_CONVS, f"[ops]\n{CONV}"]
)
def test_format_2_must_be_asked_for(target_file, text):
    assert_bad_input(run("targets", target_file(text, version=1)), "Put `format = 2` at the top")
