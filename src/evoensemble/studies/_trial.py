"""One split of one data set, and each method's figures on its test rows."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from evoensemble._errors import InputError
from evoensemble.crossfit._jobs import Dropped, checked_scores, fit_seed
from evoensemble.data._splits import Split
from evoensemble.estimators._bagging import HeterogeneousBaggingClassifier
from evoensemble.formula._formula import Formula
from evoensemble.formula._tree import leaves
from evoensemble.learners._pools import resolve_pool
from evoensemble.metrics._metric import METRICS, Predictions
from evoensemble.search.fusion._baselines import as_probabilities, greedy_weights, logistic_stacking
from evoensemble.search.fusion._estimate import decided
from evoensemble.search.fusion._fuse import fuse
from evoensemble.search.fusion._predict import predictions_of
from evoensemble.search.fusion._settings import PRESETS, Found, Settings
from evoensemble.studies._bags import BAGGING_METHODS, PaperBags, among_all_classes
from evoensemble.studies._cache import Scored, Scoring, size_in_bytes
from evoensemble.studies._dataset import Dataset
from evoensemble.studies._rivals import RIVALS

Row = dict[str, Any]

MEASURES = ("accuracy", "macro_f1", "roc_auc", "log_loss")
PLAIN_FUSERS = ("best-single", "average", "greedy", "stacking")
LEARNER = "learner:"  # before a name from the pool, it makes a method of that learner alone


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


def figures(predictions: Predictions) -> Row:
    """With two classes, each one's own F1 too, since papers often report only one of those."""
    row = {name: METRICS[name].value(predictions) for name in MEASURES}
    if len(matrix := predictions.confusion()) == 2:
        each = 2 * matrix.diagonal() / np.maximum(matrix.sum(axis=0) + matrix.sum(axis=1), 1)
        row["f1_first_class"], row["f1_second_class"] = each.tolist()
    return row


class Trial:
    """Whatever two methods both need is computed once."""

    def __init__(self, dataset: Dataset, protocol: Protocol, run: int, cache: Path | None) -> None:
        self.dataset, self.protocol, self._cache = dataset, protocol, cache
        self.seed = protocol.split_seed(run)
        self.split = self._split()
        self._scored: dict[str, Scored] = {}
        self._rivals: dict[str, tuple[np.ndarray, Row]] = {}

    def _split(self) -> Split:
        return self.dataset.split(self.protocol.test_size, self.seed)

    def scored(self, pool: str, flipped: bool = False) -> Scored:
        if pool not in self._scored:
            scoring = Scoring(self.dataset, pool, self.seed, self.protocol.test_size)
            self._scored[pool] = scoring.scores(self._cache)
        return self._scored[pool].flipped() if flipped else self._scored[pool]

    def measure(self, method: Method, run: int) -> Row:
        """`run` seeds the search, and may be any run that has this split."""
        if method.method in BAGGING_METHODS:
            return self._bagging(method.method)
        if not method.pool:
            return self._rival(method)
        scored = self.scored(method.pool, method.flipped)
        started = time.process_time()
        if method.method in PRESETS:
            found = self.search(method, run)
            predictions, used = predictions_of(found.parts, scored.test), found.parts.learners()
            details = _formula_details(method, found, self.protocol.every_formula)
        else:
            (predictions, used), details = _fuse_plainly(method, scored), {}
        seconds, train = time.process_time() - started, scored.train
        assert train.fit_seconds is not None
        assert train.predict_seconds is not None
        return figures(predictions) | {
            "seconds": seconds,
            "pool_seconds": float(train.fit_seconds.sum() + train.predict_seconds.sum()),
            "members": len(used),
            "kilobytes": float(scored.sizes[np.isin(train.names, used)].sum()) / 1000,
            **details,
        }

    def search(self, method: Method, run: int) -> Found:
        settings: Settings = replace(
            PRESETS[method.method],
            metric=METRICS[method.fitness],
            seed=self.protocol.search_seed(run),
        )
        if settings.method != "guarded":
            settings = replace(settings, population_size=self.protocol.paper_population)
        return fuse(self.scored(method.pool, method.flipped).train, settings)

    @cached_property
    def paper_bags(self) -> tuple[PaperBags, float]:
        """With the seconds that they took."""
        (train, test), data, started = self.split, self.dataset, time.process_time()
        known = data.rows(train), data.y[train], data.groups_of(train)
        return PaperBags(*known, data.rows(test), self.seed), time.process_time() - started

    def default_bagging(self) -> tuple[HeterogeneousBaggingClassifier, Predictions]:
        (train, test), data = self.split, self.dataset
        model = HeterogeneousBaggingClassifier(random_state=self.seed)
        model.fit(data.rows(train), data.y[train], groups=data.groups_of(train))
        decisions = model._decide(data.rows(test))
        return model, among_all_classes(*decisions, model.classes_, data.y[test], len(data.classes))

    def _bagging(self, name: str) -> Row:
        kept: Any
        if name == "bagging":
            started = time.process_time()
            model, predictions = self.default_bagging()
            n_members, kept = len(model.members_), model._committee
        else:
            bags, shared_seconds = self.paper_bags
            started = time.process_time() - shared_seconds
            genome = (
                bags.evolved(bags.run.size_weight) if name == "bagging-paper" else bags.picked()
            )
            y, kept = self.dataset.y[self.split[1]], bags.members(genome)
            predictions, n_members = (
                bags.predictions(genome, y, len(self.dataset.classes)),
                len(kept),
            )
        return figures(predictions) | {
            "seconds": time.process_time() - started,
            "members": n_members,
            "kilobytes": size_in_bytes(kept) / 1000,
        }

    @cached_property
    def _features(self) -> Any:
        return self.dataset.features(self.split)

    def _rival(self, method: Method) -> Row:
        if method.method not in self._rivals:
            self._rivals[method.method] = self._fit_rival(method.method)
        probabilities, more = self._rivals[method.method]
        probabilities = np.ascontiguousarray(probabilities[:, :: -1 if method.flipped else 1])
        y = self.dataset.y[self.split[1]]
        predictions = Predictions(y, np.ones(len(y)), probabilities, probabilities.argmax(axis=1))
        return figures(predictions) | more

    def _fit_rival(self, name: str) -> tuple[np.ndarray, Row]:
        own, classes = self.protocol.own_estimators, self.dataset.classes.tolist()
        learner = (
            resolve_pool({name: own[name]}, classes=classes)[0] if name in own else RIVALS[name]
        )
        (features, unseen), n_classes = self._features, len(self.dataset.classes)
        y, started = self.dataset.y[self.split[0]], time.process_time()
        try:
            predictor = learner.fit(features, y, None, n_classes, fit_seed(self.seed, name, 0))
            scores = checked_scores(predictor, unseen, n_classes).astype(np.float64)
        except Exception as error:
            raise InputError(f"{name} failed: {Dropped.by(error).reason}") from error
        more = {
            "seconds": time.process_time() - started,
            "kilobytes": size_in_bytes(predictor) / 1000,
        }
        if predictor.kind == "margin":  # margins rank and decide, but have no log-loss
            return softmax(scores, axis=1), more | {"log_loss": np.nan}
        return scores / scores.sum(axis=1, keepdims=True), more


def _fuse_plainly(method: Method, scored: Scored) -> tuple[Predictions, tuple[str, ...]]:
    train, name = scored.train, method.method
    fitted, unseen = as_probabilities(train, scored.test)
    ones = np.ones(len(train))
    if name == "stacking":
        stacked = logistic_stacking(fitted, train.y, ones, unseen)
        return decided(stacked, scored.test, None), train.names
    if name == "greedy":
        shares = greedy_weights(fitted, train.y, ones)
    elif name == "average":
        shares = np.ones(len(fitted))
    elif name == "best-single":
        merits = [METRICS[method.fitness].merit(decided(each, train, None)) for each in fitted]
        shares = np.eye(len(fitted))[np.argmax(merits)]
    else:
        shares = np.array([each == name.removeprefix(LEARNER) for each in train.names], float)
        if not shares.any():
            raise InputError(f"{name} could not be fitted")
    used = tuple(each for each, share in zip(train.names, shares, strict=True) if share)
    return decided(np.tensordot(shares, unseen, 1), scored.test, None), used


def _formula_details(method: Method, found: Found, if_flipped: bool) -> Row:
    """`nodes` counts a paper's tree as it evolved; `terminals`, once constants are folded."""
    parts = found.parts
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
