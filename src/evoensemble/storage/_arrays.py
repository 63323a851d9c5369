"""Numeric arrays as members of an archive, rearranged without loss so that they deflate well.

An entry's first key names a step, whose value is the entry that the step starts from.
"""

import zipfile
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from evoensemble._records import require
from evoensemble.storage import _archive
from evoensemble.storage._tree_shapes import absolute, are_links, from_preorder, preorder, relative

Entry = dict[str, Any]
STEPS = ("array", "planes", "transposed", "widened", "summed", "links", "preorder", "codes")
_LEAST_BYTES = 400  # below this a step's own entry costs what it saves
_SAMPLE = 2**13


def pack(array: np.ndarray, store: Callable[[bytes], str], compact: bool = True) -> Entry:
    """`store` adds a member and returns its name."""
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    worthwhile = compact and array.nbytes >= _LEAST_BYTES
    if not worthwhile or array.dtype.kind not in "iuf" or array.itemsize > 8:
        return _described("array", store(array.tobytes()), array)
    if array.dtype.kind == "f":
        return _pack_floats(array, store)
    if array.dtype == "<i4" and array.ndim == 1 and (array[1:] >= array[:-1]).all():
        return {"summed": _narrowed(np.diff(array.astype(np.int64), prepend=0), store)}
    if array.dtype == "<i4" and array.shape[1:] == (2,) and are_links(array):
        if (bits := preorder(array)) is not None:
            return {"preorder": _described("array", store(bits.tobytes()), bits)}
        return {"links": _narrowed(relative(array), store)}
    entry = _narrowed(array, store)
    same = _narrowest(array) == array.dtype
    return entry if same else {"widened": entry, "dtype": array.dtype.str}


def _described(step: str, name: str, array: np.ndarray) -> Entry:
    return {step: name, "dtype": array.dtype.str, "shape": list(array.shape)}


def _pack_floats(array: np.ndarray, store: Callable[[bytes], str]) -> Entry:
    bits = array.view(f"<u{array.itemsize}")  # so that NaN and -0.0 are values like any other
    if array.itemsize == 8:
        with np.errstate(all="ignore"):
            single = array.astype("<f4")
        if np.array_equal(single.astype("<f8").view("<u8"), bits):
            return {"widened": _pack_floats(single, store), "dtype": array.dtype.str}
    sample = bits.flat[:: array.size // (8 * _SAMPLE) + 1]
    if len(np.unique(sample)) * 2 < len(sample):
        values, counts = np.unique(bits, return_counts=True)
        # The commonest come first, so that the second byte of most codes is zero.
        rare = np.ones(len(values), bool)
        rare[np.argsort(-counts, kind="stable")[:256]] = False
        order = np.argsort(rare, kind="stable")
        table, codes = values[order], _narrowed(order.argsort()[values.searchsorted(bits)], store)
        return {"codes": codes, "table": _pack_planes(table.view(array.dtype), store)}
    return _pack_planes(array, store)


def _narrowest(integers: np.ndarray) -> np.dtype:
    least, most = int(integers.min()), int(integers.max())
    narrow = np.min_scalar_type(most if least >= 0 else min(least, ~most)).newbyteorder("<")
    return narrow if narrow.itemsize < integers.itemsize else integers.dtype


def _narrowed(integers: np.ndarray, store: Callable[[bytes], str]) -> Entry:
    return _pack_planes(integers.astype(_narrowest(integers), copy=False), store)


def _pack_planes(array: np.ndarray, store: Callable[[bytes], str]) -> Entry:
    """Every number's first byte, then every second byte...; by columns if that deflates better."""
    if array.ndim == 2 and min(array.shape) > 1:
        corner = array[: max(_SAMPLE // array.shape[1], 64), :_SAMPLE]
        by_row, by_column = (len(zlib.compress(_planes(each), 1)) for each in (corner, corner.T))
        if by_column < by_row:
            return {"transposed": _described("planes", store(_planes(array.T)), array.T)}
    return _described("planes", store(_planes(array)), array)


def _planes(array: np.ndarray) -> bytes:
    return array.ravel().view(np.uint8).reshape(-1, array.itemsize).T.tobytes()


class Unpacker:
    """Equal entries give the same array, and all arrays together stay within the file's limit."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._arrays: dict[str, np.ndarray] = {}
        self._n_bytes = 0

    def unpack(self, entry: Entry) -> np.ndarray:
        if (key := repr(entry)) not in self._arrays:
            array = self._array(entry)
            self._arrays[key] = np.require(array, array.dtype.newbyteorder("="), ["C", "W", "A"])
            self._n_bytes += array.nbytes
        return self._arrays[key]

    def _array(self, entry: Entry) -> np.ndarray:
        match entry:
            case {"array": name, "dtype": dtype, "shape": shape}:
                return self._bytes(name).view(_numeric(dtype)).reshape(shape)
            case {"planes": name, "dtype": dtype, "shape": shape}:
                planes = self._bytes(name).reshape(_numeric(dtype).itemsize, -1)
                return np.stack(list(planes), axis=1).view(dtype).reshape(shape)
            case {"transposed": inner}:
                return self._array(inner).T
            case {"widened": inner, "dtype": dtype}:
                return self._source(inner, _numeric(dtype).itemsize).astype(dtype, casting="safe")
            case {"summed": inner}:
                return np.cumsum(self._source(inner, 4), dtype=np.int32)
            case {"links": inner}:
                return absolute(self._source(inner, 8))
            case {"preorder": inner}:
                return from_preorder(self._source(inner, 512))
            case {"codes": inner, "table": table}:
                values = self._array(table)
                require(values.ndim == 1, "a table of values has the wrong shape")
                return values.take(self._source(inner, values.itemsize))
        raise ValueError("it holds an entry of an unknown kind")

    def _bytes(self, name: str) -> np.ndarray:
        self._require_room(self._archive.getinfo(name).file_size)
        return np.frombuffer(_archive.read_member(self._archive, name), np.uint8)

    def _source(self, entry: Entry, itemsize: int) -> np.ndarray:
        """An array that is about to take `itemsize` bytes a number."""
        array = self._array(entry)
        self._require_room(array.size * itemsize)
        return array

    def _require_room(self, n_bytes: int) -> None:
        limit = _archive.MAX_UNPACKED_BYTES
        require(self._n_bytes + n_bytes <= limit, f"its arrays need over {limit:,} bytes")


def _numeric(name: str) -> np.dtype:
    dtype = np.dtype(name)
    require(dtype.kind in "biufmM", "an array is not numeric")
    return dtype
