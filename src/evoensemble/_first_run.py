"""Telling a user of the command line why the first run is slow."""

import sys

_pending = False


def announce_compiling() -> None:
    """Ask for one notice, should this process have to compile a kernel."""
    global _pending
    _pending = True


def compiling(*, cached: bool) -> None:
    global _pending
    if not _pending:
        return
    _pending = False
    sequel = (
        "later runs will start faster"
        if cached
        else "no folder is writable, so set NUMBA_CACHE_DIR to one that is, to keep the result"
    )
    print(f"notice: compiling for this machine; {sequel}", file=sys.stderr, flush=True)
