"""The same features, learners and combiner on new rows, with no search."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError, listing, notify
from evoensemble._process_wide import one_thread
from evoensemble._progress import Progress, silent
from evoensemble.crossfit._bags import Bags
from evoensemble.crossfit._cross_fitter import CrossFitter
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import as_read_by
from evoensemble.data._dataset import Dataset
from evoensemble.data._infer import category_rule
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.data._schema import Schema
from evoensemble.data._words import counted
from evoensemble.metrics._summary import RefitFacts, Summary
from evoensemble.model._misfits import give_notice
from evoensemble.model._model import Member, Model
from evoensemble.storage._format import Unsaved
from evoensemble.training._bagging import bagging_pool
from evoensemble.training._choosing import as_in_the_fit, learners_named, same_features
from evoensemble.training._options import BaggingOptions, FusionOptions
from evoensemble.training._profiling import with_profile

_EARLIER = " It was refitted on new rows, and its estimate is that of the earlier data."


def refit(
    model: Model,
    options: FusionOptions | BaggingOptions,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    progress: Progress = silent,
) -> Model:
    """The summary stays, and says so: the new rows may include those that chose the model."""
    if not isinstance(model.schema, Schema) or getattr(options, "prefit", False):
        raise InputError("this model fuses what was fitted elsewhere, so it has nothing to refit")
    earlier, schema = model.profile, _with_new_categories(model.schema, X)
    dataset = as_in_the_fit(model := replace(model, schema=schema), options, X, y, sample_weight)
    if earlier is not None:
        give_notice(earlier, schema, X, dataset.features)
    _give_notices(model, dataset)
    facts: RefitFacts = {"seed": 0, **(model.summary.refit or {})}  # format 1 may have kept none
    facts |= {"rows": len(dataset), "digest": dataset.digest, "refitted": True}
    facts.pop("rows_seen", None)
    model = replace(model, summary=replace(noted(model.summary, _EARLIER), refit=facts))
    if isinstance(options, FusionOptions):
        members = _learners(model, options, dataset, progress)
    else:
        members = _bags(model, options, dataset, progress)
    model = replace(model, members=members, profile=None, background=None)
    return with_profile(model, dataset, TimeBudget())


def _give_notices(model: Model, dataset: Dataset) -> None:
    """Of what only a new search would mend."""
    if not model.members:
        notify("the model has no learners, so it predicts as before; fit it again on these rows")
    floored = isinstance(target := model.target, NumericTarget) and target.floor is not None
    if floored and (n_negative := int(np.sum(dataset.y < 0))):
        notify(
            f"the target is negative in {counted(n_negative, 'row')}. It never was at the fit, so "
            "no prediction will be; fit again to allow that"
        )


def _with_new_categories(schema: Schema, X: Any) -> Schema:
    """They come after the old ones, whose codes the features hold."""
    rules = dict(schema.rules)
    for name, rule in schema.rules.items():
        if rule.kind == "category":
            cells = schema.cells(X, name)
            unknown = cells[np.isnan(rule.apply(cells, name, schema.decimal)[0])]
            found = category_rule(unknown, name, tidy=rule.notated).categories
            new = tuple(word for word in found if rule.vocabulary.find(word) < 0)
            rules[name] = replace(rule, categories=rule.categories + new)
    return replace(schema, rules=rules)


def noted(summary: Summary, sentence: str) -> Summary:
    """With this at the end of its note, and of those of its menu."""
    menu = tuple(point | {"summary": noted(point["summary"], sentence)} for point in summary.menu)
    return replace(summary, note=summary.note.removesuffix(sentence) + sentence, menu=menu)


def _learners(
    model: Model, options: FusionOptions, dataset: Dataset, progress: Progress
) -> tuple[Member, ...]:
    facts = model.summary.refit or {}
    learners = learners_named(model, options, list(model.predictors))
    dataset, executor = as_read_by(learners, dataset), Executor(options.n_jobs)
    known = {"seed": facts["seed"], "additions": same_features(facts, dataset)}
    with CrossFitter(dataset, executor=executor, progress=progress, **known) as fitter:
        return tuple(Member(*pair) for pair in fitter.refit(learners).items())


def _bags(
    model: Model, options: BaggingOptions, dataset: Dataset, progress: Progress
) -> tuple[Member, ...]:
    """As many of each learner as before."""
    if isinstance(options.estimators, Unsaved):
        raise InputError("estimators was not saved with this model; set it again to refit")
    seed, slots = (model.summary.refit or {})["seed"], defaultdict(list)
    for slot, member in enumerate(model.members):
        slots[member.name].append(slot)
    pool = [each for each in bagging_pool(dataset, options, seed) if each.name in slots]
    if absent := slots.keys() - {each.name for each in pool}:
        raise InputError(f"the model's pool no longer holds {listing(sorted(absent))}")
    dataset, executor = as_read_by(pool, dataset), Executor(options.n_jobs)
    with (
        CrossFitter(dataset, executor=executor, seed=seed, progress=progress) as fitter,
        one_thread(),
    ):
        fits = Bags(fitter, pool, options.settings().as_published).refit(slots)
    if lost := slots.keys() - fits.keys():
        raise InputError(f"{listing(sorted(lost))} could not be fitted to these rows")
    by_slot = {fit.slot: fit.member for own in fits.values() for fit in own}
    pairs = ((member, by_slot.get(slot)) for slot, member in enumerate(model.members))
    return tuple(member._replace(predictor=new) for member, new in pairs if new is not None)
