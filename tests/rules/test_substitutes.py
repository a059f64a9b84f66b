"""Matrix products, reductions and normalizations on targets that lack the op, or most of its forms."""

import pytest

from tests.rules.narrow import op_types


def ops(*names):
    return "\n".join(f'{name} = {{ attributes = ["*"] }}' for name in names)


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize(
    ("op", "others", "rule"),
    [
        ("ReduceSum", ["ReduceMean", "Mul"], "sum-from-mean"),
        ("ReduceSum", ["MatMul"], "reduce-by-matmul"),
        ("ReduceMean", ["Gemm"], "reduce-by-matmul"),
        ("ReduceMean", ["Conv"], "reduce-by-matmul"),
        ("ReduceSum", ["Slice", "Add"], "combine-halves"),
        ("ReduceMax", ["Slice", "Max"], "combine-halves"),
        ("ReduceMax", ["ReduceMin", "Neg"], "reduce-negated"),
    ],
)
def test_reduction(tmp_path, op, others, rule, keepdims):
    shape = "1,3,1" if keepdims else "3"
    text = f"g (float[5,3,6] x) => (float[{shape}] y) {{ y = {op}<axes=[0,2], keepdims={keepdims}>(x) }}"
    op_types(
        tmp_path,
        text,
        ops(*others),
        rule,
        opset=11,
        skip=["reduce-by-global-pool", "maximum-by-small-pools"],
    )


def test_maximum_by_pools_of_a_bounded_kernel(tmp_path):
    text = "g (float[2,3,22] x) => (float[2,3,1] y) { y = ReduceMax<axes=[2]>(x) }"
    pool = "MaxPool = { rank = 4, attributes = { kernel_shape = { max = 3 }, strides = [1, 2] } }"
    assert (
        op_types(tmp_path, text, pool, "maximum-by-small-pools", skip=["reduce-by-global-pool"]).count(
            "MaxPool"
        )
        == 4
    )


def test_softmax_from_exp(tmp_path):
    text = "g (float[2,5,3] x) => (float[2,5,3] y) { y = Softmax<axis=1>(x) }"
    op_types(tmp_path, text, ops("Exp", "Sub", "Div", "MatMul", "MaxPool"), "expand-softmax")


def matmul(a, b, y, name="w"):
    return f"g (float[{a}] x, float[{b}] {name}) => (float[{y}] y) {{ y = MatMul(x, {name}) }}"


@pytest.mark.parametrize("shapes", [("N,3,4", "4,5", "N,3,5"), ("4", "1,4,5", "1,5"), ("3,4", "4", "3")])
@pytest.mark.parametrize(("op", "rule"), [("Gemm", "matmul-as-gemm"), ("Conv", "rows-as-pixels")])
def test_product_with_one_matrix(tmp_path, op, rule, shapes):
    assert op_types(tmp_path, matmul(*shapes), ops(op), rule).count(op) == 1


def test_batch_of_products_on_a_target_of_plain_matrices(tmp_path):
    text = matmul("2,1,3,4", "2,3,4,5", "2,3,3,5", "z")
    found = op_types(tmp_path, text, ops("Gemm", "Slice", "Concat"), "multiply-matrix-by-matrix")
    assert found.count("Gemm") <= 6


@pytest.mark.parametrize(
    "shapes", [("2,3,4", "2,4,5", "2,3,5"), ("4", "2,4,5", "2,5"), ("2,3,4", "4", "2,3"), ("4", "4", "")]
)
def test_product_of_two_computed_factors_where_one_must_be_constant(tmp_path, shapes):
    target = ops("Mul", "ReduceSum") + "\nMatMul = { inputs = { B = { constant = true } } }"
    op_types(tmp_path, matmul(*shapes, "z").replace("[]", ""), target, "sum-of-products")


@pytest.mark.parametrize("level", ["none", "scalar", "channel"])
def test_a_batch_that_one_factor_lacks_is_not_copied(tmp_path, level):
    text, target = matmul("2,3,6,4", "2,1,4,5", "2,3,6,5", "z"), f'MatMul = {{ broadcast = "{level}" }}'
    found = op_types(tmp_path, text, target, "fold-stretched-batches", skip=["expand-batches"])
    assert [op for op in found if op != "Reshape"] == ["MatMul"]


@pytest.mark.parametrize("opset", [9, 13])
@pytest.mark.parametrize("rule", ["transpose-gemm-operands", "scale-gemm-operands"])
def test_gemm_as_a_dense_layer(tmp_path, rule, opset):
    text = """g (float[4,3] x, float[4,5] w, float[5] w_c) => (float[3,5] y)
        { y = Gemm<transA=1, alpha=0.5, beta=2.0>(x, w, w_c) }"""
    target = "Gemm = { attributes = { transB = 1 } }"
    assert op_types(tmp_path, text, target, rule, opset=opset) == ["Transpose", "Gemm"]


@pytest.mark.parametrize("opset", [9, 13])
def test_gemm_with_a_computed_bias(tmp_path, opset):
    text = "g (float[3,4] x, float[4,5] w, float[3,5] c) => (float[3,5] y) { y = Gemm(x, w, c) }"
    target = "Add = {}\nGemm = { inputs = { C = { constant = true } } }"
    assert op_types(tmp_path, text, target, "add-gemm-bias-apart", opset=opset) == ["Gemm", "Add"]


BATCH_NORM = """g (float[N,3,4] x, float[3] w, float[3] posw) => (float[N,3,4] y) <float[3] mean = {%s, 0, 0.5}>
    { y = BatchNormalization(x, w, w, mean, posw) }"""


def test_batch_norm_as_mul_and_add(tmp_path):
    found = op_types(tmp_path, BATCH_NORM % -1, ops("Mul", "Add"), "batch-norm-as-scale-and-shift")
    assert found == ["Mul", "Add"]


def test_a_far_mean_is_subtracted_first(tmp_path):
    assert op_types(tmp_path, BATCH_NORM % 1e6, ops("Mul", "Add", "Sub"), "expand-batch-norm")[0] == "Sub"
