import pytest

import legalize
from tests.support import as_model, assert_executes, assert_legalizes, assert_refused

TEXT = """
    g (float[2,30,4] pos_boxes, float[2,3,30] scores) => (int64[?,3] y)
        <int64[1] most = {6}, float[1] overlap = {0.2}, float[1] least = {0.1}> {
        y = NonMaxSuppression<center_point_box = CENTER>(pos_boxes, scores, most, overlap, least)
    }"""


@pytest.mark.parametrize("center", "01")
def test_kernel(center):
    assert_executes(TEXT.replace("CENTER", center), opset=11)


def test_kept_where_the_opset_has_it():
    assert_legalizes(TEXT.replace("CENTER", "0"), "opset@10", opset=13, rule="restate")


def test_refusal_gives_advice():
    text = TEXT.replace("CENTER", "0")
    assert_refused(text, "caffe2", "select the boxes", opset=11)
    with pytest.raises(legalize.UnsupportedError) as refusal:
        legalize.legalize(as_model(text, 11), "caffe2", skip=["refuse-suppression"])
    assert "no NonMaxSuppression" in str(refusal.value)
