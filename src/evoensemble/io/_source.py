"""From a path or stdin to bytes: unpacked, and for text, in UTF-8 with plain line ends."""

import bz2
import codecs
import gzip
import importlib
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evoensemble._errors import InputError
from evoensemble._extras import install_hint
from evoensemble.data import _limits
from evoensemble.data._words import quoted
from evoensemble.io._count import count_byte

PACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")
DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{extra} files need {module}: {install_hint(extra)}") from None


def read_bytes(source: Any) -> bytes:
    if hasattr(source, "read") or source == "-":
        stream = getattr(sys.stdin, "buffer", sys.stdin) if source == "-" else source
        content = stream.read()
        data: bytes = content.encode() if isinstance(content, str) else content
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        _limits.require_memory(2 * path.stat().st_size)
        data = path.read_bytes()
    else:
        raise InputError(f"expected a path or an open file, not a {type(source).__name__}")
    for magic, opener in PACKERS.items():
        if data.startswith(magic):
            return unpack(opener(io.BytesIO(data)))
    return data


def unpack(stream: Any) -> bytes:
    limit = min(_limits.MAX_UNPACKED_TEXT, _limits.memory_size() / 4)
    unpacked = io.BytesIO()
    with damage_reported(), stream:
        while block := stream.read(2**24):
            unpacked.write(block)
            if unpacked.tell() > limit:
                raise InputError(
                    f"it unpacks to more than the limit of {limit / _limits.GIB:.1f} GiB"
                )
    return unpacked.getvalue()


@contextmanager
def damage_reported() -> Iterator[None]:
    try:
        yield
    except DAMAGED as error:
        raise InputError(f"the compressed file is damaged or cut short ({error})") from None


def archive_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = (member for member in archive.infolist() if not member.is_dir())
    return [member for member in members if not member.filename.startswith("__MACOSX/")]


def named_encoding(start: bytes, encoding: str | None) -> str | None:
    """The encoding that a file's first bytes or the user name."""
    marked = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    name = marked or encoding or _wide_encoding(start[:4096])
    if not (name or "").startswith(("utf-16", "utf-32")) and not encoding:
        head = start[:4096]
        if len(_CONTROLS.findall(head)) > max(2, len(head) / 20):
            raise InputError("it is not a text table, a Parquet file or an xlsx workbook")
    try:
        "".encode(name or "utf-8")
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {name!r} is not a known text encoding") from None
    return name


def to_utf8(data: bytes, encoding: str | None, notes: list[str]) -> tuple[bytes, str]:
    """The text in UTF-8 with \\n line ends, and the encoding that it came in."""
    name = named_encoding(data, encoding)
    try:
        if name not in (None, "utf-8"):
            data = data.decode(name).encode("utf-8", "replace")
        elif not data.isascii():
            data.decode("utf-8")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        if name is not None:
            raise InputError(f"line {line} is not {name} text; set --encoding") from None
        data, name = western(data, line, notes), "cp1252"
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    # A large file keeps its Windows line ends, which the parsers take: replacing them is slow.
    if b"\r" in data and (len(data) < 2**20 or count_byte(data, b"\r") != count_byte(data, b"\n")):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    return data, name or "utf-8"


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 without its mark: digits and separators leave every other byte zero."""
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def western(data: bytes, line: int, notes: list[str], above: int = 0) -> bytes:
    """Short texts do not tell code pages apart, so take the commonest and show the result."""
    try:
        text = data.decode("cp1252")
    except UnicodeDecodeError:
        raise InputError(
            f"line {line} is neither UTF-8 nor cp1252 text; name the code page with --encoding"
        ) from None
    word = re.search(r"\w{0,20}[^\x00-\x7f]+\w{0,20}", text.split("\n", line)[line - above - 1])
    notes.append(
        f"it is not UTF-8, so it is read as cp1252, where line {line} has "
        f"{quoted(word[0] if word else '')}; set --encoding if that looks wrong"
    )
    return text.encode()
