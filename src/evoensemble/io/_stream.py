"""A file's bytes, unpacked and decoded a block at a time."""

import codecs
import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from evoensemble._errors import InputError
from evoensemble.io._count import count_byte
from evoensemble.io._source import (
    DAMAGED,
    PACKERS,
    archive_members,
    damage_reported,
    named_encoding,
    western,
)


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


def unpacked(magic: bytes, rest: IO[bytes]) -> IO[bytes]:
    """The content of a file that begins with `magic`."""
    if magic.startswith(b"PK\x03\x04") and rest.seekable():
        with suppress(*DAMAGED, ValueError):  # the reader of whole files says what is wrong
            archive = zipfile.ZipFile(rest)
            if len(members := archive_members(archive)) == 1:
                return archive.open(members[0])
        rest.seek(len(magic))
    stream = rejoined(magic, rest)
    opener = next((opener for mark, opener in PACKERS.items() if magic.startswith(mark)), None)
    return opener(stream) if opener else stream


def blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    with damage_reported():
        while block := stream.read(size):
            yield block


class Decoder:
    """Does to a file's blocks what `to_utf8` does to the whole."""

    def __init__(self, start: bytes, encoding: str | None, notes: list[str]) -> None:
        self._named, self._notes = named_encoding(start, encoding), notes
        self.encoding = self._named or "utf-8"
        self._decoder = codecs.getincrementaldecoder(self.encoding)()
        self._ascii_so_far, self._started = True, False
        self._n_lines, self._held = 0, b""

    def decode(self, block: bytes) -> bytes:
        """An empty block ends the file."""
        text = self._held + self._utf8(block)
        if text and not self._started:
            text, self._started = text.removeprefix(codecs.BOM_UTF8), True
        # The next block says what these are: half of a line end, or the mark of a DOS file's end.
        self._held = text[-1:] if block and text.endswith((b"\r", b"\x1a")) else b""
        text = text[:-1] if self._held else text if block else text.removesuffix(b"\x1a")
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self._n_lines += count_byte(text, b"\n")
        return text.replace(b"\0", b"")

    def _utf8(self, block: bytes) -> bytes:
        try:
            text = self._decoder.decode(block, not block)
        except UnicodeError as error:
            data, start = getattr(error, "object", block), getattr(error, "start", 0)
            line = self._n_lines + data.count(b"\n", 0, start) + 1
            if self._named or not self._ascii_so_far:
                message = f"line {line} is not {self.encoding} text; set --encoding"
                raise InputError(message) from None
            self._named = self.encoding = "cp1252"  # which reads the blocks before alike
            self._decoder = codecs.getincrementaldecoder(self.encoding)()
            return western(data, line, self._notes, self._n_lines)
        self._ascii_so_far &= text.isascii()
        return text.encode("utf-8", "replace")
