import warnings

import pytest

from evoensemble import EvoensembleWarning


@pytest.fixture(autouse=True)
def notices():
    """A function that gives the notices so far, a line each. Other warnings fail the test."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", EvoensembleWarning)
        yield lambda: "\n".join(str(warning.message) for warning in caught)
