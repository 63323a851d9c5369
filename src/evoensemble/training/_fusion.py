"""A fusion fit, from top to bottom.

Dataset -features, score-> ScoreSet -search-> Formula -estimate-> Summary -refit-> Model

A blend joins at the scores, and has nothing to refit.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evoensemble._budget import TimeBudget, stopwatch
from evoensemble._errors import InputError, notify
from evoensemble._process_wide import one_thread
from evoensemble._progress import Progress, silent
from evoensemble.crossfit._cache import Cache
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import ALL_ROWS, Job, as_read_by
from evoensemble.crossfit._prefit import prefit_scores
from evoensemble.data._dataset import Dataset
from evoensemble.data._features import Features
from evoensemble.data._given_scores import GivenScores
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.data._score_set import ScoreSet, require_room_for_scores
from evoensemble.features._fitting import Addition
from evoensemble.formula._formula import Formula
from evoensemble.learners._cost import cost_of
from evoensemble.learners._glass import GLASS_LEARNER
from evoensemble.learners._named import plain_linear
from evoensemble.learners._pools import plain_twin, resolve_pool
from evoensemble.learners._protocol import Learner
from evoensemble.learners._recipes import Recipe
from evoensemble.metrics._summary import MenuPoint, Summary
from evoensemble.model._model import Member, Model
from evoensemble.model._spread import Spread
from evoensemble.search._estimate import nested_estimate, one_by_one
from evoensemble.search._holdout import outer_splits, unstratified
from evoensemble.search._search import CLASS_PRIOR
from evoensemble.search.fusion._menu import summary_with_menu
from evoensemble.search.fusion._search import fusion_search
from evoensemble.search.fusion._settings import Settings
from evoensemble.training import _time_shares as shares
from evoensemble.training._choosing import refit_facts
from evoensemble.training._features import (
    feature_search,
    features_for,
    fit_features,
    terms_with_gains,
)
from evoensemble.training._heats import is_large
from evoensemble.training._importance import fold_fits, formula_importance
from evoensemble.training._monotone import complying, constrained
from evoensemble.training._options import BlendOptions, FusionOptions
from evoensemble.training._pool_search import evolve_pool
from evoensemble.training._profiling import with_profile
from evoensemble.training._racing import score_aside, score_pool
from evoensemble.training._sampling import own_splits, splits_within_reach
from evoensemble.training._spreads import with_spreads

_RETRIES = 3


class Fusion(NamedTuple):
    model: Model
    scores: ScoreSet  # out of fold, for the whole pool; the model does not keep them


def fit_fusion(
    dataset: Dataset,
    options: FusionOptions,
    budget: TimeBudget,
    progress: Progress = silent,
    executor: Executor | None = None,
) -> Fusion:
    settings, pool = options.settings(dataset, progress), options.pool
    dataset = constrained(dataset, options.monotone, options.preset)
    monotone = bool(dataset.features.monotone)
    settings = replace(settings, max_latency=options.checked_latency(), monotone=monotone)
    dataset = replace(dataset, target=dataset.target.aimed_at(settings.metric.fitted_by))
    facts, guarded = refit_facts(dataset, options, settings.seed), not settings.as_published
    cv = (5 if guarded else 10) if options.cv is None else options.cv
    if options.prefit:
        if monotone:
            raise InputError("estimators that are fitted already cannot be made monotone")
        splits = dataset.splits(cv, settings.seed)
        scores, given = prefit_scores(options.estimators, dataset, splits)
        formula, summary, spread = search_and_estimate(scores, settings, budget, dataset.features)
        unseen = [(np.flatnonzero(scores.scored), given)]
        summary = formula_importance(summary, dataset, unseen, settings.metric, 0, budget)
        predictors, skipped = {name: given[name] for name in formula.learners}, {}
    else:
        # Take as many folds and rows as the learners need, and have time for.
        executor = executor or Executor(options.n_jobs)
        learners = resolve_pool(pool, seed=settings.seed, target=dataset.target)
        learners, unfit = complying(learners, dataset)
        require_room_for_scores(len(learners), dataset.target.n_outputs, len(dataset))
        own_folds, seed = guarded and options.cv is None, settings.seed
        splits = own_splits(dataset, cv, seed) if own_folds else dataset.splits(cv, seed)
        splits = splits_within_reach(splits, dataset, learners, budget, executor, settings.seed)

        search = feature_search(features_for(learners, options), options.preset, dataset)
        own_pool = options.estimators is None and settings.method == "guarded"
        # So that the formula can do without features.
        twins = [plain_twin(learners[0])] if own_pool and options.features == "auto" else []
        aside: list[Learner] = [GLASS_LEARNER] * (own_pool and options.preset != "fast")
        if options.preset == "glass":  # to show how a plain model does
            aside = [plain_linear(dataset.target.numeric)]

        def next_jobs(additions: Mapping[int, Addition]) -> list[Job]:
            if is_large(splits):  # each job would hold a copy of it, and few will be needed
                return []
            pool = learners + twins * bool(additions)
            scoring = fitter.likely_jobs(pool + aside, range(len(splits)), additions)
            return scoring + fitter.likely_jobs(pool, [ALL_ROWS], additions)

        setting = as_read_by(learners, dataset), splits, budget, executor, Cache.of(options.memory)
        with CrossFitter(*setting, seed=settings.seed, progress=progress) as fitter:
            # Make features from the columns: on all the rows, and anew for each fold.
            fitter.additions = additions = fit_features(search, fitter, next_jobs)
            if search is not None:
                facts["features"] = terms_with_gains(additions, splits)

            # Score the pool out of fold. The best preset then evolves more learners for it.
            fitter.runner.workers.foresee(lambda: next_jobs(additions))
            entrants, race = learners + twins * bool(additions), own_folds and own_pool
            scores = score_pool(fitter, entrants, settings.cost_limit, race=race)
            glass = score_aside(fitter, scores, *aside) if aside else None
            if options.preset == "glass":
                scores, glass = glass.joined(scores) if glass else scores, None
            recipes: dict[str, Recipe] = {}
            if options.preset == "best":
                scores, recipes = evolve_pool(fitter, scores, settings)
            if recipes:
                facts["recipes"] = {name: tuple(recipe) for name, recipe in recipes.items()}
            fitter.report_skipped()
            offered, effort = scores.joined(glass) if glass else scores, fitter.effort_spent()
            fitter.forget([name for name in fitter.learners if name not in offered.names])
            skipped, scores = unfit | fitter.skipped, offered if monotone else scores
            settings = replace(settings, newcomers=tuple(recipes), offers_glass=bool(glass))

            # Search the stored scores, and refit on all the rows the learners that were kept.
            refits = fitter.seconds_to_refit(scores.names) if budget.limited else 0
            formula, summary, spread = search_and_estimate(
                offered, settings, budget.reserve(refits), dataset.features, fitter
            )
            # Meanwhile, see what each column is worth to the folds' learners, on their test rows.
            summary = formula_importance(
                summary,
                dataset,
                fold_fits(fitter, summary),
                settings.metric,
                effort,
                budget.reserve(refits),
            )
            kept = [name for name in scores.names if name in formula.learners]
            predictors = fitter.refit([fitter.learners[name] for name in kept])

    members = tuple(Member(*pair) for pair in predictors.items())
    summary = replace(summary, refit=facts)
    model = Model(dataset.schema, dataset.target, members, formula, summary, dataset.roles, skipped)
    model = with_profile(replace(model, spread=spread), dataset, budget)
    _give_notices(model, settings, budget)
    return Fusion(model, scores)


def fit_blend(
    given: GivenScores, options: BlendOptions, budget: TimeBudget, progress: Progress = silent
) -> Model:
    settings = options.settings(given, progress)
    scores = given.scores if options.cv is None else given.in_folds(options.cv, settings.seed)
    if options.cv is None and scores.folds.max() > 0:  # they came with the scores
        settings = replace(settings, random_folds=False)
    target = given.target.aimed_at(settings.metric.fitted_by)
    if isinstance(target, NumericTarget):
        scores = replace(scores, numeric_target=target)
    _, summary, spread = search_and_estimate(scores, settings, budget)
    menu = tuple(_with_sums(point, given.sums) for point in summary.menu)
    formula, summary = menu[summary.point]["formula"], replace(summary, menu=menu)
    model = Model(given.schema, target, (), formula, summary, spread=spread)
    _give_notices(model, settings, budget)
    return model


def search_and_estimate(
    scores: ScoreSet,
    settings: Settings,
    budget: TimeBudget,
    table: Features | None = None,
    fitter: CrossFitter | None = None,
) -> tuple[Formula, Summary, Spread | None]:
    """The formula within the settings' limits, and a summary whose menu offers the others.

    A number also gets a model of its errors, which may read the `table` that was scored.
    A `fitter`'s idle workers start on the formula's final fits, and on the estimate's folds.
    """
    budget.can_finish_now()
    search, budget, seed = (
        fusion_search(settings),
        shares.for_searching(budget, scores),
        settings.seed,
    )
    scores, elapsed = search.checked(scores), stopwatch(budget.clock)
    with one_thread():  # threaded BLAS sums in an order that varies with the machine
        result = search.fit(scores, budget.share(shares.SEARCH), seed)
        a_fold = elapsed() / 2  # it has fewer rows and a shorter search
        points, in_turn = [], one_by_one
        if fitter is not None:
            fitter.start_refits(result.combiner.learners())
            if settings.metric.name != "custom":  # the user's own code stays here
                in_turn = fitter.runner.workers.in_turn
        if not budget.expired(a_fold):
            points = search.other_points(result, scores, budget.share(shares.MENU))
        shorter = search.for_estimate(scores, [p.limit for p in points], budget.expired(a_fold))
        estimate = nested_estimate(
            shorter,
            scores,
            outer_splits(unstratified(scores, seed) if settings.random_folds else scores),
            settings.metric,
            budget,
            seed,
            search_share=shares.SEARCH,
            progress=settings.progress,
            in_turn=in_turn,
        )
        gain, error = estimate.gain_over_prior(estimate.own)
        for attempt in range(1, _RETRIES + 1):
            # The outer folds' searches found what this one missed.
            if result.outcome == "class shares" and gain > 3 * error and not budget.expired():
                result = search.fit(scores, budget, seed + 100 * attempt)
    if result.outcome == "class shares" and gain > error:
        estimate = replace(estimate, own=estimate.baselines[CLASS_PRIOR])  # all that this model is
    estimate = replace(estimate, class_weights=settings.class_weights)
    with one_thread():
        estimate, spread = with_spreads(estimate, scores.target, table, budget, seed)
    summary = summary_with_menu(result, points, estimate, scores, settings)
    return Formula(result.combiner), summary, spread


def _with_sums(point: MenuPoint, sums: Mapping[str, float]) -> MenuPoint:
    parts = point["formula"]._parts
    used = {name: sums[name] for name in parts.learners() if sums.get(name, 1) != 1}
    return point | {"formula": Formula(replace(parts, sums=used))}


def _give_notices(model: Model, settings: Settings, budget: TimeBudget) -> None:
    if model.summary.found_nothing:
        notify(model.summary.note)
    if (most := settings.max_latency) is not None:
        latency = sum(cost_of(each).microseconds for each in model.predictors.values()) / 1000
        if latency > most:
            notify(
                f"refitted on all rows, the learners grew to {latency:.3g} ms a row, which is over "
                f"the max_latency of {most:g}; menu_ may have a cheaper point"
            )
    budget.report_overrun()
