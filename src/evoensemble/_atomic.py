"""Writing a file so that an interruption or a full disk leaves the previous one whole."""

import os
import secrets
import shutil
import signal
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# Unlike Ctrl-C, these end Python without running any `finally`.
_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
_DRAFTS: set[Path] = set()


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a binary stream whose content replaces `path` only if the block finishes."""
    given = Path(path)
    if given.exists() and not given.is_file():  # a pipe or device must not be renamed over
        with given.open("wb") as stream:
            yield stream
        return
    target = given.resolve()
    draft = _beside(target)
    try:
        with removed_in_the_end(draft):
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


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` only if the block finishes."""
    target = Path(path).resolve()
    with removed_in_the_end(draft := _beside(target)):
        draft.mkdir()
        yield draft
        if not target.exists():
            draft.rename(target)
            return
        shutil.copymode(target, draft)
        former = target.rename(_beside(target))  # a folder cannot be renamed over a full one
        try:
            draft.rename(target)
        except BaseException:
            former.rename(target)
            raise
        _remove(former)


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:64]}.{secrets.token_hex(4)}.tmp")


def _remove(draft: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


@contextmanager
def removed_in_the_end(draft: Path) -> Iterator[None]:
    """A signal that the program handles or ignores is left alone."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    taken = [s for s in _ENDINGS if on_main_thread and signal.getsignal(s) is signal.SIG_DFL]
    _DRAFTS.add(draft)
    try:
        for number in taken:
            signal.signal(number, _remove_drafts_and_end)
        yield
    finally:
        _remove(draft)
        _DRAFTS.discard(draft)
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _remove_drafts_and_end(number: int, frame: object) -> None:
    for draft in list(_DRAFTS):
        _remove(draft)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives its own signal
