"""Why this row: each column's part in a prediction, as numbers and in words."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError
from evoensemble._extras import require_extra
from evoensemble.data._features import Features
from evoensemble.data._inputs import as_table
from evoensemble.data._swapping import with_rows
from evoensemble.data._words import as_text, unique_names
from evoensemble.inspection._drivers import column_labels, table_schema, with_background
from evoensemble.inspection._facts import evolved_model
from evoensemble.inspection._glass import exact_values, glass_of
from evoensemble.inspection._shapley import adding_up, outputs_of, shapley_values
from evoensemble.model._misfits import give_notice
from evoensemble.model._model import Model
from evoensemble.model._thresholds import class_position

_CELLS_AT_ONCE = 2_000_000
_NOTHING = 1e-6  # of a row's largest attribution; less is rounding
_LONGEST_CELL = 40


def attributions(model: Any, X: Any, label: Any = None) -> pd.DataFrame:
    """Each column's part in each row's output: Shapley values, from the saved model alone.

    They compare a row with made-up rows like the training rows, and do not depend on the other
    rows of `X`. A glass box's are exact, unless it has over two classes. Others are close.

    Parameters
    ----------
    model : estimator
        An ensemble that was fitted on a table, or loaded.
    X : anything that `model.predict` takes
        The rows to explain.
    label : optional
        The class to explain. Of two, it is by default the second, or the one that a threshold
        flags.

    Returns
    -------
    DataFrame
        The model's columns and a `baseline`. A row adds up to the log-odds of that class against
        all others, or to the predicted number.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from evoensemble import GPEnsembleRegressor, report
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleRegressor(preset="glass", features="none", random_state=0).fit(X, y)
    >>> parts = report.attributions(model, X[:3])
    >>> bool(abs(parts.sum(axis=1) - model.predict(X[:3])).max() < 1e-9)
    True
    """
    model = evolved_model(model)
    schema, position = with_background(model)[0], class_position(model, label)
    values, baseline = _of_classes(model, _read(model, X), position)
    labels = column_labels(schema)
    frame = pd.DataFrame(values, _index_of(X), list(schema.used_columns))
    frame = frame.reindex(columns=list(labels), fill_value=0.0).rename(columns=labels)
    return frame.assign(**{unique_names([*labels, "baseline"])[-1]: baseline})


def reasons(model: Any, X: Any, n: int = 3, label: Any = None) -> pd.DataFrame:
    """The largest of each row's `attributions`, in words such as "tenure = 2 raises".

    Parameters
    ----------
    model : estimator
        An ensemble that was fitted on a table, or loaded.
    X : anything that `model.predict` takes
        The rows to explain.
    n : int, default=3
        How many reasons to give for each.
    label : optional
        The class whose probability they raise or lower. Of two, it is by default the second, or
        the one that a threshold flags. Of more, it is each row's predicted class.

    Returns
    -------
    DataFrame
        Text in `reason_1`, `reason_2` and so on, which is empty where no other column has a part.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from evoensemble import GPEnsembleRegressor, report
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = GPEnsembleRegressor(preset="glass", features="none", random_state=0).fit(X, y)
    >>> report.reasons(model, X[:2], n=1)
                 reason_1
    0   bmi = 32.1 raises
    1  s5 = 3.8918 lowers
    """
    return reasons_for(evolved_model(model), X, n, label, check=True)


def reasons_for(model: Model, X: Any, n: int, label: Any, *, check: bool) -> pd.DataFrame:
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
        raise InputError(f"the number of reasons must be a whole number of at least 1, not {n!r}")
    headings = [f"reason_{place + 1}" for place in range(n)]
    if getattr(X, "shape", (1,))[0] == 0:  # as in a month when nobody is flagged
        return pd.DataFrame(index=_index_of(X), columns=headings)
    schema, features = with_background(model)[0], _read(model, X, check)
    as_predicted = label is None and model.target.n_outputs > 2
    classes = (
        model.predict_features(features).decisions if as_predicted else class_position(model, label)
    )
    sizes = np.abs(values := _of_classes(model, features, classes)[0])
    order = np.argsort(-sizes, axis=1, kind="stable")[:, :n]
    counts = sizes > _NOTHING * sizes.max(axis=1, keepdims=True)
    words, table = np.full((len(values), n), "", object), schema.aligned(as_table(X))
    for index in np.unique(order):
        rows, places = np.nonzero((order == index) & counts[:, [index]])
        cells = schema.cells(table, name := schema.used_columns[index]).iloc[rows]
        ways = np.where(values[rows, index] > 0, "raises", "lowers")
        words[rows, places] = [
            f"{_fact(name, c)} {way}" for c, way in zip(cells, ways, strict=True)
        ]
    return pd.DataFrame(words, _index_of(X), headings)


def shap_explanation(model: Any, X: Any, label: Any = None) -> Any:
    """`attributions` in the form that the plots of the package shap take. Needs the extra "shap".

    Parameters
    ----------
    model : estimator
        An ensemble that was fitted on a table, or loaded.
    X : anything that `model.predict` takes
        The rows to explain.
    label : optional
        As for `attributions`.

    Returns
    -------
    shap.Explanation
        For `shap.plots.beeswarm`, `bar` and `scatter`; and a row of it for `waterfall`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from evoensemble import GPEnsembleRegressor, report
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleRegressor(preset="glass", features="none", random_state=0).fit(X, y)
    >>> report.shap_explanation(model, X[:50]).shape
    (50, 10)
    """
    require_extra("shap", "shap", "shap_explanation needs")
    from shap import Explanation

    model = evolved_model(model)
    schema, features = with_background(model)[0], _read(model, X)
    values, baseline = _of_classes(model, features, class_position(model, label))
    table, names = schema.aligned(as_table(X)), list(schema.used_columns)
    numbers = features.values[:, [own[0] for own in schema.column_features.values()]]
    cells = np.column_stack([schema.cells(table, name).to_numpy(object) for name in names])
    return Explanation(values, baseline, numbers, cells, feature_names=names)


def _read(model: Model, X: Any, check: bool = True) -> Features:
    schema = with_background(model)[0]
    features = schema.transform(X, source=model.reads_source)
    if check and model.profile is not None:
        give_notice(model.profile, schema, X, features)
    return replace(features, values=features.values.toarray()) if features.is_sparse else features


def _of_classes(model: Model, features: Features, classes: Any) -> tuple[np.ndarray, np.ndarray]:
    """For a class, or one for each row: values of shape (rows, used columns), and baselines."""
    n_outputs, classes = model.target.n_outputs, np.broadcast_to(classes, len(features))
    values = np.empty((len(features), len(table_schema(model).used_columns)))
    baselines = np.empty(len(features))
    step = max(_CELLS_AT_ONCE // (len(features.names) * n_outputs), 1)
    for start in range(0, len(features), step):
        rows = np.arange(start, min(start + step, len(features)))
        own, baseline = _of_all_outputs(model, features.take(rows))
        outputs = classes[rows] * (n_outputs > 2)
        signs = np.where(classes[rows] == 0, -1, 1) if n_outputs == 2 else np.ones(len(rows))
        values[rows] = signs[:, None] * own[rows - start, :, outputs] + 0.0
        baselines[rows] = signs * baseline[outputs]
    return values, baselines


def _of_all_outputs(model: Model, features: Features) -> tuple[np.ndarray, np.ndarray]:
    schema, background = with_background(model)
    if (glass := glass_of(model)) is None or model.target.n_outputs > 2:
        return shapley_values(model, schema, background, features)
    # All that is left to share out is rounding, or what a number's floor cuts off.
    own, plain = np.split(
        outputs_of(model, with_rows(schema, features, background)), [len(features)]
    )
    values = exact_values(glass, schema, background, features)
    return adding_up(values, 0.0, own - plain.mean(axis=0)), plain.mean(axis=0)


def _index_of(X: Any) -> Any:
    return X.index if isinstance(X, pd.DataFrame) else None


def _fact(name: str, cell: Any) -> str:
    name = " ".join(name.split())  # a spreadsheet's headings often have line breaks
    if pd.isna(cell) or not (text := " ".join(as_text(cell).split())):
        return f"{name} missing"
    if isinstance(cell, Real) and not isinstance(cell, Integral):
        text = min(text, f"{cell:.7g}" if abs(float(cell)) < 1e7 else f"{cell:.0f}", key=len)
    elif isinstance(cell, pd.Timestamp):
        text = text.removesuffix(" 00:00:00")
    return f"{name} = {text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + '...'}"
