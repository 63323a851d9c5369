"""Writing a file so that an interruption or a full disk leaves the previous one whole."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a binary stream whose content replaces `path` only if the block finishes."""
    given = Path(path)
    if given.exists() and not given.is_file():  # a pipe or device must not be renamed over
        with given.open("wb") as stream:
            yield stream
        return
    target = given.resolve()
    draft = target.with_name(f".{target.name[:64]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
