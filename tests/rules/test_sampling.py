"""Ops that read an image at computed positions."""

import numpy as np
import pytest

from tests.support import assert_legalizes, assert_refused

TARGETS = pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@11"])


def grid_sample(settings):
    return f"g (float[N,2,4,5] x, float[N,3,2,2] grid) => (float[N,2,3,2] y) {{ y = GridSample<{settings}>(x, grid) }}"


def test_the_old_name_of_a_mode():
    assert_legalizes(grid_sample('mode = "linear"'), "opset@16", opset=20, rule="rename-sampling-mode")


@TARGETS
@pytest.mark.parametrize(
    "settings",
    [
        'mode = "linear"',
        'mode = "linear", padding_mode = "reflection", align_corners = 1',
        'mode = "nearest", padding_mode = "border"',
        'mode = "cubic"',
    ],
)
def test_grid_sample(target, settings):
    assert_legalizes(grid_sample(settings), target, opset=20, rule="grid-sample-by-gathering")


@TARGETS
@pytest.mark.parametrize("aligned", [0, 1])
def test_affine_grid(target, aligned):
    text = f"""g (float[2,2,3] theta) => (float[2,3,4,2] y) <int64[4] size = {{2, 1, 3, 4}}> {{
        y = AffineGrid<align_corners = {aligned}>(theta, size)
    }}"""
    assert_legalizes(text, target, opset=20, rule="affine-grid-as-sum")


@TARGETS
def test_deformable_convolution(target):
    text = """g (float[2,4,4,4] x, float[2,2,2,2] w, float[2,16,2,3] offset, float[2] w_bias, float[2,8,2,3] gain)
        => (float[2,2,2,3] y) {
        y = DeformConv<group = 2, offset_group = 2, strides = [2,1], pads = [1,0,0,0]>(x, w, offset, w_bias, gain)
    }"""
    assert_legalizes(text, target, opset=19, rule="deform-conv-by-gathering")


def roi_align(settings):
    return f"""g (float[2,2,6,6] x, float[3,4] boxes, int64[3] images) => (float[3,2,2,3] y) {{
        y = RoiAlign<output_height = 2, output_width = 3, spatial_scale = 0.5, {settings}>(x, boxes, images)
    }}"""


BOXES = [
    {
        "x": np.random.default_rng(0).standard_normal((2, 2, 6, 6)).astype(np.float32),
        "boxes": np.float32([[0, 1, 9, 8], [3, 3, 3.5, 4], [-5, 2, 17, 12]]),
        "images": np.array([1, 0, 1]),
    }
]


def test_boxes_as_the_first_version_reads_them():
    text = roi_align('coordinate_transformation_mode = "output_half_pixel"')
    assert_legalizes(text, "opset@11", opset=16, samples=BOXES, rule="name-box-coordinates")


@TARGETS
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align(target, mode):
    text = roi_align(f'sampling_ratio = 2, mode = "{mode}"')
    assert_legalizes(text, target, opset=16, samples=BOXES, rule="roi-align-by-gathering")


def test_a_number_of_samples_that_depends_on_the_boxes_is_refused():
    assert_refused(roi_align("sampling_ratio = 0"), "caffe2", "sampling_ratio", opset=16)
