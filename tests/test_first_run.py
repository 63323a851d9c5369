"""A first run gives what a later one does, and `warm-up` leaves nothing to compile."""

import copy
import sys

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from evoensemble import FeatureEvolver, Formula, GPEnsembleClassifier, _jit
from evoensemble.cli._main import main
from evoensemble.formula._tree import ARITY
from evoensemble.learners._frozen import _links
from evoensemble.metrics._loss import LogLoss
from tests.features.planted import planted
from tests.formula.reference import random_tree
from tests.formula.test_machine import EXTREMES, machine_and_inputs
from tests.made_up import mixed_table


def kernels():
    """Each with a module that names it, and its name there."""
    modules = [module for name, module in sys.modules.items() if name.startswith("evoensemble.")]
    named = [(each, module, name) for module in modules for name, each in vars(module).items()]
    return [entry for entry in named if isinstance(entry[0], Dispatcher)]


@pytest.fixture
def compared(monkeypatch):
    """Runs every deferred kernel both ways, and lists those that were never called."""
    unused = set()

    def both_ways(kernel):
        def run(*arguments):
            twins = copy.deepcopy(arguments)
            kernel.cost(*arguments)
            with np.errstate(all="ignore"):
                plain = kernel.py_func(*twins)
            result = kernel(*arguments)
            assert result == plain
            for own, twin in zip(arguments, twins, strict=True):
                assert np.array_equal(own, twin, equal_nan=True), kernel.__name__
            unused.discard(kernel)
            return result

        return run

    for kernel, module, name in kernels():
        if hasattr(kernel, "cost"):
            unused.add(kernel)
            monkeypatch.setattr(module, name, both_ways(kernel))
    return unused


def test_deferred_kernels_agree_to_the_bit_in_a_fit(compared):
    X, y = mixed_table()
    settings = {"cv": 2, "generations": 2, "population_size": 8, "random_state": 0}
    GPEnsembleClassifier(["logit", "svm"], **settings).fit(X, y).predict(X)
    FeatureEvolver(random_state=0).fit(*planted("ratio", 400))
    assert not compared


@pytest.mark.parametrize("n_classes", [2, 5])
def test_deferred_kernels_agree_to_the_bit_on_wild_values(n_classes, compared):
    rng = np.random.default_rng(n_classes)
    machine, _ = machine_and_inputs(rng, n_classes, 600)
    machine.inputs[..., :300] = rng.choice(EXTREMES, (3, n_classes, 300))
    loss = LogLoss(rng.integers(n_classes, size=600), rng.random(600), n_classes)
    trees = [random_tree(rng, n_classes, operators=tuple(ARITY)) for _ in range(40)]
    machine.confusions(machine.forest.plant(trees), loss.y.astype(np.int32))
    for tree in trees:
        loss.value(machine.values(tree))
    wild = rng.choice([*EXTREMES, 1e300, np.inf, np.nan], (50, n_classes))
    Formula.parse("softmax(a)").evaluate({"a": np.nan_to_num(wild)})
    for link in _links.LINK_CODES.values():
        for width in (1, 2):
            seen, scores = np.array([0, n_classes - 1], np.int32), np.empty_like(wild)
            _links.apply_link(wild[:, :width].copy(), link, seen, scores)


def test_warm_up_reaches_the_kernels(capsys):
    assert main(["warm-up"]) == 0
    assert _jit.cache_folder() in capsys.readouterr().out
    # Many of the classic learners' kernels are only called by others, and come with those.
    missed = {
        name
        for kernel, module, name in kernels()
        if "classic" not in module.__name__ and not kernel.signatures
    }
    assert not missed


def test_warm_up_needs_a_folder(monkeypatch, capsys):
    monkeypatch.setattr(_jit, "cache_folder", lambda: None)
    assert main(["warm-up"]) == 2
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
