"""How many workers `n_jobs` means."""

from numbers import Integral

from joblib import cpu_count

from evoensemble._errors import InputError


def worker_count(n_jobs: int | None) -> int:
    """None means 1, and -1 every CPU that the process may use, a container's quota included."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1))
