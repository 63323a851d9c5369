"""The sizes past which a table is refused."""

import os
from contextlib import suppress
from pathlib import Path

from evoensemble._errors import InputError

GIB = 2**30
MAX_COLUMNS = 200_000
MAX_CLASSES = 1_000
MAX_UNPACKED_TEXT = 4 * GIB
MAX_UNPACKED_WORKBOOK = 2 * GIB

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_size() -> float:
    """Bytes of memory on this machine or container; infinite where the system does not say."""
    sizes = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            sizes.append(int(Path(path).read_text("ascii")))
    return min(size for size in sizes if size > 0)


def require_memory(n_bytes: float) -> None:
    if n_bytes > (size := memory_size()):
        raise InputError(
            f"the table needs about {n_bytes / GIB:.1f} GiB of memory, and this machine has "
            f"{size / GIB:.1f} GiB; use fewer rows or columns"
        )


def require_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"the table has more than the limit of {MAX_COLUMNS:,} columns")
