"""A formula that was fitted to the sample, adjusted to the table and to the learners that grew."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from evoensemble.data._dataset import Dataset
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._formula import Formula, run
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import apply, per_class, scaled, significant
from evoensemble.learners._extended import ExtendedPredictor, without_features
from evoensemble.metrics._numeric import ROW_LOSSES
from evoensemble.model._model import Model
from evoensemble.partitioned._dealing import Dealer
from evoensemble.partitioned._sample import TableSample
from evoensemble.search.fusion._own_units import rescaled
from evoensemble.search.fusion._predict import predictions_of

_STEPS = 10
_FACTORS = (0.5, 2)


def with_table_shares(model: Model, scores: ScoreSet) -> Model:
    """Move the bias until each class's mean probability, out of fold, is its share of the table.

    Beside two common classes, a rare one weighs too little to pull its own bias into place. A
    user's own metric has its decisions in the bias, which therefore stays.
    """
    assert model.formula is not None
    parts, summary = model.formula._parts, model.summary
    has_bias = parts.expression.op == "softmax" and summary.metric != "custom"
    if scores.n_outputs < 3 or not has_bias or not set(parts.learners()) <= set(scores.names):
        return model
    said = predictions_of(parts, scores.take(np.flatnonzero(scores.scored)))
    totals, shift = np.bincount(said.y, said.weights, scores.n_outputs), np.zeros(scores.n_outputs)
    logs, known = np.log(said.probabilities.clip(1e-30)), totals > 0
    for _ in range(_STEPS):
        shift[known] += np.log(
            totals[known] / (said.weights @ softmax(logs + shift, axis=1))[known]
        )
    offsets = parts.offsets and tuple((parts.offsets - shift).round(3).tolist())  # the same labels
    return _with_formula(model, replace(_tempered(parts, 1, shift), offsets=offsets))


def recalibrated(model: Model, dealer: Dealer, held: np.ndarray) -> Model:
    """Fit the formula's scale and bias again, on the held-out rows, if that pays for itself.

    They made up for a learner that had seen few rows, and would now overdo it.
    """
    assert model.formula is not None
    parts, target, scores = model.formula._parts, model.target, {}
    if model.summary.metric == "custom" or model.reads_source or not dealer.refill.all():
        return model
    for name, predictor in model.predictors.items():
        if not dealer.serves(predictor):
            return model
        rows = dealer.rows(held, extended=isinstance(predictor, ExtendedPredictor))
        scores[name] = without_features(predictor).scores(rows.features).T
    (_, y, weights), said = rows, run(parts, scores, target.n_outputs, len(rows.y))[0]
    if isinstance(target, NumericTarget):
        return _with_formula(model, _for_numbers(parts, target, said[:, 0], y, weights))
    if parts.expression.op != "softmax":
        return model
    own = 1 if target.class_weights is None else target.class_weights[y]
    weights, logs = weights / dealer.class_weights[y] * own, np.log(said.clip(1e-30))

    def losses(factor: float, shift: np.ndarray) -> np.ndarray:
        return -log_softmax(factor * logs + np.append(0, shift), axis=1)[np.arange(len(y)), y]

    factor, shift = _best_adjustment(losses, weights, target.n_outputs - 1)
    return _with_formula(model, _tempered(parts, factor, np.append(0, shift)))


def _for_numbers(
    parts: Parts, target: NumericTarget, said: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> Parts:
    body, floor = parts.expression, -np.inf if target.floor is None else target.floor

    def losses(factor: float, shift: np.ndarray) -> np.ndarray:
        moved = target.restored(factor * target.standardised(said) + shift)
        return ROW_LOSSES[target.fitted_for](y, np.maximum(moved, floor))

    factor, (shift,) = _best_adjustment(losses, weights, 1)
    if (factor, shift) == (1, 0):
        return parts
    shift = (1 - factor) * target.centre + shift * target.scale
    if target.floor is None:
        return replace(parts, expression=rescaled(body, factor, shift))
    inner = rescaled(body.args[0], factor, shift)
    return replace(parts, expression=apply("max", inner, body.args[1]))


def _best_adjustment(
    losses: Callable[[float, np.ndarray], np.ndarray], weights: np.ndarray, n_shifts: int
) -> tuple[float, np.ndarray]:
    """A factor and shifts; 1 and zeros unless they save a standard error of the loss."""
    none, shares = np.eye(1, n_shifts + 1)[0], weights / weights.sum()
    before = losses(1, none[1:])
    unit, bounds = max(shares @ before, 1e-300), [_FACTORS, *[(None, None)] * n_shifts]
    best = minimize(lambda x: shares @ losses(x[0], x[1:]) / unit, none, bounds=bounds).x.round(3)
    savings = shares * (before - losses(best[0], best[1:]))
    best = best if savings.sum() > np.linalg.norm(savings) else none
    return float(best[0]), best[1:]


def _tempered(parts: Parts, factor: float, shift: np.ndarray) -> Parts:
    if factor == 1 and not shift.any():
        return parts
    (body,) = parts.expression.args
    if body.op == "add" and body.args[1].op == "per_class":
        body, shift = body.args[0], shift + factor * np.array(body.args[1].value)
    if body.op == "mul" and body.args[0].op == "constant":
        body, factor = body.args[1], significant(factor * body.args[0].value)
    body = body if factor == 1 else scaled(factor, body)
    expression = apply("softmax", apply("add", body, per_class(shift.round(3))))
    return replace(parts, expression=expression)


def _with_formula(model: Model, parts: Parts) -> Model:
    formula, summary = Formula(parts), model.summary
    menu = (
        p | {"formula": formula} if at == summary.point else p for at, p in enumerate(summary.menu)
    )
    return replace(model, combiner=formula, summary=replace(summary, menu=tuple(menu)))


def in_proportion(dataset: Dataset, sample: TableSample) -> Dataset:
    """A profile counts rows and not weights, so a rare class gives up the rows that it gained."""
    counts = sample.by_class(dataset.target)
    chances = (fewer := counts["table"] / counts["sample"]).to_numpy() / fewer.max()
    draws = np.random.default_rng([0, 0, 3]).random(len(dataset))  # as in `Lottery.draws`
    return dataset.take(np.flatnonzero(draws < chances[dataset.y]))
