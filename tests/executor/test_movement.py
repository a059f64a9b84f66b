import pytest

from tests.support import assert_executes


def moved(node, source, rank, stored="", dtype="float"):
    result = f"[{','.join('?' * rank)}]" if rank else ""
    return f"g ({dtype}[{source}] x) => ({dtype}{result} y) {stored and f'<{stored}>'} {{ y = {node} }}"


@pytest.mark.parametrize(
    ("opset", "node", "source", "rank", "stored"),
    [
        (9, "Reshape(x, s)", "N,3,4", 3, "int64[3] s = {0, -1, 2}"),
        (14, "Reshape<allowzero = 1>(x, s)", "2,0", 2, "int64[2] s = {0, 5}"),
        (9, "Flatten<axis = 0>(x)", "N,3", 2, ""),
        (13, "Flatten<axis = -1>(x)", "N,3,4", 2, ""),
        (9, "Squeeze(x)", "1,3,1", 1, ""),
        (13, "Squeeze(x, a)", "1,3,1", 2, "int64[1] a = {-1}"),
        (11, "Unsqueeze<axes = [-1, 0]>(x)", "N,3", 4, ""),
        (9, "Transpose(x)", "N,3,4", 3, ""),
        (13, "Concat<axis = -1>(x, x, x)", "N,3", 2, ""),
        (8, "Expand(x, s)", "N,1", 3, "int64[3] s = {2, 1, 4}"),
        (9, "Tile(x, r)", "N,3", 2, "int64[2] r = {2, 3}"),
        (9, "Slice<starts = [1, -3], ends = [99, -1]>(x)", "N,5", 2, ""),
        (
            13,
            "Slice(x, s, e, a, k)",
            "4,7",
            2,
            "int64[2] s = {-1, 9}, int64[2] e = {-99, 1}, int64[2] a = {0, -1}, int64[2] k = {-1, -2}",
        ),
        (13, "Slice(x, s, s, a, a)", "4,7", 2, "int64[1] s = {-99}, int64[1] a = {-1}"),
        (9, "Pad<pads = [1, 0, 0, 2], value = 3.0>(x)", "N,3", 2, ""),
        (18, 'Pad(x, p, "", a)', "N,4", 2, "int64[2] p = {-1, 2}, int64[1] a = {-1}"),
        (18, "CenterCropPad(x, s)", "5,4,3", 3, "int64[3] s = {2, 7, 3}"),
        (9, "DepthToSpace<blocksize = 2>(x)", "N,8,2,3", 4, ""),
        (13, 'DepthToSpace<blocksize = 2, mode = "CRD">(x)', "N,8,2,3", 4, ""),
        (9, "SpaceToDepth<blocksize = 2>(x)", "N,3,4,6", 4, ""),
        (14, "Trilu<upper = 0>(x, k)", "N,3,4", 3, "int64 k = {-1}"),
        (9, "EyeLike<k = 1>(x)", "N,4", 2, ""),
    ],
)
def test_one_result(opset, node, source, rank, stored):
    assert_executes(moved(node, source, rank, stored), opset=opset)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_pad_modes_crop_first(mode):
    assert_executes(
        moved(f'Pad<mode = "{mode}">(x, p)', "4,5", 2, "int64[4] p = {2, -1, 1, 2}", "int32"), opset=19
    )


@pytest.mark.parametrize(
    ("opset", "call"),
    [
        (9, "<axis = 1, split = [1, 2, 4]>(x)"),
        (11, "(x)"),
        (13, "<axis = -1>(x, s)"),
        (18, "<axis = 1, num_outputs = 3>(x)"),
    ],
)
def test_split(opset, call):
    results = "float[?,?] a, float[?,?] b, float[?,?] c"
    assert_executes(
        f"g (float[6,7] x) => ({results}) <int64[3] s = {{5, 0, 2}}> {{ a, b, c = Split{call} }}", opset=opset
    )


def test_sizes_and_fills():
    text = """g (float[N,3,4] x) => (int64[2] sizes, int64 count, int32[?,?] filled) {
        sizes = Shape<start = -3, end = 2>(x)
        count = Size(x)
        filled = ConstantOfShape<value = int32[1] {7}>(sizes)
    }"""
    assert_executes(text, opset=15)


@pytest.mark.parametrize(
    ("dtype", "numbers"), [("int64", (9, -2, -3)), ("int32", (4, 1, 1)), ("float", (0.5, 3, 0.75))]
)
def test_range(dtype, numbers):
    stored = ", ".join(f"{dtype} {name} = {{{number}}}" for name, number in zip("abc", numbers, strict=True))
    assert_executes(f"g () => ({dtype}[?] y) <{stored}> {{ y = Range(a, b, c) }}", opset=11)
