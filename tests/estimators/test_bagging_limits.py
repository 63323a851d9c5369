import numpy as np
import pytest
from sklearn.datasets import make_classification

from evoensemble import HeterogeneousBaggingClassifier
from evoensemble.search.bagging import _default as _bagging_default

X, Y = make_classification(120, 5, n_informative=3, random_state=0)


@pytest.mark.parametrize("cv", [None, 2])
def test_a_cache_and_a_limit_that_is_never_reached_change_nothing(tmp_path, monkeypatch, cv):
    # By this guess, 32 bags are affordable, but not within the limit.
    monkeypatch.setattr(_bagging_default, "_GUESSED_SECONDS", 1e6)
    monkeypatch.setattr(_bagging_default, "seconds_a_bag", lambda *_: 1e3)
    options = {"cv": cv, "memory": tmp_path, "random_state": 0, "size_weight": 0}
    first, *others = (
        HeterogeneousBaggingClassifier(["C45"], time_limit=limit, **options).fit(X, Y)
        for limit in (None, None, 600)
    )
    for other in others:
        assert len(other.members_) == len(first.members_) > 1
        np.testing.assert_array_equal(other.predict_proba(X), first.predict_proba(X))
