"""Resize and Upsample."""

import pytest

from tests.support import as_model, assert_legalizes, assert_refused

BOTH = pytest.mark.parametrize("target", ["mxnet", "caffe2"])
PYTORCH_NEAREST = {"coordinates": "asymmetric", "nearest_mode": '"floor"'}


def resize(
    image, mode, *, scales=None, sizes=None, coordinates="half_pixel", opset=19, dtype="float", **more
):
    given = scales or sizes
    stored = f"{'float' if scales else 'int64'}[{len(given)}] s = {{{str(given)[1:-1]}}}"
    settings = "".join(f", {name} = {content}" for name, content in more.items())
    call = f'<mode = "{mode}", coordinate_transformation_mode = "{coordinates}"{settings}>'
    operands = '(x, "", s)' if scales else '(x, "", "", s)'
    result = ",".join("?" for _ in image.split(","))
    return as_model(
        f"g ({dtype}[{image}] x) => ({dtype}[{result}] y) <{stored}> {{ y = Resize{call}{operands} }}", opset
    )


@pytest.mark.parametrize("target", ["caffe2", "opset@9", "opset@10"])
def test_nearest_is_the_old_upsample(target):
    model = resize("N,2,H,W", "nearest", scales=[1, 1, 2, 3], **PYTORCH_NEAREST)
    assert len(assert_legalizes(model, target, rule="resize-in-first-form").model.graph.node) == 1


def test_a_scale_made_from_sizes_gives_those_sizes():
    model = resize("1,1,3,41", "nearest", sizes=[1, 1, 7, 47], **PYTORCH_NEAREST)
    assert_legalizes(model, "caffe2")


@pytest.mark.parametrize("target", ["opset@11", "opset@13"])
@pytest.mark.parametrize(
    "how",
    [{"scales": [2, 1.5]}, {"sizes": [7, 3]}, {"sizes": [8, 12], "keep_aspect_ratio_policy": '"not_larger"'}],
)
def test_listed_axes_are_filled_up(target, how):
    assert_legalizes(resize("N,2,4,5", "linear", axes=[2, 3], **how), target, rule="resize-in-full-form")


@pytest.mark.parametrize(("target", "image"), [("mxnet", "N,2,H,W"), ("caffe2", "N,2,3,4")])
def test_whole_factors(target, image):
    assert_legalizes(resize(image, "nearest", scales=[1, 2, 2, 3]), target, rule="repeat-pixels")


@BOTH
@pytest.mark.parametrize(
    ("mode", "how"),
    [
        ("linear", {"coordinates": "align_corners"}),
        ("linear", {"coordinates": "pytorch_half_pixel"}),
        ("linear", {"coordinates": "half_pixel_symmetric"}),
        ("linear", {"antialias": 1}),
        ("cubic", {"cubic_coeff_a": -0.5, "exclude_outside": 1}),
    ],
)
def test_interpolation_at_fixed_sizes(target, mode, how):
    assert_legalizes(resize("N,2,4,9", mode, scales=[1, 1, 1.7, 0.6], **how), target, rule="resize-by-matmul")


@BOTH
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_nearest_at_any_factor(target, rounding):
    model = resize("N,2,4,8", "nearest", scales=[1, 1, 1.5, 0.5], nearest_mode=f'"{rounding}"')
    assert_legalizes(model, target, rule="resize-by-gathering")


@BOTH
def test_a_long_axis_needs_no_large_matrix(target):
    result = assert_legalizes(
        resize("1,1,1000", "linear", scales=[1, 1, 1.5]), target, rule="resize-by-gathering"
    )
    assert result.model.ByteSize() < 50_000


@BOTH
def test_cropping_extrapolates(target):
    text = """g (float[N,1,4,4] x) => (float[N,1,3,5] y)
        <float[4] roi = {0.3, -0.2, 1.4, 0.9}, int64[2] sizes = {3, 5}> {
        y = Resize<mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize", axes = [2,3],
                   extrapolation_value = 9.0>(x, roi, "", sizes)
    }"""
    assert_legalizes(text, target, opset=19, rule="resize-by-matmul")


@BOTH
@pytest.mark.parametrize(("mode", "scales"), [("linear", [2, 4]), ("cubic", [2, 0.5])])
def test_symbolic_images_by_whole_factors(target, mode, scales):
    assert_legalizes(resize("N,2,H,W", mode, scales=[1, 1, *scales]), target, rule="resize-by-convolution")


@pytest.mark.parametrize("target", ["caffe2", "opset@9"])
@pytest.mark.parametrize(
    ("mode", "coordinates"), [("linear", "align_corners"), ("cubic", "half_pixel"), ("nearest", "asymmetric")]
)
def test_symbolic_images_to_a_fixed_size(target, mode, coordinates):
    model = resize("N,2,H,W", mode, sizes=[8, 4], axes=[2, 3], coordinates=coordinates)
    assert_legalizes(model, target, rule="resize-at-run-time")


def test_linear_upsample_keeps_its_old_coordinates():
    text = """g (float[N,2,3,4] x) => (float[N,2,6,6] y) {
        y = Upsample<mode = "linear", scales = [1.0, 1.0, 2.0, 1.5]>(x)
    }"""
    for target in ("mxnet", "caffe2"):
        assert_legalizes(text, target, opset=7, rule="resize-by-matmul")


def test_interpolated_integers_are_refused():
    assert_refused(resize("1,1,3,3", "linear", scales=[1, 1, 2, 2], dtype="int32"), "caffe2", "rounded")


def test_channels_last():
    assert_legalizes(resize("N,3,4,2", "linear", scales=[1, 2, 2, 1]), "opset@13", rule="resize-by-matmul")


@BOTH
def test_a_long_signal_needs_no_table(target):
    result = assert_legalizes(resize("1,1,9000", "linear", scales=[1, 1, 2]), target, rule="resize-long-axes")
    assert result.model.ByteSize() < 5000
