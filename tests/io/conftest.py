import warnings

import pytest

from evoensemble._errors import EvoensembleWarning


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(autouse=True)
def notices():
    """A function that gives the notices so far, a line each. Other warnings fail the test."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", EvoensembleWarning)
        yield lambda: "\n".join(str(warning.message) for warning in caught)
