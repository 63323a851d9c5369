"""More trees for a finished booster, from rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import lightgbm
import numpy as np

from evoensemble.data._features import Features
from evoensemble.learners._boosting import LOSSES, boosted_trees, freeze_booster, shaped_trees
from evoensemble.learners._built_in import BuiltIn, outputs_of
from evoensemble.learners._encode import encode
from evoensemble.learners._encoded_rows import EncodedRows
from evoensemble.learners._frozen._encoding import DenseEncoding
from evoensemble.learners._frozen._layers import DenseLayer
from evoensemble.learners._frozen._model import FrozenModel
from evoensemble.learners._frozen._trees import Trees, join_trees
from evoensemble.learners._other_boosters import depthwise_trees, oblivious_trees
from evoensemble.learners._target_scale import TargetScale

_BOOSTING = (boosted_trees, shaped_trees, depthwise_trees, oblivious_trees)
_CELLS_TO_BIN_BY = 200_000


@dataclass(frozen=True, eq=False)
class OpenBooster:
    """A frozen booster, and what its trees were taught.

    Attributes
    ----------
    at : int
        The trees' place among the stages.
    taught : array
        The places in `model.seen` of the classes that new rows have. These are told apart among
        themselves, and the other classes' outputs stay as they are.
    scale : TargetScale or None
        For a number.
    least : float
        Lower numbers are raised to it, where a logarithm is taken.
    """

    learner: BuiltIn
    model: FrozenModel
    at: int
    taught: np.ndarray
    scale: TargetScale | None
    least: float

    @classmethod
    def of(
        cls, learner: Any, model: Any, y: np.ndarray, weights: np.ndarray, classes: np.ndarray
    ) -> "OpenBooster | None":
        """`y` and `weights` are those of its fit. None if it is no booster, or cannot go on."""
        method = getattr(learner, "method", None)
        if getattr(method, "func", method) not in _BOOSTING or not isinstance(model, FrozenModel):
            return None
        places = [at for at, stage in enumerate(model.stages) if isinstance(stage, Trees)]
        taught = np.flatnonzero(np.isin(model.seen, classes))
        enough = len(taught) >= min(model.n_classes, 2)
        if not (places and enough and isinstance(model.encoding, DenseEncoding)):
            return None
        if model.n_classes > 1:
            return cls(learner, model, places[0], taught, None, 0.0)
        y, weights = y[weights > 0], weights[weights > 0]
        scale = TargetScale.of(y, weights, learner.transform)._replace(taught=y[:0])
        if learner.transform == "plain" and isinstance(last := model.stages[-1], DenseLayer):
            # Exactly its own, which differs a little if a fold's fit stands in.
            scale = scale._replace(centre=last.bias.item(), spread=last.weights.item())
        return cls(learner, model, places[0], taught, scale, float(y.min()))

    @property
    def trees(self) -> Trees:
        trees = self.model.stages[self.at]
        assert isinstance(trees, Trees)
        return trees

    @property
    def outputs(self) -> np.ndarray:
        """Those of the trees that are taught."""
        return self.taught if self.trees.n_outputs > 1 else np.zeros(1, np.intp)

    def rows(self, features: Features, y: np.ndarray, weights: np.ndarray) -> EncodedRows:
        """As the trees read them."""
        encoding = self.model.encoding
        assert isinstance(encoding, DenseEncoding)
        X = outputs_of(self.model.stages[: self.at], encode(encoding, features))
        coded = () if self.at else tuple(encoding.coded_outputs)
        ways = {at: features.direction(c) for at, c in enumerate(encoding.numeric.tolist())}
        ways = {at: way for at, way in ways.items() if way}
        rows = EncodedRows(X, y, weights / weights.mean(), len(self.taught), 0, coded, ways)
        if self.scale is not None:
            return replace(rows, y=self._scaled(y, self.scale))
        classes = self.model.seen[self.taught]
        return replace(rows, y=classes.searchsorted(y)).take(np.flatnonzero(np.isin(y, classes)))

    def _scaled(self, y: np.ndarray, scale: TargetScale) -> np.ndarray:
        if self.learner.transform == "ratio":
            return y.clip(0) / np.exp(scale.centre)
        if self.learner.transform == "log":
            y = np.log(y.clip(self.least) + scale.offset)
        return (y - scale.centre) / scale.spread

    def loss(self, rows: EncodedRows, raw: np.ndarray) -> float:
        """`raw` has all the trees' outputs."""
        if self._loss_name == "median":
            return float(np.abs(raw[:, 0] - rows.y) @ rows.weights / len(rows))
        return rows.loss(np.exp(raw) if self._loss_name else raw[:, self.outputs])

    @property
    def _loss_name(self) -> str:
        return str(getattr(self.learner.method, "keywords", {}).get("loss", ""))

    def further(self, rows: EncodedRows, rounds: int, rate: float, seed: int) -> Trees | None:
        """Trees for what the present ones get wrong on these rows; None if there is nothing."""
        outputs, own = self.outputs, self.trees
        objective = "regression" if rows.numeric else "multiclass" if outputs[1:].size else "binary"
        settings = {
            "objective": objective,
            "num_class": len(outputs),
            "learning_rate": rate,
            "num_leaves": int(np.clip(len(rows) ** 0.5 / 5, 8, 63)),
            "min_data_in_leaf": 40,
            "lambda_l2": 10.0,
            "feature_fraction_bynode": 0.7 if rows.width > 5 else 1.0,
            "max_delta_step": 0.0 if rows.numeric else 4.0,
            # Binning costs more than a few trees. Each bag has other bins, so rough ones will do.
            "bin_construct_sample_cnt": max(_CELLS_TO_BIN_BY // rows.width, 1_000),
            "max_bin": 63,
            "enable_bundle": False,
            "seed": seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        } | LOSSES[self._loss_name]
        settings |= {"monotone_constraints": rows.directions} if rows.monotone else {}
        if len(rows) < 2 or rows.y.min() == rows.y.max():
            return None
        data = lightgbm.Dataset(
            rows.X,
            rows.y,
            weight=rows.weights,
            init_score=own.apply(rows.X)[:, outputs].ravel("F"),
            categorical_feature=list(rows.categorical),
            params=settings,
        ).construct()
        if not any(map(data.feature_num_bin, range(rows.width))):
            return None
        booster = lightgbm.Booster(settings, data)
        for _ in range(rounds):
            booster.update()
        new = freeze_booster(booster)
        placed = outputs[new.leaf_outputs].astype(np.int32)
        return replace(new, leaf_outputs=placed, n_outputs=own.n_outputs)

    def plus(self, trees: Trees) -> "OpenBooster":
        stages = list(self.model.stages)
        stages[self.at] = summed([self.trees, trees])
        return replace(self, model=replace(self.model, stages=tuple(stages)))


def summed(parts: Sequence[Trees], factor: float = 1.0) -> Trees:
    width = max(part.sets.shape[1] for part in parts)
    padded = [
        replace(p, sets=np.pad(p.sets, [(0, 0), (0, width - p.sets.shape[1])])) for p in parts
    ]
    joined = join_trees(padded)
    return replace(joined, leaf_values=joined.leaf_values * np.float32(factor))
