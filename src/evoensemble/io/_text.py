"""From a text file's bytes to UTF-8 with plain line ends, whole or a block at a time."""

import codecs
import re

import chardet

from evoensemble._errors import InputError
from evoensemble.data._words import quoted
from evoensemble.io._count import count_byte

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_ENCODINGS = ("ascii", "utf-8", "utf-16-le", "utf-16-be", "cp1252", *_MARKED)
# chardet would take a table that these separate, as Hive's are, for no text at all.
_CONTROLS = bytes([1, 2, 3, 8, *range(14, 32)])
_CONTROLS_AS_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_ACCENTED_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]+\w{0,20}")


def to_utf8(data: bytes, encoding: str | None, notes: list[str]) -> tuple[bytes, str]:
    """A whole file's text, and the encoding that it came in."""
    transcoder = Transcoder(encoding, notes)
    return transcoder.convert(data, final=True), transcoder.encoding


class Transcoder:
    """Converts a file's blocks in turn. The first that is not ASCII settles the encoding."""

    def __init__(self, encoding: str | None, notes: list[str]) -> None:
        self.encoding, self._named, self._notes = "utf-8", encoding, notes
        self._decoder: codecs.IncrementalDecoder | None = None
        self._at_start, self._n_lines, self._held = True, 0, b""

    def convert(self, block: bytes, final: bool = False) -> bytes:
        text = self._held + self._utf8(block, final)
        if self._at_start:
            text = text.removeprefix(codecs.BOM_UTF8)
        # The next block says what these are: half of a line end, or the mark of a DOS file's end.
        self._held = text[-1:] if text.endswith((b"\r", b"\x1a")) else b""
        text = text.removesuffix(b"\x1a" if final else self._held)
        if b"\r" in text and not (self._at_start and final and _is_large_and_from_windows(text)):
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self._at_start = False
        self._n_lines += 0 if final else count_byte(text, b"\n")
        return text.replace(b"\0", b"") if b"\0" in text else text

    def _utf8(self, block: bytes, final: bool) -> bytes:
        if self._decoder is None:
            declared = self._declared(block) if self._at_start else None
            text_so_far = block if self._at_start else block.replace(b"\0", b" ")
            if (name := declared or _detect(text_so_far)) is None:
                raise InputError(
                    "it is not a text table, a Parquet file or an xlsx workbook; "
                    "if it is text, set --encoding"
                )
            if name == "ascii" and not declared:
                return block
            self.encoding, self._decoder = name, codecs.getincrementaldecoder(name)()
            if name == "cp1252" and not declared:
                return self._cp1252_with_notice(block)
        try:
            if self._at_start and final:  # only this way takes "utf-16" without its mark
                text = block.decode(self.encoding)
            else:
                text = self._decoder.decode(block, final)
        except UnicodeError as error:
            line = self._line_at(getattr(error, "object", block), getattr(error, "start", 0))
            raise InputError(f"line {line} is not {self.encoding} text; set --encoding") from None
        return block if self.encoding == "utf-8" else text.encode("utf-8", "replace")

    def _declared(self, start: bytes) -> str | None:
        """A byte-order mark outranks the user, whose one option may serve several files."""
        if (marked := _detect(start[:8])) in _MARKED:
            return marked.removesuffix("-sig")
        try:
            "".encode(self._named or "utf-8")
        except (LookupError, UnicodeError):
            raise InputError(f"--encoding {self._named!r} is not a known text encoding") from None
        return self._named

    def _cp1252_with_notice(self, block: bytes) -> bytes:
        """Short texts do not tell code pages apart, so show what the commonest makes of a word."""
        first = len(block.decode("utf-8", "replace").partition("\ufffd")[0].encode())
        line = self._line_at(block, first)
        try:
            text = block.decode("cp1252")
        except UnicodeDecodeError:
            raise InputError(
                f"line {line} is neither UTF-8 nor cp1252 text; name the code page with --encoding"
            ) from None
        if word := _ACCENTED_WORD.search(text, max(text.rfind("\n", 0, first), first - 20)):
            self._notes.append(
                f"it is not UTF-8, so it is read as cp1252, where line {line} has "
                f"{quoted(word[0])}; set --encoding if that looks wrong"
            )
        return text.encode()

    def _line_at(self, block: bytes, position: int) -> int:
        return self._n_lines + block.count(b"\n", 0, position) + 1


def _detect(block: bytes) -> str | None:
    """None if it is no text. Padding is left out, but not cut off: UTF-32 would pass for UTF-16."""
    size, text = len(block.rstrip(b"\0\x1a")) or 1, block.translate(_CONTROLS_AS_SPACES)
    found = chardet.detect(text, max_bytes=size, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"]


def _is_large_and_from_windows(text: bytes) -> bool:
    """Such a file keeps its line ends, which the parsers take: replacing them is slow."""
    return len(text) >= 2**20 and count_byte(text, b"\r") == count_byte(text, b"\n")
