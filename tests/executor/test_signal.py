import pytest

from tests.support import assert_executes


@pytest.mark.parametrize(
    ("opset", "call"), [(17, "DFT<axis = 1{}>(x)"), (20, 'DFT<onesided = 0{}>(x, "", one)')]
)
@pytest.mark.parametrize("inverse", ["", ", inverse = 1"])
def test_dft(opset, call, inverse):
    text = f"g (float[N,5,3,2] x) => (float[N,5,3,2] y) <int64 one = {{1}}> {{ y = {call.format(inverse)} }}"
    assert_executes(text, opset=opset)


@pytest.mark.parametrize(("onesided", "bins"), [(0, 4), (1, 3)])
def test_stft(onesided, bins):
    text = f"""g (float[N,11,1] x, float[4] w) => (float[N,3,{bins},2] y) <int64 step = {{3}}> {{
        y = STFT<onesided = {onesided}>(x, step, w)
    }}"""
    assert_executes(text, opset=17)


def test_mel_filters():
    text = """g (float[N,17] x) => (float[N,5] y)
        <int64 bands = {5}, int64 size = {32}, int64 rate = {8000}, float low = {100}, float high = {3800}> {
        filters = MelWeightMatrix(bands, size, rate, low, high)
        y = MatMul(x, filters)
    }"""
    assert_executes(text, opset=17)
