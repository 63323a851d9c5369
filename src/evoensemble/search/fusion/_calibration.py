"""Per-learner maps from raw scores to probabilities, whatever the scores' sign and scale."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evoensemble.data._numeric_loss import NumericLoss
from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._machine import Machine
from evoensemble.formula._simplify import simplify
from evoensemble.formula._tree import (
    Node,
    apply,
    constant,
    per_class,
    scaled,
    score,
    significant,
    total,
)
from evoensemble.metrics._loss import LogLoss
from evoensemble.search._newton import Fit, fit_linear

_LOG_OFFSET = 0.002  # a score of exactly 0 is then strong evidence, not proof
_RIDGE = 0.02
_TRUST = 200.0  # the ridge toward leaving a probability alone,
_DOUBT = 3.0  # which falls by a factor of e with each so many nats against it
_LEAST_NOISE = 1e-8  # of a constant's loss; less would be float32's rounding
_SURE_OF_A_LINE = 20.0  # rows' worth of a constant's loss that it must save
_OUTLIER = 1000  # times the typical size of a margin


class Calibration(NamedTuple):
    tree: Node
    unit: Node  # the raw score, rescaled to a size near 1
    is_share: bool  # whether `unit` lies in [0, 1]
    reversed: bool  # whether a higher `unit` speaks against a class
    noise: float = 1.0  # for a number, the mean loss that this learner leaves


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
        ordinary = values[spread <= _OUTLIER * typical]
        limit = significant(float(np.abs(ordinary).max(initial=typical)), 2)
        raw = apply("max", apply("min", raw, constant(limit)), constant(-limit))
    return (raw if 0.2 <= typical <= 5 else scaled(significant(1 / typical, 1), raw)), False


def _weighted(weight: float, feature: Node) -> Node:
    if feature.op == "mul":  # one factor reads better than two
        return scaled(significant(weight * feature.args[0].value), feature.args[1])
    return scaled(significant(round(weight, 4)), feature)


def calibrate(
    scores: ScoreSet, names: Sequence[str] | None = None, *, monotone: bool = False
) -> dict[str, Calibration]:
    """softmax(a log(p + 0.002) + b p) for probabilities, and a temperature for margins.

    With `monotone`, none of those factors is negative.
    """
    machine = Machine([(name, False) for name in scores.names], scores.scores)
    objective = scores.loss()
    chosen = scores.names if names is None else names
    if isinstance(objective, NumericLoss):
        return {name: _as_number(name, machine, objective) for name in chosen}
    assert isinstance(objective, LogLoss)
    return {name: _calibration(name, machine, objective, monotone) for name in chosen}


def upright(calibrations: Mapping[str, Calibration]) -> list[str]:
    return [name for name, each in calibrations.items() if not each.reversed]


def _as_number(name: str, machine: Machine, objective: NumericLoss) -> Calibration:
    """It stays as it is unless it is in other units: a blend's weights are held near equal."""
    values, weights = machine.scores((name, False))[0].astype(np.float64), objective.weights
    wanted, centred = objective.wanted[0], values - np.average(values, weights=weights)
    slope = (weights * centred) @ wanted / max((weights * centred) @ centred, 1e-30)
    # A falling line may only read each row's number back from the mean of the other folds.
    line = np.average(wanted, weights=weights) + max(slope, 0) * centred
    blind = objective.mean_loss(objective.baseline())
    as_given, as_line, tree = objective.mean_loss(values), objective.mean_loss(line), score(name)
    if as_line < as_given / 2 and (blind - as_line) * weights.sum() > _SURE_OF_A_LINE * blind:
        tree = total([scaled(slope, tree), constant(np.mean(line - slope * values))])
    noise = max(min(blind, as_given, as_line), _LEAST_NOISE * blind)
    return Calibration(tree, tree, False, bool(slope < 0), noise)


def _calibration(name: str, machine: Machine, objective: LogLoss, monotone: bool) -> Calibration:
    unit, is_share = _unit_form(name, machine.scores((name, False)))
    features = [unit]
    if is_share:
        offset = _log_offset(machine.values(unit), objective)
        features.insert(0, apply("log", apply("add", unit, constant(offset))))
    columns = np.stack([machine.values(feature) for feature in features])
    by_chance = objective.wanted.mean(axis=1) @ columns[-1]
    reverse = bool((objective.of_true_class(columns[-1]) - by_chance) @ objective.weights < 0)
    as_given = np.array([-1.0 if reverse else 1.0, 0] if is_share else [0.0])
    spread = float(columns[0].std(axis=1).max())
    ridge = np.full(len(features), _RIDGE * np.clip(spread, 1e-6, 1) ** 2)
    fit = fit_linear(columns, objective, as_given / 2, as_given, ridge)
    if (shifted := _with_intercepts(columns, objective, fit, as_given, ridge)) is not None:
        fit = shifted
    elif is_share:
        # Most probabilities are about right already, so they move only as far as the evidence goes.
        evidence = objective.value(as_given[0] * columns[0])[0] - fit.loss
        if (firmness := _TRUST * np.exp(-max(evidence, 0) / _DOUBT)) > _RIDGE:
            fit = fit_linear(columns, objective, fit.parameters, as_given, np.full(2, firmness))
    if monotone and fit.parameters[: len(features)].min() < 0:
        features, columns, one = features[:1], columns[:1], np.ones(1)
        fit = fit_linear(columns, objective, one / 2, one, ridge[:1])
        fit = (shifted := _with_intercepts(columns, objective, fit, one, ridge[:1])) or fit
        fit.parameters[0] = max(fit.parameters[0], 0)
    terms = [_weighted(*pair) for pair in zip(fit.parameters, features, strict=False)]
    if shifted is not None:
        terms.append(per_class(fit.parameters[len(features) :].round(2)))
    return Calibration(apply("softmax", simplify(total(terms))), unit, is_share, reverse)


def _log_offset(shares: np.ndarray, objective: LogLoss) -> float:
    """It must not drown the scores that a rare class gets even on its own rows."""
    own = objective.of_true_class(shares)
    y, logs = objective.y[own > 0], np.log(own[own > 0])
    counts = np.bincount(y)
    typical = np.exp(np.bincount(y, logs)[counts > 0] / counts[counts > 0]).min(initial=1)
    return significant(float(np.clip(typical / 30, 1e-8, _LOG_OFFSET)), 1)


def _with_intercepts(
    columns: np.ndarray, objective: LogLoss, plain: Fit, anchor: np.ndarray, ridge: np.ndarray
) -> Fit | None:
    """A fit with a constant for each class, if the scores clearly favour some classes."""
    zeros = np.zeros(len(objective.wanted))
    price = max(2.0 * len(zeros), 0.01 * plain.loss)
    excess = (plain.probabilities - objective.wanted) @ objective.weights
    curvature = (plain.probabilities * (1 - plain.probabilities)) @ objective.weights + 1
    if np.sum(excess**2 / curvature) < price / 4:
        return None
    start, ridge = np.append(plain.parameters, zeros), np.append(ridge, zeros + 1)
    fit = fit_linear(columns, objective, start, np.append(anchor, zeros), ridge)
    return fit if plain.loss - fit.loss > price else None
