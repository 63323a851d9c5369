"""Scores the whole fusion step, and its rivals, on outer folds that it did not see."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.metrics._metric import Predictions
from evoensemble.search._holdout import outer_splits, row_weights, subsample, usable_rows
from evoensemble.search.fusion._baselines import as_probabilities, greedy_weights, logistic_stacking
from evoensemble.search.fusion._cost_limit import CostLimit
from evoensemble.search.fusion._guarded import FIT_CELLS, HURRIED_CELLS, rows_for
from evoensemble.search.fusion._predict import predictions_of
from evoensemble.search.fusion._settings import Found, Settings

Entry = tuple[str, str]  # a name, and "formula", "baseline" or "learner"
FORMULA: Entry = ("formula", "formula")
CLASS_PRIOR: Entry = ("class shares", "baseline")

# More held-out rows than this would only shave a standard error that is small already.
_ENOUGH_ROWS = 20_000
_ENOUGH_OF_EACH_CLASS = 200
_LEAST_ROWS = 100  # even if the time is up: fewer say nothing, and folds so small are quick
_RIVAL_ROWS = 20_000
_RIVAL_WORK = 1e7  # rows x learners x about classes^2, which their time follows
_SEARCH_SHARE_OF_TIME = 0.4
_TIME_MARGIN = 1.5  # folds vary, and the summary comes after them


def point_entry(index: int) -> Entry:
    return str(index), "point"


def nested_predictions(
    scores: ScoreSet,
    settings: Settings,
    fuse: Callable[[ScoreSet, Settings], Found],
    budgets: Sequence[CostLimit] = (),
    seconds_a_fold: float = 0.0,
) -> tuple[dict[Entry, Predictions], np.ndarray | None]:
    """Everyone's predictions for the same held-out rows, and those rows' groups.

    Each of `budgets` gets a blend of its own in every fold, under the key `point_entry`.
    `seconds_a_fold` is a guess at the first fold's time, and matters only under a deadline.
    """
    splits = outer_splits(scores)
    if scores.chose_pool is not None:
        unspent = ((fit, held[~scores.chose_pool[held]]) for fit, held in splits)
        splits = [(fit, held) for fit, held in unspent if len(held)]
    pieces: dict[Entry, list[Predictions]] = defaultdict(list)
    groups = []
    wanted = np.minimum(np.bincount(scores.y), _ENOUGH_OF_EACH_CLASS)
    seen = np.zeros_like(wanted)
    most_known, most_held = _rows_to_fuse(scores, settings), _ENOUGH_ROWS + _ENOUGH_ROWS // 20
    if settings.out_of_time(seconds_a_fold):
        most_known = most_held = rows_for(HURRIED_CELLS, scores)
    for index, (fit_rows, held_rows) in enumerate(splits):
        settings.report("Estimating", index, len(splits))
        started = time.monotonic()
        known = subsample(scores, most_known, settings.seed, fit_rows)
        known = usable_rows(known, settings.seed)  # a lone fold is dealt out, for the guard
        held = subsample(scores, most_held, settings.seed, held_rows)
        short = settings.shortened(settings.seed + 1000 * (index + 1))
        found = fuse(known, short.with_share_of_time(_SEARCH_SHARE_OF_TIME))
        pieces[FORMULA].append(predictions_of(found.parts, held))
        for point, budget in enumerate(budgets):
            assert found.blender is not None
            pieces[point_entry(point)].append(predictions_of(found.blender.parts(budget), held))
        for entry, probabilities in _rivals(known, held, settings).items():
            pieces[entry].append(decided(probabilities, held, settings.costs))
        groups += [] if held.groups is None else [held.groups]
        seen += np.bincount(held.y, minlength=len(seen))
        enough = seen.sum() >= _ENOUGH_ROWS and (seen >= wanted).all()
        late = settings.out_of_time(_TIME_MARGIN * (time.monotonic() - started))
        if enough or (late and seen.sum() >= _LEAST_ROWS):
            break
    settings.report("Estimating", len(splits), len(splits))
    joined = {entry: Predictions.joined(pieces.pop(entry)) for entry in list(pieces)}
    return joined, np.concatenate(groups) if groups else None


def _rows_to_fuse(scores: ScoreSet, settings: Settings) -> int:
    """The default search samples a large table anyway, so there is no need to copy it all."""
    return 2 * rows_for(FIT_CELLS, scores) if settings.method == "guarded" else len(scores)


def _rivals(known: ScoreSet, held: ScoreSet, settings: Settings) -> dict[Entry, np.ndarray]:
    n_classes = len(known.classes)
    affordable = max(
        20 * n_classes, int(_RIVAL_WORK / (len(known.names) * n_classes * (n_classes + 6)))
    )
    known = subsample(known, min(_RIVAL_ROWS, affordable), settings.seed)
    weights = row_weights(known)
    fitted, unseen = as_probabilities(known, held)
    merits = [settings.metric.merit(decided(each, known, settings.costs)) for each in fitted]
    counts = np.bincount(known.y, weights / weights.mean(), n_classes).clip(0.5)
    fusers = {
        "greedy selection": np.tensordot(greedy_weights(fitted, known.y, weights), unseen, 1),
        "logistic stacking": logistic_stacking(fitted, known.y, weights, unseen),
        "average": unseen.mean(axis=0),
        "best single learner": unseen[np.argmax(merits)],
        CLASS_PRIOR[0]: np.repeat(counts[:, None], len(held), axis=1),
    }
    learners = {(name, "learner"): each for name, each in zip(known.names, unseen, strict=True)}
    return {(name, "baseline"): values for name, values in fusers.items()} | learners


def decided(values: np.ndarray, scores: ScoreSet, costs: np.ndarray | None) -> Predictions:
    probabilities = np.ascontiguousarray(values.T, np.float64)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    chosen = probabilities.argmax(axis=1) if costs is None else (probabilities @ costs).argmin(1)
    return Predictions(scores.y, row_weights(scores), probabilities, chosen)
