"""Per-learner maps from raw scores to probabilities, whatever the scores' sign and scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evoensemble.formula._machine import Machine
from evoensemble.formula._simplify import simplify
from evoensemble.formula._tree import Node, apply, constant, scaled, score, total
from evoensemble.fusion._holdout import row_weights
from evoensemble.fusion._newton import Targets, fit_linear
from evoensemble.scores._score_set import ScoreSet

_LOG_OFFSET = 0.002  # a score of exactly 0 is then strong evidence, not proof
_RIDGE = 0.02
_OUTLIER = 1000  # times the typical size of a margin


class Calibration(NamedTuple):
    tree: Node
    unit: Node  # the raw score, rescaled to a size near 1
    is_share: bool  # whether `unit` lies in [0, 1]
    reversed: bool  # whether a higher `unit` speaks against a class


def significant(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def _unit_form(name: str, values: np.ndarray) -> tuple[Node, bool]:
    raw = score(name)
    low, high = float(values.min()), float(values.max())
    sums = values.sum(axis=0)
    if (low >= 0 or high <= 0) and low < high:
        mean_sum = float(sums.mean(dtype=np.float64))
        if np.ptp(sums) <= 0.05 * abs(mean_sum):  # probabilities, times some factor
            return simplify(apply("div", raw, constant(significant(mean_sum, 2)))), True
        if low >= 0 and high <= 1:
            return raw, True
    spread = np.abs(values - np.median(values, axis=0))
    typical = float(np.median(spread[spread > 0])) if spread.any() else 1.0
    if spread.max() > _OUTLIER * typical:
        limit = significant(float(np.median(np.abs(values))) + 50 * typical, 1)
        raw = apply("max", apply("min", raw, constant(limit)), constant(-limit))
    return (raw if 0.2 <= typical <= 5 else scaled(significant(1 / typical, 1), raw)), False


def _weighted(weight: float, feature: Node) -> Node:
    if feature.op == "mul":  # one factor reads better than two
        weight, feature = weight * feature.args[0].value, feature.args[1]
    return scaled(significant(weight), feature)


def calibrate(scores: ScoreSet, names: Sequence[str] | None = None) -> dict[str, Calibration]:
    """softmax(a log(p + 0.002) + b p) for probabilities; a temperature for margins."""
    machine = Machine([(name, False) for name in scores.names], scores.scores)
    targets = Targets(scores.y, row_weights(scores), len(scores.classes))
    calibrations = {}
    for name in scores.names if names is None else names:
        unit, is_share = _unit_form(name, machine.scores((name, False)))
        features = [unit]
        if is_share:
            features.insert(0, apply("log", apply("add", unit, constant(_LOG_OFFSET))))
        columns = np.stack([machine.values(feature) for feature in features])
        zeros = np.zeros(len(features))
        weights = fit_linear(columns, targets, zeros, zeros, zeros + _RIDGE).parameters
        body = simplify(total([_weighted(*pair) for pair in zip(weights, features, strict=True)]))
        in_favour = targets.of_true_class(columns[-1]) - (
            targets.one_hot.mean(axis=1) @ columns[-1]
        )
        reverse = bool(in_favour @ targets.weights < 0)
        calibrations[name] = Calibration(apply("softmax", body), unit, is_share, reverse)
    return calibrations
