"""A formula's summary, with a menu that offers it beside the other points of the front."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._formula import Formula
from evoensemble.formula._parts import Parts
from evoensemble.metrics._metric import Predictions
from evoensemble.metrics._summary import MenuPoint, Summary
from evoensemble.search._estimate import Estimate
from evoensemble.search._holdout import are_lopsided
from evoensemble.search._search import AS_PUBLISHED, FOUND_NOTHING, Entry, SearchResult
from evoensemble.search.fusion._cost_limit import CostLimit, cost_together
from evoensemble.search.fusion._front import Point
from evoensemble.search.fusion._reliance import reliance
from evoensemble.search.fusion._settings import Settings

_FORMULA: Entry = ("formula", "formula")
_NOTES = {
    "evolved": "The search found a formula that beat the best simple blend on rows held back.",
    "blend": "This is a simple blend: no evolved formula beat it on rows held back.",
    "glass": "This is a glass box: a sum of curves and tables, which can be read whole.",
    "class shares": FOUND_NOTHING,
    "published": AS_PUBLISHED,
}
_NOT_SEARCHED = "This is a simple blend: there were too few rows, generations or seconds to search."
_MONOTONE = "This is a simple blend, since an evolved formula could undo the monotone constraints."
_LOPSIDED = (
    "This is a simple blend: the folds differ so much in their {} that a search could read "
    "the labels from the scores. Fewer, more even folds allow one."
)


def summary_with_menu(
    result: SearchResult[Parts],
    points: Sequence[Point],
    estimate: Estimate[Parts],
    scores: ScoreSet,
    settings: Settings,
) -> Summary:
    def offer(
        one: SearchResult[Parts], note: str, limit: CostLimit, held: Predictions | None
    ) -> MenuPoint:
        summary = estimate.summary(_FORMULA, one, note, held)
        latency, size = cost_together(scores, one.combiner.learners())
        return {
            "formula": Formula(one.combiner),
            "summary": replace(summary, reliance=reliance(one.combiner, scores, settings.seed)),
            "latency": latency,
            "bytes": size,
            "max_learners": limit.learners,
            "max_latency": limit.latency,
        }

    note = _NOTES[result.outcome]
    if result.outcome == "blend" and not result.history:
        lopsided = _LOPSIDED.format("values" if scores.target.numeric else "classes")
        note = lopsided if are_lopsided(scores) else _NOT_SEARCHED
        note = _MONOTONE if settings.monotone else note
    menu = [first := offer(result, note, settings.cost_limit, estimate.own)]
    for limit, parts in points:
        if folds := estimate.alternatives.get(limit):  # else there is nothing to choose by
            held = Predictions.joined([predictions for _, predictions in folds])
            found = SearchResult(parts, "glass" if limit.glass else "blend")
            menu.append(offer(found, _note_on(limit), limit, held))
    menu.sort(key=_dearest_first)
    place = next(index for index, point in enumerate(menu) if point is first)
    return replace(first["summary"], menu=tuple(menu), point=place)


def _note_on(limit: CostLimit) -> str:
    if limit.glass:
        return _NOTES["glass"]
    if limit.latency is not None:
        return f"This is the best simple blend found within {limit.latency:g} ms a row."
    if limit.learners == 1:
        return "This is the best single learner, calibrated."
    within = "" if limit.learners is None else f" of up to {limit.learners} learners"
    return f"This is the best simple blend{within} that was found."


def _dearest_first(point: MenuPoint) -> tuple[float, int, int]:
    latency = np.inf if np.isnan(point["latency"]) else point["latency"]
    return -latency, -len(point["formula"].learners), -point["formula"].size
