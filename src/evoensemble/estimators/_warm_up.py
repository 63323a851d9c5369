"""Small fits of made-up tables that between them reach every kernel."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evoensemble._jit import stop_deferring
from evoensemble._progress import Progress
from evoensemble.estimators._bagging import HeterogeneousBaggingClassifier
from evoensemble.estimators._feature_evolver import FeatureEvolver
from evoensemble.estimators._formula_fusion import FormulaFusion
from evoensemble.estimators._gp_ensemble import GPEnsembleClassifier, GPEnsembleRegressor

# Some kernels serve only many rows.
_FITTED, _SEARCHED, _BLENDED, _PREDICTED = 150, 600, 3000, 6000


def warm_up(progress: Progress) -> None:
    stop_deferring()
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(_PREDICTED, 3))
    amount = numbers[:, 0] + numbers[:, 1] * numbers[:, 2]
    label = np.digitize(amount, [-0.5, 0.5])
    table = pd.DataFrame(numbers, columns=[*"abc"]).mask(rng.random(numbers.shape) < 0.05)
    table["kind"] = rng.choice(["x", "y", "z"], len(table))
    worded = table.assign(note=[f"it came to {each:.0f} in all" for each in amount])
    scores = rng.dirichlet(np.ones(3), (2, _BLENDED)) + np.eye(3)[label[:_BLENDED]] / 4
    blended = dict(zip("ab", scores / 1.25, strict=True))
    brief: dict[str, Any] = {"cv": 2, "generations": 2, "population_size": 8, "random_state": 0}
    whole: dict[str, Any] = {**brief, "preset": "paper-average"}  # it keeps every learner
    bags: dict[str, Any] = {"cv": 2, "n_bags": 2, "random_state": 0}
    jobs: list[tuple[Any, Any, np.ndarray]] = [
        (GPEnsembleClassifier(["logit"], text=["note"], **brief), worded, label),
        (GPEnsembleClassifier("default", **whole), table, label),
        (GPEnsembleClassifier(["rf"], **whole), sparse.csr_matrix(numbers), label),
        (GPEnsembleRegressor(preset="fast", **brief), table, amount),
        (HeterogeneousBaggingClassifier(preset="paper", **bags), table, label),
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for done, (model, X, y) in enumerate(jobs):
            progress("Compiling", done, len(jobs))
            model.fit(X[:_FITTED], y[:_FITTED]).predict(X)
        FeatureEvolver(random_state=0).fit(table[:_SEARCHED], label[:_SEARCHED])
        for preset in ("default", "paper"):
            FormulaFusion(preset=preset, **brief).fit(blended, label[:_BLENDED]).predict(blended)
    progress("Compiling", len(jobs), len(jobs))
