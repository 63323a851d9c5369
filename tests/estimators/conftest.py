import pytest


@pytest.fixture
def few_generations(monkeypatch):
    """For tests of an interface, which fit hundreds of times. Bagging has no option for it."""
    monkeypatch.setattr("evoensemble.search.bagging._counts._GENERATIONS", 2)
    monkeypatch.setattr("evoensemble.search.bagging._genetic.GENERATIONS", 2)
