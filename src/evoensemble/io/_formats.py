"""Telling a file's format from its content."""

import codecs
import io
import os
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoensemble._errors import InputError
from evoensemble.data import _limits
from evoensemble.io._arff import is_arff, open_arff
from evoensemble.io._delimited import open_delimited
from evoensemble.io._parquet import open_parquet
from evoensemble.io._source import DAMAGED, archive_members, read_bytes, unpack
from evoensemble.io._table import Opened, Request
from evoensemble.io._text import to_utf8
from evoensemble.io._workbook import open_workbook

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"%PDF": "a PDF document",
    b"\x93NUMPY": "a NumPy array",
    b"SQLite format 3": "a database",
    b'{"': "JSON",
    b"[{": "JSON",
    b"{\n": "JSON",
    b"[\n": "JSON",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"version https://git-lfs": "a Git LFS pointer",
}


def may_be_text(start: bytes) -> bool:
    return not start.startswith((b"PK\x03\x04", b"PAR1", *_OTHER_FORMATS))


def open_file(source: Any, request: Request) -> Opened:
    path = Path(source) if isinstance(source, str | os.PathLike) and source != "-" else None
    return open_content(read_bytes(source), path, request)


def open_content(data: bytes, path: Path | None, request: Request) -> Opened:
    if data.startswith(b"PK\x03\x04"):
        data, is_workbook = _from_archive(data)
        if is_workbook:
            return open_workbook(data, request)
    if request.sheet is not None:
        raise InputError("--sheet is for workbooks, and this is not one")
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return open_parquet(data)
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise InputError(f"it is {kind}; save the table as CSV, xlsx or Parquet")
    text, encoding = to_utf8(data, request.encoding, request.notes)
    if path is not None and encoding == "utf-8" and _holds(path, text):
        request = replace(request, path=str(path.resolve()))
    opener = open_arff if is_arff(text) else open_delimited
    return opener(text, request, {"format": "text", "encoding": encoding})


def _holds(path: Path, text: bytes) -> bool:
    """Whether the file is this text as it stands, but for a byte-order mark."""
    if len(text) < 2**20 or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1024).removeprefix(codecs.BOM_UTF8)
        return text.startswith(start) and path.stat().st_size == len(text) + 1024 - len(start)


def _from_archive(data: bytes) -> tuple[bytes, bool]:
    """A workbook as it is, or the one file that a zip archive holds."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive_members(archive)
            if len(members) == 1:
                return unpack(archive.open(members[0])), False
    except InputError:
        raise
    except (*DAMAGED, ValueError) as error:
        raise InputError(f"the workbook or archive is damaged or cut short ({error})") from None
    if not any(member.filename.startswith("xl/") for member in members):
        raise InputError("it is neither an xlsx workbook nor a zip archive of a single table")
    size = sum(member.file_size for member in members)
    if size > _limits.MAX_UNPACKED_WORKBOOK:
        limit = _limits.MAX_UNPACKED_WORKBOOK / _limits.GIB
        raise InputError(f"the workbook unpacks to more than the limit of {limit:.1f} GiB")
    _limits.require_memory(2 * size)
    return data, True
