"""A table as the inputs of a graph: what they are, and what to feed them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evoensemble._errors import listing, notify
from evoensemble._printable import printable
from evoensemble.data._inputs import LARGEST, distinct
from evoensemble.data._notations import CLOCK, LAP
from evoensemble.data._rule import ColumnRule, texts_of
from evoensemble.data._schema import Schema
from evoensemble.data._words import as_text, unique_names
from evoensemble.exporters._cells import date_parts, plain_frame, spellings
from evoensemble.exporters._graph import DOUBLE, STRING, Graph, Tensor
from evoensemble.exporters._probes import unseen_category

_MATRIX = "X"
# ONNX has no missing text. Its runtime calls str() on whatever a column holds in a gap.
_GAPS = tuple(map(str, ("", None, np.nan, pd.NA, pd.NaT)))


def takes_matrix(schema: Schema) -> bool:
    return not schema.named and schema.all_numbers


def input_names(schema: Schema) -> list[str]:
    return [_MATRIX] if takes_matrix(schema) else unique_names(map(printable, schema.used_columns))


def features(graph: Graph, schema: Schema) -> Tensor:
    """Declare the inputs, and make from them what `Schema.transform` would."""
    if takes_matrix(schema):
        values = graph.input(_MATRIX, DOUBLE, len(schema.columns), doc="NaN if missing")
        if len(schema.used_columns) < len(schema.columns):
            values = values.columns(_used_positions(schema))
    else:
        parts = []
        for name, column in zip(input_names(schema), schema.used_columns, strict=True):
            parts += _column_features(graph, name, schema.rule(column))
        values = graph.join([part.with_axis(1) for part in parts])
    return (abs(values) > LARGEST).choose(np.nan, values)


def text_inputs(graph: Graph, schema: Schema) -> dict[int, Tensor]:
    """Under the position of each one's feature."""
    names = dict(zip(schema.used_columns, input_names(schema), strict=False))
    return {index: Tensor(graph, names[name]) for index, name in schema.texts.items()}


def _used_positions(schema: Schema) -> list[int]:
    used = set(schema.used_columns)
    return [position for position, name in enumerate(schema.columns) if name in used]


def _column_features(graph: Graph, name: str, rule: ColumnRule) -> list[Tensor]:
    if rule.kind == "category":
        known = spellings(rule)
        text = graph.input(name, STRING, doc=f"a category's name; {_gap_marker(rule)!r} if missing")
        code = text.op(
            "LabelEncoder",
            keys_strings=list(known),
            values_int64s=list(known.values()),
            default_int64=-1,
        ).as_number()
        return [(code < 0).choose(np.nan, code)]
    if rule.kind == "text":
        text = graph.input(name, STRING, doc="free text; '' if missing")
        gaps = {"keys_strings": list(_GAPS), "values_int64s": [1] * len(_GAPS), "default_int64": 0}
        return [(text.op("LabelEncoder", **gaps).as_number() > 0).choose(np.nan, 0)]
    if rule.kind == "date":
        seconds = graph.input(name, DOUBLE, doc="seconds since 1970 in UTC; NaN if missing")
        return date_parts((seconds * 1e6).op("Round"), rule.parts, lambda x, n: (x / n).op("Floor"))
    unit = "seconds" if rule.unit in (CLOCK, LAP) else rule.unit
    return [graph.input(name, DOUBLE, doc=f"in {unit}; " * bool(unit) + "NaN if missing")]


def _gap_marker(rule: ColumnRule) -> str:
    return "" if rule.vocabulary.find("") < 0 else unseen_category(rule)


def notify_of_gap_clashes(schema: Schema) -> None:
    for name in schema.used_columns:
        rule = schema.rule(name)
        known = spellings(rule)
        if clashes := [gap for gap in _GAPS if gap in known]:
            notify(
                f"column {name!r}: the graph reads {listing(clashes)} as a category, and cannot "
                f"tell that from a gap; fill this column's gaps with {_gap_marker(rule)!r} before "
                "you run the graph"
            )


class Feeds:
    """The graph's inputs for rows that `predict` takes, a slice at a time.

    `respelled` has, for each column, a value that the graph would not know, and its category.
    """

    def __init__(self, schema: Schema, rows: Any) -> None:
        self._schema, self.respelled = schema, dict[str, tuple[str, str]]()
        if takes_matrix(schema):
            self._values = schema.transform(rows).values
            return
        frame = plain_frame(schema, rows)
        cells = (frame.iloc[:, position] for position in _used_positions(schema))
        columns = map(self._column, schema.used_columns, cells)
        self._columns = dict(zip(input_names(schema), columns, strict=True))

    def __call__(self, rows: slice) -> dict[str, np.ndarray]:
        if not takes_matrix(self._schema):
            return {name: column[rows] for name, column in self._columns.items()}
        used = self._values[rows]
        matrix = np.zeros((used.shape[0], len(self._schema.columns)))
        matrix[:, _used_positions(self._schema)] = used.toarray() if sparse.issparse(used) else used
        return {_MATRIX: matrix}

    def _column(self, name: str, cells: pd.Series) -> np.ndarray:
        rule = self._schema.rule(name)
        if rule.kind == "date":
            return (rule.moments(cells, name) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if rule.kind == "text":
            return texts_of(cells, name)
        if rule.kind == "number":
            return np.array(rule.apply(cells, name, self._schema.decimal)[0])
        codes, values = distinct(cells, name)
        known, texts = spellings(rule), [as_text(value) for value in values]
        for position, value in enumerate(values):
            if (code := rule.vocabulary.find(value)) != known.get(texts[position], -1):
                meant = rule.categories[code] if code >= 0 else unseen_category(rule)
                self.respelled.setdefault(name, (texts[position], meant))
                texts[position] = meant
        return np.array([*texts, _gap_marker(rule)], object)[codes]
