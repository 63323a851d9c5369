"""The fusion step from stored scores to a formula, and the same with its honest summary."""

import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from evoensemble._errors import InputError
from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._formula import Formula
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import score
from evoensemble.metrics._diagnostics import diagnose
from evoensemble.metrics._metric import LOG_LOSS, Predictions
from evoensemble.metrics._summary import Columns, Summary, as_columns, estimates, leaderboard
from evoensemble.metrics._uncertainty import paired_gain
from evoensemble.search._holdout import are_lopsided, usable_rows
from evoensemble.search.fusion._cost_limit import CostLimit, cost_together, require_affordable
from evoensemble.search.fusion._estimate import (
    CLASS_PRIOR,
    FORMULA,
    Entry,
    nested_predictions,
    point_entry,
)
from evoensemble.search.fusion._front import other_points
from evoensemble.search.fusion._guarded import fuse_guarded
from evoensemble.search.fusion._newcomers import admitted
from evoensemble.search.fusion._paper import Fitness, fuse_as_published
from evoensemble.search.fusion._reliance import reliance
from evoensemble.search.fusion._settings import Found, Settings

MAX_LEARNERS = 1000
_SEARCH_SHARE_OF_TIME = 0.4
_MENU_SHARE_OF_TIME = 0.15  # of what the search leaves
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
        return replace(_fuse(scores, settings), blender=None)


def fuse_and_estimate(scores: ScoreSet, settings: Settings) -> tuple[Parts, Summary]:
    """The formula within the settings' budget, and a summary whose menu offers the others."""
    scores, started = _checked(scores, settings), time.monotonic()
    with threadpool_limits(1):
        found = _fuse(scores, settings.with_share_of_time(_SEARCH_SHARE_OF_TIME))
        seconds = (time.monotonic() - started) / 2  # a fold has fewer rows and a shorter search
        points = []
        if not settings.out_of_time(seconds):
            points = other_points(found, scores, settings.with_share_of_time(_MENU_SHARE_OF_TIME))
        budgets = [point.budget for point in points]
        entries, groups = nested_predictions(scores, settings, _fuse, budgets, seconds)
        held = [entries.pop(point_entry(index), None) for index in range(len(points))]
        gain, error = _gain_over_shares(entries, groups)
        for attempt in range(1, _RETRIES + 1):
            # The outer folds' searches found what this one missed.
            if found.outcome == "class shares" and gain > 3 * error and not settings.out_of_time():
                found = _fuse(scores, replace(settings, seed=settings.seed + 100 * attempt))
    if entries and found.outcome == "class shares" and gain > error:
        entries[FORMULA] = entries[CLASS_PRIOR]  # which is all that this model is
    note = _NOTES[found.outcome]
    if found.outcome == "blend" and not found.history:
        note = _LOPSIDED if are_lopsided(scores) else _NOT_SEARCHED
    board = leaderboard({k: v for k, v in entries.items() if k != FORMULA}, settings.metric)

    def offer(one: Found, note: str, budget: CostLimit, own: Predictions | None) -> dict[str, Any]:
        if one.outcome in ("blend", "evolved") and own is not None:
            gain, error = _gain_over_shares(entries | {FORMULA: own}, groups)
            note += NO_BETTER * (gain <= error)
        summary = _summary(one, note, own, board, groups, scores, settings)
        latency, size = cost_together(scores, one.parts.learners())
        limits = {"max_learners": budget.learners, "max_latency": budget.latency}
        costs = {"latency": latency, "bytes": size}
        return {"formula": Formula(one.parts), "summary": summary, **costs, **limits}

    first = offer(found, note, settings.budget, entries.get(FORMULA))
    others = [
        offer(Found(point.parts, "blend"), _note_on(point.budget), point.budget, own)
        for point, own in zip(points, held, strict=True)
        if own is not None  # with no score, there is nothing to choose by
    ]
    menu = sorted([first, *others], key=_dearest_first)
    place = next(index for index, entry in enumerate(menu) if entry is first)
    return found.parts, replace(first["summary"], menu=tuple(menu), point=place)


def _gain_over_shares(
    entries: dict[Entry, Predictions], groups: np.ndarray | None
) -> tuple[float, float]:
    if not entries:
        return np.nan, np.nan
    return paired_gain(LOG_LOSS, entries[FORMULA], entries[CLASS_PRIOR], groups)


def _summary(
    found: Found,
    note: str,
    held: Predictions | None,
    rivals: Columns,
    groups: np.ndarray | None,
    scores: ScoreSet,
    settings: Settings,
) -> Summary:
    estimate, errors = estimates(held, groups, settings.metric)
    history = [{"generation": i, **asdict(step)} for i, step in enumerate(found.history)]
    return Summary(
        metric=settings.metric.name,
        outcome=found.outcome,
        note=note,
        estimate=estimate,
        standard_errors=errors,
        estimate_rows=0 if held is None else len(held.y),
        leaderboard=leaderboard({} if held is None else {FORMULA: held}, settings.metric, rivals),
        history=as_columns(history),
        diagnostics=diagnose(held),
        reliance=reliance(found.parts, scores, settings.seed),
    )


def _note_on(budget: CostLimit) -> str:
    if budget.latency is not None:
        return f"This is the best simple blend found within {budget.latency:g} ms a row."
    if budget.learners == 1:
        return "This is the best single learner, calibrated."
    within = "" if budget.learners is None else f" of up to {budget.learners} learners"
    return f"This is the best simple blend{within} that was found."


def _dearest_first(entry: dict[str, Any]) -> tuple[float, int, int]:
    latency = np.inf if np.isnan(entry["latency"]) else entry["latency"]
    return -latency, -len(entry["formula"].learners), -entry["formula"].size


def _checked(scores: ScoreSet, settings: Settings) -> ScoreSet:
    if len(scores.names) > MAX_LEARNERS:
        raise InputError(f"There are {len(scores.names)} learners; the limit is {MAX_LEARNERS}.")
    if settings.max_latency is not None:
        require_affordable(scores, settings.max_latency)
    scores = usable_rows(scores, settings.seed)
    if not len(scores):
        raise InputError("No row has both a score and a weight above zero.")
    return replace(scores, y=np.require(scores.y, np.int32, ["C", "W"]))


def _fuse(scores: ScoreSet, settings: Settings) -> Found:
    if settings.newcomers:  # here, so that every outer fold repeats their guard
        scores = admitted(scores, settings)
    if settings.method == "guarded":
        return fuse_guarded(scores, settings)
    if settings.max_latency is not None:
        scores = scores.of_learners(_best_that_fit_together(scores, settings))
    return fuse_as_published(scores, settings)


def _best_that_fit_together(scores: ScoreSet, settings: Settings) -> list[str]:
    """The published method knows no costs, so any formula over its learners must be in budget."""
    merits = Fitness(scores, settings)([score(name) for name in scores.names])
    allows, kept = CostLimit(latency=settings.max_latency).on(scores), list[str]()
    for index in np.argsort(-merits, kind="stable"):
        if allows([*kept, scores.names[index]]):
            kept.append(scores.names[index])
    return kept
