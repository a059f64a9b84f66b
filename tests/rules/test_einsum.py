import pytest

from tests.support import assert_legalizes


def einsum(equation, *shapes, dtype="float"):
    *operands, result = shapes
    names = [f"x{position}" for position in range(len(operands))]
    inputs = ", ".join(f"{dtype}{shape} {name}" for shape, name in zip(operands, names, strict=True))
    return (
        f'g ({inputs}) => ({dtype}{result} y) {{ y = Einsum<equation = "{equation}">({", ".join(names)}) }}'
    )


@pytest.mark.parametrize("target", ["mxnet@1.3", "caffe2@1.0"])
@pytest.mark.parametrize(
    "case",
    [
        ("bhqd,bhkd->bhqk", "[N,2,S,4]", "[N,2,T,4]", "[N,2,S,T]"),
        ("bqhd,hdo->bqo", "[N,5,2,3]", "[2,3,4]", "[N,5,4]"),
        ("bqc,bchw->bqhw", "[N,5,3]", "[N,3,2,4]", "[N,5,2,4]"),
        ("bhwc,hkc->bhwk", "[N,2,3,4]", "[2,5,4]", "[N,2,3,5]"),
        ("i,j->ij", "[S]", "[4]", "[S,4]"),
        ("...ij, ...jk", "[N,1,2,3]", "[1,4,3,5]", "[N,4,2,5]"),
        ("ij,jk,kl->li", "[N,3]", "[3,4]", "[4,5]", "[5,N]"),
        ("...ii->...i", "[N,3,3]", "[N,3]"),
        ("iji,j->", "[3,2,3]", "[2]", ""),
        ("ba", "[N,3]", "[3,N]"),
        ("ij,ij->i", "[N,1]", "[N,4]", "[N]"),
    ],
    ids=lambda case: case[0],
)
def test_einsum(case, target):
    assert_legalizes(einsum(*case), target, opset=12, rule="einsum-as-matmul")


def test_diagonal_of_a_symbolic_size():
    assert_legalizes(einsum("ii->i", "[N,N]", "[N]"), "opset@11", opset=12)


def test_integers():
    assert_legalizes(einsum("ij,kj->ik", "[N,3]", "[4,3]", "[N,4]", dtype="int64"), "caffe2", opset=12)
