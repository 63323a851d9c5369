"""Searching the bytes of a large file in a small part of the time that parsing takes."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

_BLOCK = 2**18
_IN_DATES = np.isin(np.arange(256), list(b"/:-."))
_EDGE = np.uint8(ord("\n"))


def _blocks(data: bytes, start: int, end: int | None) -> Iterator[np.ndarray]:
    view = np.frombuffer(data, np.uint8)[start:end]
    return (view[first : first + _BLOCK] for first in range(0, len(view), _BLOCK))


def count_byte(data: bytes, byte: bytes, start: int = 0, end: int | None = None) -> int:
    """Several times as fast as `bytes.count`."""
    return sum(int(np.count_nonzero(block == byte[0])) for block in _blocks(data, start, end))


def count_unquoted(data: bytes, sep: str, start: int, end: int) -> int:
    if data.find(b'"', start, end) < 0:
        return count_byte(data, sep.encode(), start, end)
    return sum(int(np.bitwise_count(bits).sum()) for bits in _unquoted(data, sep, start, end))


def zero_led_columns(data: bytes, sep: str, start: int, end: int, width: int) -> set[int]:
    """Those that may have a cell such as 007. Rows have `width` cells."""
    view, found = np.frombuffer(data, np.uint8)[start:end], {}
    for first in range(0, len(view), _BLOCK):
        block = view[first - 1 : first + _BLOCK + 1] if first else np.r_[_EDGE, view[: _BLOCK + 1]]
        before, after = block[:-2], block[2:]
        hits = (before == ord(sep)) | (before <= ord('"'))  # also blanks and line ends
        hits &= block[1:-1] == ord("0")
        if hits.any() and (hits := hits & (after - np.uint8(ord("0")) < 10)).any():
            places = np.flatnonzero(hits)
            # Dates and times would bring a count of all the cells, for nothing.
            in_date = _IN_DATES[view.take(first + places + 2, mode="clip")]
            if len(places := places[~in_date] if sep not in "/:-." else places):
                found[first // _BLOCK] = places
    columns, n_cells = np.zeros(width, bool), 0
    for index, bits in enumerate(_unquoted(data, sep + "\n", start, end) if found else ()):
        counts = np.bitwise_count(bits).cumsum(dtype=np.int64) + n_cells
        if index in found:
            places = found[index]
            later = np.bitwise_count(bits[places // 64] >> (places % 64).astype(np.uint64))
            columns[(counts[places // 64] - later) % width] = True
        n_cells = counts[-1]
    return set(np.flatnonzero(columns).tolist())


def _unquoted(data: bytes, marks: str, start: int, end: int) -> Iterator[np.ndarray]:
    """For each block, a bit for each byte: whether it is one of the marks, outside quotes."""
    inside = np.uint64(0)
    for block in _blocks(data, start, end):
        # The running parity of the quotes marks what lies inside them.
        quoted_bits = _bits(block == ord('"'))
        for shift in (1, 2, 4, 8, 16, 32):
            quoted_bits ^= quoted_bits << np.uint64(shift)
        odd = quoted_bits >> np.uint64(63)
        after = np.bitwise_xor.accumulate(odd) ^ inside
        quoted_bits ^= -(after ^ odd)
        yield reduce(np.bitwise_or, (_bits(block == ord(mark)) for mark in marks)) & ~quoted_bits
        inside = after[-1]


def _bits(mask: np.ndarray) -> np.ndarray:
    packed = np.packbits(mask, bitorder="little")
    return np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view("<u8")
