import numpy as np
import pytest

from evoensemble.io._count import count_byte, count_unquoted, zero_led_columns


@pytest.mark.parametrize("size", [2, 64, 65, 1000, 600_001])
@pytest.mark.parametrize("share", [0, 0.001, 0.3])
def test_counts_match_plain_python(size, share):
    rng = np.random.default_rng(size)
    data = rng.choice(np.frombuffer(b'",a', np.uint8), size, p=[share, 0.3, 0.7 - share]).tobytes()
    outside = b"".join(data[1:].split(b'"')[::2])
    assert count_unquoted(data, ",", 1, size) == outside.count(b",")
    assert count_byte(data, b",", 1, size) == data[1:].count(b",")


@pytest.mark.parametrize("padding", range(2**18 - 12, 2**18 - 4))
def test_a_leading_zero_is_placed_in_its_column_across_blocks(padding):
    data = b'head\n"' + b"," * padding + b'",0,07,100\n09,0.5,1,0'
    assert zero_led_columns(data, ",", 5, len(data), 4) == {0, 2}
