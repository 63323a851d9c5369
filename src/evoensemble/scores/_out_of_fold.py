"""Scoring every row with learners that did not see it, and the final fits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evoensemble._errors import InputError, listing, notify
from evoensemble.learners._protocol import Learner, Predictor
from evoensemble.scores._jobs import ALL_ROWS, Dropped, Job, Ledger, Progress
from evoensemble.scores._run import run_all, run_until, worker_count
from evoensemble.scores._score_set import ScoreSet
from evoensemble.scores._splits import Splits, group_ids
from evoensemble.tables._features import Features


def out_of_fold_scores(
    learners: Sequence[Learner],
    features: Features,
    y: np.ndarray,
    classes: Sequence[Any],
    *,
    weights: np.ndarray | None,
    groups: Any,
    splits: Splits,
    seed: int,
    n_jobs: int | None,
    deadline: float | None = None,
    progress: Progress | None = None,
) -> tuple[ScoreSet, dict[str, str]]:
    """Return the scores of the learners that finished, and why each of the others did not.

    `y` holds indices into `classes`. A row that several splits test gets the mean of its scores.
    `deadline` is the `time.monotonic()` by which these fits and a refit of their learners should
    be over; it is overrun only where no learner would otherwise finish.
    """
    y, n_workers = np.asarray(y, np.int32), worker_count(n_jobs)
    weights = None if weights is None else np.asarray(weights, np.float64)
    jobs = [
        Job(learner, fold, split, features, y, weights, len(classes), seed)
        for learner in learners
        for fold, split in enumerate(splits.pairs)
    ]
    ledger = Ledger(jobs, "scoring", progress)
    if deadline is None:
        run_all(ledger, n_workers)
    else:
        run_until(ledger, n_workers, deadline)
    for name in ledger.finished:
        if len({fit.kind for fit in ledger.fitted[name].values()}) > 1:
            ledger.dropped[name] = Dropped("it gave probabilities on some folds, margins on others")
    dropped = {name: ledger.dropped[name] for name in ledger.jobs if name in ledger.dropped}
    if not ledger.finished:
        raise InputError(f"no learner could be fitted: {_reasons(dropped)}")
    _report(dropped)
    names = ledger.finished
    fits = [[ledger.fitted[name][fold] for fold in range(len(splits))] for name in names]
    scores = np.empty((len(names), len(classes), len(y)), np.float32)
    for index, folds in enumerate(fits):
        scores[index] = _mean_by_row([fit.result for fit in folds], splits).T
    score_set = ScoreSet(
        scores=scores,
        names=tuple(names),
        kinds=tuple(folds[0].kind for folds in fits),
        classes=plain_labels(classes),
        y=y,
        weights=weights,
        folds=splits.folds,
        groups=group_ids(groups, len(y)),
        ordered=splits.ordered,
        fit_seconds=np.array([sum(fit.fit_seconds for fit in folds) for folds in fits]),
        predict_seconds=np.array([sum(fit.predict_seconds for fit in folds) for folds in fits]),
        costs=np.array([folds[0].cost for folds in fits], np.float64),
    )
    return score_set, {name: drop.reason for name, drop in dropped.items()}


def refit(
    learners: Sequence[Learner],
    features: Features,
    y: np.ndarray,
    n_classes: int,
    *,
    weights: np.ndarray | None,
    seed: int,
    n_jobs: int | None,
    scores: ScoreSet | None = None,
    progress: Progress | None = None,
) -> dict[str, Predictor]:
    """Fit each learner on all the rows. Given their `scores`, quick fits start no workers."""
    y = np.asarray(y, np.int32)
    weights = None if weights is None else np.asarray(weights, np.float64)
    jobs = [Job(each, ALL_ROWS, None, features, y, weights, n_classes, seed) for each in learners]
    ledger, measured = Ledger(jobs, "refitting", progress), None
    if scores is not None and scores.fit_seconds is not None:
        a_fold = scores.fit_seconds / (scores.folds.max() + 1)
        measured = {n: s for n, s in zip(scores.names, a_fold, strict=True) if n in ledger.jobs}
    run_all(ledger, worker_count(n_jobs) if len(jobs) > 1 else 1, measured)
    if ledger.dropped:
        raise InputError(f"the final fit on all rows failed: {_reasons(ledger.dropped)}")
    return {name: fits[ALL_ROWS].result for name, fits in ledger.fitted.items()}


def plain_labels(classes: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(label.item() if isinstance(label, np.generic) else label for label in classes)


def _mean_by_row(parts: Sequence[np.ndarray], splits: Splits) -> np.ndarray:
    totals = np.zeros((len(splits.folds), parts[0].shape[1]))
    counts = np.zeros((len(splits.folds), 1))
    for part, (_, test) in zip(parts, splits.pairs, strict=True):
        totals[test] += part
        counts[test] += 1
    return totals / np.maximum(counts, 1)


def by_reason(dropped: Mapping[str, Dropped]) -> dict[str, str]:
    """Each reason, with the learners that it stopped."""
    reasons = dict.fromkeys(drop.reason for drop in dropped.values())
    return {
        reason: listing((name for name, drop in dropped.items() if drop.reason == reason), 20)
        for reason in reasons
    }


def _reasons(dropped: Mapping[str, Dropped]) -> str:
    return "; ".join(f"{names}: {reason}" for reason, names in by_reason(dropped).items())


def _report(dropped: Mapping[str, Dropped]) -> None:
    for reason, names in by_reason(dropped).items():
        notify(f"left out learner {names}: {reason}")
