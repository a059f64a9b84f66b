import numpy as np
import pytest

from legalize.executor import mapped


@pytest.mark.parametrize("transposed", [False, True])
def test_product_with_a_mapped_matrix_in_blocks(transposed, tmp_path, monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_BYTES", 1000)
    random = np.random.default_rng(0)
    random.standard_normal((50, 30)).tofile(tmp_path / "weights")
    matrix = np.memmap(tmp_path / "weights", np.float64, "r", shape=(50, 30))
    matrix = matrix.T if transposed else matrix
    rows = random.standard_normal((4, len(matrix)))
    assert mapped.mapping_of(matrix) is not None
    np.testing.assert_allclose(mapped.product(rows, matrix), rows @ matrix)
