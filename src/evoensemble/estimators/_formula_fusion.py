"""Evolve a formula over scores that were made elsewhere."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_array

from evoensemble._errors import InputError, notify
from evoensemble._records import require
from evoensemble.data._score_kinds import implied_sum, kind_of
from evoensemble.data._score_set import ScoreSet, require_room_for_scores, zero_scores
from evoensemble.estimators._base import Ensemble
from evoensemble.formula._formula import Formula
from evoensemble.formula._inputs import (
    checked_scores,
    common_row_count,
    for_every_class,
    named_scores,
)
from evoensemble.formula._parts import Parts
from evoensemble.inspection._menu import at_point, check_menu, menu_rows
from evoensemble.search.fusion._fuse import fuse_and_estimate
from evoensemble.search.fusion._settings import Progress, Settings
from evoensemble.training._options import (
    checked_labels,
    deadline_after,
    draw_seed,
    search_settings,
)


class FormulaFusion(Ensemble):
    """A short, readable formula over out-of-fold scores that you already have.

    `X` is a mapping of each learner's name to its probabilities or margins, of shape
    (n_samples, n_classes) with the classes in sorted order; for two classes, (n_samples,) scores
    the second. An array of shape (n_samples, n_learners, n_classes) works too, and for two classes
    a frame or array with one column a learner. An array's learners are named m0, m1, ...

    Parameters
    ----------
    preset, metric, max_learners, population_size, generations, class_weight, cost_matrix
        As for `GPEnsembleClassifier`.
    cv : int, splitter or list of splits, optional
        The folds that the guard and the estimate move whole; rows that it never tests are not
        used. By default, ten stratified folds that keep groups whole.
    time_limit : float, optional
        Seconds for the search and its estimate, which are cut short, so the result may vary.
    n_jobs : int, optional
        Threads for the search. The formula does not depend on it.
    random_state : int, optional

    Attributes
    ----------
    formula_ : Formula
    estimate_, estimate_se_ : dict
    leaderboard_, history_ : DataFrame
    menu_ : DataFrame
        Formulas over fewer or more learners; see `choose`.
    note_ : str
    classes_ : ndarray
    n_features_in_ : int
        The number of learners.
    """

    _method = "blend"
    formula_: Formula
    n_features_in_: int
    _names: tuple[str, ...]

    def __init__(
        self,
        *,
        preset: str = "default",
        metric: Any = None,
        max_learners: int | None = None,
        population_size: int | None = None,
        generations: int | None = None,
        cv: Any = None,
        class_weight: Any = None,
        cost_matrix: Any = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.preset = preset
        self.metric = metric
        self.max_learners = max_learners
        self.population_size = population_size
        self.generations = generations
        self.cv = cv
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the formula. The scores must come from models that did not see these rows."""
        return self._fit(X, y, sample_weight, groups, None)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, progress: Progress | None
    ) -> Self:
        from evoensemble.data._splits import group_ids, make_splits

        self._refuse_unsaved_settings()
        deadline = deadline_after(self.time_limit, None)
        given = named_scores(self._validated(X))
        if not given:
            raise InputError("no learner's scores were given")
        first = next(iter(given))
        n_rows = checked_scores(first, given[first], None).shape[1]
        labels = checked_labels(y, n_rows, sample_weight, self.class_weight, self.cost_matrix)
        settings = search_settings(self, labels, draw_seed(self.random_state))
        classes = labels.plain_classes()
        stacked, sums = _stacked(given, classes, n_rows)
        folds, ordered = np.zeros(n_rows, np.int32), False  # a single fold is dealt out later
        if self.cv is not None:
            splits = make_splits(self.cv, np.empty((n_rows, 1)), labels.y, groups, settings.seed)
            folds, ordered = splits.folds, splits.ordered
        kinds, ids = tuple(map(kind_of, stacked)), group_ids(groups, n_rows)
        scores = ScoreSet(
            stacked, tuple(given), kinds, classes, labels.y, labels.weights, folds, ids, ordered
        )
        settings = replace(settings, progress=progress, deadline=deadline)
        self._fit_scores(scores, labels.classes, settings, sums)
        if hasattr(X, "columns") and list(X.columns) == list(given):
            self.feature_names_in_ = np.array(list(given), object)
        return self

    def _fit_scores(
        self, scores: ScoreSet, classes: np.ndarray, settings: Settings, sums: Mapping[str, float]
    ) -> None:
        if settings.deadline is None:
            settings = replace(settings, deadline=deadline_after(self.time_limit, None))
        parts, summary = fuse_and_estimate(scores, settings)
        if summary.outcome == "class shares":
            notify(summary.note)

        def completed(parts: Parts) -> Formula:
            used = {name: sums[name] for name in parts.learners() if sums.get(name, 1) != 1}
            return Formula(replace(parts, sums=used))

        menu = tuple(each | {"formula": completed(each["formula"]._parts)} for each in summary.menu)
        self._set_fitted(
            classes_=classes,
            n_features_in_=len(scores.names),
            formula_=completed(parts),
            _names=scores.names,
            _summary=replace(summary, menu=menu),
        )

    @property
    def menu_(self) -> pd.DataFrame:
        """The formulas that `choose` offers, dearest first, scored on the rows of `estimate_`."""
        return pd.DataFrame(menu_rows(self)).set_index("point")

    def choose(self, point: int) -> Self:
        """Become another point of `menu_`, named by its index from 1, with no new search."""
        self.formula_, self._summary = at_point(self, point)
        return self

    def _validated(self, X: Any) -> Any:
        """Arrays get scikit-learn's checks and messages; named scores get ours, with the name."""
        if isinstance(X, Mapping):
            return X
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            return X
        return check_array(X, allow_nd=True, input_name="X", estimator=self)

    def _decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        X = self._validated(X)
        if isinstance(X, np.ndarray):
            if X.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input: one for each learner"
                )
            X = {name: X[:, index] for index, name in enumerate(self._names)}
        return self.formula_._run(X)

    def _check_loaded(self) -> None:
        require(set(self.formula_.learners) <= set(self._names), "a learner is missing")
        require(self.formula_._parts.class_counts() == {len(self.classes_)}, "bad class count")
        check_menu(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        # The tag describes two-dimensional input, which has room for two classes only.
        tags.classifier_tags.multi_class = False
        return tags


def _stacked(
    given: Mapping[str, Any], classes: tuple[Any, ...], n_rows: int
) -> tuple[np.ndarray, dict[str, float]]:
    """All scores as (learners, classes, rows), and for two classes what each pair adds up to."""
    require_room_for_scores(len(given), len(classes), n_rows)
    stacked = zero_scores(len(given), len(classes), n_rows)
    first, sums = next(iter(given)), {}
    for index, (name, values) in enumerate(given.items()):
        scores = checked_scores(name, values, classes)
        common_row_count({first: stacked[0], name: scores})
        if len(classes) == 2:
            sums[name] = implied_sum(scores)
        elif len(scores) == 1:
            raise InputError(
                f"{name!r} has one column of scores for {len(classes)} classes. Only binary "
                "classification is supported that way; give a column for each class"
            )
        stacked[index] = for_every_class(name, scores, len(classes), sums.get(name, 1))
    return stacked, sums
