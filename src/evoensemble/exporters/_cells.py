"""What a graph and a query share in reading a table's cells."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from scipy import sparse

from evoensemble._errors import notify
from evoensemble.data._inputs import as_table
from evoensemble.data._rule import ColumnRule
from evoensemble.data._schema import Schema
from evoensemble.data._words import TRUTHS, quoted

A_DAY, _AN_HOUR = 86_400_000_000, 3_600_000_000  # microseconds
MARCH_OF_YEAR_0 = 719_468  # days before 1970


def plain_frame(schema: Schema, rows: Any) -> pd.DataFrame:
    """With the fit's columns, in their order."""
    table = schema.aligned(as_table(rows))
    return pd.DataFrame(table.toarray() if sparse.issparse(table) else table).infer_objects()


def spellings(rule: ColumnRule) -> dict[str, int]:
    """No export can fold text as the model does, so it lists each category in its usual forms."""
    forms = (
        form
        for word in (
            *rule.categories,
            *TRUTHS,
            *(each.lstrip("0") or each for each in rule.categories),
        )
        for form in (word, word.lower(), word.upper(), word.title(), word.capitalize(), f"{word}.0")
    )
    return {form: code for form in forms if (code := rule.vocabulary.find(form)) >= 0}


def notify_of_spelling(column: str, value: str, meant: str, export: str) -> None:
    notify(
        f"column {column!r} has spellings such as {quoted(value)}, which the model reads as "
        f"{quoted(meant)} and the {export} does not; they were respelled for this comparison, so "
        f"do the same before you run the {export}"
    )


def date_parts(
    microseconds: Any, wanted: tuple[str, ...], whole: Callable[[Any, int], Any]
) -> list[Any]:
    """`whole` divides, and rounds down."""
    days = whole(microseconds, A_DAY)
    parts = {
        "days": microseconds / A_DAY,
        "hour": (microseconds - days * A_DAY) / _AN_HOUR,
        "weekday": days + 3 - whole(days + 3, 7) * 7,
    }
    if {"month", "day"} & set(wanted):
        # Years that begin in March end with their leap day, so centuries and years divide evenly.
        quarters = (days + MARCH_OF_YEAR_0) * 4 + 3  # quarter days
        quarters = whole(quarters - whole(quarters, 146_097) * 146_097, 4) * 4 + 3  # in the century
        day = whole(quarters - whole(quarters, 1461) * 1461, 4)
        month = whole(day * 5 + 2, 153)
        parts["day"] = day - whole(month * 153 + 2, 5) + 1
        parts["month"] = month + 3 - whole(month, 10) * 12
    return [parts[part] for part in wanted]
