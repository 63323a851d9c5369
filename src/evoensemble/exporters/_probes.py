"""Made-up rows to check an export on. Their numbers lie where the model's own arrays look."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.data._rule import ColumnRule
from evoensemble.data._schema import Schema
from evoensemble.features._terms import columns_in
from evoensemble.formula._machine import softmax
from evoensemble.learners._bagged import BaggedPredictor
from evoensemble.learners._extended import ExtendedPredictor
from evoensemble.learners._frozen._encoding import DenseEncoding, SparseEncoding
from evoensemble.learners._frozen._glass import GlassBox
from evoensemble.learners._frozen._model import FrozenModel
from evoensemble.learners._frozen._trees import IN_SET, Trees
from evoensemble.learners._frozen._user import UserPredictor
from evoensemble.learners._variants import ViewedPredictor
from evoensemble.learners.classic._decision_table import Table
from evoensemble.learners.classic._ibk import Neighbours
from evoensemble.learners.classic._naive_bayes import Bayes
from evoensemble.learners.classic._one_r import OneRule
from evoensemble.learners.classic._part import RuleList
from evoensemble.learners.classic._rbf_network import BasisNetwork
from evoensemble.learners.classic._smo import PairwiseMachines
from evoensemble.learners.classic._stump import Stump
from evoensemble.learners.classic._tree import Tree
from evoensemble.model._holders import model_of

_ROWS, _MOST_CELLS = 300, 5_000_000
_MISSING, _WHOLE = 0.2, 0.3  # shares of the cells, in a third of the rows each
_DRAWS = 32
_REACH = (0.1, 0.5, 1, 8)  # times the target's spread; the last gets down to a formula's floor
_DAYS = (-100_000, 100_000)  # from 1970: within reach of every date type

Landmarks = Iterator[tuple[int, Any]]  # a feature, and values of it that matter


def unseen_category(rule: ColumnRule) -> str:
    words = (f"unseen {number}" for number in count())
    return next(word for word in words if rule.vocabulary.find(word) < 0)


def probe_rows(
    schema: Schema, learners: Iterable[Any], background: np.ndarray | None = None
) -> pd.DataFrame | np.ndarray:
    """Typical values and exact thresholds; in some rows also gaps, or whole numbers, which tie."""
    rng, pools = np.random.default_rng(0), defaultdict(list)
    for feature, values in enumerate(() if background is None else background.T):
        pools[feature].append(values)
    for learner in learners:
        for feature, values in _landmarks(learner, rng):
            pools[feature].append(np.ravel(values))
    n_rows = min(_ROWS, max(_MOST_CELLS // len(schema.columns), 6))
    third, columns, feature = np.arange(n_rows) % 3, {}, 0
    for name in schema.columns:
        rule = schema.rule(name)
        own = feature + (rule.parts.index("days") if "days" in rule.parts else 0)
        feature += len(rule.feature_names(name))
        pool = np.concatenate([[], *pools[own]] if feature > own else [[]])
        pool = pool[np.abs(pool) < 1e38]
        values = rng.choice(pool, n_rows) if len(pool) else rng.normal(size=n_rows)
        chance = rng.random(n_rows)
        values = np.where((third == 1) & (chance < _WHOLE), values.round(), values)
        values[(third == 2) & (chance < _MISSING)] = values[-1] = np.nan
        columns[name] = _cells(rule, values, rng)
    frame = pd.DataFrame(columns)
    return frame if schema.named else frame.to_numpy()


def _cells(rule: ColumnRule, values: np.ndarray, rng: np.random.Generator) -> Any:
    if rule.kind == "category":
        words = np.array([*rule.categories, unseen_category(rule), None], object)
        gaps = rng.integers(-2, 0, len(values))
        codes = rng.integers(len(rule.categories), size=len(values))
        return words[np.where(np.isnan(values), gaps, codes)]
    if rule.kind == "text" and rule.is_used:
        texts = ["".join(rng.choice(list("eetaoinsrhldE1  ,"), 40)).strip() for _ in values]
        return np.where(np.isnan(values), None, np.array(texts, object))  # type: ignore[call-overload]
    if rule.kind == "date":
        if "days" not in rule.parts:
            values = values * 0 + rng.uniform(0, 25_000, len(values))
        moments = (values.clip(*_DAYS) * 86_400).round().astype("datetime64[s]")
        return pd.DatetimeIndex(moments, tz="UTC") if rule.zone else moments
    return values


def _landmarks(part: Any, rng: np.random.Generator) -> Landmarks:
    def around(centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """From arrays of shape (features, groups)."""
        noise = rng.normal(size=(*centres.shape, _DRAWS // centres.shape[1] + 1))
        return centres[..., None] + spreads[..., None] * noise

    def inverse(scales: np.ndarray) -> np.ndarray:
        return 1 / np.where(scales > 0, scales, 1)

    match part:
        case FrozenModel():
            yield from _frozen_landmarks(part, rng)
        case GlassBox():
            for axis in (axis for shape in part.shapes for axis in shape.axes):
                yield from _either_side([axis.column] * len(axis.points), axis.points)
        case UserPredictor(encoding=None):  # one that converts is a classic classifier
            yield from _landmarks(model_of(part.estimator).members[0].predictor, rng)
        case ExtendedPredictor():
            yield from _landmarks(part.member, rng)
            for node, table in part.map.statistics.items():
                yield from zip(
                    columns_in(node.args[-1]), getattr(table, "levels", ()), strict=False
                )
        case BaggedPredictor():
            for member in part.members:
                yield from _landmarks(member, rng)
        case ViewedPredictor(view=view):
            inner = _landmarks(part.member, rng)
            yield from ((view.kept[at], values) for at, values in inner if 0 <= at < len(view.kept))
            spreads = inverse(np.linalg.norm(view.axes, axis=2)).reshape(-1, 1)
            yield from zip(
                view.groups.flat, around(view.centre.reshape(-1, 1), spreads), strict=True
            )
        case Tree() | RuleList():
            yield from _either_side(part.attribute, part.threshold)
        case Stump():
            yield from _either_side([part.attribute], np.array([part.point]))
        case OneRule():
            yield from _either_side([part.attribute] * len(part.cuts), part.cuts)
        case Table():
            yield from _either_side(part.attributes.repeat(np.diff(part.starts)), part.cuts)
        case Neighbours():
            yield from enumerate(part.columns[:, :_DRAWS])
        case Bayes():
            numeric = np.flatnonzero(part.n_categories == 0)
            yield from zip(numeric, around(part.mean, part.deviation), strict=True)
        case BasisNetwork():
            yield from enumerate(around(part.mean.T, inverse(part.precision.T)))
        case PairwiseMachines():
            yield from enumerate(around(part.fill[:, None], inverse(part.scale[:, None]) / 4))


def _either_side(features: Iterable[int], cuts: np.ndarray) -> Landmarks:
    steps = (np.abs(cuts[:, None]) + 1e-3) * np.array([-0.1, -1e-9, 0, 1e-9, 0.1])
    return zip(features, cuts[:, None] + steps, strict=True)


def _frozen_landmarks(model: FrozenModel, rng: np.random.Generator) -> Landmarks:
    """Standard normal values and the trees' thresholds, taken back through the encoding."""
    encoding = model.encoding
    if not isinstance(encoding, DenseEncoding | SparseEncoding):
        return
    encoded = rng.normal(size=(len(encoding.numeric), _DRAWS))
    if isinstance(encoding, SparseEncoding):
        encoded[:, 2:] = 0
        yield from zip(encoding.numeric, encoded * encoding.spread[:, None], strict=True)
        return
    for trees in (stage for stage in model.stages if isinstance(stage, Trees)):
        for column, line in enumerate(encoded):
            cuts = trees.thresholds[(trees.columns == column) & (trees.rules != IN_SET)]
            # Midway between two float32 values, and at 0, the last bit of asinh picks the side.
            cuts = cuts[(np.abs(cuts) > 1e-4) & (np.abs(cuts) < 1e30)].astype(np.float32)
            line[::2] = rng.choice(cuts, _DRAWS // 2) if len(cuts) else line[::2]
    width, spread = len(encoded), encoding.spread[:, None]
    with np.errstate(all="ignore"):  # what overflows is dropped later
        values = encoded * encoding.scale[:width, None] + encoding.shift[:width, None]
        values = np.where(spread > 0, np.sinh(values) * spread, values) + encoding.centre[:, None]
    yield from zip(encoding.numeric, values, strict=True)


def probe_scores(names: Sequence[str], target: AnyTarget) -> dict[str, np.ndarray]:
    """Learners that mostly agree."""
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 1.5, (target.n_outputs, _ROWS))
    draws = {name: truth + rng.normal(size=truth.shape) for name in names}
    if isinstance(target, NumericTarget):
        reach = np.resize(_REACH, _ROWS)
        return {name: target.restored(own * reach).T for name, own in draws.items()}
    return {name: _class_scores(logits) for name, logits in draws.items()}


def _class_scores(logits: np.ndarray) -> np.ndarray:
    """As probabilities, as certainties, and as margins."""
    values = softmax(logits)
    values[:, 0::6] = logits[:, 0::6] == logits[:, 0::6].max(axis=0)
    values[:, 1::6] = np.tanh(logits[:, 1::6] - logits[:, 1::6].mean(axis=0))
    return values.T.astype(np.float32).astype(np.float64)
