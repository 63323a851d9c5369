"""Counting the separators of a large file in a small part of the time that parsing takes."""

from collections.abc import Iterator

import numpy as np


def _blocks(data: bytes, start: int, end: int | None) -> Iterator[np.ndarray]:
    view = np.frombuffer(data, np.uint8)[start:end]
    return (view[first : first + 2**18] for first in range(0, len(view), 2**18))


def count_byte(data: bytes, byte: bytes, start: int = 0, end: int | None = None) -> int:
    """Several times as fast as `bytes.count`."""
    return sum(int(np.count_nonzero(block == byte[0])) for block in _blocks(data, start, end))


def count_unquoted(data: bytes, sep: str, start: int, end: int) -> int:
    if data.find(b'"', start, end) < 0:
        return count_byte(data, sep.encode(), start, end)
    total, inside = 0, np.uint64(0)
    for block in _blocks(data, start, end):
        # A bit for each byte. The running parity of the quotes marks what lies inside them.
        quoted_bits = _bits(block == ord('"'))
        for shift in (1, 2, 4, 8, 16, 32):
            quoted_bits ^= quoted_bits << np.uint64(shift)
        odd = quoted_bits >> np.uint64(63)
        after = np.bitwise_xor.accumulate(odd) ^ inside
        quoted_bits ^= -(after ^ odd)
        total += int(np.bitwise_count(_bits(block == ord(sep)) & ~quoted_bits).sum())
        inside = after[-1]
    return total


def _bits(mask: np.ndarray) -> np.ndarray:
    packed = np.packbits(mask, bitorder="little")
    return np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view("<u8")
