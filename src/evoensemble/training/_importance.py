"""How much the loss on held-out rows rises when each column is shuffled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._process_wide import one_thread
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.data._dataset import Dataset
from evoensemble.data._features import Features
from evoensemble.data._swapping import swapped
from evoensemble.formula._formula import Formula
from evoensemble.learners._bagged import BagFit
from evoensemble.learners._cost import cost_of, is_our_own
from evoensemble.learners._extended import without_features
from evoensemble.learners._frozen._glass import GlassBox
from evoensemble.learners._protocol import Predictor
from evoensemble.metrics._metric import Metric, Predictions
from evoensemble.metrics._summary import Summary
from evoensemble.metrics._uncertainty import paired_gain
from evoensemble.model._background import MOST_EXPLAINED
from evoensemble.model._votes import VoteRule, member_outputs

_SHARE = 0.04  # of the fit's guessed seconds
_LEAST_TRIALS, _MOST_TRIALS = 32, 3_000  # shuffled rows, for each column
_LEAST_CELLS, _LEAST_GLASS_CELLS = 4_000, 16_000  # for all columns together
_MOST_REPEATS = 3
_CELLS_A_BATCH = 1_000_000
_SPARE_SECONDS = 0.3  # that it may take when the time is up


class HeldOut(NamedTuple):
    """Rows, and the outputs of one or more models that never saw them.

    `outputs` takes altered rows, and the place in the table that each came from.
    """

    rows: np.ndarray
    outputs: Callable[[Features, np.ndarray], list[np.ndarray]]
    members: Sequence[Predictor]


def formula_importance(
    summary: Summary,
    dataset: Dataset,
    fits: Sequence[tuple[np.ndarray, Mapping[str, Predictor]]],
    metric: Metric,
    effort: float,
    budget: TimeBudget,
) -> Summary:
    """For each point of the menu. `fits` pairs rows with learners that never saw them."""
    formulas = [point["formula"] for point in summary.menu]
    parts = [
        HeldOut(rows, partial(_by_formulas, formulas, own), [*own.values()]) for rows, own in fits
    ]
    if not (tables := importance(dataset, parts, metric, effort, budget)):
        return summary
    menu = tuple(
        point | {"summary": replace(point["summary"], importance=table)}
        for point, table in zip(summary.menu, tables, strict=True)
    )
    return replace(summary, menu=menu, importance=tables[summary.point])


def fold_fits(
    fitter: CrossFitter, summary: Summary
) -> list[tuple[np.ndarray, dict[str, Predictor]]]:
    """The test rows of each fold that kept all the menu's learners, with those."""
    names = dict.fromkeys(name for point in summary.menu for name in point["formula"].learners)
    kept = {name: fitter.fold_predictors(name) for name in names}
    return [
        (test, {name: own[fold] for name, own in kept.items()})
        for fold, (_, test) in enumerate(fitter.splits.pairs)
        if all(fold in own for own in kept.values())
    ]


def out_of_bag(rule: VoteRule, fits: Sequence[tuple[str, BagFit]]) -> list[HeldOut]:
    """Each row gets the votes of the members that did not draw it."""
    members = [(name, fit.member, fit.rows) for name, fit in fits if fit.member is not None]

    def outputs(features: Features, origins: np.ndarray) -> list[np.ndarray]:
        ballots: dict[str, np.ndarray] = {}
        for name, member, unseen in members:
            if len(rows := np.flatnonzero(np.isin(origins, unseen))):
                own = rule.ballot(member_outputs(member, features.take(rows), rule.n_classes))
                ballots.setdefault(name, np.zeros((len(features), own.shape[1])))[rows] += own
        return [rule.decide(ballots, len(features))[0]]

    rows = np.unique(np.concatenate([np.zeros(0, np.intp), *(each[2] for each in members)]))
    return [HeldOut(rows, outputs, [each[1] for each in members])]


def importance(
    dataset: Dataset, parts: Sequence[HeldOut], metric: Metric, effort: float, budget: TimeBudget
) -> list[np.ndarray]:
    """For each model, the rise and its standard error by column; nothing if they cannot be had.

    The rows are as many as `effort`, a guess at the fit's seconds, pays for.
    """
    features, n_columns = dataset.features, len(dataset.schema.used_columns)
    parts = [each._replace(rows=each.rows[dataset.row_weights[each.rows] > 0]) for each in parts]
    parts = [each for each in parts if len(each.rows) > 1]
    if not parts or features.is_sparse or len(features.names) > MOST_EXPLAINED:
        return []
    if all(map(is_our_own, parts[0].members)):
        dataset = replace(dataset, features=replace(features, source=None))
    a_trial = 1e-6 * n_columns * sum(cost_of(each).microseconds for each in parts[0].members)
    is_glass = all(isinstance(without_features(each), GlassBox) for each in parts[0].members)
    least = max(_LEAST_TRIALS, (_LEAST_GLASS_CELLS if is_glass else _LEAST_CELLS) // n_columns)
    affordable = np.nan_to_num(_SHARE * effort / max(a_trial, 1e-9))
    trials = min(max(int(affordable), least), _MOST_TRIALS)
    if budget.expired(trials * np.nan_to_num(a_trial)):
        trials = _LEAST_TRIALS
        if not trials * a_trial < budget.remaining() + _SPARE_SECONDS:
            return []
    rng, n_held = np.random.default_rng(0), sum(len(each.rows) for each in parts)
    chances = _chances(dataset, min(trials / n_held, _MOST_REPEATS))
    try:
        with one_thread():
            tried = [_shuffled(dataset, part, chances, rng) for part in parts]
    except Exception:
        if dataset.features.source is None:
            raise
        return []  # a user's estimator may refuse rows that are made up
    rows, outputs = (np.concatenate(each, axis=-1) for each in zip(*tried, strict=True))
    weights = dataset.row_weights[rows] / chances[rows]
    return [_rises(dataset, rows, weights, own, metric.loss) for own in outputs]


def _chances(dataset: Dataset, share: float) -> np.ndarray:
    """How often to try each row. Classes get equal parts: most of the loss is in a rare one."""
    chances = np.ones(len(dataset.y))
    if not dataset.target.numeric:
        chances /= np.bincount(dataset.y)[dataset.y]
    for _ in range(4):  # what a rare class cannot use goes to the others
        chances = (chances * share / chances.mean()).clip(max=_MOST_REPEATS)
    return chances


def _shuffled(
    dataset: Dataset, part: HeldOut, chances: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows tried, and outputs of shape (models, 1 + columns, outputs, rows), plain first."""
    schema, order = dataset.schema, rng.permutation(part.rows)
    ends = chances[order].cumsum()
    count = max(round(ends[-1]), 2)
    picks = ends.searchsorted((np.arange(count) + rng.random()) * ends[-1] / count)
    # A row's donors follow it in the random order, so the chances do not tilt them.
    repeats = np.arange(count) - picks.searchsorted(picks)
    givers = (picks + 1 + repeats % (len(order) - 1)) % len(order)
    own, donors = np.arange(2 * count).reshape(2, count)
    sample = dataset.features.take(order := order[np.r_[picks, givers]])
    said = [np.array(part.outputs(sample.take(own), order[own]))]
    columns = np.arange(len(schema.used_columns))
    step = _CELLS_A_BATCH // (count * len(sample.names)) + 1
    for start in range(0, len(columns), step):
        batch = columns[start : start + step]
        rows = np.tile(own, len(batch))
        mixed = swapped(schema, sample, rows, np.tile(donors, len(batch)), batch.repeat(count))
        said.append(np.array(part.outputs(mixed, order[rows])))
    outputs = np.concatenate(said, axis=1)
    return order[own], outputs.reshape(len(outputs), -1, count, outputs.shape[2]).swapaxes(2, 3)


def _rises(
    dataset: Dataset, rows: np.ndarray, weights: np.ndarray, outputs: np.ndarray, loss: Metric
) -> np.ndarray:
    y, units = dataset.y[rows], rows if dataset.group_ids is None else dataset.group_ids[rows]
    plain, *shuffled = (
        Predictions(y, weights, np.ascontiguousarray(each.T), each[0]) for each in outputs
    )
    return np.nan_to_num([paired_gain(loss, plain, each, units) for each in shuffled])


def _by_formulas(
    formulas: Sequence[Formula], members: Mapping[str, Predictor], features: Features, _: np.ndarray
) -> list[np.ndarray]:
    scores = {name: member.scores(features).T for name, member in members.items()}
    sizes = (max(each._parts.class_counts()) for each in formulas)
    pairs = zip(formulas, sizes, strict=True)
    return [each._program(size).run(scores, len(features))[0] for each, size in pairs]
