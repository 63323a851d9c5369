"""The ten classic learners. Each converter mirrors a record's `scores`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from evoensemble.exporters._functions import erfc, into_classes, path_products
from evoensemble.exporters._graph import Tensor
from evoensemble.learners.classic._data import LEAST_SPREAD, category_starts
from evoensemble.learners.classic._decision_table import MISSING, Table
from evoensemble.learners.classic._ibk import TIE, Neighbours
from evoensemble.learners.classic._naive_bayes import LEAST_FACTOR, Bayes
from evoensemble.learners.classic._one_r import OneRule
from evoensemble.learners.classic._part import RuleList
from evoensemble.learners.classic._rbf_network import BasisNetwork
from evoensemble.learners.classic._smo import TIE as TIED_MARGIN
from evoensemble.learners.classic._smo import PairwiseMachines
from evoensemble.learners.classic._stump import Stump
from evoensemble.learners.classic._tree import LEAF, Tree


def _frequencies(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)


def _passes(
    x: Tensor,
    n_categories: np.ndarray,
    attribute: np.ndarray,
    branch: np.ndarray,
    threshold: np.ndarray,
    share: np.ndarray,
) -> Tensor:
    """A column of ones, then how much of each row passes each test."""
    values = x.columns(attribute)
    taken = x.graph.flags(n_categories[attribute]).choose(values, (values > threshold).as_number())
    passed = values.is_missing().choose(share, taken.equals(branch).as_number())
    return x.graph.join([x.graph.each_row([1]), passed])


def _tree(tree: Tree, x: Tensor) -> Tensor:
    if len(tree.attribute) == 1:
        return x.graph.each_row(_frequencies(tree.counts[0]))
    starts, nodes = tree.child_starts(), np.arange(len(tree.attribute))
    parent = nodes.repeat(np.diff(starts))  # of every node but the root
    tests = tree.attribute[parent], nodes[1:] - starts[parent], tree.threshold[parent]
    parents = np.append(0, parent)
    reach = path_products(_passes(x, tree.n_categories, *tests, tree.share[1:]), parents)
    source = leaves = nodes[tree.attribute == LEAF]
    while not (filled := tree.counts[source].any(axis=1)).all():
        source = np.where(filled, source, parents[source])
    return reach.columns(leaves) @ _frequencies(tree.counts[source])


def _rule_list(rules: RuleList, x: Tensor) -> Tensor:
    if not len(rules.attribute):
        return x.graph.each_row(_frequencies(rules.counts[0]))
    tests = rules.attribute, rules.branch, rules.threshold, rules.share
    before = np.arange(len(rules.attribute))
    parents = np.append(0, np.where(np.isin(before, rules.starts), 0, before))
    ends = np.where(np.diff(rules.starts) > 0, rules.starts[1:], 0)
    coverage = path_products(_passes(x, rules.n_categories, *tests), parents).columns(ends)
    earlier = np.arange(rules.n_rules - 1)
    escapes = x.graph.join([x.graph.each_row([1]), 1 - coverage.columns(earlier)])
    rest = path_products(escapes, np.append(0, earlier))
    return (rest * coverage) @ _frequencies(rules.counts)


def _stump(stump: Stump, x: Tensor) -> Tensor:
    filled = stump.counts.any(axis=1, keepdims=True)
    answers = _frequencies(np.where(filled, stump.counts, stump.counts.sum(axis=0)))
    if stump.attribute == LEAF:
        return x.graph.each_row(answers[0])
    value = x.columns(stump.attribute)
    nominal = stump.n_categories[stump.attribute]
    holds = value.equals(stump.point) if nominal else value <= stump.point
    return value.is_missing().choose(2, holds.choose(0, 1)).pick_from(answers)


def _one_rule(rule: OneRule, x: Tensor) -> Tensor:
    branch = value = x.columns(rule.attribute)
    if not rule.n_categories[rule.attribute]:
        branch = (value.with_axis(1) >= np.append(rule.cuts, np.inf)).as_number().sum(1)
    branch = value.is_missing().choose(len(rule.labels) - 1, branch)
    return branch.pick_from(rule.labels[:, None]).equals(np.arange(rule.n_classes)).as_number()


def _decision_table(table: Table, x: Tensor) -> Tensor:
    answers = _frequencies(np.vstack([table.counts, table.overall]) + 1)
    if not len(table.attributes):
        return x.graph.each_row(answers[0])
    parts = []
    for attribute, (start, stop) in zip(table.attributes, pairwise(table.starts), strict=True):
        level = value = x.columns([attribute])
        if not table.n_categories[attribute]:
            level = (value > np.append(table.cuts[start:stop], np.inf)).as_number().sum(1, True)
        parts.append(value.is_missing().choose(MISSING, level + 1))
    codes, keys = x.graph.join(parts), table.keys.astype(np.float64)
    # Minus the squared distance to each key: a whole number, so exactly 0 at the row's own cell.
    likeness = codes @ (2 * keys.T) - codes.square().sum(1, keep=True) - (keys**2).sum(axis=1)
    return x.graph.join([likeness, x.graph.each_row([-0.5])]).argmax().pick_from(answers)


def _naive_bayes(model: Bayes, x: Tensor) -> Tensor:
    logs = x.graph.each_row(np.log(model.prior))
    if len(nominal := np.flatnonzero(model.n_categories)):
        table = np.vstack([model.frequencies, np.ones(len(model.prior))])
        lines = x.columns(nominal) + category_starts(model.n_categories)[nominal]
        logs += lines.filled(len(table) - 1).pick_from(np.log(table.clip(LEAST_FACTOR))).sum(1)
    if len(numeric := np.flatnonzero(model.n_categories == 0)):
        values, step = x.columns(numeric).with_axis(2), model.resolution[:, None]
        scale = 1 / model.deviation
        away = abs((values / step).op("Round") * step - model.mean) * scale
        logs += values.is_missing().choose(0, _log_normal_interval(away, step / 2 * scale)).sum(1)
    return logs.softmax()


def _log_normal_interval(z: Tensor, h: np.ndarray) -> Tensor:
    """The log of the standard normal's mass within h of z, by the learner's own two methods."""
    s, t = z.square(), h * h
    second, fourth = (s - 1) / 6, ((s - 6) * s + 3) / 120
    sixth = (((s - 15) * s + 45) * s - 15) / 5040
    series = h * np.sqrt(2 / np.pi) * (1 + t * (second + t * (fourth + t * sixth)))
    signs = np.array([-1, 1]).reshape(2, 1, 1, 1)
    mass = (erfc((z + signs * h) * np.sqrt(0.5)) * (signs / -2)).sum(0)
    narrow = (z < np.where(h > 1e-20, 15, 0)) & (h * (z + 3) < 0.3)
    return narrow.choose(series.op("Log") - s / 2, mass.at_least(LEAST_FACTOR).op("Log"))


def _basis_network(network: BasisNetwork, x: Tensor) -> Tensor:
    values = x.with_axis(1).filled(network.fill)
    totals = network.log_weight - ((values - network.mean) * network.precision).square().sum(2) / 2
    if len(nominal := np.flatnonzero(network.n_categories)):
        starts = category_starts(network.n_categories)
        offsets = starts[nominal] + starts[-1] * np.arange(len(network.fill))[:, None]
        cells = values.op("Gather", x.graph.indices(nominal), axis=2) + offsets
        totals += cells.pick_from(network.log_frequencies.ravel()).sum(2)
    logits = totals.softmax() @ network.coefficients[:, :-1].T + network.coefficients[:, -1]
    return into_classes(logits.softmax(), network.classes, network.n_classes, 0)


def _pairwise_machines(model: PairwiseMachines, x: Tensor) -> Tensor:
    ballots = (model.classes[:, None] == np.arange(model.n_classes)).astype(float)
    if len(model.classes) == 1:
        return x.graph.each_row(ballots[0])
    values, weights = x.filled(model.fill), model.coefficients.T
    margins = x.graph.each_row(np.zeros(len(model.intercepts)))
    if len(scaled := np.flatnonzero(model.n_categories <= 2)):
        margins = ((values - model.low) * model.scale).columns(scaled) @ weights[: len(scaled)]
    if len(hot := np.flatnonzero(model.n_categories > 2)):
        lines = values.columns(hot) + category_starts(model.n_categories[hot])[:-1]
        margins += lines.pick_from(weights[len(scaled) :]).sum(1)
    first, second = (ballots[side] for side in np.triu_indices(len(model.classes), 1))
    wins = (margins + model.intercepts > TIED_MARGIN).as_number()
    votes = wins @ (second - first) + first.sum(axis=0)
    return votes / len(model.intercepts)


def _numeric_gap(query: Tensor, stored: Tensor) -> Tensor:
    """A missing value is as far away as it can be."""
    known = query.is_missing().choose(stored, query)
    return (stored - query).filled(0.5 + abs(known - 0.5)).filled(1).square()


def _nominal_gap(query: Tensor, stored: Tensor) -> Tensor:
    return query.equals(stored).choose(0, 1)


def _neighbours(model: Neighbours, x: Tensor) -> Tensor:
    graph, nominal, n_stored = x.graph, model.n_categories > 0, len(model.labels)
    low = np.fmin.reduce(model.columns, axis=1)
    span = np.fmax.reduce(model.columns, axis=1) - low
    span = np.where(nominal, 1.0, np.where(span > LEAST_SPREAD, span, np.inf))
    low[np.isnan(low)] = 0.0
    queries, stored = (x - low) / span, (model.columns - low[:, None]) / span[:, None]
    distances = graph.each_row(np.zeros(n_stored))
    for gap, chosen in ((_numeric_gap, ~nominal), (_nominal_gap, nominal)):
        if chosen.any():
            by_attribute = queries.columns(np.flatnonzero(chosen)).transpose(1, 0).with_axis(2)
            distances = graph.add_in_turn(distances, gap, by_attribute, stored[chosen])
    nearest, rows = distances.smallest(min(model.n_neighbors, n_stored))
    found = rows.pick_from(model.copies).op("CumSum", graph.indices(1), exclusive=1)
    last = (found < model.n_neighbors).choose(nearest, 0).largest()
    ballots = graph.numbers(model.labels[:, None]).equals(np.arange(model.n_classes))
    reach = last + last * (TIE - 1)  # ONNX Runtime drops a factor that float32 cannot tell from 1
    votes = (distances <= reach).as_number() @ ballots.choose(model.weights[:, None], 0)
    return (votes + 1 / model.copies.sum()).shares()


CLASSIC: dict[type, Callable[[Any, Tensor], Tensor]] = {
    BasisNetwork: _basis_network,
    Bayes: _naive_bayes,
    Neighbours: _neighbours,
    OneRule: _one_rule,
    PairwiseMachines: _pairwise_machines,
    RuleList: _rule_list,
    Stump: _stump,
    Table: _decision_table,
    Tree: _tree,
}
