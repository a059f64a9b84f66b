import numpy as np
import pytest

from tests.support import assert_legalizes, fired

LOWEST = np.finfo(np.float32).min
WITHOUT_ISNAN = ["mnn", "openvino", "mxnet"]
IDLE = "drop-idle-softmax-guard"


def attention(masking, inputs=""):
    return f"""g (float[2,3,4] q, float[2,4,3] k{inputs}) => (float[2,3,3] y)
        <float zero = {{0}}, float lowest = {{{LOWEST}}}, float never = {{-inf}},
         float[3,3] causal = {{0,-inf,-inf, 0,0,-inf, 0,0,0}},
         float[3,3] strict = {{-inf,-inf,-inf, 0,-inf,-inf, 0,0,-inf}},
         bool[3,3] seen = {{1,0,0, 1,1,0, 1,1,1}}> {{
        products = MatMul(q, k)
        {masking}
        p = Softmax<axis = -1>(scores)
        undefined = IsNaN(p)
        y = Where(undefined, zero, p)
    }}"""


@pytest.mark.parametrize("target", WITHOUT_ISNAN)
@pytest.mark.parametrize(
    ("masking", "inputs"),
    [
        ("scores = Identity(products)", ""),
        ("scores = Add(products, causal)", ""),
        ("scores = Where(seen, products, never)", ""),
        (
            "keep = Greater(m, zero) mask = Where(keep, zero, lowest) scores = Add(mask, products)",
            ", float[2,1,3] m",
        ),
    ],
)
def test_guard_is_dropped_where_each_row_keeps_a_score(masking, inputs, target):
    assert IDLE in fired(assert_legalizes(attention(masking, inputs), target, opset=17))


@pytest.mark.parametrize("target", WITHOUT_ISNAN)
@pytest.mark.parametrize(
    "masking",
    [
        "scores = Add(products, strict)",
        "scores = Where(seen, never, products)",
        "keep = Greater(products, zero) scores = Where(keep, products, never)",
    ],
)
def test_guard_is_rewritten_where_a_row_may_be_wholly_masked(masking, target):
    ones = {"q": np.ones((2, 3, 4), np.float32), "k": -np.ones((2, 4, 3), np.float32)}
    result = assert_legalizes(attention(masking), target, opset=17, samples=[ones])
    assert fired(result).isdisjoint({IDLE, "drop-softmax-guard"})


@pytest.mark.parametrize("target", ["mxnet", "mxnet@1.9", "caffe2"])
def test_fully_masked_rows_are_zero(target):
    text = """g (float[N,S,4] x) => (float[N,S,4] y) <float zero = {0}> {
        p = Softmax<axis = -1>(x)
        undefined = IsNaN(p)
        y = Where(undefined, zero, p)
    }"""
    rows = np.array([[-np.inf] * 4, [1, -np.inf, 2, LOWEST], [LOWEST, -np.inf, LOWEST, -np.inf]], np.float32)
    samples = [{"x": rows[None]}, {"x": np.stack([rows[:2], rows[1:]])}]
    rule = "guard-softmax-by-scores" if target == "mxnet" else None
    assert_legalizes(text, target, opset=18, samples=samples, rule=rule)
