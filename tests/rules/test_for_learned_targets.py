"""Rules that only targets of the user's own call for."""

import pytest

from tests.support import assert_legalizes


def forbidding(folder, *lines):
    (path := folder / "t.toml").write_text("\n".join(["format = 2", 'extends = "opset@18"', *lines]))
    return path


@pytest.mark.parametrize("op", ["Less", "Greater"])
def test_mirror_comparison(op, tmp_path):
    source = f"g (float[2,3] x, float[3] z) => (bool[2,3] y) {{ y = {op}(x, z) }}"
    target = forbidding(tmp_path, "[[forbid]]", f'op = "{op}"')
    assert len(assert_legalizes(source, target, opset=18, rule="mirror-comparison").model.graph.node) == 1


def test_drop_empty_axes(tmp_path):
    source = "g (float[2,3] x) => (float[1,1] y) <int64[0] axes = {}> { y = ReduceSum(x, axes) }"
    target = forbidding(tmp_path, "[[forbid]]", 'op = "ReduceSum"', "inputs = { axes = { shape = [0] } }")
    assert_legalizes(source, target, opset=18, rule="drop-empty-axes")


def test_reduce_empty_tensor_in_a_new_opset(tmp_path):
    source = "g (float[2,0] x) => (float[2,1] y) <int64[1] axes = {1}> { y = ReduceProd(x, axes) }"
    assert_legalizes(
        source, forbidding(tmp_path, 'limits = ["empty-computation"]'), opset=18, rule="reduce-empty-tensor"
    )


def test_a_mode_can_be_named_asymmetric(tmp_path):
    source = """g (float[1,1,2,2] x) => (float[1,1,4,4] y) <float[4] scales = {1, 1, 2, 2}>
        { y = Resize<coordinate_transformation_mode = "asymmetric", mode = "linear">(x, "", scales) }"""
    form = 'attributes = { coordinate_transformation_mode = "asymmetric" }'
    assert assert_legalizes(
        source, forbidding(tmp_path, "[[forbid]]", 'op = "Resize"', form), opset=18
    ).report.changed
