"""Learning where a model of a number is less sure, from its held-out residuals."""

from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble.data._features import Features
from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.data._parts import assign_folds
from evoensemble.learners._boosting import shaped_trees
from evoensemble.learners._built_in import BuiltIn
from evoensemble.learners._encode import NATIVE
from evoensemble.model._spread import Spread, spread_inputs
from evoensemble.search._estimate import Estimate
from evoensemble.training import _time_shares as shares

Combiner = TypeVar("Combiner")

_TREES = partial(
    shaped_trees, leaves=0.5, leaf_rows=1.5, l2=5, random_splits=True, thorough=True, loss="gamma"
)
_LEARNER = BuiltIn("spread", _TREES, NATIVE, "identity", 0.05, transform="ratio")
_PARTS = 3
_LEAST_ROWS = 100
_MOST_COLUMNS = 500
_CUSHION = 0.1  # of the mean error, added to each, so that no interval shrinks to nothing
_USUAL = 0.98  # larger errors are cut down to this quantile, since no interval will hold them
_LEAST_NATS = 2.0  # by which the spreads must beat a constant one


def with_spreads(
    estimate: Estimate[Combiner],
    target: AnyTarget,
    table: Features | None,
    budget: TimeBudget,
    seed: int,
) -> tuple[Estimate[Combiner], Spread | None]:
    """Each held-out row's spread comes from other rows, as a new row's will."""
    if not isinstance(target, NumericTarget):
        return estimate, None
    estimate, held = replace(estimate, floor=target.interval_floor), estimate.own
    if held is None or estimate.rows is None or len(held.y) < _LEAST_ROWS or budget.expired():
        return estimate, None
    usable = table is not None and not table.is_sparse and len(table.names) <= _MOST_COLUMNS
    rows = replace(table, source=None).take(estimate.rows) if table and usable else None
    inputs, errors = spread_inputs(rows, held.chosen), np.abs(held.y - held.chosen)
    errors = errors.clip(max=np.quantile(errors, _USUAL))
    errors += _CUSHION * np.average(errors, weights=held.weights)
    parts = assign_folds(target.strata(held.chosen), estimate.groups, seed) % _PARTS
    if not errors.all() or len(np.unique(parts)) < 2:
        return estimate, None

    def learner(fits_left: int) -> BuiltIn:
        window = budget.share(shares.SPREADS / fits_left)
        return replace(_LEARNER, method=partial(_TREES, out_of_time=window.expired))

    spreads = np.empty(len(errors))
    for part in np.unique(parts):
        known, new = np.flatnonzero(parts != part), np.flatnonzero(parts == part)
        own = inputs.take(known), errors[known], held.weights[known]
        fitted = learner(_PARTS + 1 - part).fit(*own, 1, seed)
        spreads[new] = fitted.scores(inputs.take(new))[:, 0]
    # The likelihood of Laplace errors with these spreads, and with one for all.
    weights, mean = held.weights / held.weights.mean(), np.average(errors, weights=held.weights)
    saved = weights @ (np.log(mean / spreads) + errors / mean - errors / spreads)
    if not saved > _LEAST_NATS:
        return estimate, None
    spread = Spread(learner(1).fit(inputs, errors, held.weights, 1, seed), rows is not None)
    return replace(estimate, spreads=spreads), spread
