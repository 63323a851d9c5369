"""The columns of new rows that no longer fit a model's profile, in words."""

from typing import Any

import numpy as np

from evoensemble._errors import listing, notify
from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.model._profile import BEYOND, CHECKED_ROWS, LOST, SMALL, Profile, spread_rows

_NOTICES, _EXAMPLES = 3, 3


def give_notice(profile: Profile, schema: Schema, X: Any, features: Features, of: str = "") -> None:
    """`features` are those of `X`; sparse ones are not checked. `of` starts each notice."""
    if not isinstance(values := features.values, np.ndarray):
        return
    rows = None if len(values) <= CHECKED_ROWS else spread_rows(len(values), CHECKED_ROWS)
    if found := misfits(profile, schema, X, values, rows):
        for name in list(found)[:_NOTICES]:
            notify(f"{of}column {name!r} {found[name]}")
        if others := list(found)[_NOTICES:]:
            notify(f"{of}more columns do not fit the training data: {listing(others)}")


def misfits(
    profile: Profile, schema: Schema, X: Any, values: np.ndarray, rows: np.ndarray | None = None
) -> dict[str, str]:
    """What is wrong with each such column in these rows, the most used first."""
    values = values if rows is None else values[rows]
    if (shares := profile.misfits(values)) is None:
        return {}
    found: dict[str, str] = {}
    for index in sorted(
        np.flatnonzero(shares.any(axis=1)).tolist(), key=lambda at: -profile.use[at]
    ):
        name, column, odd = schema.feature_columns[index], values[:, index], shares[index]
        words = None
        if odd[LOST] and schema.categories[index]:
            cells = schema.cells(X, name)
            lost = (cells if rows is None else cells.iloc[rows])[np.isnan(column)]
            words = _unseen(lost.dropna(), len(lost), len(column), stand_in=not profile.n_rows)
        if words or profile.n_rows:
            found.setdefault(name, words or _odd_numbers(profile, index, column, odd, schema))
    return found


def _unseen(unseen: Any, n_lost: int, n_rows: int, *, stand_in: bool) -> str | None:
    """None where gaps are the greater cause."""
    mostly = len(unseen) * 2 > n_rows
    if not (mostly or (len(unseen) * 2 > n_lost and not stand_in)):
        return None
    how = "mostly has" if mostly else f"has, in {len(unseen) / n_rows:.0%} of the rows,"
    return (
        f"{how} categories that the model has not seen, which count as missing, such as "
        f"{listing(unseen.unique()[:_EXAMPLES])}"
    )


def _odd_numbers(
    profile: Profile, index: int, column: np.ndarray, odd: np.ndarray, schema: Schema
) -> str:
    if odd[LOST]:
        how = "is empty" if odd[LOST] == 1 else f"lacks a value in {odd[LOST]:.0%} of the rows"
        return f"{how}, against {profile.shares[index, -1]:.0%} of the rows at the fit"
    is_date = schema.rule(schema.feature_columns[index]).kind == "date"

    def shown(value: float) -> str:
        return str(np.datetime64(int(value), "D")) if is_date else f"{value:.4g}"

    low, high = profile.edges[index, [0, -1]] if is_date else profile.limits[index, :2]
    before = f"at the fit it ran from {shown(low)} to {shown(high)}"
    if odd[SMALL:].any():
        known = column[np.abs(column) > 0]
        typical = known[np.argsort(np.abs(known))[len(known) // 2]]
        return f"seems to be on another scale, with values such as {shown(typical)}; {before}"
    outside = column[(column < low) | (column > high)]
    return (
        f"is out of range in {odd[BEYOND]:.0%} of the rows, with values such as "
        f"{shown(outside[0])}; {before}"
    )
