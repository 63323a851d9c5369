import copy
import importlib
import os
import sys
from types import ModuleType

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from evoensemble._budget import TimeBudget
from evoensemble.crossfit._code import LoadedCode, code_digest
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.data._dataset import Dataset
from evoensemble.learners._pools import resolve_pool
from tests.fakes import FakeClock

HEAD = """
import functools, threading
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.metaestimators import available_if
def bare(method):
    return lambda self: method(self)
class Own(TransformerMixin, BaseEstimator):
    lock = threading.Lock()
    def __init__(self): super().__init__()
    def fit(self, X, y, sample_weight=None): return self
"""
MEMBERS = [
    "def transform(self, X): return X + EDIT",
    "columns = slice(0, EDIT)",
    "table = {'a': [np.arange(EDIT)], 'b': {'x', 'y'}}",
    "def f(self, a=EDIT): pass",
    "def f(self, *, a=EDIT): pass",
    "class Inner: size = EDIT",
    "f = functools.partialmethod(fit, EDIT)",
    *(
        f"@{decorator}\n    def f(self): return EDIT"
        for decorator in (
            *("staticmethod", "classmethod", "property", "bare", "available_if(bool)"),
            *("functools.cache", "functools.cached_property"),
        )
    ),
]
GUESSER = """
import os
import numpy as np
class Guesser:
    def fit(self, X, y): return self
    def decision_function(self, X): return np.tile([{0}, os.getpid(), 0], (len(X), 1))
"""


def key(member, edit):
    module = ModuleType("own")
    exec(f"{HEAD}    {member.replace('EDIT', edit)}", vars(module))
    before = code_digest(module.Own)
    copy.deepcopy(module.Own())
    assert code_digest(module.Own) == before
    return before


@pytest.mark.parametrize("member", MEMBERS)
def test_the_key_follows_an_edit_and_nothing_else(member):
    assert key(member, "2") == key(member, "2") != key(member, "3")


def test_code_that_is_patched_in_place_is_not_current():
    kind, code = type("Own", (GaussianNB,), {"size": 1, "__module__": "own"}), LoadedCode()
    code.add(*resolve_pool([kind()]))
    assert code.is_current()
    kind.size = 2
    assert not code.is_current()


def test_a_process_is_reused_until_its_code_is_reloaded(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    dataset = Dataset.from_arrays(np.arange(15.0)[:, None], np.arange(15) % 3)

    def guess():
        """And the process that made it. Under a time limit, a user's estimator gets one."""
        with CrossFitter(dataset, dataset.splits(2, 0), TimeBudget(600, FakeClock())) as fitter:
            return fitter.score(resolve_pool([module.Guesser()])).scores[0, :2, 0].tolist()

    (path := tmp_path / "guesser.py").write_text(GUESSER.format(0.5))
    module = importlib.import_module("guesser")
    try:
        assert (first := guess()) == guess()
        assert first[0] == 0.5
        assert first[1] != os.getpid()
        path.write_text(GUESSER.format(0.25))
        importlib.reload(module)
        assert guess()[0] == 0.25
    finally:
        del sys.modules["guesser"]
