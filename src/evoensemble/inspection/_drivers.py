"""What drives a model, in the user's own columns, from what it remembers."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError
from evoensemble.data._features import Features
from evoensemble.data._notations import CLOCK
from evoensemble.data._schema import Schema
from evoensemble.data._swapping import cells_of, swapped, with_rows
from evoensemble.data._words import find_column, unique_names
from evoensemble.inspection._facts import NothingToDraw, evolved_model
from evoensemble.model._model import Model
from evoensemble.model._thresholds import class_position

_MOST_CATEGORIES = 200  # beyond these, only the background's own are shown


def importance(model: Any) -> pd.DataFrame:
    """How much worse the model does on held-out rows when each column is shuffled.

    It was measured during the fit, so it needs no data. Whatever is made from a column, such as
    an evolved feature or a date's weekday, is shuffled with it.

    Parameters
    ----------
    model : estimator
        An ensemble that was fitted on a table, or loaded.

    Returns
    -------
    DataFrame
        Indexed by the columns, the most important first. `importance` is the rise in log-loss,
        or for a number in the loss that was fitted, and `standard_error` is its error. A column
        that tells nothing has about 0. Near copies of one column split its importance unevenly.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from evoensemble import GPEnsembleRegressor, report
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleRegressor(preset="glass", features="none", random_state=0).fit(X, y)
    >>> sorted(report.importance(model).index[:2])
    ['bmi', 's5']
    """
    schema = table_schema(model := evolved_model(model))
    if (table := model.summary.importance) is None:
        raise NothingToDraw(
            "the model keeps no importance: it is from an earlier release, its table was sparse "
            "or very wide, or it had no time or no rows to hold out"
        )
    frame = pd.DataFrame(table, list(schema.used_columns), ["importance", "standard_error"])
    frame = frame.reindex(list(labels := column_labels(schema)), fill_value=0.0)
    frame.index = pd.Index(list(labels.values()), name="column")
    return frame.sort_values("importance", ascending=False, kind="stable")


def effect(model: Any, column: Any, label: Any = None) -> pd.DataFrame:
    """The model's mean output as one column takes each of its values: its partial dependence.

    The other columns are those of made-up rows like the training rows, so it needs no data.

    Parameters
    ----------
    model : estimator
        An ensemble that was fitted on a table, or loaded.
    column : str or int
        Its name, or its position if the table had no names.
    label : optional
        The class whose probability is wanted. Of two, it is by default the second, or the one
        that a threshold flags.

    Returns
    -------
    DataFrame
        The column's values in its own units, and the mean `probability` or `prediction` at each.
        Numbers and dates are quantiles, in order, and a gap comes last if the fit had gaps.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from evoensemble import GPEnsembleRegressor, report
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = GPEnsembleRegressor(preset="glass", features="none", random_state=0).fit(X, y)
    >>> curve = report.effect(model, "bmi")
    >>> list(curve), bool(curve["prediction"].iloc[-1] > curve["prediction"].iloc[0] + 50)
    (['bmi', 'prediction'], True)
    """
    with_background(model := evolved_model(model))
    position, (cells, means) = class_position(model, label), effects(model, column)
    names = unique_names([str(cells.name), "prediction" if model.target.numeric else "probability"])
    return pd.DataFrame(dict(zip(names, (cells, means[:, position]), strict=True)))


def effects(model: Model, column: Any) -> tuple[pd.Series, np.ndarray]:
    """The column's values, and the means there, of shape (values, outputs)."""
    schema, background = with_background(model)
    grid, size = _grid(model, name := _used_column(schema, column)), len(background)
    features = with_rows(schema, blank_row(model), np.vstack([background, grid]))
    rows, donors = 1 + np.tile(np.arange(size), len(grid)), 1 + size + np.arange(len(grid))
    which = np.full(len(rows), schema.used_columns.index(name))
    outputs = model.predict_features(swapped(schema, features, rows, donors.repeat(size), which))
    return cells_of(schema, name, grid), outputs.values.reshape(len(grid), size, -1).mean(axis=1)


def clear_drivers(model: Model) -> pd.DataFrame:
    """The rows of `importance` that chance would hardly give."""
    table = importance(model)
    return table[table["importance"] > 2 * table["standard_error"]]


def table_schema(model: Model) -> Schema:
    if not isinstance(model.schema, Schema):
        raise NothingToDraw(
            "a blend has learners but no columns; see explain and plot_contributions"
        )
    return model.schema


def with_background(model: Model) -> tuple[Schema, np.ndarray]:
    schema = table_schema(model)
    if model.background is None:
        raise NothingToDraw(
            "the model keeps no rows to compare with: its table was sparse or very wide, or it is "
            "from an earlier release, in which case refit gives it some"
        )
    return schema, model.background


def column_labels(schema: Schema) -> dict[str, Any]:
    """Each column that the model was offered, with the label that the user's table had for it."""
    offered = (pair for pair in enumerate(schema.columns) if schema.rule(pair[1]).kind != "dropped")
    return {name: position if schema.numbered else name for position, name in offered}


def with_unit(schema: Schema, name: str) -> str:
    """A column's name, and what its numbers count."""
    unit = schema.rule(name).unit
    return f"{name} ({'seconds' if unit == CLOCK else unit})" if unit else name


def blank_row(model: Model) -> Features:
    """One made-up row, whose cells are zeros where a column is left out."""
    schema, background = with_background(model)
    cells = {
        name: cells_of(schema, name, background[:1]) if name in schema.column_features else [0]
        for name in schema.columns
    }
    frame = pd.DataFrame(cells)
    frame = frame if schema.named else frame.set_axis(range(len(cells)), axis=1)
    as_given = frame if schema.named or schema.numbered else frame.to_numpy()
    return schema.transform(as_given, source=model.reads_source)


def _used_column(schema: Schema, column: Any) -> str:
    is_position = not isinstance(column, str) and not schema.named
    name = find_column(f"x{column}" if is_position else column, schema.columns)
    if name not in schema.column_features:
        raise InputError(f"column {name!r} is left out of the fit ({schema.rule(name).kind})")
    if schema.rule(name).kind == "text":
        raise NothingToDraw(f"column {name!r} holds free text, which has no values to go through")
    return name


def _grid(model: Model, name: str) -> np.ndarray:
    """Rows of features, of which only this column's matter."""
    schema, background = with_background(model)
    first = schema.column_features[name][0]
    grid = background[np.unique(background[:, first], return_index=True)[1]]
    rule, is_flat = schema.rule(name), np.isfinite(grid[:, first]).sum() < 2
    profile, more = model.profile, np.zeros(0)
    if 0 < len(rule.categories) <= _MOST_CATEGORIES:
        more = np.arange(len(rule.categories), dtype=np.float64)
    elif is_flat and rule.kind == "number" and profile is not None:
        # The quantiles miss a rare flag, or a column that is seldom filled in.
        more = profile.limits[first, :2]
    gap = [np.nan] if profile is not None and profile.shares[first, -1] else []
    values = np.setdiff1d(np.r_[more[np.isfinite(more)], gap], grid[:, first])
    added = background[np.zeros(len(values), np.intp)]
    added[:, schema.column_features[name]] = values[:, None]
    grid = np.vstack([grid, added])
    return grid[np.unique(grid[:, first], return_index=True)[1]]
