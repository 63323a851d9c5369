"""Bagging in which a genetic algorithm chooses the learners."""

from collections import Counter
from contextlib import closing
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from evoensemble._budget import finishing_early
from evoensemble._errors import InputError, listing, notify
from evoensemble._records import require
from evoensemble.crossfit._cores import worker_count
from evoensemble.data._features import Features
from evoensemble.estimators._base import FitContext, TableEnsemble, Training
from evoensemble.learners._protocol import Learner
from evoensemble.metrics._summary import Columns
from evoensemble.model._committee import Committee
from evoensemble.training._options import deadline_after, draw_seed, report_overrun, whole_number

if TYPE_CHECKING:
    from evoensemble.data._splits import Splits
    from evoensemble.training._bagging import Run


class _Preset(NamedTuple):
    n_bags: int
    size_weight: float
    folds: int


_PRESETS = {"default": _Preset(100, 0.001, 5), "paper": _Preset(10, 0.01, 10)}
_CELLS_A_CHUNK = (
    500_000  # rows x (classes + columns) held at once for each learner while predicting
)


class HeterogeneousBaggingClassifier(TableEnsemble):
    """Bagging with different learners on different bags, chosen by a genetic algorithm.

    Parameters
    ----------
    estimators : str or list of (name, estimator), optional
        A pool's name, or your own classifiers. By default the ten classic learners, to which the
        default preset adds variants of five.
    preset : {"default", "paper"}, default="default"
        "default" evolves how many bags each learner gets, and calibrates their mean probability.
        "paper" is Coelho and Nascimento's (2010): a learner or none for each bag, and a majority
        vote in which a tie goes to the commoner class, then to the first in `classes_`.
    n_bags : int, optional
        The most members. By default 100, or 10 for "paper".
    size_weight : float from 0 to 1, optional
        The weight of size against error in the fitness. By default 0.001, or 0.01 for "paper".
    cv : int, splitter or list of splits, optional
        By default out-of-bag scores, or 5 folds if there are groups; 10 folds for "paper".
    time_limit : float, optional
        Seconds. Learners that would overrun it are abandoned, so the result may vary.
    class_weight : "balanced" or dict, optional
        Multiplies the row weights.
    cost_matrix : array of shape (n_classes, n_classes), optional
        The cost of predicting the column's class when the truth is the row's.
    memory : str, Path or joblib.Memory, optional
        A folder that keeps finished fits, so that a later or interrupted run repeats none.
    n_jobs : int, optional
        None means one core, unless `joblib.parallel_config` says otherwise, and -1 all.
        The model does not depend on it.
    random_state : int, optional

    Attributes
    ----------
    members_ : list of str
    composition_, front_, leaderboard_, history_ : DataFrame
    estimate_, estimate_se_ : dict
    diversity_ : dict
        Six measures of how differently the members err, on rows outside their bags.
    note_ : str
    skipped_ : dict
        Why each learner that gave no scores was left out.
    classes_, n_features_in_, feature_names_in_
    """

    _method = "bagging"
    diversity_: dict[str, float]
    skipped_: dict[str, str]
    _committee: Committee
    _front: Columns

    def __init__(
        self,
        estimators: Any = None,
        *,
        preset: str = "default",
        n_bags: int | None = None,
        size_weight: float | None = None,
        cv: Any = None,
        time_limit: float | None = None,
        class_weight: Any = None,
        cost_matrix: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.preset = preset
        self.n_bags = n_bags
        self.size_weight = size_weight
        self.cv = cv
        self.time_limit = time_limit
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit every learner to every bag once, and evolve an ensemble from their stored votes.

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
        # Imported here, so that predicting never waits for the libraries that do the fitting.
        from evoensemble.search.bagging._default import evolve_by_default
        from evoensemble.search.bagging._published import evolve_as_published

        with finishing_early():
            training, run, splits = self._plan(X, y, sample_weight, groups, context)
            # Threaded BLAS sums in an order that varies with the machine.
            with closing(run.bags.runner), threadpool_limits(1):
                if self.preset == "paper" and splits is not None:
                    evolved = evolve_as_published(run, splits)
                else:
                    evolved = evolve_by_default(run, splits)
            evolved = evolved.checked(training.labels)
            if evolved.summary.outcome == "class shares":
                notify(evolved.summary.note)
            report_overrun(run.bags.runner.deadline, self.time_limit)
            self._set_fitted(
                **training.attributes,
                diversity_=evolved.diversity,
                skipped_=evolved.skipped,
                _committee=evolved.committee,
                _front=evolved.front,
                _summary=evolved.summary,
            )
        return self

    def _plan(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, context: FitContext
    ) -> "tuple[Training, Run, Splits | None]":
        from evoensemble.crossfit._bags import Bags
        from evoensemble.crossfit._jobs import Table
        from evoensemble.crossfit._out_of_fold import as_read_by
        from evoensemble.crossfit._run import Runner
        from evoensemble.data._splits import group_ids, make_splits
        from evoensemble.training._bagging import Run, within_reach

        deadline, settings = deadline_after(self.time_limit, context.started), self._settings()
        training = self._training(X, y, sample_weight, groups, context)
        features, labels, seed = training.features, training.labels, draw_seed(self.random_state)
        as_published, splits = self.preset == "paper", None
        learners = self._learners(features, labels.classes.tolist(), seed)
        if as_published or self.cv is not None or groups is not None:
            table = features.values if features.source is None else features.source
            cv = settings.folds if self.cv is None else self.cv
            splits = make_splits(cv, table, labels.y, groups, seed)
        features, ids = as_read_by(learners, features), group_ids(groups, len(features))
        n_workers, n_classes = worker_count(self.n_jobs), len(labels.classes)
        rows = within_reach(
            learners, features, labels, settings.n_bags, deadline, n_workers, seed, splits
        )
        if rows is not None:
            features, labels = features.take(rows), labels.take(rows)
            ids = None if ids is None else ids[rows]
            splits = None if splits is None else splits.among(rows, renumber=True)
        shared = Table(features, labels.y, labels.learner_weights(), n_classes, seed)
        bags = Bags(
            Runner(shared, n_workers, deadline, self.memory, context.progress), as_published
        )
        run = Run(learners, bags, labels, ids, settings.n_bags, settings.size_weight)
        return training, run, splits

    def _settings(self) -> _Preset:
        if not isinstance(self.preset, str) or self.preset not in _PRESETS:
            raise InputError(f"bagging has no preset {self.preset!r}; choose {listing(_PRESETS)}")
        settings, weight = _PRESETS[self.preset], self.size_weight
        if self.n_bags is not None:
            settings = settings._replace(n_bags=whole_number("n_bags", self.n_bags, 1))
        if weight is None:
            return settings
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= weight <= 1:
            raise InputError(f"size_weight must be a number from 0 to 1, not {weight!r}")
        return settings._replace(size_weight=float(weight))

    def _learners(self, features: Features, classes: list[Any], seed: int) -> list[Learner]:
        from evoensemble.learners._named import FAST_POOL
        from evoensemble.learners._pools import resolve_pool
        from evoensemble.learners._variants import varied_pool

        if self.estimators is not None:
            return resolve_pool(self.estimators, seed=seed, classes=classes)
        if features.is_sparse:  # the ten will step aside, and say so
            return [*resolve_pool("classic"), *(each for each in FAST_POOL if each.takes_sparse)]
        return resolve_pool("classic") if self.preset == "paper" else varied_pool(features)

    @property
    def members_(self) -> list[str]:
        """A learner's name for each kept bag."""
        check_is_fitted(self)
        return list(self._committee.learners)

    @property
    def composition_(self) -> pd.DataFrame:
        """The bags of each learner and variant, and their share of the vote."""
        size = len(self.members_)
        counts = Counter(zip(self._committee.learners, self._committee.variants, strict=True))
        rows = [
            (learner, variant.removeprefix(learner).removeprefix(", "), count, count / size)
            for (learner, variant), count in counts.most_common()
        ]
        return pd.DataFrame(rows, columns=["learner", "variant", "bags", "share"])

    @property
    def front_(self) -> pd.DataFrame:
        """For several size weights, the mean size found and its error on held-out rows."""
        check_is_fitted(self)
        return pd.DataFrame(self._front, columns=["size_weight", "size", "error"])

    def _decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        features, n_classes = self._schema.transform(X), len(self.classes_)
        probabilities = np.empty((len(features), n_classes))
        chosen = np.empty(len(features), np.intp)
        width = 0 if features.is_sparse else features.values.shape[1]
        step = max(_CELLS_A_CHUNK // (n_classes + width), 1)
        for start in range(0, len(features), step):
            rows = np.arange(start, min(start + step, len(features)))
            part = features if len(rows) == len(features) else features.take(rows)
            probabilities[rows], chosen[rows] = self._committee.decide(part)
        return probabilities, chosen

    def _check_loaded(self) -> None:
        require(isinstance(self._committee, Committee), "the members have the wrong type")
        require(self._committee.rule.n_classes == len(self.classes_), "bad class count")
        require(len(set(map(len, self._front.values()))) <= 1, "the front is damaged")
        require(all(isinstance(v, float) for v in self.diversity_.values()), "bad diversity")
