"""A table's columns as a query reads them. It mirrors `Schema.transform`."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoensemble.data._inputs import distinct
from evoensemble.data._notations import CLOCK, LAP, TRUTH
from evoensemble.data._rule import ColumnRule, texts_of
from evoensemble.data._schema import Schema
from evoensemble.data._words import MISSING_NUMBERS, TRUTHS, as_text
from evoensemble.exporters._cells import (
    A_DAY,
    MARCH_OF_YEAR_0,
    date_parts,
    notify_of_spelling,
    plain_frame,
    spellings,
)
from evoensemble.exporters._probes import unseen_category
from evoensemble.exporters._terms import Expression, filled
from evoensemble.exporters.sql._language import Sql
from evoensemble.exporters.sql._text import NULL, column_names, double, identifier, literal

_NO_VALUE = sorted(MISSING_NUMBERS | {"inf", "-inf", "infinity", "-infinity"})
_A_MINUTE = 60_000_000  # microseconds
_DIGITS = "0123456789"


class Read(NamedTuple):
    """One column."""

    cell: Expression
    features: list[Expression]
    readable: Expression | None = None  # NULL for text that the model may read and SQL cannot


def input_names(schema: Schema) -> dict[str, str]:
    """The user's own names, unless a database could not hold them or tell them apart."""
    used = schema.used_columns
    alike = pd.Index([name.casefold().encode()[:63] for name in used]).duplicated()
    safe = column_names(used)
    return {
        name: other if repeated or not name or "\0" in name else name
        for name, other, repeated in zip(used, safe, alike, strict=True)
    }


def described(rule: ColumnRule) -> str:
    if rule.kind == "date":
        return "a date or time, as in 2024-05-03 14:30" + " with its zone" * ("/" in rule.zone)
    if rule.unit == TRUTH:
        return "1 or 0, true or false"
    unit = "seconds" if rule.unit in (CLOCK, LAP) else ascii(rule.unit)
    return "a category" if rule.kind == "category" else "a number" + f" in {unit}" * bool(rule.unit)


def was_written_out(rule: ColumnRule) -> bool:
    """Whether the fit read a notation that the query does not."""
    return bool(rule.unit not in ("", TRUTH) or rule.order or rule.decimal == ",")


def read_column(code: Sql, name: str, rule: ColumnRule) -> Read:
    # Qualified, since SQLite takes a lone quoted name for text if there is no such column.
    cell = code.column(Expression(f"data.{identifier(name)}"), name, is_given=True)
    if rule.kind == "text":
        return Read(cell, [filled("CASE WHEN TRIM(CAST({0} AS TEXT)) <> '' THEN 0e0 END", cell)])
    if rule.kind == "category":
        return Read(cell, [code.named(_category(code, cell, rule, name), name)])
    text = code.column(filled("LOWER(TRIM(CAST({0} AS TEXT)))", cell), name)
    if rule.kind == "date":
        value = _microseconds(code, text, rule.zone)
        features = date_parts(value, rule.parts, lambda x, n: _whole(code, x, n))
    elif rule.unit == TRUTH:  # by its text, since PostgreSQL casts no BOOLEAN to a double
        (word,) = code.look_up(text, TRUTHS, np.array([*TRUTHS.values(), np.nan])[:, None])
        value = code.column(filled("COALESCE({0}, {1})", word, code.finite(text, name, text)), name)
        features = [code.or_missing(value)]
    else:
        value = code.finite(cell, name, text)
        features = [code.or_missing(value)]
    no_value = f"{{0}} IS NULL OR {{0}} IN ({', '.join(map(literal, _NO_VALUE))})"
    if rule.lenient:  # any text without a digit
        no_value += " OR NOT (" + " OR ".join(f"{{0}} LIKE '%{d}%'" for d in _DIGITS) + ")"
    readable = filled(f"CASE WHEN {{1}} IS NOT NULL OR {no_value} THEN 0 END", text, value)
    return Read(cell, [code.column(each, name) for each in features], code.column(readable, "read"))


def _whole(code: Sql, value: Expression, unit: int) -> Expression:
    return code.column(code.function("floor", value / unit), "whole")


def _lowered(text: str) -> set[str]:
    """SQLite lowers only ASCII letters."""
    text = text.strip(" ")
    return {text.lower(), text.encode().lower().decode()}


def _known(rule: ColumnRule) -> tuple[dict[str, int], dict[str, int]]:
    """The codes of spellings in which case and padding count, and of the others in lower case."""
    forms, codes = spellings(rule), defaultdict(set)
    for form, code in forms.items():
        for key in _lowered(form):
            codes[key].add(code)
    folded = {key: min(own) for key, own in sorted(codes.items()) if len(own) == 1}
    return {form: c for form, c in forms.items() if not _lowered(form) <= folded.keys()}, folded


def _category(code: Sql, cell: Expression, rule: ColumnRule, name: str) -> Expression:
    found = []
    for known, template in zip(_known(rule), ("{0}", "LOWER(TRIM({0}))"), strict=True):
        if known:
            text = code.column(filled(template, filled("CAST({0} AS TEXT)", cell)), name)
            found += code.look_up(text, known, np.array([*known.values(), np.nan])[:, None])
    return filled("COALESCE({0}, {1})", *found) if found[1:] else found[0]


def _microseconds(code: Sql, text: Expression, zone: str) -> Expression:
    """Since 1970. The databases share no date function, but all write a date in ISO's form."""

    def figure(source: Expression, start: int, length: int = 2) -> Expression:
        part = filled(f"SUBSTR({{0}}, {start}, {length})", source)
        return code.finite(code.named(part), "figure")

    shaped = " OR ".join(f"{{0}} LIKE '____-__-__{time}'" for time in ("", " __:__%", "t__:__%"))
    text = code.column(code.case(f"WHEN {shaped} THEN {{0}}", text), "date")
    year, month, day = figure(text, 1, 4), figure(text, 6), figure(text, 9)
    # Years begin in March, as in `date_parts`.
    years = _whole(code, (months := year * 12 + month - 3), 12)
    leaps = _whole(code, years, 4) - _whole(code, years, 100) + _whole(code, years, 400)
    days = years * 365 + leaps + _whole(code, (months - years * 12) * 153 + 2, 5) + day
    template = "WHEN {0} BETWEEN 1 AND 12 AND {1} BETWEEN 1 AND 31 THEN {2}"
    days = code.case(template, month, day, days - (MARCH_OF_YEAR_0 + 1))
    clock = code.column(filled("SUBSTR({0}, 12)", text), "clock")
    given = code.column(filled(f"LTRIM({{0}}, ':.{_DIGITS}')", clock), "zone")
    template = "CASE WHEN {0} = '' THEN '00:00' ELSE SUBSTR({0}, 1, LENGTH({0}) - LENGTH({1})) END"
    clock = code.column(filled(template, clock, given), "clock")
    minutes = figure(clock, 1) * 60 + figure(clock, 4)
    seconds = filled("COALESCE({0}, 0)", figure(clock, 7, 9))
    given = code.column(filled("REPLACE(TRIM({0}), ':', '')", given), "zone")
    offset = figure(given, 2) * 60 + filled("COALESCE({0}, 0)", figure(given, 4))
    template = "CASE WHEN {0} = '' THEN {2} WHEN {0} IN ('z', 'utc') THEN 0 "
    template += "WHEN {0} LIKE '+%' THEN {1} WHEN {0} LIKE '-%' THEN 0 - {1} END"
    offset = filled(template, given, code.named(offset), _usual_offset(zone))
    # Without a zone at the fit, times are as their clock shows them.
    minutes -= offset if zone else offset * 0
    fraction = code.function("floor", seconds * 1_000_000 + code.number(0.5))
    return code.column(double(days * A_DAY + minutes * _A_MINUTE + fraction), "time")


def _usual_offset(zone: str) -> Expression:
    """In minutes. That of a named zone changes with the seasons."""
    if zone in ("", "UTC"):
        return Expression("0")
    if zone[0] not in "+-":
        return NULL
    return Expression(str(int(f"{zone[0]}1") * (60 * int(zone[1:3]) + int(zone[4:]))))


def table_of(schema: Schema, rows: Any) -> dict[str, list[Any]]:
    """The table `data`, for rows that `predict` takes."""
    columns = {}
    frame = plain_frame(schema, rows)
    for name, shown in input_names(schema).items():
        rule, cells = schema.rule(name), frame.iloc[:, schema.columns.index(name)]
        if rule.kind == "category":
            columns[shown] = _spelled(rule, cells, name)
        elif rule.kind == "date":
            moments = np.datetime_as_string(rule.moments(cells, name)).tolist()
            columns[shown] = [None if t == "NaT" else t + "Z" * bool(rule.zone) for t in moments]
        elif rule.kind == "text":
            columns[shown] = texts_of(cells, name).tolist()
        else:
            columns[shown] = rule.apply(cells, name, schema.decimal)[0].tolist()
    return columns if has_id(schema) else {"id": list(range(len(frame))), **columns}


def has_id(schema: Schema) -> bool:
    """Whether the column `id` is one that the model reads."""
    return any(name.lower() == "id" for name in input_names(schema).values())


def _spelled(rule: ColumnRule, cells: pd.Series, name: str) -> list[str | None]:
    (codes, values), (exact, folded) = distinct(cells, name), _known(rule)
    texts, example = [as_text(value) for value in values], None
    for position, (value, text) in enumerate(zip(values, texts, strict=True)):
        theirs = exact.get(text, folded.get(text.strip(" ").encode().lower().decode(), -1))
        if (code := rule.vocabulary.find(value)) != theirs:
            texts[position] = rule.categories[code] if code >= 0 else unseen_category(rule)
            example = example or (text, texts[position])
    if example:
        notify_of_spelling(name, *example, "query")
    return list(np.array([*texts, None], object)[codes])
