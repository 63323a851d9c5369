import numpy as np
import pandas as pd
import pytest

from evoensemble.io._cells import _has_edge_spaces


@pytest.mark.parametrize("kind", [object, "string[python]", "string[pyarrow]"])
def test_edge_spaces_equal_a_plain_search(kind):
    rng = np.random.default_rng(0)
    for _ in range(200):
        cells = rng.choice(["a", "a b", None, " a", "b "], 6, p=[0.4, 0.3, 0.2, 0.05, 0.05])
        column = pd.Series(cells, dtype=kind)
        chunked = pd.concat([column[1:3], column[3:]])
        assert _has_edge_spaces(chunked) == any(cell != cell.strip() for cell in cells[1:] if cell)
