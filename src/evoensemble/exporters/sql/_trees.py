"""Forests and boosted trees as sums of CASE expressions."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from evoensemble.exporters._models import Unconvertible
from evoensemble.exporters._terms import Expression, filled, reads_of, total
from evoensemble.exporters.sql._language import Sql
from evoensemble.exporters.sql._text import double, number
from evoensemble.learners._frozen._trees import IN_SET, MISSING_LEFT, Trees, _rounded_down

MOST_TESTS = 200_000  # in one learner; with more, a database needs gigabytes to plan the query
_BEYOND = 5e38  # every float32


class _Branch(NamedTuple):
    """The WHENs and the ELSE of a CASE, or a leaf's value."""

    text: str
    nesting: int = 0

    @property
    def value(self) -> str:
        return f"CASE {self.text} END" if self.nesting else self.text


def trees(code: Sql, stage: Trees, x: list[Expression], gaps: bool) -> list[Expression]:
    """Without `gaps`, no input is NULL."""
    if (n_tests := _count_tests(stage)) > MOST_TESTS:
        raise Unconvertible(f"its trees have {n_tests:,} tests, and the limit is {MOST_TESTS:,}")
    shape = len(stage.leaf_starts) - 1, stage.n_outputs
    leaves = sparse.csr_array((stage.leaf_values, stage.leaf_outputs, stage.leaf_starts), shape)
    children, cuts, used = stage.children.tolist(), _cuts(stage.thresholds), list[Expression]()

    @cache
    def cells(column: int, rule: int) -> Expression:
        value = x[column] if rule == IN_SET else code.to_single(double(x[column]))
        if gaps:  # a gap becomes a number that goes the same way
            gap = -1 if rule == IN_SET else 2 * _BEYOND * (-1 if rule == MISSING_LEFT else 1)
            value = filled("COALESCE({0}, {1})", value, number(gap))
        return code.named(value, "input")

    def test(split: int, side: int) -> str:
        value = cells(int(stage.columns[split]), rule := int(stage.rules[split]))
        if rule == IN_SET:
            members = np.flatnonzero(stage.sets[int(stage.thresholds[split])]).tolist() or [-2]
            used.append(value)
            return f"{value.text}{' NOT' * side} IN ({', '.join(map(str, members))})"
        used.extend([value, cut := code.operand(Expression(cuts[split]))])
        return f"{value.text} {'>' if side else '<='} {cut.text}"

    sums = []
    for output in range(stage.n_outputs):
        own = leaves[:, [output]].toarray()[:, 0]
        nodes = {~leaf: _Branch(_short(value)) for leaf, value in enumerate(own)}
        for split in reversed(range(len(children))):  # children come after their parent
            pair = [nodes[child] for child in children[split]]
            if pair[0] == pair[1]:
                nodes[split] = pair[0]
                continue
            # The deeper side goes on in the same CASE, since SQLite nests only a dozen.
            side = int(pair[1].nesting < pair[0].nesting)
            inner, rest = pair[side], pair[1 - side]
            text = f"WHEN {test(split, side)} THEN {inner.value} {'ELSE ' * (not rest.nesting)}"
            nodes[split] = _Branch(text + rest.text, max(inner.nesting + 1, rest.nesting))
        texts = (nodes[root].value for root in stage.roots.tolist())
        summed = total([Expression(text) for text in texts if text != "0e0"], "\n      + ")
        sums.append(code.column(double(Expression(summed.text, reads_of(used))), "trees"))
        used.clear()
    return sums


def _count_tests(stage: Trees) -> int:
    """Roughly: a forest's trees are written for each class, and a booster's for their own."""
    n_leaves = max(len(stage.leaf_starts) - 1, 1)
    return int(len(stage.columns) * max(len(stage.leaf_values) / n_leaves, 1))


def _short(value: np.float32) -> str:
    return np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")


def _cuts(thresholds: np.ndarray) -> list[str]:
    """Midway between two float32 values, where no database's reading of a number matters."""
    low = _rounded_down(thresholds)
    with np.errstate(over="ignore"):
        middles = (low.astype(np.float64) + np.nextafter(low, np.float32(np.inf))) / 2
    return [number(float(f"{each:.9g}")).text for each in middles.clip(-_BEYOND, _BEYOND)]
