"""Convolutions, pools, resampling and pads on targets that have few of their forms, or none."""

import pytest

from legalize.pipeline import PASSES
from tests.support import assert_legalizes

MOVING = """
Reshape = {}
Squeeze = { attributes = ["axes"] }
Unsqueeze = { attributes = ["axes"] }
Transpose = { attributes = ["perm"] }
Concat = {}
Slice = { attributes = ["starts", "ends", "axes", "steps"] }
Add = {}
Mul = {}
"""
ZERO_PAD = 'Pad = { attributes = ["pads", "constant_value"] }\n'


def having(op, rank=4, **attributes):
    listed = ", ".join(f"{name} = {constraint}" for name, constraint in attributes.items())
    return f"{op} = {{ rank = {rank}, attributes = {{ {listed} }} }}\n"


ANY, SYMMETRIC = '"*"', '"symmetric"'
PLAIN_CONV = having("Conv", kernel_shape="{ max = 3 }")
NPU_CONV = having("Conv", kernel_shape="{ max = 5 }", strides=[1, 2], pads=SYMMETRIC, group=ANY)
NPU_POOL = having("MaxPool", kernel_shape="{ max = 3 }", strides=[1, 2], pads=SYMMETRIC)
MATMUL = "MatMul = {}\n"


@pytest.fixture
def legalizes(tmp_path):
    def run(text, ops, rule=None, rivals=(), max_rank=4):
        target = tmp_path / "narrow.toml"
        target.write_text(f"format = 2\nopset = 13\nmax_rank = {max_rank}\n[ops]\n{MOVING}{ops}")
        return assert_legalizes(text, str(target), opset=13, rule=rule, skip=list(rivals))

    return run


def other_rules(op, rule):
    """Those of the spatial family that could take its place."""
    spatial = [r for each in PASSES for r in each.rules if ".spatial." in r.rewrite.__module__]
    return [r.name for r in spatial if op in r.ops and r.name not in (rule, "pad-ahead")]


def unknown(image):
    return ",".join("?" for _ in image.split(","))


def conv(image, weight, layout="group = 1", op="Conv", filters=None):
    operands = f"float[{image}] x, float[{weight}] w, float[{filters or weight.split(',')[0]}] w_bias"
    return f"g ({operands}) => (float[{unknown(image)}] y) {{ y = {op}<{layout}>(x, w, w_bias) }}"


def unary(op, image, layout=""):
    return f"g (float[{image}] x) => (float[{unknown(image)}] y) {{ y = {op}{layout and f'<{layout}>'}(x) }}"


STEM = conv("1,3,13,12", "4,3,7,7", "strides = [2,2], pads = [3,3,3,3]")
DEPTHWISE = conv("N,4,8,9", "4,1,7,7", "group = 4, pads = [3,3,3,3]")
GROUPED = conv("N,8,6,7", "12,2,3,3", "group = 4")
DILATED = conv("N,4,H,W", "6,2,3,3", "group = 2, dilations = [4,2], strides = [1,2], pads = [4,2,4,2]")
PATCHES = conv("N,3,33,32", "5,3,16,16", "strides = [16,16]")
ONLY_THREE = having("Conv", kernel_shape=3, pads=ANY)
FEW_GROUPS = having("Conv", group="{ max = 2 }")

CONVOLUTIONS = [
    ("convolve-phases", PATCHES, NPU_CONV),
    ("convolve-phases", STEM, NPU_CONV),
    ("convolve-phases", conv("1,4,9,9", "4,2,3,2", "group = 2, strides = [4,3]"), NPU_CONV),
    ("convolve-in-tiles", STEM, NPU_CONV),
    ("convolve-in-tiles", DEPTHWISE, NPU_CONV),
    ("convolve-stacked-taps", DEPTHWISE, NPU_CONV),
    ("convolve-stacked-taps", DILATED, NPU_CONV),
    ("grow-kernel", conv("1,2,5,5", "3,2,1,2"), ONLY_THREE),
    ("stride-by-slicing", conv("N,2,H,9", "3,2,1,3", "strides = [3,4]"), NPU_CONV),
    ("merge-groups", GROUPED, PLAIN_CONV),
    ("merge-groups", GROUPED, FEW_GROUPS),
    ("convolve-each-group", GROUPED, FEW_GROUPS),
    ("depthwise-by-multiplying", conv("1,4,6,7", "4,1,3,2", "group = 4, strides = [2,1]"), ""),
    ("convolve-by-slices", DILATED.replace("H,W", "7,8"), MATMUL),
    ("convolve-by-slices", STEM, MATMUL),
    ("pad-ahead", conv("1,2,5,5", "3,2,3,3", "pads = [0,1,1,2]"), NPU_CONV),
    ("slide-in-2d", conv("N,2,9", "3,2,3", "pads = [1,1]"), NPU_CONV),
]


@pytest.mark.parametrize(("rule", "text", "ops"), CONVOLUTIONS, ids=[each[0] for each in CONVOLUTIONS])
def test_each_form_of_a_convolution(legalizes, rule, text, ops):
    legalizes(text, ops + ZERO_PAD, rule, other_rules("Conv", rule))


@pytest.mark.parametrize("ops", [PLAIN_CONV, ONLY_THREE, MATMUL], ids=["plain", "only-three", "matmul"])
@pytest.mark.parametrize("text", [STEM, DEPTHWISE, PATCHES], ids=["stem", "depthwise", "patches"])
def test_several_faults_at_once(legalizes, text, ops):
    legalizes(text.replace("N,", "2,"), ops)


def test_a_bias_that_the_target_only_takes_stored(legalizes):
    text = conv("1,2,5,5", "3,2,3,3").replace("w_bias", "bias")
    legalizes(text, "Conv = { inputs = { B = { constant = true } } }", "add-bias-afterwards")


def test_a_volume_layer_by_layer(legalizes):
    text = conv("2,4,5,4,4", "6,2,3,2,3", "group = 2, strides = [2,1,1], pads = [1,0,1,0,0,1]")
    legalizes(text, NPU_CONV, "convolve-each-layer", max_rank=5)


@pytest.mark.parametrize(
    ("op", "image", "layout", "rank"),
    [
        ("MaxPool", "2,2,5,4,4", "kernel_shape = [3,2,2], strides = [2,1,2], pads = [1,0,1,1,0,0]", 4),
        ("AveragePool", "2,2,5,4,4", "kernel_shape = [3,2,2], pads = [1,0,1,1,0,0]", 4),
        ("MaxPool", "2,2,5,4", "kernel_shape = [3,2], strides = [2,1]", 3),
    ],
)
def test_a_pool_layer_by_layer(legalizes, op, image, layout, rank):
    legalizes(
        unary(op, image, layout), having(op, rank, strides=ANY, pads=ANY), "pool-each-layer", max_rank=5
    )


@pytest.mark.parametrize(
    ("image", "layout"),
    [
        ("N,2,H,W", "kernel_shape = [5,5], pads = [2,2,2,2]"),
        ("1,2,4,15", "kernel_shape = [13,13], pads = [6,6,6,6]"),
        ("1,2,1,9", "kernel_shape = [6,4], strides = [1,2], pads = [5,0,0,1], ceil_mode = 1"),
        ("1,2,14,8", "kernel_shape = [14,7]"),
    ],
)
@pytest.mark.parametrize(("rule", "ops"), [("max-of-maxima", NPU_POOL), ("max-of-slices", "Max = {}\n")])
def test_large_maxima(legalizes, image, layout, rule, ops):
    legalizes(unary("MaxPool", image, layout), ops + ZERO_PAD, rule, other_rules("MaxPool", rule))


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_blocks(legalizes, op):
    text = unary(op, "N,2,17,18", "kernel_shape = [8,4], strides = [8,4]")
    legalizes(text, having(op, kernel_shape="{ max = 3 }", strides=[1, 2]), "pool-blocks-first")


AVERAGE = unary(
    "AveragePool", "1,3,7,6", "kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1], ceil_mode = 1"
)
GLOBAL_AVERAGE = unary("GlobalAveragePool", "2,3,4,5")
POOLS = [
    (
        "max-of-slices",
        unary("MaxPool", "1,2,7,8", "kernel_shape = [3,2], dilations = [2,3], pads = [1,0,2,1]"),
        "Max = {}\n",
    ),
    ("average-by-depthwise-convolution", AVERAGE, NPU_CONV),
    ("average-by-convolution", AVERAGE, having("Conv", strides=ANY, pads=ANY)),
    ("rescale-average", AVERAGE, having("AveragePool", strides=ANY, pads=ANY, count_include_pad=1)),
    (
        "count-absent-padding",
        unary("AveragePool", "1,2,4,4", "kernel_shape = [2,2], count_include_pad = 1"),
        having("AveragePool"),
    ),
    (
        "whole-window-as-global-pool",
        unary("MaxPool", "N,2,4,5", "kernel_shape = [4,5]"),
        "GlobalMaxPool = {}\n",
    ),
    ("global-pool-as-window", GLOBAL_AVERAGE, having("AveragePool")),
    ("global-pool-of-one-column", unary("GlobalMaxPool", "N,3,L"), having("GlobalMaxPool")),
    ("reduce-by-global-pool", unary("ReduceMax", "2,9,4", "axes = [1]"), "GlobalMaxPool = {}\n"),
]


@pytest.mark.parametrize(("rule", "text", "ops"), POOLS, ids=[each[0] for each in POOLS])
def test_each_form_of_a_pool(legalizes, rule, text, ops):
    op = text.partition("y = ")[2].partition("(")[0].partition("<")[0]
    legalizes(text, ops + ZERO_PAD, rule, other_rules(op, rule))


def test_an_average_that_counts_its_pads_and_not_its_overhang(legalizes):
    legalizes(
        AVERAGE.replace("ceil_mode = 1", "ceil_mode = 1, count_include_pad = 1"),
        NPU_CONV,
        "ceil-mode-as-pads",
    )


def test_a_global_maximum_takes_few_steps(legalizes):
    result = legalizes(unary("GlobalMaxPool", "1,2,56,56"), NPU_POOL)
    assert len(result.model.graph.node) <= 6


@pytest.mark.parametrize(
    ("weight", "filters", "layout"),
    [
        ("4,3,2,2", 3, "strides = [2,2]"),
        ("4,3,4,4", 6, "strides = [2,2], pads = [1,1,1,1], group = 2"),
        ("4,3,3,2", 3, "strides = [2,3], pads = [1,0,0,0], output_padding = [1,2]"),
    ],
)
def test_transposed_by_phases(legalizes, weight, filters, layout):
    text, rule = conv("N,4,3,5", weight, layout, "ConvTranspose", filters), "convolve-and-interleave"
    legalizes(text, NPU_CONV + ZERO_PAD, rule, other_rules("ConvTranspose", rule))


@pytest.mark.parametrize(
    ("rule", "mode", "scales", "ops"),
    [
        (
            "resize-by-equal-settings",
            "nearest",
            "2, 2",
            having("Resize", coordinate_transformation_mode='"asymmetric"', nearest_mode='"floor"'),
        ),
        ("repeat-by-joining", "nearest", "2, 3", ""),
        ("resize-by-sparse-matmul", "nearest", "1.5, 0.7", MATMUL),
        ("resize-by-convolution", "linear", "2, 2", NPU_CONV),
    ],
)
def test_resize(legalizes, rule, mode, scales, ops):
    text = f"""g (float[2,2,4,6] x) => (float[2,2,?,?] y) <float[4] s = {{1, 1, {scales}}}> {{
        y = Resize<mode = "{mode}">(x, "", s)
    }}"""
    legalizes(text, ops, rule, other_rules("Resize", rule))


@pytest.mark.parametrize(
    ("op", "layout"),
    [("DepthToSpace", 'mode = "CRD", '), ("DepthToSpace", 'mode = "DCR", '), ("SpaceToDepth", "")],
)
def test_pixel_shuffle_within_rank_4(legalizes, op, layout):
    text = unary(op, "N,12,4,6", f"{layout}blocksize = 2")
    legalizes(text, "", "shuffle-axis-by-axis", ["shuffle-by-transpose"])


@pytest.mark.parametrize(
    ("mode", "image"), [("edge", "N,2,H,W"), ("reflect", "N,2,4,5"), ("wrap", "N,2,4,5")]
)
def test_pads_from_slices(tmp_path, mode, image):
    text = f"""g (float[{image}] x) => (float[N,2,?,?] y) <int64[8] pads = {{0,0,3,0,0,0,1,2}}> {{
        y = Pad<mode = "{mode}">(x, pads)
    }}"""
    target = tmp_path / "narrow.toml"
    target.write_text(f"format = 2\nopset = 19\n[ops]\n{MOVING}{ZERO_PAD}")
    assert_legalizes(text, str(target), opset=19, rule="pad-by-slices", skip=["pad-by-stored-indices"])
