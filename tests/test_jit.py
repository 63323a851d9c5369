import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from evoensemble import _jit
from evoensemble._jit import deferred, kernel


def doubled(x):
    return 2 * x


def is_loaded_from_the_cache():
    compiled = kernel(doubled)
    assert compiled(21) == 42
    return bool(compiled.stats.cache_hits)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    numba.config.reload_config()
    yield
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize(("suffix", "n_bytes"), [("nbi", 0), ("nbi", 40), ("nbc", 40)])
def test_a_file_cut_short_is_replaced(suffix, n_bytes, tmp_path):
    assert not is_loaded_from_the_cache()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:n_bytes])
    assert [is_loaded_from_the_cache(), is_loaded_from_the_cache()] == [False, True]


def test_a_full_disk_only_loses_the_cache(monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fail)
    assert [is_loaded_from_the_cache(), is_loaded_from_the_cache()] == [False, False]


@pytest.mark.parametrize(
    ("n_rows", "microseconds", "n_plain"), [(9, 3e5, 3), (9, 2e6, 0), (1, 1, 19)]
)
def test_a_deferred_kernel_is_compiled_once_that_pays(n_rows, microseconds, n_plain, monkeypatch):
    monkeypatch.setattr(_jit, "_deferring", True)
    defer = deferred(1.0, lambda x: (n_rows, microseconds))
    first, later = defer(kernel(doubled)), defer(kernel(doubled))
    assert [first(21) for _ in range(n_plain)] == [42] * n_plain
    assert not first.signatures
    assert first(21) == later(21) == 42
    assert first.signatures
    assert later.stats.cache_hits
