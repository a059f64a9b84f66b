"""Parameters without effect, on a target that knows none of them."""

import pytest

from tests.rules.narrow import narrow_target
from tests.support import assert_legalizes, fired

CONSTANTS = """int64[1] axes = {1}, int64[8] pads = {0, 0, 1, 0, 0, 0, 0, 1},
    float[4] scales = {1, 1, 2, 2}, float fill = {7}"""


def model(node, shape="1,4,4,4"):
    result = ",".join("?" * len(shape.split(",")))
    return f"g (float[{shape}] x) => (float[{result}] y) <{CONSTANTS}> {{ y = {node} }}"


@pytest.mark.parametrize(
    ("node", "known"),
    [
        ("ReduceSum<noop_with_empty_axes = 1>(x, axes)", ["axes"]),
        (
            "MaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1, storage_order = 1>(x)",
            ["strides"],
        ),
        ("MaxPool<kernel_shape = [1, 2], dilations = [3, 1]>(x)", []),
        ("AveragePool<kernel_shape = [2, 2], count_include_pad = 1>(x)", []),
        ('Resize<cubic_coeff_a = -0.5, extrapolation_value = 3.0>(x, "", scales)', []),
        ('Resize<mode = "linear", nearest_mode = "ceil">(x, "", scales)', ["mode"]),
        ('Pad<mode = "edge">(x, pads, fill)', ["mode"]),
        ('DepthToSpace<blocksize = 2, mode = "CRD">(x)', []),
        ("Dropout<seed = 3>(x)", []),
        ("Gemm<beta = 2.0>(x, x)", []),
    ],
)
def test_idle_parameter_is_dropped(tmp_path, node, known):
    op = node.partition("<")[0]
    target = narrow_target(tmp_path, "", **{op: f"{{ attributes = {known} }}"})
    assert_legalizes(
        model(node, "4,4" if op == "Gemm" else "1,4,4,4"), target, opset=13, rule="drop-idle-parameters"
    )


@pytest.mark.parametrize(
    "node",
    [
        "AveragePool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(x)",
        "AveragePool<kernel_shape = [2, 2], pads = [1, 1, 1, 1], count_include_pad = 1>(x)",
    ],
)
def test_parameter_with_an_effect_stays(tmp_path, node):
    target = narrow_target(
        tmp_path, "", AveragePool='{ attributes = ["pads", "strides"] }', Pad="{}", Mul="{}"
    )
    assert "drop-idle-parameters" not in fired(assert_legalizes(model(node), target, opset=13))
