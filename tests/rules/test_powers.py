import numpy as np
import pytest

from tests.support import assert_legalizes

CASES = {
    "Sqrt": ("root-as-power", [0, 1e-20, 2, 1e20]),
    "Abs": ("abs-as-leaky-relu", [-np.inf, -2, 0, 3]),
    "Log": ("log-from-powers", [-np.inf, -1, 0, 1e-30, 0.5, 1, 7, 3e38, np.inf]),
    "Sin": ("sine-by-series", [0, -1, 3.1, 1000]),
    "Cos": ("sine-by-series", [0, -1, 3.1, 1000]),
}


@pytest.mark.parametrize("op", CASES)
def test_function(op):
    rule, values = CASES[op]
    text = f"g (float[1,{len(values)}] x) => (float[1,{len(values)}] y) {{ y = {op}(x) }}"
    assert_legalizes(text, "opencv", rule=rule, samples=[{"x": np.array([values], np.float32)}])
