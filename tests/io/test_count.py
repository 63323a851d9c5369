import numpy as np
import pytest

from evoensemble.io._count import count_byte, count_unquoted


@pytest.mark.parametrize("size", [2, 64, 65, 1000, 600_001])
@pytest.mark.parametrize("share", [0, 0.001, 0.3])
def test_counts_match_plain_python(size, share):
    rng = np.random.default_rng(size)
    data = rng.choice(np.frombuffer(b'",a', np.uint8), size, p=[share, 0.3, 0.7 - share]).tobytes()
    outside = b"".join(data[1:].split(b'"')[::2])
    assert count_unquoted(data, ",", 1, size) == outside.count(b",")
    assert count_byte(data, b",", 1, size) == data[1:].count(b",")
