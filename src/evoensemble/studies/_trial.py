"""One split of one data set, and each method's figures on its test rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from evoensemble._budget import TimeBudget, cpu_stopwatch
from evoensemble._errors import InputError
from evoensemble.crossfit._jobs import Dropped, checked_scores, fit_seed
from evoensemble.data._dataset import Dataset
from evoensemble.data._features import Features
from evoensemble.data._splits import Split
from evoensemble.formula._formula import Formula
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import leaves
from evoensemble.learners._pools import resolve_pool
from evoensemble.metrics._metric import ALL_METRICS, NUMERIC_METRICS, Predictions
from evoensemble.model._model import Model
from evoensemble.search._search import SearchResult
from evoensemble.search.fusion._predict import predictions_of
from evoensemble.search.fusion._search import fuse
from evoensemble.search.fusion._settings import PRESETS, Settings
from evoensemble.studies._bags import BAGGING_METHODS, PaperBags, against_truth
from evoensemble.studies._plain_fusers import fuse_plainly
from evoensemble.studies._pool_scores import PoolScores, pool_scores, size_in_bytes
from evoensemble.studies._rivals import rivals_for
from evoensemble.studies._table import StudyTable
from evoensemble.training._bagging import fit_bagging
from evoensemble.training._options import BaggingOptions

Row = dict[str, Any]


class Method(NamedTuple):
    """What tells one row of a run from another. A part that does not apply is empty."""

    method: str
    fitness: str = ""
    pool: str = ""
    flipped: bool = False  # whether the two classes' scores were exchanged


@dataclass(frozen=True, eq=False)
class Protocol:
    test_size: float = 0.3
    seed: int = 0
    one_split: bool = False  # then runs differ only in the seed of the search
    paper_population: int = 100
    every_formula: bool = False  # whether rows keep the formulas of flipped scores too
    own_estimators: Mapping[str, Any] = field(default_factory=dict)

    def search_seed(self, run: int) -> int:
        return (10_000 * self.seed + run) % 2**31

    def split_seed(self, run: int) -> int:
        return self.search_seed(0 if self.one_split else run)


def measures_for(numeric: bool) -> tuple[str, ...]:
    return tuple(NUMERIC_METRICS) if numeric else ("accuracy", "macro_f1", "roc_auc", "log_loss")


def figures(predictions: Predictions) -> Row:
    """With two classes, each one's own F1 too, since papers often report only one of those."""
    row = {name: ALL_METRICS[name].value(predictions) for name in measures_for(predictions.numeric)}
    if not predictions.numeric and len(matrix := predictions.confusion()) == 2:
        each = 2 * matrix.diagonal() / np.maximum(matrix.sum(axis=0) + matrix.sum(axis=1), 1)
        row["f1_first_class"], row["f1_second_class"] = each.tolist()
    return row


class Trial:
    """Whatever two methods both need is computed once."""

    def __init__(
        self, dataset: StudyTable, protocol: Protocol, run: int, cache: Path | None
    ) -> None:
        self.dataset, self.protocol, self._cache = dataset, protocol, cache
        self.seed = protocol.split_seed(run)
        self.split = self._split()
        self._scored: dict[str, PoolScores] = {}
        self._rivals: dict[str, tuple[np.ndarray, Row]] = {}

    def _split(self) -> Split:
        return self.dataset.split(self.protocol.test_size, self.seed)

    def scored(self, pool: str, flipped: bool = False) -> PoolScores:
        if pool not in self._scored:
            split = self.seed, self.protocol.test_size
            self._scored[pool] = pool_scores(self.dataset, pool, *split, self._cache)
        return self._scored[pool].flipped() if flipped else self._scored[pool]

    def measure(self, method: Method, run: int) -> Row:
        """`run` seeds the search, and may be any run that has this split."""
        if method.method in BAGGING_METHODS:
            return self._bagging(method.method)
        if not method.pool:
            return self._rival(method)
        scored = self.scored(method.pool, method.flipped)
        elapsed = cpu_stopwatch()
        if method.method in PRESETS:
            found = self.search(method, run)
            predictions, used = (
                predictions_of(found.combiner, scored.test),
                found.combiner.learners(),
            )
            details = _formula_details(method, found, self.protocol.every_formula)
        else:
            (predictions, used), details = fuse_plainly(method.method, method.fitness, scored), {}
        seconds, train = elapsed(), scored.train
        assert train.fit_seconds is not None
        assert train.predict_seconds is not None
        return figures(predictions) | {
            "seconds": seconds,
            "pool_seconds": float(train.fit_seconds.sum() + train.predict_seconds.sum()),
            "members": len(used),
            "kilobytes": float(scored.sizes[np.isin(train.names, used)].sum()) / 1000,
            **details,
        }

    def search(self, method: Method, run: int) -> SearchResult[Parts]:
        settings: Settings = replace(
            PRESETS[method.method],
            metric=ALL_METRICS[method.fitness],
            seed=self.protocol.search_seed(run),
        )
        if settings.method != "guarded":
            settings = replace(settings, population_size=self.protocol.paper_population)
        return fuse(self.scored(method.pool, method.flipped).train, settings)

    @cached_property
    def paper_bags(self) -> tuple[PaperBags, float]:
        """With the seconds that they took."""
        elapsed, unseen = cpu_stopwatch(), self.dataset.rows(self.split[1])
        return PaperBags(self._as_a_user_would(), unseen, self.seed), elapsed()

    def default_bagging(self) -> tuple[Model, Predictions]:
        test, data = self.split[1], self.dataset
        options = BaggingOptions(random_state=self.seed)
        model = fit_bagging(self._as_a_user_would(), options, TimeBudget())
        known = *model.predict(data.rows(test), check=False), model.target.classes
        return model, against_truth(*known, data.y[test], len(data.classes))

    def _as_a_user_would(self) -> Dataset:
        """The training rows, with only the classes that they have."""
        train, data = self.split[0], self.dataset
        return Dataset.from_arrays(
            data.rows(train), data.y[train], groups=data.groups_of(train), numeric=data.numeric
        )

    def _bagging(self, name: str) -> Row:
        bags, shared_seconds = (None, 0.0) if name == "bagging" else self.paper_bags
        elapsed = cpu_stopwatch()
        if bags is None:
            model, predictions = self.default_bagging()
            members = [member.predictor for member in model.members]
        else:
            genome = bags.evolved(bags.size_weight) if name == "bagging-paper" else bags.picked()
            y, members = self.dataset.y[self.split[1]], bags.members(genome)
            predictions = bags.predictions(genome, y, len(self.dataset.classes))
        return figures(predictions) | {
            "seconds": shared_seconds + elapsed(),
            "members": len(members),
            "kilobytes": size_in_bytes(members) / 1000,
        }

    @cached_property
    def _features(self) -> tuple[Features, Features]:
        train = self.dataset.training(self.split[0])
        return train.features, train.schema.transform(self.dataset.rows(self.split[1]))

    def _rival(self, method: Method) -> Row:
        if method.method not in self._rivals:
            self._rivals[method.method] = self._fit_rival(method.method)
        values, more = self._rivals[method.method]
        values = np.ascontiguousarray(values[:, :: -1 if method.flipped else 1])
        y = self.dataset.y[self.split[1]]
        chosen = values[:, 0] if self.dataset.numeric else values.argmax(axis=1)
        return figures(Predictions(y, np.ones(len(y)), values, chosen)) | more

    def _fit_rival(self, name: str) -> tuple[np.ndarray, Row]:
        own, target = self.protocol.own_estimators, self.dataset.target_of(self.split[0])
        learner = (
            resolve_pool({name: own[name]}, target=target)[0]
            if name in own
            else rivals_for(target.numeric)[name]
        )
        (features, unseen), n_classes = self._features, target.n_outputs
        y, elapsed = self.dataset.y[self.split[0]], cpu_stopwatch()
        try:
            predictor = learner.fit(features, y, None, n_classes, fit_seed(self.seed, name, 0))
            scores = checked_scores(predictor, unseen, n_classes).astype(np.float64)
        except Exception as error:
            raise InputError(f"{name} failed: {Dropped.by(error).reason}") from error
        more = {
            "seconds": elapsed(),
            "kilobytes": size_in_bytes(predictor) / 1000,
        }
        if predictor.kind == "margin":  # margins rank and decide, but have no log-loss
            return softmax(scores, axis=1), more | {"log_loss": np.nan}
        return scores if target.numeric else scores / scores.sum(axis=1, keepdims=True), more


def _formula_details(method: Method, found: SearchResult[Parts], if_flipped: bool) -> Row:
    """`nodes` counts a paper's tree as it evolved; `terminals`, once constants are folded."""
    parts = found.combiner
    evolved = found.outcome == "published" and found.history
    details: Row = {"nodes": found.history[-1].best_size if evolved else parts.expression.size}
    if method.method in ("paper", "default") and (if_flipped or not method.flipped):
        tree = parts.expression.args[0] if parts.expression.op == "softmax" else parts.expression
        if evolved and tree.op == "mul" and tree.args[0].op == "constant":
            tree = tree.args[1]  # the temperature is no part of the published method
        n_terminals = sum(1 for _ in leaves(tree))
        details |= {
            "operators": tree.size - n_terminals,
            "terminals": n_terminals,
            "learners": " ".join(parts.learners()),
            "formula": Formula(parts).expression,
        }
    return details
