"""How many workers `n_jobs` means."""

from numbers import Integral

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend

from evoensemble._errors import InputError
from evoensemble.crossfit._cluster import is_dask


def worker_count(n_jobs: int | None) -> int:
    """-1 is every CPU that the process may use, a container's quota included.

    None is what `joblib.parallel_config` says, which by default, and in joblib's workers, is 1.
    """
    if n_jobs is None:
        backend, configured = get_active_backend()
        # Dask says -1 by default and inside its tasks, and means the cluster's cores, not ours.
        return max((configured or 1) if is_dask(backend) else effective_n_jobs(None), 1)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1))
