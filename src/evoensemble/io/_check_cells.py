"""Meeting a file's cells with a model's rules, while their lines are known."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._dates import date_order
from evoensemble.data._inputs import distinct, is_numeric
from evoensemble.data._rule import Strays, StrayTextError, is_date
from evoensemble.data._schema import Schema
from evoensemble.data._words import as_text
from evoensemble.io._table import RawTable

_FIRST_ROWS = 1000


class CellCheck:
    """Takes a whole table, or each chunk of one. Numbers written as text become numbers."""

    def __init__(self, schema: Schema, *, chunked: bool = False) -> None:
        self._schema, self._chunked = schema, chunked
        self._rules = {name: schema.rule(name) for name in schema.used_columns}
        self._n_rows = 0
        self._strays: dict[str, Strays] = defaultdict(Strays)
        self._first_numbers: dict[str, np.ndarray] = {}
        self._undecided: set[str] = set()

    def dates_are_settled(self, chunk: RawTable) -> bool:
        """Learn whether days or months come first; false while a chunk so far needs to know."""
        for name, rule in self._rules.items():
            if rule.kind == "date" and not rule.order and not is_date(chunk.frame[name].dtype):
                order, sure = date_order(list(map(as_text, distinct(chunk.frame[name], name)[1])))
                if not sure:
                    self._undecided.add(name)
                elif order:
                    self._rules[name] = replace(rule, order=order)
                    self._undecided.discard(name)
        return not self._undecided

    def check(self, table: RawTable, n_repeated: int = 0) -> None:
        self._n_rows += len(table.frame) - n_repeated
        units = table.frame.attrs.get("units", {})
        for name, rule in self._rules.items():
            # The schema converts from a reader's unit only what is a number already.
            if rule.lenient and not self._chunked and name not in units:
                continue
            self._strays[name].first_row = n_repeated
            try:
                if rule.kind == "number":
                    self._read_numbers(name, table, n_repeated)
                elif rule.kind == "date":
                    moments = rule.moments(table.frame[name], name, self._strays[name])
                    if self._chunked and (rule.lenient or rule is not self._schema.rule(name)):
                        table.frame[name] = moments
                        if rule.zone:
                            table.frame[name] = table.frame[name].dt.tz_localize("UTC")
            except StrayTextError as error:
                if error.row < n_repeated:
                    raise _another_style(name, table, n_repeated) from None
                raise InputError(f"line {table.lines[error.row]}: {error}") from None

    def report(self) -> None:
        for name, strays in self._strays.items():
            strays.report(name, self._n_rows)

    def _read_numbers(self, name: str, table: RawTable, n_repeated: int) -> None:
        rule, column, decimal = self._rules[name], table.frame[name], self._schema.decimal
        if not is_numeric(column.dtype):
            decimal = decimal if rule.lenient else table.guesses.get("decimal", decimal)
            table.frame[name] = rule.apply(column, name, decimal, self._strays[name])[0]
            column = table.frame[name]
        if self._chunked:
            top = column.array[:_FIRST_ROWS].to_numpy(np.float64, True, np.nan)
            top, first = top[:n_repeated], self._first_numbers.setdefault(name, top)[:n_repeated]
            # pandas and Python may differ in a number's last bit.
            if top.tobytes() != first.tobytes() and not np.allclose(top, first, 1e-12, 0, True):
                raise _another_style(name, table, n_repeated)


def _another_style(name: str, chunk: RawTable, n_repeated: int) -> InputError:
    return InputError(
        f"lines {chunk.lines[n_repeated]} to {chunk.lines[-1]}: column {name!r} has another "
        "decimal mark or unit than in the first rows; write it in one way, or set --decimal"
    )
