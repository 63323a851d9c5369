"""A bagging fit, from top to bottom.

Dataset -score bags-> votes -search-> Selection -refit-> members -estimate-> Summary -> Model
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._errors import notify
from evoensemble._process_wide import one_thread
from evoensemble._progress import Progress, silent
from evoensemble.crossfit._bags import Bags
from evoensemble.crossfit._cache import Cache
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import as_read_by
from evoensemble.data._dataset import Dataset
from evoensemble.data._splits import Splits, is_random
from evoensemble.learners._named import FAST_POOL, MONOTONE_BAGGING_POOL, NUMERIC_BAGGING_POOL
from evoensemble.learners._pools import resolve_pool
from evoensemble.learners._protocol import Learner
from evoensemble.learners._variants import family, varied_pool
from evoensemble.metrics._diagnostics import kappa_error_pairs
from evoensemble.metrics._metric import Metric
from evoensemble.model._model import Member, Model
from evoensemble.search._estimate import Estimate, nested_estimate
from evoensemble.search._search import AS_PUBLISHED, FOUND_NOTHING, SearchResult
from evoensemble.search.bagging._default import CountSearch, blind_rule
from evoensemble.search.bagging._diversity import diversity
from evoensemble.search.bagging._published import GenomeSearch
from evoensemble.search.bagging._search import ENSEMBLE, BaggingSearch, Selection, front_of
from evoensemble.training._bag_scores import BagScores, mean_scores, vote_table
from evoensemble.training._choosing import refit_facts
from evoensemble.training._importance import importance, out_of_bag
from evoensemble.training._monotone import complying, constrained
from evoensemble.training._options import BaggingOptions, default_metric
from evoensemble.training._profiling import with_profile
from evoensemble.training._sampling import bags_within_reach
from evoensemble.training._spreads import with_spreads

_EVOLVED = "The counts were evolved on {} scores; {} joins the learners."
_ALL_FAILED = "Every chosen member failed on its final bag, so this predicts the class shares."


def fit_bagging(
    dataset: Dataset,
    options: BaggingOptions,
    budget: TimeBudget,
    progress: Progress = silent,
    executor: Executor | None = None,
) -> Model:
    n_bags, size_weight, _, as_published = options.settings()
    dataset = constrained(dataset, options.monotone, options.preset)
    bags, splits = open_bags(dataset, options, budget, progress, executor)
    metric, seed = (
        default_metric(dataset.target, dataset.costs, as_published=as_published),
        bags.fitter.seed,
    )
    search: BaggingSearch[Any] = (GenomeSearch if as_published else CountSearch)(
        n_bags, size_weight
    )
    # Threaded BLAS sums in an order that varies with the machine.
    with bags.fitter, one_thread():
        stored: BagScores[Any] = (
            vote_table(bags, splits, n_bags)
            if as_published
            else mean_scores(bags, splits, n_bags, random_folds=is_random(options.cv))
        )
        result = search.fit(stored.scores, budget, seed)
        members = _members(bags, stored, result.combiner)
        estimate = nested_estimate(search, stored.scores, stored.outer_splits, metric, budget, seed)
        table = bags.fitter.dataset.features
        estimate, spread = with_spreads(estimate, dataset.target, table, budget, seed)
        votes = search.votes(result.combiner, stored.scores)
        source = "out-of-bag" if splits is None else "out-of-fold"
        joiner = "a weighted mean" if dataset.target.numeric else "a log-linear pool"
        notes = {"published": AS_PUBLISHED, "evolved": _EVOLVED.format(source, joiner)}
        note = notes.get(result.outcome, FOUND_NOTHING)
        estimate = replace(estimate, class_weights=dataset.target.class_weights)
        summary = estimate.summary(ENSEMBLE, result, note, estimate.own)
        summary = replace(summary, importance=_importance(bags, stored, result.combiner, metric))
        model = Model(
            dataset.schema,
            dataset.target,
            members,
            result.combiner.rule,
            summary if metric.numeric else replace(summary, member_pairs=kappa_error_pairs(*votes)),
            dataset.roles,
            bags.unfit | stored.skipped,
            diversity(*votes),
            front_of(estimate),
            spread=spread,
        )
    if result.combiner.bags and not members:
        model = _without_members(model, dataset, metric)
    summary = replace(model.summary, refit=refit_facts(dataset, options, seed))
    model = with_profile(replace(model, summary=summary), dataset, budget)
    if model.summary.found_nothing:
        notify(model.summary.note)
    budget.report_overrun()
    return model


def open_bags(
    dataset: Dataset,
    options: BaggingOptions,
    budget: TimeBudget,
    progress: Progress = silent,
    executor: Executor | None = None,
) -> tuple[Bags, Splits | None]:
    """The pool, ready to be fitted to bags. Without splits, out-of-bag scores will serve."""
    settings, seed, splits = options.settings(), options.draw_seed(), None
    learners, unfit = complying(bagging_pool(dataset, options, seed), dataset)
    executor = executor or Executor(options.n_jobs)
    if settings.as_published or options.cv is not None or dataset.groups is not None:
        splits = dataset.splits(settings.folds if options.cv is None else options.cv, seed)
    dataset, splits = bags_within_reach(
        splits, as_read_by(learners, dataset), learners, settings.n_bags, budget, executor, seed
    )
    cache = Cache.of(options.memory)
    fitter = CrossFitter(dataset, None, budget, executor, cache, seed=seed, progress=progress)
    return Bags(fitter, learners, settings.as_published, unfit), splits


def bagging_pool(dataset: Dataset, options: BaggingOptions, seed: int) -> list[Learner]:
    if options.estimators is not None:
        return resolve_pool(options.estimators, seed=seed, target=dataset.target)
    if dataset.target.numeric:
        return list(NUMERIC_BAGGING_POOL)
    if dataset.features.monotone:
        return list(MONOTONE_BAGGING_POOL)
    if dataset.features.is_sparse:  # the ten do not apply, and will say so
        return [*resolve_pool("classic"), *(each for each in FAST_POOL if each.takes_sparse)]
    return resolve_pool("classic") if options.preset == "paper" else varied_pool(dataset.features)


def _members(bags: Bags, stored: BagScores[Any], selection: Selection) -> tuple[Member, ...]:
    """On bags of all the rows. Those that gave out-of-bag scores are such already."""
    if stored.final_fits is not None:
        fits = {(n, i): fit for n, own in stored.final_fits.items() for i, fit in enumerate(own)}
    else:
        slots = defaultdict(list)
        for name, slot in selection.bags:
            slots[name].append(slot)
        fits = {(n, fit.slot): fit for n, own in bags.refit(slots).items() for fit in own}
    kept = [
        (name, fits[name, slot].member) for name, slot in selection.bags if (name, slot) in fits
    ]
    return tuple(
        Member(name, each, family(bags.learners[name])) for name, each in kept if each is not None
    )


def _importance(
    bags: Bags, stored: BagScores[Any], selection: Selection, metric: Metric
) -> np.ndarray | None:
    """Out of bag; or, where there are folds, by the members of the first."""
    if (final := stored.final_fits) is not None:
        fits = [(name, final[name][at]) for name, at in selection.bags if at < len(final[name])]
    else:
        fits = [(n, fit) for n, slot in selection.bags for fit in bags.of_first_round(n, [slot])]
    fitter, parts = bags.fitter, out_of_bag(selection.rule, fits)
    tables = importance(fitter.dataset, parts, metric, bags.effort_spent(), fitter.budget)
    return tables[0] if tables else None


def _without_members(model: Model, dataset: Dataset, metric: Metric) -> Model:
    """No member survived its final fit, so the figures describe a model that does not exist."""
    rule = blind_rule(dataset.target, dataset.y, dataset.row_weights, dataset.costs)
    nothing = Estimate[None](metric, None, {}, {}, None)
    summary = nothing.summary(ENSEMBLE, SearchResult(rule, "class shares"), _ALL_FAILED, None)
    unknown = dict.fromkeys(model.diversity, np.nan)
    return replace(model, combiner=rule, summary=summary, diversity=unknown, front={})
