"""The fusion step from stored scores to a formula, and the same with its honest summary."""

import time
from dataclasses import asdict, replace

import numpy as np
from threadpoolctl import threadpool_limits

from evoensemble._errors import InputError
from evoensemble.formula._parts import Parts
from evoensemble.fusion._estimate import CLASS_SHARES, FORMULA, nested_predictions
from evoensemble.fusion._guarded import fuse_guarded
from evoensemble.fusion._holdout import are_lopsided, usable_rows
from evoensemble.fusion._paper import fuse_as_published
from evoensemble.fusion._reliance import reliance
from evoensemble.fusion._settings import Found, Settings
from evoensemble.metrics._diagnostics import diagnose
from evoensemble.metrics._metric import LOG_LOSS
from evoensemble.metrics._summary import Summary, as_columns, estimates, leaderboard
from evoensemble.metrics._uncertainty import paired_gain
from evoensemble.scores._score_set import ScoreSet

MAX_LEARNERS = 1000
_SEARCH_SHARE_OF_TIME = 0.4
_RETRIES = 3

FOUND_NOTHING = "Found nothing: no learner predicts better than the class shares."
_NOTES = {
    "evolved": "The search found a formula that beat the best simple blend on rows held back.",
    "blend": "This is a simple blend: no evolved formula beat it on rows held back.",
    "class shares": FOUND_NOTHING,
    "published": "This is the published method; it has no guard against overfitting.",
}
_NOT_SEARCHED = "This is a simple blend: there were too few rows, generations or seconds to search."
_LOPSIDED = (
    "This is a simple blend: the folds differ so much in their classes that a search could read "
    "the labels from the scores. Fewer, more even folds allow one."
)
NO_BETTER = " On held-out rows it is not clearly better than the class shares."


def fuse(scores: ScoreSet, settings: Settings) -> Found:
    """Learn a formula from the rows that have a score and a weight."""
    scores = _checked(scores, settings)
    with threadpool_limits(1):  # threaded BLAS sums in an order that varies with the machine
        return _fuse(scores, settings)


def fuse_and_estimate(scores: ScoreSet, settings: Settings) -> tuple[Parts, Summary]:
    scores, first = _checked(scores, settings), settings
    if settings.deadline is not None:
        now = time.monotonic()
        first = replace(settings, deadline=now + _SEARCH_SHARE_OF_TIME * (settings.deadline - now))
    with threadpool_limits(1):
        found = _fuse(scores, first)
        entries, groups = nested_predictions(scores, settings, _fuse)
        gain, error = np.nan, np.nan
        if entries:
            gain, error = paired_gain(LOG_LOSS, entries[FORMULA], entries[CLASS_SHARES], groups)
        for attempt in range(1, _RETRIES + 1):
            # The outer folds' searches found what this one missed.
            if found.outcome == "class shares" and gain > 3 * error and not settings.out_of_time():
                found = _fuse(scores, replace(settings, seed=settings.seed + 100 * attempt))
    if entries and found.outcome == "class shares" and gain > error:
        entries[FORMULA] = entries[CLASS_SHARES]  # which is all that this model is
    note = _NOTES[found.outcome]
    if found.outcome == "blend" and not found.history:
        note = _LOPSIDED if are_lopsided(scores) else _NOT_SEARCHED
    if found.outcome in ("blend", "evolved") and gain <= error:
        note += NO_BETTER
    estimate, errors = estimates(entries.get(FORMULA), groups, settings.metric)
    history = [{"generation": i, **asdict(step)} for i, step in enumerate(found.history)]
    return found.parts, Summary(
        metric=settings.metric.name,
        outcome=found.outcome,
        note=note,
        estimate=estimate,
        standard_errors=errors,
        estimate_rows=len(entries[FORMULA].y) if entries else 0,
        leaderboard=leaderboard(entries, settings.metric),
        history=as_columns(history),
        diagnostics=diagnose(entries.get(FORMULA)),
        reliance=reliance(found.parts, scores, settings.seed),
    )


def _checked(scores: ScoreSet, settings: Settings) -> ScoreSet:
    if len(scores.names) > MAX_LEARNERS:
        raise InputError(f"There are {len(scores.names)} learners; the limit is {MAX_LEARNERS}.")
    scores = usable_rows(scores, settings.seed)
    if not len(scores):
        raise InputError("No row has both a score and a weight above zero.")
    return replace(scores, y=np.require(scores.y, np.int32, ["C", "W"]))


def _fuse(scores: ScoreSet, settings: Settings) -> Found:
    method = fuse_guarded if settings.method == "guarded" else fuse_as_published
    return method(scores, settings)
