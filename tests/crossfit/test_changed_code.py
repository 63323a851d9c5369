import copy
import importlib
import sys
import time
from types import ModuleType

import numpy as np
import pytest

from evoensemble.crossfit._cache import _code_of
from evoensemble.crossfit._code import LoadedCode
from evoensemble.crossfit._jobs import Job, Table
from evoensemble.crossfit._run import Runner
from evoensemble.data._features import Features
from evoensemble.learners._user import UserLearner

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
import numpy as np
class Guesser:
    def fit(self, X, y): return self
    def predict_proba(self, X): return np.tile([{0}, 1 - {0}], (len(X), 1))
"""


def key(member, edit):
    module = ModuleType("own")
    exec(f"{HEAD}    {member.replace('EDIT', edit)}", vars(module))
    learner = UserLearner("own", module.Own(), None)
    before = _code_of(learner)
    copy.deepcopy(learner)
    assert _code_of(learner) == before
    return before


@pytest.mark.parametrize("member", MEMBERS)
def test_the_key_follows_an_edit_and_nothing_else(member):
    assert key(member, "2") == key(member, "2") != key(member, "3")


def test_code_that_is_patched_in_place_is_not_current():
    kind, code = type("Own", (), {"size": 1}), LoadedCode()
    code.add(UserLearner("own", kind(), None))
    assert code.is_current()
    kind.size = 2
    assert not code.is_current()


def test_a_process_is_reused_until_its_code_is_reloaded(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    features = Features(np.zeros((8, 1)), np.zeros(1, np.int32), ())
    table = Table(features, np.arange(8) % 2, None, 2, 0, ((np.arange(4), np.arange(4, 8)),))

    def guess():
        runner = Runner(table, 1, time.monotonic() + 600)
        runner.run([Job(UserLearner("own", module.Guesser(), None), 0)])
        (process,) = runner.workers._idle
        runner.close()
        return runner.done["own"][0].result[0, 0], process

    (path := tmp_path / "guesser.py").write_text(GUESSER.format(0.5))
    module = importlib.import_module("guesser")
    try:
        assert guess() == guess()
        path.write_text(GUESSER.format(0.25))
        importlib.reload(module)
        assert guess()[0] == 0.25
    finally:
        del sys.modules["guesser"]
