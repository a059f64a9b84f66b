import numpy as np
import pytest

import legalize
from tests.support import as_model, assert_executes


def like(image):
    return ",".join("?" for _ in image.split(","))


@pytest.mark.parametrize("opset", [7, 22])
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize(
    ("image", "weight", "layout"),
    [
        ("N,4,9", "4,4,3", "dilations = [2], pads = [2,1]"),
        ("N,4,6,7", "4,2,3,2", "group = 2, strides = [2,3], pads = [1,0,2,1]"),
        ("N,4,6,7", "4,1,3,3", 'group = 4, strides = [2,2], auto_pad = "SAME_UPPER"'),
        ("N,4,6,7", "4,4,2,3", 'strides = [2,2], auto_pad = "SAME_LOWER"'),
        ("N,4,3,4,3", "4,4,1,1,1", 'auto_pad = "VALID"'),
        ("2,4,130,130", "4,4,3,3", "pads = [1,1,1,1]"),
    ],
)
def test_convolutions(opset, op, image, weight, layout):
    operands = f"float[{image}] x, float[{weight}] w, float[4] w_bias"
    assert_executes(
        f"g ({operands}) => (float[{like(image)}] y) {{ y = {op}<{layout}>(x, w, w_bias) }}", opset=opset
    )


@pytest.mark.parametrize("layout", ["output_padding = [1,0], pads = [1,1,1,1]", "output_shape = [6,8]"])
def test_the_size_of_a_transposed_convolution(layout):
    node = f"ConvTranspose<strides = [2,2], {layout}>(x, w)"
    assert_executes(
        f"g (float[1,2,3,3] x, float[2,3,3,3] w) => (float[1,3,?,?] y) {{ y = {node} }}", opset=11
    )


@pytest.mark.parametrize(
    "op", ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, ", "LpPool<p = 3, "]
)
@pytest.mark.parametrize(
    ("opset", "image", "layout"),
    [
        (7, "N,2,7", "kernel_shape = [3], strides = [2], pads = [2,1]"),
        (11, "N,2,7,6", 'kernel_shape = [3,2], strides = [2,2], auto_pad = "SAME_LOWER"'),
        (19, "N,2,6,8", "kernel_shape = [3,3], strides = [2,2], pads = [1,0,1,0], ceil_mode = 1"),
        (22, "N,2,5,5", "kernel_shape = [2,2], strides = [2,2], pads = [1,1,1,1], ceil_mode = 1"),
        (22, "1,2,5,4,5", "kernel_shape = [2,2,2], dilations = [2,1,3]"),
    ],
)
def test_pools(op, opset, image, layout):
    assert_executes(
        f"g (float[{image}] x) => (float[{like(image)}] y) {{ y = {op}{layout}>(x) }}", opset=opset
    )


@pytest.mark.parametrize(
    "op", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool<p = 3>", "LRN<size = 3, alpha = 0.5>"]
)
def test_whole_images_and_channels(op):
    assert_executes(f"g (float[N,4,3,5] x) => (float[N,4,?,?] y) {{ y = {op}(x) }}")


@pytest.mark.parametrize("order", [0, 1])
def test_indices_and_unpooling(order):
    text = f"""g (float[2,2,4,6] x) => (int64[2,2,2,3] i, float[2,2,4,6] y) {{
        m, i = MaxPool<kernel_shape = [2,2], strides = [2,2], storage_order = {order}>(x)
        y = MaxUnpool<kernel_shape = [2,2], strides = [2,2]>(m, i)
    }}"""
    assert_executes(text, opset=12)


def test_col2im():
    text = """g (float[N,8,6] x) => (float[N,2,5,4] y) <int64[2] image = {5, 4}, int64[2] block = {2, 2}> {
        y = Col2Im<strides = [2,1], dilations = [1,2], pads = [1,0,1,0]>(x, image, block)
    }"""
    assert_executes(text, opset=18)


def resized(node, scales="1, 1, 1.7, 0.6"):
    return f"g (float[N,2,5,9] x) => (float[N,2,?,?] y) <float[4] s = {{{scales}}}> {{ y = {node} }}"


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_the_first_forms_of_resize(mode):
    assert_executes(resized(f'Upsample<mode = "{mode}", scales = [1.0, 1.0, 2.0, 1.5]>(x)'), opset=7)
    assert_executes(resized(f'Upsample<mode = "{mode}">(x, s)', "1, 1, 2.5, 3"), opset=9)
    assert_executes(resized(f'Resize<mode = "{mode}">(x, s)'), opset=10)


@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
@pytest.mark.parametrize(
    "method",
    [
        'nearest_mode = "round_prefer_ceil"',
        'nearest_mode = "floor"',
        'mode = "linear"',
        'mode = "cubic", exclude_outside = 1',
    ],
)
def test_resize(coordinates, method):
    assert_executes(
        resized(f'Resize<{method}, coordinate_transformation_mode = "{coordinates}">(x, "", s)'), opset=19
    )


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialias(mode):
    assert_executes(resized(f'Resize<mode = "{mode}", antialias = 1>(x, "", s)'), opset=18)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("opset", "mode", "aligned"), [(16, "bilinear", 1), (20, "nearest", 0), (20, "cubic", 0)]
)
def test_grid_sample(opset, mode, aligned, padding):
    node = f'GridSample<mode = "{mode}", padding_mode = "{padding}", align_corners = {aligned}>(x, grid)'
    assert_executes(
        f"g (float[N,2,4,5] x, float[N,3,4,2] grid) => (float[N,2,3,4] y) {{ y = {node} }}", opset=opset
    )


@pytest.mark.parametrize(
    ("opset", "settings"), [(10, "sampling_ratio = 2"), (16, "sampling_ratio = 0"), (16, 'mode = "max"')]
)
def test_roi_align(opset, settings):
    stored = "float[2,4] boxes = {0, 1, 4.5, 4, -3, 2, 8, 2.5}, int64[2] images = {1, 0}"
    node = f"RoiAlign<output_height = 2, output_width = 3, {settings}>(x, boxes, images)"
    assert_executes(f"g (float[2,2,6,6] x) => (float[2,2,2,3] y) <{stored}> {{ y = {node} }}", opset=opset)


def test_max_roi_pool():
    text = """g (float[2,2,6,6] x) => (float[2,2,2,3] y) <float[2,5] boxes = {1, 0, 1, 9, 8, 0, 4, 4, 20, 5}> {
        y = MaxRoiPool<pooled_shape = [2,3], spatial_scale = 0.5>(x, boxes)
    }"""
    assert_executes(text)


def test_a_kernel_far_larger_than_the_image():
    node = 'AveragePool<kernel_shape = [1000000001, 1000000001], auto_pad = "SAME_UPPER">(x)'
    x = np.float32([[[[1, 2], [3, 10]]]])
    (y,) = legalize.run(as_model(f"g (float[1,1,2,2] x) => (float[1,1,2,2] y) {{ y = {node} }}"), {"x": x})
    np.testing.assert_array_equal(y, np.full(x.shape, 4))
