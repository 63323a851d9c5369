"""From a path or stdin to decompressed bytes, whole or a block at a time."""

import importlib
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from evoensemble._errors import InputError
from evoensemble._extras import install_hint
from evoensemble.data import _limits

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
    plain = io.BytesIO(data)
    return data if (content := _decompressed(plain)) is plain else unpack(content)


def open_stream(magic: bytes, rest: IO[bytes]) -> IO[bytes]:
    """The content of a file that begins with `magic`."""
    if magic.startswith(b"PK\x03\x04") and rest.seekable():
        with suppress(*DAMAGED, ValueError):  # the reader of whole files says what is wrong
            archive = zipfile.ZipFile(rest)
            if len(members := archive_members(archive)) == 1:
                return archive.open(members[0])
        rest.seek(len(magic))
    return _decompressed(rejoined(magic, rest))


def _decompressed(stream: IO[bytes]) -> IO[bytes]:
    """The stream must have no name, or xopen trusts its suffix over its content."""
    return xopen(stream, "rb", threads=0)


def blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Each runs on to a line's end, so that no encoding is told from half a character."""
    with _damage_reported():
        while block := stream.read(size):
            yield block + stream.readline(size)


def unpack(stream: IO[bytes]) -> bytes:
    limit = min(_limits.MAX_UNPACKED_TEXT, _limits.memory_size() / 4)
    unpacked = io.BytesIO()
    with _damage_reported(), stream:
        while block := stream.read(2**24):
            unpacked.write(block)
            if unpacked.tell() > limit:
                raise InputError(
                    f"it unpacks to more than the limit of {limit / _limits.GIB:.1f} GiB"
                )
    return unpacked.getvalue()


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each of the decompressors behind xopen has its own class
        raise InputError(f"the compressed file is damaged or cut short ({error})") from None


def archive_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = (member for member in archive.infolist() if not member.is_dir())
    return [member for member in members if not member.filename.startswith("__MACOSX/")]


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)


def rejoined(start: bytes, rest: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Rejoined(start, rest))
