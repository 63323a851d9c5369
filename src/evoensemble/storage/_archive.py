"""The container of every file we store: a zip archive with a JSON manifest, read first."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

from evoensemble._atomic import atomic_write
from evoensemble._errors import InputError

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_MANIFEST_BYTES = 512 * 2**20
_MANIFEST = "manifest.json"


def write_archive(
    path: str | os.PathLike[str], kind: str, manifest: Mapping[str, Any], members: Mapping[str, Any]
) -> None:
    contents = archive_contents(kind, manifest, members)
    _check_size(path, len(contents[_MANIFEST]), sum(map(len, contents.values())))
    with atomic_write(path) as stream:
        write_zip(stream, contents, zipfile.ZIP_DEFLATED)


def archive_contents(
    kind: str, manifest: Mapping[str, Any], members: Mapping[str, bytes]
) -> dict[str, bytes]:
    header = {"format": f"evoensemble {kind}", "version": FORMAT_VERSION, **manifest}
    text = json.dumps(header, separators=(",", ":"), allow_nan=False)
    return {_MANIFEST: text.encode(), **members}


def write_zip(stream: IO[bytes], contents: Mapping[str, bytes], compression: int) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in contents.items():
            level = 9 if len(content) < 2**17 else 6 if len(content) < 2**23 else 3
            # ZipInfo's fixed date makes the same model the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, compression, level)


@contextmanager
def read_archive(
    path: str | os.PathLike[str], kind: str
) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """Yield the manifest and the archive. Whatever then goes wrong is reported as damage."""
    with open(path, "rb") as stream:  # noqa: PTH123 - so that the error has the path as given
        foreign = InputError(f"{os.fspath(path)} is not an evoensemble {kind} file")
        if stream.read(2) != b"PK":
            raise foreign
        try:
            with zipfile.ZipFile(stream) as archive:
                if _MANIFEST not in archive.namelist():
                    raise foreign
                _check_size(path, archive.getinfo(_MANIFEST).file_size, unpacked_size(archive))
                manifest = json.loads(read_member(archive, _MANIFEST))
                if (
                    not isinstance(manifest, dict)
                    or manifest.get("format") != f"evoensemble {kind}"
                ):
                    raise foreign
                _check_version(path, manifest)
                yield manifest, archive
        except InputError:
            raise
        except Exception as error:
            reason = " ".join(str(error).split())[:200] or type(error).__name__
            raise InputError(f"{os.fspath(path)} is truncated or damaged: {reason}") from error


def unpacked_size(archive: zipfile.ZipFile) -> int:
    """Refuses bzip2 and LZMA, which `zipfile` unpacks without a bound, whatever size they claim."""
    for member in archive.infolist():
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{member.filename!r} is neither stored nor deflated")
    return sum(member.file_size for member in archive.infolist())


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unpacks no more than the member's declared size, and checks its CRC."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)


def _check_size(path: str | os.PathLike[str], manifest: int, whole: int) -> None:
    for part, size, limit in (
        ("its manifest", manifest, MAX_MANIFEST_BYTES),
        ("it", whole, MAX_UNPACKED_BYTES),
    ):
        if size > limit:
            raise InputError(
                f"{os.fspath(path)}: {part} unpacks to {size:,} bytes; the limit is {limit:,}"
            )


def _check_version(path: str | os.PathLike[str], manifest: Mapping[str, Any]) -> None:
    version = manifest["version"]
    if type(version) is not int or version < 1:
        raise ValueError(f"the format version is {version!r}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{os.fspath(path)} has format version {version}, newer than the {FORMAT_VERSION} that "
            "this release reads; upgrade evoensemble"
        )
