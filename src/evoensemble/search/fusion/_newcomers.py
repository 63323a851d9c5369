"""What a new learner adds to a formula, and whether evolved learners may join the pool."""

import numpy as np

from evoensemble.data._numeric_loss import NumericLoss
from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._machine import softmax
from evoensemble.metrics._loss import LogLoss
from evoensemble.metrics._metric import Predictions
from evoensemble.metrics._uncertainty import paired_gain
from evoensemble.search._holdout import subsample
from evoensemble.search._newton import fit_linear
from evoensemble.search.fusion._blend import Blend
from evoensemble.search.fusion._calibration import calibrate
from evoensemble.search.fusion._search_data import SearchData
from evoensemble.search.fusion._seeds import Seeder
from evoensemble.search.fusion._settings import Settings

_CELLS, _LEAST_ROWS = 60_000, 6000
_SHARES = np.array([0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.9, 1], np.float32)
_RIDGE, _BIAS_RIDGE = 2.0, 100.0
# Lower than a formula's guard: a newcomer is a sound learner even where it is not a better one.
_GUARD_ERRORS = 0.5
_LEAST_VALIDATION_ROWS = 20


def sample_of(scores: ScoreSet, rows: np.ndarray) -> SearchData:
    most = max(_CELLS // scores.n_outputs, _LEAST_ROWS)
    scores = subsample(scores, most, 0, rows)
    return SearchData(scores, calibrate(scores))


def gains(sample: SearchData, formula: Blend, names: list[str]) -> dict[str, float]:
    """The nats that each learner saves, mixed or pooled with the formula, whichever is more."""
    objective, zeros = sample.objective, np.zeros(sample.n_classes)
    logs = sample.machine.values(formula.body())
    if isinstance(objective, LogLoss):
        probabilities = objective.link(logs) + np.float32(1e-12)
        logs, likelihoods = np.log(probabilities), objective.of_true_class(probabilities)

    def pooled(*features: np.ndarray) -> float:
        anchor = np.concatenate([np.eye(len(features))[0], zeros])
        ridge = np.concatenate([np.full(len(features), _RIDGE), zeros + _BIAS_RIDGE])
        fit = fit_linear(np.stack(features), objective, anchor, anchor, ridge)
        return fit.loss + fit.penalty if fit.parameters[len(features) - 1] > 0 else np.inf

    alone, found = min(pooled(logs), sample.loss(formula.body())), {}
    for name in names:
        own = sample.machine.values(sample.evidence(name))
        found[name] = max(alone - pooled(logs, own), 0.0)
        if isinstance(objective, LogLoss):
            theirs = np.exp(objective.of_true_class(own)) + np.float32(1e-12)
            mixed = np.log(np.outer(1 - _SHARES, likelihoods) + np.outer(_SHARES, theirs))
            merits = mixed @ objective.weights
            found[name] = max(float(merits.max() - merits[0]), found[name])
    return found


def admitted(scores: ScoreSet, settings: Settings) -> ScoreSet:
    """Without the newcomers, unless they help on rows that played no part in evolving them."""
    assert scores.chose_pool is not None
    founders = scores.of_learners([n for n in scores.names if n not in settings.newcomers])
    seen, unseen = np.flatnonzero(scores.chose_pool), np.flatnonzero(~scores.chose_pool)
    if min(len(seen), len(unseen)) < _LEAST_VALIDATION_ROWS:
        return founders
    sample = sample_of(scores, seen)
    guard = SearchData(subsample(scores, 4 * len(sample.scores), 0, unseen), sample.calibrations)
    old = SearchData(sample.scores.of_learners(founders.names), sample.calibrations)
    grown, kept = (
        _held_out(Seeder(s).blends(settings.cost_limit)[0], guard) for s in (sample, old)
    )
    gain, error = paired_gain(settings.metric.loss, grown, kept, guard.scores.groups)
    return scores if gain > _GUARD_ERRORS * error else founders


def _held_out(blend: Blend, guard: SearchData) -> Predictions:
    raw = guard.machine.values(blend.body())
    weights = guard.objective.weights.astype(np.float64)
    if isinstance(guard.objective, NumericLoss):
        return Predictions.of_numbers(guard.scores.y, weights, guard.objective.numbers(raw))
    probabilities = softmax(raw).T.astype(np.float64, order="C")
    return Predictions(guard.scores.y, weights, probabilities, probabilities.argmax(axis=1))
