"""Features for a fit: those of all the rows, and each fold's own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError, notify
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._feature_job import FeatureJob, FeatureLearner
from evoensemble.crossfit._jobs import ALL_ROWS, Job, reads_features
from evoensemble.data._dataset import Dataset
from evoensemble.data._splits import Splits
from evoensemble.features._columns import ColumnTypes, given_terms
from evoensemble.features._fitting import Addition
from evoensemble.features._search import LEAST_ROWS, FeatureSearch
from evoensemble.learners._protocol import Learner
from evoensemble.training import _time_shares as shares
from evoensemble.training._options import FusionOptions

_EFFORTS: dict[str, dict[str, int]] = {
    "glass": {"rounds": 3, "brood": 2_000, "generations": 3},
    "fast": {"rounds": 1, "brood": 1_000, "generations": 2},
    "best": {"rounds": 6, "brood": 6_000, "generations": 6},
}


def features_for(learners: Sequence[Learner], options: FusionOptions) -> Any:
    """The option `features`, unless no learner would read them."""
    wanted = options.checked_features()
    if any(map(reads_features, learners)):
        return wanted
    if wanted and not isinstance(wanted, str):
        notify("features are left out, since each of these estimators prepares the table itself")
    return "none"


def terms_with_gains(
    additions: Mapping[int, Addition], splits: Splits | None = None
) -> tuple[tuple[str, float], ...]:
    """Those that the final learners read."""
    final = additions.get(0 if splits is not None and splits.stand_for_all else ALL_ROWS)
    made = final.map if final else None
    return tuple(zip(made.terms, made.gains, strict=True)) if made else ()


def feature_search(features: Any, preset: str, dataset: Dataset) -> FeatureSearch | None:
    """For the option `features`; None if there is nothing to do."""
    if not features or features == "none":
        return None
    if dataset.features.is_sparse:
        if isinstance(features, str):
            return None
        raise InputError("features need a dense table, and this one is sparse")
    types = ColumnTypes.of(dataset.schema, dataset.features)
    plain = FeatureSearch(types, rounds=0, additive=preset == "glass")
    if not isinstance(features, str):
        return replace(plain, given=given_terms(features, dataset.schema, dataset.features))
    if len(dataset) < LEAST_ROWS:
        return plain if dataset.features.texts else None
    return FeatureSearch(types, additive=plain.additive, **_EFFORTS.get(preset, {}))  # type: ignore[arg-type]


def fit_features(
    search: FeatureSearch | None,
    fitter: CrossFitter,
    next_jobs: Callable[[Mapping[int, Addition]], Sequence[Job]] = lambda additions: (),
) -> dict[int, Addition]:
    """By fold, for those that keep any.

    If all the rows together show nothing, no fold searches. Otherwise each searches anew, on its
    training rows alone, so that its scores owe nothing to the labels of the rows that it tests.
    Idle workers start on the `next_jobs` that would follow from what has been found so far.
    """
    if search is None:
        return {}
    # There is no model to finish with yet, so Ctrl-C must raise.
    budget, dataset, splits = fitter.budget.uninterrupted(), fitter.dataset, fitter.splits
    runner, pairs = fitter.runner.beside(budget), splits.pairs
    times = splits.folds if splits.ordered else None

    def wishes(learner: FeatureLearner) -> list[Job]:
        searches: list[Job] = [FeatureJob(learner, fold) for fold in range(len(pairs))]  # type: ignore[arg-type]
        fits = {job.fold: fit for job in searches if (fit := runner.workers.peek(job))}
        fits |= runner.done[learner.name]
        found = {fold: Addition(*fit.result) for fold, fit in fits.items() if fit.result}
        searches *= bool(learner.search.rounds)
        if found or search.given or dataset.features.texts:
            return [*searches, *(job for job in next_jobs(found) if job.fold in fits)]
        # Most searches find nothing, so the race on the columns as they are is the best bet.
        return sorted([*searches, *next_jobs({})], key=lambda j: j.fold != 0 or j in searches)

    def run(
        learner: FeatureLearner, folds: Sequence[int], within: TimeBudget
    ) -> dict[int, Addition] | None:
        jobs = [FeatureJob(learner, fold) for fold in folds]  # type: ignore[arg-type]
        runner.announce("features", jobs)
        runner.workers.foresee(partial(wishes, learner))
        late = runner.run(jobs, within)
        runner.report(over=True)
        if failure := runner.dropped.get(learner.name):
            raise InputError(f'features could not be made ({failure.reason}); set features="none"')
        results = {fold: fit.result for fold, fit in runner.done[learner.name].items()}
        return None if late else {fold: Addition(*own) for fold, own in results.items() if own}

    def on_folds(learner: FeatureLearner, whole: Addition) -> dict[int, Addition] | None:
        window, folds = budget.share(shares.FEATURES), range(len(pairs))
        if _only_given(whole, search):  # there is nothing for a fold to search for
            same = replace(search, given=tuple(whole.map.trees), gains=whole.map.gains)
            window = budget.lasting(np.inf) if search.given else window
            return run(replace(learner, search=same), folds, window)
        needed = len(pairs) * runner.done[learner.name][ALL_ROWS].fit_seconds
        if window.expired(needed / runner.workers.n_slots):
            learner = replace(learner, search=replace(search, **_EFFORTS["fast"]))  # type: ignore[arg-type]
        return run(learner, folds, window)

    evolving = FeatureLearner(search, dataset.group_ids, times)
    plain = replace(evolving, search=replace(search, rounds=0), name="given features")
    attempts = [(evolving, shares.FIRST_FEATURES, "evolve features")] * bool(search.rounds)
    if search.given or dataset.features.texts:
        attempts.append((plain, shares.FEATURES / 2, "learn from the text"))
    for learner, share, work in attempts:
        window = budget.lasting(np.inf) if search.given else budget.share(share)
        if (found := run(learner, [ALL_ROWS], window)) == {}:
            return {}
        if found and (found := on_folds(learner, found[ALL_ROWS])):
            return found
        notify(f"there was no time to {work}")
    return {}


def features_of_all_rows(
    search: FeatureSearch | None, dataset: Dataset, seed: int
) -> dict[int, Addition]:
    with CrossFitter(dataset, seed=seed) as fitter:
        return fit_features(search, fitter)


def _only_given(addition: Addition, search: FeatureSearch) -> bool:
    return all(term.op == "text" or term in search.given for term in addition.map.trees)
