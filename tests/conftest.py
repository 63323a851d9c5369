import signal
from pathlib import Path

import pytest
from hypothesis import settings

from evoensemble._jit import stop_deferring

stop_deferring()  # so that the compiled code is what is tested, whatever the cache holds
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout, which not every machine has."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell starts a background job with SIGINT ignored, and the Ctrl-C tests would hang."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
