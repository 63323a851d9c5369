"""Fit a pool of learners, then evolve a formula over their out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from evoensemble._budget import finishing_early
from evoensemble._errors import InputError, notify
from evoensemble._records import require
from evoensemble.data._score_set import ScoreSet
from evoensemble.estimators._base import FitContext, TableEnsemble
from evoensemble.estimators._evolved import check_recipes, described
from evoensemble.estimators._predicting import decide_by_formula
from evoensemble.formula._formula import Formula
from evoensemble.inspection._menu import at_point, check_menu, menu_rows
from evoensemble.learners._protocol import Learner, Predictor
from evoensemble.search.fusion._settings import Progress
from evoensemble.training._options import (
    deadline_after,
    draw_seed,
    report_overrun,
    search_settings,
)


class GPEnsembleClassifier(TableEnsemble):
    """A short, readable formula over the scores of different classifiers.

    Parameters
    ----------
    estimators : str or list of (name, estimator), optional
        A pool's name ("default", "fast", "paper", "classic", "homogeneous:rf", ...) or your own
        classifiers. By default, the pool that goes with the preset.
    preset : str, default="default"
        "default", "fast", "best", or "paper" and its variants "paper-add", "paper-average" (each
        of the three also with "-top5") and "paper-single". "best" also evolves the pool.
    metric : str or callable, optional
        "log_loss", "accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "mcc", "brier", or a
        function of (class indices, probabilities) for which higher is better. By default
        log-loss; accuracy for the paper's presets; the mean cost if there is a cost matrix.
    cv : int, splitter or list of splits, optional
        By default 5 stratified folds, or the paper's 10; the preset's own pool is raced on the
        first, and a very large table gets only as many as it needs. A number of folds keeps
        groups whole.
    time_limit : float, optional
        Seconds. Learners that would overrun it are abandoned, so the result may vary.
    max_learners : int, optional
        The most learners that the formula may use.
    max_latency : float, optional
        The most milliseconds that those learners may take together for one row, as worked out
        from their sizes. It rules out your own estimators, whose cost is unknown.
    population_size, generations : int, optional
        In place of the preset's.
    class_weight : "balanced" or dict, optional
        Multiplies the row weights.
    cost_matrix : array of shape (n_classes, n_classes), optional
        The cost of predicting the column's class when the truth is the row's.
    prefit : bool, default=False
        Whether `estimators` are fitted already. `fit` then takes rows that they have not seen.
    memory : str, Path or joblib.Memory, optional
        A folder that keeps finished fits, so that a later or interrupted run repeats none.
    n_jobs : int, optional
        None means one core, unless `joblib.parallel_config` says otherwise, and -1 all. The model
        does not depend on it.
    random_state : int, optional

    Attributes
    ----------
    formula_ : Formula
    estimate_, estimate_se_ : dict
    leaderboard_, history_ : DataFrame
    menu_ : DataFrame
        Formulas that trade score against size and cost; see `choose`.
    evolved_ : dict
        The kind, settings and any subset of columns of each learner that "best" evolved.
    note_ : str
    skipped_ : dict
        Why each learner that gave no scores was left out.
    oof_scores_ : dict of arrays of shape (n_samples, n_classes)
        NaN for rows that no split scored. Model files do not keep it.
    classes_, n_features_in_, feature_names_in_
    """

    _method = "fusion"
    _not_saved = ("_scores",)
    formula_: Formula
    skipped_: dict[str, str]
    _predictors: dict[str, Predictor]
    _scores: ScoreSet

    def __init__(
        self,
        estimators: Any = None,
        *,
        preset: str = "default",
        metric: Any = None,
        cv: Any = None,
        time_limit: float | None = None,
        max_learners: int | None = None,
        max_latency: float | None = None,
        population_size: int | None = None,
        generations: int | None = None,
        class_weight: Any = None,
        cost_matrix: Any = None,
        prefit: bool = False,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.preset = preset
        self.metric = metric
        self.cv = cv
        self.time_limit = time_limit
        self.max_learners = max_learners
        self.max_latency = max_latency
        self.population_size = population_size
        self.generations = generations
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.prefit = prefit
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the pool out of fold, evolve a formula, and refit the learners that it uses.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
        groups : array of shape (n_samples,), optional
            Rows of one group stay on one side of every split.
        """
        return self._fit(X, y, sample_weight, groups, FitContext())

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, context: FitContext) -> Self:
        deadline = deadline_after(self.time_limit, context.started)
        training = self._training(X, y, sample_weight, groups, context, tidy=not self.prefit)
        settings = search_settings(self, training.labels, draw_seed(self.random_state))
        settings = replace(
            settings,
            deadline=deadline,
            progress=context.progress,
            max_latency=self._checked_latency(),
        )
        # Imported here, so that predicting never waits for the libraries that do the fitting.
        from evoensemble.training._choosing import refit_facts, report_overspend
        from evoensemble.training._fusion import fit_and_fuse, fuse_fitted

        facts = refit_facts(training.features, training.labels, settings.seed, self.estimators)
        with finishing_early():
            steps = fuse_fitted if self.prefit else fit_and_fuse
            fitted = steps(self, training, groups, settings)
            summary = fitted["_summary"]
            if recipes := fitted.pop("recipes", None):
                facts["recipes"] = {name: tuple(recipe) for name, recipe in recipes.items()}
            fitted["_summary"] = replace(summary, refit=facts | (summary.refit or {}))
            if summary.outcome == "class shares":
                notify(summary.note)
            report_overspend(fitted["_predictors"], settings.max_latency)
            report_overrun(deadline, self.time_limit)
            self._set_fitted(**training.attributes, **fitted)
        return self

    def _checked_latency(self) -> float | None:
        value = self.max_latency
        if value is None:
            return None
        if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
            raise InputError(f"max_latency must be a positive number of ms, not {value!r}")
        return float(value) if np.isfinite(float(value)) else None

    @property
    def menu_(self) -> pd.DataFrame:
        """The formulas that `choose` offers, dearest first, scored on the rows of `estimate_`."""
        return pd.DataFrame(menu_rows(self)).set_index("point")

    @property
    def evolved_(self) -> dict[str, dict[str, Any]]:
        return described(self)

    def choose(self, point: int, X: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Become another point of `menu_`, with no new search.

        `formula_`, `estimate_`, `note_` and the rest then describe that point. Learners that the
        model lacks are fitted, with the seeds of the first fit, and those left unused are dropped.

        Parameters
        ----------
        point : int
            A label of `menu_`'s index, from 1.
        X, y, sample_weight : optional
            As given to `fit`; needed if the point has new learners. Other rows with the same
            columns and classes are accepted, with a warning.
        """
        return self._choose(point, X, y, sample_weight, None)

    def _choose(
        self, point: int, X: Any, y: Any, sample_weight: Any, progress: Progress | None
    ) -> Self:
        from evoensemble.training._choosing import predictors_for

        formula, summary = at_point(self, point)
        predictors = predictors_for(self, formula.learners, X, y, sample_weight, progress)
        self.formula_, self._summary, self._predictors = formula, summary, predictors
        return self

    def _learners_named(self, names: Sequence[str]) -> list[Learner]:
        """The unfitted learners behind these names of the menu."""
        from evoensemble.training._choosing import learners_named

        return learners_named(self, names)

    @property
    def oof_scores_(self) -> dict[str, np.ndarray]:
        if not hasattr(self, "_scores"):
            raise AttributeError("oof_scores_ exists after fit; model files do not keep it")
        scores = self._scores
        masked = np.where(scores.scored, scores.scores, np.nan)
        return {name: values.T for name, values in zip(scores.names, masked, strict=True)}

    def _decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        n_classes = len(self.classes_)
        return decide_by_formula(self.formula_, self._predictors, self._schema, X, n_classes)

    def _check_loaded(self) -> None:
        require(set(self.formula_.learners) == set(self._predictors), "a learner is missing")
        require(self.formula_._parts.class_counts() == {len(self.classes_)}, "bad class count")
        check_menu(self)
        check_recipes(self)
