"""Made features in a graph. It mirrors `FeatureMap.apply`."""

import numpy as np

from evoensemble.data._inputs import LARGEST
from evoensemble.exporters._graph import Tensor
from evoensemble.exporters._text import text_score
from evoensemble.features._frozen import FeatureMap, GroupTable
from evoensemble.features._terms import COMPARISONS, STATISTICS, columns_in
from evoensemble.formula._tree import Node

_OPERATORS = {
    **{name: name.title() for name in ("add", "sub", "mul", "div", "min", "max")},
    **{name: name.title() for name in ("abs", "sqrt", "log", "exp")},
    **{"gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual", "eq": "Equal"},
}


def with_features(made: FeatureMap, x: Tensor, texts: dict[int, Tensor]) -> Tensor:
    def value(node: Node) -> Tensor:
        if node.op == "column":
            return x.columns([node.value])
        if node.op in ("constant", "date"):
            return x.graph.each_row([node.value])
        if node.op in STATISTICS:
            if not isinstance(table := made.statistics[node], GroupTable):
                index = node.args[0].value
                return text_score(table, texts[index], x.columns([index]).equals(0))
            found = _looked_up(table, x, columns_in(node.args[-1]))
            return _rank(value(node.args[0]), found, table) if node.op == "rank" else found
        first, *others = args = [value(arg) for arg in node.args]
        result = first.square() if node.op == "square" else first.op(_OPERATORS[node.op], *others)
        result = result.as_number() if node.op in COMPARISONS else result
        for arg in args:  # what Min and Max make of NaN is up to the runtime
            result = arg.is_missing().choose(np.nan, result)
        return (abs(result) <= LARGEST).choose(result, np.nan)

    return x.graph.join([x, *map(value, made.trees)])


def _looked_up(table: GroupTable, x: Tensor, columns: list[int]) -> Tensor:
    keys = None
    for index, levels in zip(columns, table.levels, strict=True):
        cells = x.op("Gather", x.graph.indices(index), axis=1)
        is_level = cells.op("Floor").equals(cells) & (abs(cells) <= 2.0**53)
        digits = _positions(levels, is_level.choose(cells, 0).as_index(), len(levels) + 1)
        digits = is_level.choose(
            digits, len(levels) + 1 - cells.is_missing().as_number()
        ).as_index()
        keys = digits if keys is None else keys * x.graph.indices(len(levels) + 2) + digits
    assert keys is not None
    return _positions(table.keys, keys, len(table.keys)).pick_from(table.values)


def _positions(known: np.ndarray, wanted: Tensor, otherwise: int) -> Tensor:
    if not len(known):
        return wanted.as_number() * 0 + otherwise
    keys, places = known.astype(np.int64).tolist(), list(range(len(known)))
    found = wanted.op(
        "LabelEncoder", keys_int64s=keys, values_int64s=places, default_int64=otherwise
    )
    return found.as_number()


def _rank(numbers: Tensor, quantiles: Tensor, table: GroupTable) -> Tensor:
    signs = (numbers.rounded_to_single() - quantiles).op("Sign").sum(1, keep=True)
    return numbers.is_missing().choose(np.nan, signs / (2 * table.values.shape[1]) + 0.5)
