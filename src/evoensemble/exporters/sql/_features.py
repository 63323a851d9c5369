"""Made features in a query. It mirrors `FeatureMap.apply`, with NULL for a gap."""

import numpy as np

from evoensemble.data._schema import Schema
from evoensemble.exporters._models import Unconvertible
from evoensemble.exporters._terms import Expression, filled, total
from evoensemble.exporters.sql._language import Sql
from evoensemble.exporters.sql._text import TINY, double, exact, number
from evoensemble.features._frozen import FeatureMap, GroupTable
from evoensemble.features._terms import COMPARISONS, STATISTICS, columns_in
from evoensemble.formula._tree import Node

_OPERATORS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / NULLIF({1}, 0)",
    "min": "CASE WHEN {0} < {1} THEN {0} WHEN {0} >= {1} THEN {1} END",
    "max": "CASE WHEN {0} > {1} THEN {0} WHEN {0} <= {1} THEN {1} END",
    "abs": "ABS({0})",
    "square": "{0} * {0}",
    "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
    "log": "CASE WHEN {0} > 0 THEN LN({0}) END",
    "exp": "CASE WHEN {0} < -230 THEN 0e0 WHEN {0} < 100 THEN EXP({0}) END",
    **{
        op: f"CASE WHEN {test} THEN 1e0 WHEN NOT ({test}) THEN 0e0 END"
        for op, sign in (COMPARISONS | {"eq": "="}).items()
        for test in [f"{{0}} {sign} {{1}}"]
    },
}
_MAY_LEAVE_THE_RANGE = ("add", "sub", "mul", "div", "square", "exp")


def with_features(
    code: Sql, made: FeatureMap, x: list[Expression], schema: Schema
) -> list[Expression]:
    def values(node: Node) -> list[Expression]:
        if node.op == "column":
            return [x[node.value]]
        if node.op in ("constant", "date"):  # a column, or PostgreSQL would take LN(0) beforehand
            return [code.column(double(exact(node.value)), "constant")]
        if node.op in STATISTICS:
            columns = columns_in(node.args[-1])
            if not isinstance(table := made.statistics[node], GroupTable):
                raise FreeText(f"it reads the free text in {schema.texts[columns[0]]!r}")
            found = _looked_up(code, table, [x[column] for column in columns])
            return [_rank(code, values(node.args[0])[0], found)] if node.op == "rank" else found
        args = (code.named(values(arg)[0]) for arg in node.args)
        result = double(filled(_OPERATORS[node.op], *args))
        return [code.or_missing(result, TINY) if node.op in _MAY_LEAVE_THE_RANGE else result]

    return [*x, *(code.named(each, "feature") for tree in made.trees for each in values(tree))]


class FreeText(Unconvertible):
    pass


def _looked_up(code: Sql, table: GroupTable, columns: list[Expression]) -> list[Expression]:
    key = None
    for cells, levels in zip(columns, table.levels, strict=True):
        n_levels = len(levels)
        if np.array_equal(levels, np.arange(n_levels)):  # as a category's codes are
            template = f"WHEN {{0}} = FLOOR({{0}}) AND {{0}} >= 0 AND {{0}} < {n_levels} THEN {{0}}"
            digit = code.case(f"{template} ELSE {n_levels + 1}", cells)
        else:
            digits = np.append(np.arange(n_levels), n_levels + 1)[:, None]
            (digit,) = code.look_up(cells, levels, digits)
        digit = filled(f"CASE WHEN {{0}} IS NULL THEN {n_levels} ELSE {{1}} END", cells, digit)
        key = digit if key is None else key * (n_levels + 2) + digit
    assert key is not None
    return code.look_up(key, table.keys, table.values)


def _rank(code: Sql, value: Expression, quantiles: list[Expression]) -> Expression:
    value = code.named(code.to_single(code.flushed(value)))
    signs = total([code.function("sign", value - quantile) for quantile in quantiles])
    return signs / number(2 * len(quantiles)) + number(0.5)
