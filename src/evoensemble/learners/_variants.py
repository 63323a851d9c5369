"""The default preset's pool: the ten learners, and some again with another view or setting."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.learners._bagged import CLASSIC_POOL, Bagged, require_members
from evoensemble.learners._checks import require_columns, require_indices, require_numbers
from evoensemble.learners._protocol import Learner, Predictor, ScoreKind
from evoensemble.learners.classic._data import LEAST_SPREAD, Prepared, prepare, table_to_score

_FARTHEST = 1e6  # standard deviations; keeps a rotated outlier within the learners' range


@record
class View:
    """Some columns as they are, then groups of numeric ones turned to their principal axes."""

    n_categories: np.ndarray
    kept: np.ndarray
    groups: np.ndarray  # (groups, size) column numbers
    centre: np.ndarray  # (groups, size)
    axes: np.ndarray  # (groups, size, size), scaling included

    def apply(self, values: np.ndarray) -> Features:
        centred = np.nan_to_num(values[:, self.groups] - self.centre)
        turned = np.zeros_like(centred)
        for index in range(self.groups.shape[1]):  # BLAS would round a row by its batch
            turned += centred[:, :, index, None] * self.axes[:, index]
        turned = turned.reshape(len(values), self.groups.size).clip(-_FARTHEST, _FARTHEST)
        n_categories = np.append(self.n_categories[self.kept], np.zeros(self.groups.size, np.int32))
        return Features(np.hstack([values[:, self.kept], turned]), n_categories, ())

    def check(self) -> None:
        n_columns = require_columns(self.n_categories)
        require_indices(self.kept, "kept", 0, n_columns, None)
        require_indices(self.groups, "groups", 0, n_columns, None, None)
        count, size = self.groups.shape
        require(size <= n_columns, "groups is too wide")
        require_numbers(self.centre, "centre", count, size, low=-1e39, high=1e39)
        require_numbers(self.axes, "axes", count, size, size)


@record
class ViewedPredictor:
    view: View
    member: Predictor

    @property
    def kind(self) -> ScoreKind:
        return "probability"

    def scores(self, features: Features) -> np.ndarray:
        return self.member.scores(self.view.apply(table_to_score(features, self.view.n_categories)))

    def check(self) -> None:
        require(isinstance(self.view, View), "view has the wrong type")
        require_members((self.member,))


def half_view(n_categories: np.ndarray, rng: np.random.Generator) -> View:
    kept = np.sort(rng.permutation(len(n_categories))[: (len(n_categories) + 1) // 2])
    nothing = np.zeros((0, 0), np.int32), np.zeros((0, 0)), np.zeros((0, 0, 0))
    return View(n_categories, kept.astype(np.int32), *nothing)


def rotated_view(
    values: np.ndarray, n_categories: np.ndarray, most: int, rng: np.random.Generator
) -> View:
    """Deal the numeric columns into equal groups; the last is filled up from the first."""
    numeric = rng.permutation(np.flatnonzero(n_categories == 0))
    count = -(-len(numeric) // most)
    groups = np.resize(numeric, (count, -(-len(numeric) // count))).astype(np.int32)
    table = values[:, groups]
    n_known = np.maximum((~np.isnan(table)).sum(axis=0), 1)
    centre = np.nansum(table, axis=0) / n_known
    centred = np.nan_to_num(table - centre)
    spread = np.sqrt((centred**2).sum(axis=0) / n_known)
    varies = spread > np.maximum(1e-12 * np.abs(centre), LEAST_SPREAD)
    scale = 1 / np.where(varies, spread, np.inf)
    standard = (centred * scale).transpose(1, 0, 2)
    variances, axes = np.linalg.eigh(standard.transpose(0, 2, 1) @ standard)
    axes *= (variances > 1e-9 * len(values))[:, None]  # what is left along these is rounding
    kept = np.flatnonzero(n_categories).astype(np.int32)
    return View(n_categories, kept, groups, centre, axes * scale[:, :, None])


@dataclass(frozen=True)
class Variant(Bagged):
    """Each bag draws its own half of the columns, or its own groups of at most `rotate`."""

    settings: tuple[tuple[str, Any], ...] = ()
    half: bool = False
    rotate: int = 0

    def fit_bag(self, prepared: Prepared, bag: np.ndarray, seed: int, **settings: Any) -> Predictor:
        settings |= dict(self.settings)
        if not (self.half or self.rotate):
            return super().fit_bag(prepared, bag, seed, **settings)
        rng, n_categories = np.random.default_rng(seed), prepared.n_categories
        if self.half:
            view = half_view(n_categories, rng)
        else:
            view = rotated_view(prepared.values[bag], n_categories, self.rotate, rng)
        rows, bag = np.unique(bag, return_inverse=True)
        features = view.apply(prepared.values[rows])
        seen = prepare(features, prepared.y[rows], prepared.n_classes, prepared.weights[rows])
        return ViewedPredictor(view, super().fit_bag(seen, bag, seed, **settings))

    def seconds_a_bag(self, features: Features, n_classes: int) -> float:
        turning = 4e-9 * features.values.size * min(self.rotate, features.values.shape[1])
        return super().seconds_a_bag(features, n_classes) + 3e-4 + turning


_BARELY_PRUNED = (("confidence", 0.5), ("min_samples_leaf", 1))
_VARIANTS = (
    Variant("NaiveBayes, rotated", "NaiveBayes", rotate=64),
    Variant("RBFNetwork, rotated", "RBFNetwork", rotate=64),
    Variant("RBFNetwork, 4 clusters", "RBFNetwork", (("n_clusters", 4),)),
    Variant("SMO, rotated", "SMO", rotate=64),
    Variant("SMO, C=10", "SMO", (("C", 10.0),)),
    Variant("C45, rotated", "C45", rotate=3),
    Variant("C45, half the columns", "C45", _BARELY_PRUNED, half=True),
    Variant("IBk, half the columns", "IBk", half=True),
)


def varied_pool(features: Features) -> list[Learner]:
    """Without the variants that would only repeat a learner on this table."""
    n_columns, n_numeric = len(features.n_categories), np.sum(features.n_categories == 0)
    return [
        *CLASSIC_POOL,
        *(
            v
            for v in _VARIANTS
            if (n_numeric > 1 or not v.rotate) and (n_columns > 1 or not v.half)
        ),
    ]


def family(learner: Learner) -> str:
    """The name of the learner that a variant varies."""
    return learner.algorithm if isinstance(learner, Variant) else learner.name
