"""What each column is: decided once at fit time, replayed at prediction time."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from evoensemble._errors import InputError, listing, notify
from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.data._few_rows import FewRows
from evoensemble.data._infer import category_rule, has_phrases, infer_rule
from evoensemble.data._inputs import LARGEST, as_table, column_names, is_numeric, is_sparse_column
from evoensemble.data._limits import require_memory
from evoensemble.data._notations import converted
from evoensemble.data._rule import (
    FORMAT_1_NUMBER,
    LEFT_OUT,
    NUMBER,
    TEXT,
    ColumnRule,
    are_distinct_texts,
    texts_of,
)
from evoensemble.data._source import as_typed_at_fit, with_dtype
from evoensemble.data._words import find_column, match_names

_CELLS_A_BLOCK = 2**19
_REASONS = {
    "identifier": "left out as identifiers, since nearly every row has its own value",
    "constant": "left out, since they never vary",
    "text": "of free text, which the built-in learners leave out",
}


@record
class Schema:
    """The input columns, and the features made from them.

    Attributes
    ----------
    columns : tuple of str
        Every column given at fit time, used or not. Those of an array are x0, x1...
    named : bool
        Whether the names are the user's. If not, columns match by position.
    rules : dict of str to ColumnRule
        For the columns that are not plain numbers.
    decimal : str
        The decimal mark at fit time, which settles numbers such as 1,234 later.
    notated : bool
        As for a rule. It goes for the columns that have none.
    numbered : bool
        Whether the fit had a frame with the labels 0, 1, 2..., which then match like names.
    """

    columns: tuple[str, ...]
    named: bool
    rules: dict[str, ColumnRule]
    decimal: str = "."
    notated: bool = False
    numbered: bool = False

    @classmethod
    def infer(
        cls,
        X: Any,
        *,
        tidy: bool = True,
        categorical: Iterable[str | int] = (),
        drop: Iterable[str | int] = (),
        text: Iterable[str | int] | None = None,
    ) -> "Schema":
        """Decide what each column is. `categorical` and `drop` take names or positions.

        With `tidy`, text is searched for numbers and dates, and useless columns are left out.
        Free text is among those, unless `text` is given: the columns that hold it for certain.
        """
        table = as_table(X)
        names = column_names(table)
        columns = names or tuple(f"x{position}" for position in range(table.shape[1]))
        dropped, forced = _chosen(drop, columns), _chosen(categorical, columns)
        worded = _chosen(() if text is None else text, columns)
        if len(dropped) == len(columns):
            raise InputError("every column is dropped, so there is nothing to learn from")
        rules = {name: ColumnRule("dropped") for name in columns if name in dropped}
        if sparse.issparse(table) and (forced or worded):
            raise InputError("a sparse matrix cannot have categorical or text columns")
        is_frame = isinstance(table, pd.DataFrame)
        if not is_frame and table.dtype.kind in "biuf" and not (forced or worded):
            return cls(columns, False, rules, notated=True)

        frame = table if is_frame else pd.DataFrame(table).infer_objects()
        decimal = "," if frame.attrs.get("decimal") == "," else "."
        cells = dict(zip(columns, _series(frame), strict=True))
        units, blank = frame.attrs.get("units", {}), "column 2" not in cells
        for name, column in cells.items():
            if name in dropped:
                continue
            if name in forced:
                rules[name] = category_rule(column, name, tidy=tidy)
            elif name in worded:
                rules[name] = TEXT
            elif not is_sparse_column(column.dtype) and (names or not is_numeric(column.dtype)):
                facts = {"unit": units.get(name, ""), "blank": blank and name == "column 1"}
                rules[name] = infer_rule(column, name, tidy=tidy, decimal=decimal, **facts)
                may_be_text = text is not None and rules[name].kind in ("category", *LEFT_OUT)
                if may_be_text and (rules[name].kind == "text" or has_phrases(column, name)):
                    rules[name] = TEXT
        if not any(rules.get(name, NUMBER).is_used for name in columns):
            for name in rules.keys() - dropped:
                rules[name] = infer_rule(cells[name], name, tidy=False, decimal=decimal)
        for kind, reason in _REASONS.items():
            if left := [
                name for name, rule in rules.items() if rule.kind == kind and rule is not TEXT
            ]:
                notify(f"columns {reason}: {listing(left)}")
        special = {name: with_dtype(r, cells[name]) for name, r in rules.items() if r is not NUMBER}
        return cls(columns, names is not None, special, decimal, True, is_frame and names is None)

    def check(self) -> None:
        require(are_distinct_texts(self.columns), "the column names are not distinct text")
        require(isinstance(self.named, bool) and self.decimal in (".", ","), "a schema is damaged")
        require(isinstance(self.rules, dict), "the column rules have the wrong type")
        require(self.rules.keys() <= set(self.columns), "a rule names an unknown column")
        for rule in self.rules.values():
            require(isinstance(rule, ColumnRule), "a column rule has the wrong type")
            rule.check()
        require(self.feature_names, "the schema has no features")

    def rule(self, name: str) -> ColumnRule:
        return self.rules.get(name, NUMBER if self.notated else FORMAT_1_NUMBER)

    @property
    def n_features_in(self) -> int:
        return len(self.columns)

    @property
    def feature_names_in(self) -> np.ndarray | None:
        """The value for scikit-learn's `feature_names_in_`; None if it should not be set."""
        return np.array(self.columns, dtype=object) if self.named else None

    @cached_property
    def used_columns(self) -> tuple[str, ...]:
        return tuple(self.columns[position] for position in self._used)

    @cached_property
    def needed_columns(self) -> tuple[str, ...]:
        """Prediction fails without one of these. Absent text is empty, which brings a notice."""
        return tuple(name for name in self.used_columns if self.rule(name).kind != "text")

    @cached_property
    def texts(self) -> dict[int, str]:
        """The columns of free text that are read, under the position of each one's feature."""
        names = enumerate(self.feature_columns)
        return {index: name for index, name in names if self.rule(name).kind == "text"}

    @cached_property
    def days(self) -> dict[int, str]:
        """The columns of dates, under the position of the feature that counts their days."""
        pairs = enumerate(zip(self.feature_names, self.feature_columns, strict=True))
        return {index: owner for index, (name, owner) in pairs if name == f"{owner} (days)"}

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(made for name in self.columns for made in self.rule(name).feature_names(name))

    @cached_property
    def feature_columns(self) -> tuple[str, ...]:
        """For each feature, the column that it is made from."""
        return tuple(name for name in self.columns for _ in self.rule(name).feature_names(name))

    @cached_property
    def column_features(self) -> dict[str, list[int]]:
        """For each used column, the positions of its features."""
        positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.feature_columns):
            positions.setdefault(name, []).append(index)
        return positions

    @cached_property
    def categories(self) -> tuple[tuple[str, ...] | None, ...]:
        """For each feature, its categories in the order of their codes; None if it is numeric."""
        return tuple(self.rule(name).categories or None for name in self.feature_columns)

    def transform(self, X: Any, *, source: bool = True) -> Features:
        """Frames match by name, in any order; anything else by position.

        Without `source`, the result leaves out the table as it was given.
        """
        if type(X) is not pd.DataFrame:
            X = as_table(X)
        X = self._in_own_units(X)
        table, values = None, self._few_rows.values(X) if type(X) is pd.DataFrame else None
        if values is None or source:
            table = self.aligned(as_table(X))
        if values is None:
            values = self._values(table)
        given = self._source(table) if source else None
        texts = {at: texts_of(self._column(table, name), name) for at, name in self.texts.items()}
        return Features(values, self._n_categories, self.feature_names, given, texts)

    def cells(self, X: Any, name: str) -> pd.Series:
        """One column of a table that `transform` takes, as it was given."""
        return self._column(self.aligned(as_table(X)), name)

    def _column(self, table: Any, name: str) -> pd.Series:
        position = self.columns.index(name)
        if isinstance(table, pd.DataFrame):
            return table.iloc[:, position]
        return pd.Series(
            table[:, [position]].toarray()[:, 0] if sparse.issparse(table) else table[:, position]
        )

    def _in_own_units(self, frame: Any) -> Any:
        """Convert, once, the numbers whose unit a reader took off."""
        if not isinstance(frame, pd.DataFrame) or "units" not in frame.attrs:
            return frame
        frame = frame.copy(deep=False)
        units, places = frame.attrs.pop("units"), self._places(frame)
        for name, place in zip(self.columns, places or (), strict=False):
            if place is None or not (unit := units.get(frame.columns[place])):
                continue
            column, ratio = frame.iloc[:, place], self.rule(name).factor_from(unit, name)
            if ratio != 1 and is_numeric(column.dtype):
                frame.isetitem(place, converted(column.to_numpy(float, na_value=np.nan), ratio))
        return frame

    @cached_property
    def _few_rows(self) -> FewRows:
        used = {name: self.rule(name) for name in self.used_columns}
        return FewRows(self._places_of_used, used)

    def _places_of_used(self, frame: pd.DataFrame) -> list[int] | None:
        if (places := self._places(frame)) is None:
            plain = column_names(frame) is None and frame.shape[1] == len(self.columns)
            return self._used if plain else None
        found = [place for position in self._used if (place := places[position]) is not None]
        return found if len(found) == len(self._used) else None

    def _places(self, table: Any) -> list[int | None] | None:
        """Where a frame has each column, by its label. None if columns match by position."""
        if not isinstance(table, pd.DataFrame):
            return None
        names = column_names(table)
        labels = names or tuple(map(str, range(table.shape[1])))
        if self.numbered and all(map(str.isdecimal, labels)):
            return match_names(self.columns, [f"x{label}" for label in labels])
        if self.named:
            by_label = names or (self.notated and set(labels).issuperset(self.used_columns))
        else:
            by_label = set(labels).issuperset(self.columns)
        return match_names(self.columns, labels) if by_label else None

    def _values(self, table: Any) -> Any:
        is_frame = isinstance(table, pd.DataFrame)
        if not is_frame and table.dtype.kind in "biuf" and self.all_numbers:
            values = table if len(self._used) == len(self.columns) else table[:, self._used]
            values = values.astype(np.float64)
            if sparse.issparse(values):
                values.sum_duplicates()
        else:
            if sparse.issparse(table):
                require_memory(16 * table.shape[0] * table.shape[1])
                table = table.toarray()
            values = self._from_frame(table if is_frame else pd.DataFrame(table).infer_objects())
        self._blank_extremes(values)
        return values

    @cached_property
    def _used(self) -> list[int]:
        return [i for i, name in enumerate(self.columns) if self.rule(name).is_used]

    @cached_property
    def all_numbers(self) -> bool:
        return not any(rule.is_used and rule.kind != "number" for rule in self.rules.values())

    @cached_property
    def _n_categories(self) -> np.ndarray:
        return np.array([len(levels or ()) for levels in self.categories], np.int32)

    def aligned(self, table: Any) -> Any:
        """The table with the fit-time columns, in their order and units."""
        table = self._in_own_units(table)
        if (places := self._places(table)) is None:
            if table.shape[1] != len(self.columns):
                raise InputError(
                    f"X has {table.shape[1]} features, but evoensemble is expecting "
                    f"{len(self.columns)} features as input"
                )
            if not isinstance(table, pd.DataFrame):
                return table
            if (labels := table.columns).dtype.kind == "i" and not labels.is_monotonic_increasing:
                notify("X's columns are numbered out of order; they are taken by their positions")
            return table.set_axis(self.columns, axis=1) if self.named else table
        if table.columns.tolist() == self._labels:
            return table
        found = dict(zip(self.columns, places, strict=True))
        if absent := [name for name in self.needed_columns if found[name] is None]:
            raise InputError(f"columns that the model needs are missing: {listing(absent)}")
        if absent := [name for name in self.texts.values() if found[name] is None]:
            notify(f"columns of text are missing, and count as empty: {listing(absent)}")
        present = {name: position for name, position in found.items() if position is not None}
        table = table.iloc[:, list(present.values())].set_axis(list(present), axis=1)
        table = table if len(present) == len(found) else table.reindex(columns=self.columns)
        return table.set_axis(self._labels, axis=1) if self.numbered else table

    @cached_property
    def _labels(self) -> list[Any]:
        return list(range(len(self.columns)) if self.numbered else self.columns)

    def _from_frame(self, frame: pd.DataFrame) -> Any:
        if frame.attrs:  # pandas would copy them, row weights and all, for every part
            frame = frame.copy(deep=False)
            frame.attrs = {}
        if len(self._used) < len(self.columns):
            frame = frame.iloc[:, self._used]
        dtypes = frame.dtypes.tolist()
        if sum(map(is_sparse_column, dtypes)) * 2 > len(dtypes):
            return self._from_sparse_frame(frame)
        if self.all_numbers and all(map(is_numeric, dtypes)):
            if frame.size <= _CELLS_A_BLOCK:
                return np.array(frame.to_numpy(np.float64, na_value=np.nan), order="C")
            # In blocks, since pandas' own copy is by columns and would double the memory.
            values, step = np.empty(frame.shape), max(_CELLS_A_BLOCK // len(dtypes), 1_000)
            for start in range(0, len(frame), step):
                block = frame.iloc[start : start + step]
                values[start : start + step] = block.to_numpy(np.float64, na_value=np.nan)
            return values
        features = [
            feature
            for name, column in zip(self.used_columns, _series(frame), strict=True)
            for feature in self.rule(name).apply(column, name, self.decimal)
        ]
        return np.stack(features, axis=1)

    def _from_sparse_frame(self, frame: pd.DataFrame) -> Any:
        rows, values = [], []
        for name, column in zip(self.used_columns, _series(frame), strict=True):
            if is_sparse_column(column.dtype) and self.rule(name).kind == "number":
                rows.append(column.array.sp_index.to_int_index().indices)
                values.append(column.array.sp_values)
                continue
            for feature in self.rule(name).apply(column, name, self.decimal):
                rows.append(np.flatnonzero(feature))
                values.append(feature[rows[-1]])
        starts = np.cumsum([0, *map(len, rows)])
        entries = (np.concatenate(values, dtype=np.float64), np.concatenate(rows), starts)
        return sparse.csc_matrix(entries, shape=(len(frame), len(rows))).tocsr()

    def _blank_extremes(self, values: Any) -> None:
        """Make missing, in place, whatever float32 cannot hold."""
        cells = values.data if sparse.issparse(values) else values
        if not cells.size:
            return
        if not (np.fmax.reduce(cells, None) > LARGEST or np.fmin.reduce(cells, None) < -LARGEST):
            return
        extreme = np.abs(cells) > LARGEST
        cells[extreme] = np.nan
        where = values.indices[extreme] if sparse.issparse(values) else extreme.nonzero()[1]
        names = (self.feature_names[position] for position in np.unique(where))
        notify(
            f"values that are infinite or beyond 3.4e38 are taken as missing in {listing(names)}"
        )

    def _source(self, table: Any) -> Any:
        if self.named and isinstance(table, np.ndarray):
            table = pd.DataFrame(table, columns=self.columns).infer_objects()
        if isinstance(table, pd.DataFrame):
            table = as_typed_at_fit(table, map(self.rule, self.columns), self.decimal)
        if not any(rule.kind == "dropped" for rule in self.rules.values()):
            return table
        kept = [i for i, name in enumerate(self.columns) if self.rule(name).kind != "dropped"]
        return table.iloc[:, kept] if isinstance(table, pd.DataFrame) else table[:, kept]


def _series(frame: pd.DataFrame) -> list[pd.Series]:
    if frame.attrs:  # pandas would copy them, row weights and all, for every column
        frame = frame.copy(deep=False)
        frame.attrs = {}
    return [column for _, column in frame.items()]


def _chosen(wanted: Iterable[str | int], columns: tuple[str, ...]) -> set[str]:
    chosen = set()
    for column in [wanted] if isinstance(wanted, str) else wanted:
        if isinstance(column, str):
            chosen.add(find_column(column, columns))
        elif isinstance(column, int | np.integer) and -len(columns) <= column < len(columns):
            chosen.add(columns[column])
        else:
            raise InputError(f"{column!r} is not the name or position of one of X's columns")
    return chosen
