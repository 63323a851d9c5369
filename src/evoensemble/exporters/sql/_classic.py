"""The classic trees and linear machines. Each converter mirrors a record's `scores`."""

import numpy as np

from evoensemble.exporters._terms import Expression, filled, total
from evoensemble.exporters.sql._glass import by_slot
from evoensemble.exporters.sql._language import Sql
from evoensemble.exporters.sql._stages import Row, or_else
from evoensemble.exporters.sql._text import double, exact, first_of, number
from evoensemble.features._shapes import Axis
from evoensemble.learners._variants import _FARTHEST, View
from evoensemble.learners.classic._one_r import OneRule
from evoensemble.learners.classic._smo import TIE, PairwiseMachines
from evoensemble.learners.classic._stump import Stump
from evoensemble.learners.classic._tree import LEAF, Tree

_DEEPEST = 5  # levels of a tree in one expression: parsers limit nesting


def tree(code: Sql, model: Tree, x: Row) -> Row:
    """A row that lacks a node's attribute goes down every branch, by its share."""
    starts, counts = model.child_starts(), model.counts.copy()
    for node, parent in enumerate(np.arange(len(counts)).repeat(np.diff(starts)), 1):
        counts[node] = counts[node] if counts[node].any() else counts[parent]

    def branch(node: int, child: int, value: Expression) -> Expression:
        cells, side = x[model.attribute[node]], child - starts[node]
        if model.n_categories[model.attribute[node]]:
            misses = filled(f"{{0}} <> {side}", cells)
        else:
            cut = code.operand(exact(model.threshold[node]))
            misses = filled("{0} <= {1}" if side else "{0} > {1}", cells, cut)
        part = filled("COALESCE({0} * 0 + 1, {1})", cells, number(model.share[child]))
        value = code.operand(value) if value.simple and not value.reads else value
        return first_of([(misses, Expression("0"))], part * value)

    scores = []
    for own in (counts / counts.sum(axis=1, keepdims=True)).T:
        below: dict[int, tuple[Expression, int]] = {}  # with its levels; none where it is 0
        for node in reversed(range(len(own))):
            children = [child for child in range(starts[node], starts[node + 1]) if child in below]
            if children:
                value = total([branch(node, child, below[child][0]) for child in children])
                levels = 1 + max(below.pop(child)[1] for child in children)
                below[node] = (value, levels) if levels < _DEEPEST else (code.named(value), 0)
            elif model.attribute[node] == LEAF and own[node]:
                below[node] = number(own[node]), 0
        scores.append(code.named(below[0][0], "tree") if below else number(0))
    return scores


def stump(code: Sql, model: Stump, x: Row) -> Row:
    counts = np.where(model.counts.any(axis=1, keepdims=True), model.counts, model.counts.sum(0))
    answers = counts / counts.sum(axis=1, keepdims=True)
    if model.attribute == LEAF:
        return [*map(number, answers[0])]
    sign = "=" if model.n_categories[model.attribute] else "<="
    template = f"CASE WHEN {{0}} IS NULL THEN 2 WHEN {{0}} {sign} {{1}} THEN 0 ELSE 1 END"
    return code.look_up(filled(template, x[model.attribute], exact(model.point)), (0, 1), answers)


def one_rule(code: Sql, model: OneRule, x: Row) -> Row:
    branch, last = x[model.attribute], len(model.labels) - 1
    if not model.n_categories[model.attribute]:
        branch = by_slot(Axis(0, "steps", model.cuts), branch, [*map(number, range(last + 1))])
    return code.look_up(branch, range(last), np.eye(model.n_classes)[model.labels])


def pairwise_machines(code: Sql, model: PairwiseMachines, x: Row) -> Row:
    ballots = (model.classes[:, None] == np.arange(model.n_classes)).astype(float)
    if len(model.classes) == 1:
        return [*map(number, ballots[0])]
    x, weights = [*map(or_else, x, model.fill)], model.coefficients.T
    scaled = np.flatnonzero(model.n_categories <= 2)
    inputs = [(x[at] - exact(model.low[at])) * exact(model.scale[at]) for at in scaled]
    parts, start = [code.linear(inputs, weights[: len(scaled)], model.intercepts)], len(scaled)
    for at in np.flatnonzero(model.n_categories > 2):
        own = weights[start : (start := start + model.n_categories[at])]
        parts.append(code.look_up(x[at], range(len(own) - 1), own))
    template = "CASE WHEN {0} > {1} THEN 1e0 ELSE 0e0 END"
    wins = [double(filled(template, total(own), number(TIE))) for own in zip(*parts, strict=True)]
    first, second = (ballots[side] for side in np.triu_indices(len(model.classes), 1))
    votes = code.linear(wins, second - first, first.sum(axis=0))
    return [each / number(len(wins)) for each in votes]


def viewed(code: Sql, view: View, x: Row) -> Row:
    outputs = [x[at] for at in view.kept]
    for group, centre, axes in zip(view.groups, view.centre, view.axes, strict=True):
        pairs = zip(group, centre, strict=True)
        centred = [code.named(or_else(x[at] - exact(middle), 0)) for at, middle in pairs]
        for axis in axes.T:
            # Summed in the view's own order: a tree's threshold may be a training row's very value.
            terms = [v * code.operand(exact(w)) for v, w in zip(centred, axis, strict=True)]
            outputs.append(code.named(code.clip(total(terms), _FARTHEST), "turned"))
    return outputs
