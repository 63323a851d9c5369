"""How new rows differ from those of the fit."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from evoensemble._errors import InputError
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.data._schema import Schema
from evoensemble.model._holders import is_model, model_of
from evoensemble.model._misfits import misfits
from evoensemble.model._model import Model
from evoensemble.model._profile import LEAST_HARM, PREDICTED_ROWS, Profile, bin_shares, spread_rows

MOST_ROWS = 20_000
_LARGE_PSI = 0.25  # the usual bar in credit scoring
_LEAST_SHARE = 0.002  # so that a small bin that empties does not pass for a large shift
_CHANCE = 1e-4
_FEW_ROWS = 30  # whose own variance cannot be trusted


def drift(model: Any, X: Any) -> pd.DataFrame:
    """Which columns and predictions have moved since the fit. Needs no labels and no extra.

    Parameters
    ----------
    model : fitted estimator
        An ensemble that was fitted on a dense table.
    X : anything that `model.predict` takes
        The new rows. Of a large table, 20,000 from all over it are compared.

    Returns
    -------
    DataFrame
        Indexed by column, worst first. `moved` says whether the change is large, beyond chance
        and in a column that the model uses, and `finding` describes it. `psi` is the population
        stability index, and `use` how far shuffling the column moves the predictions, with 1 for
        the furthest. `missing` and `typical` (the median or commonest value) each have a twin
        that ends in `_at_fit`.

        ``attrs["predictions"]`` has each class's mean probability, as `mean` and `mean_at_fit`,
        and whether it `moved`. For a number, the one entry is "prediction", in the target's units.

    Raises
    ------
    InputError
        If the model has no profile of its training data.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import GPEnsembleClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit"], random_state=0).fit(X, y)
    >>> moved = report.drift(model, X.assign(proline=X["proline"] / 1000))["moved"]
    >>> moved.index[moved].tolist()
    ['proline']
    """
    if not is_model(model):
        raise InputError(f"drift takes an evoensemble model, not a {type(model).__name__}")
    return drift_of(model_of(model), X)


def drift_of(model: Model, X: Any) -> pd.DataFrame:
    schema, profile = model.schema, required_profile(model)
    assert isinstance(schema, Schema)
    features = schema.transform(X, source=model.reads_source)
    sample = features.take(rows := spread_rows(len(features), MOST_ROWS))
    if sample.is_sparse:
        raise InputError("the model was fitted on a dense table; make X dense too")
    findings = misfits(profile, schema, X, features.values, rows)
    shares = bin_shares(profile.edges, sample.values.T, features.n_categories)
    lines: dict[str, dict[str, Any]] = {}
    for index, name in enumerate(schema.feature_columns):
        if name not in lines:  # a date's first feature stands for it
            line = _compared(schema, profile, index, sample.values[:, index], shares[index])
            lines[name] = line | (
                {"moved": True, "finding": findings[name]} if name in findings else {}
            )
    frame = pd.DataFrame.from_dict(lines, "index").rename_axis("column")
    frame = frame.iloc[np.lexsort((-frame["psi"] * frame["use"], ~frame["moved"]))]
    frame.attrs["predictions"] = _predictions(model, profile, model.predict_features(sample).values)
    return frame


def required_profile(model: Model) -> Profile:
    if model.profile is None:
        raise InputError(
            "this model keeps no profile of its training data: only an ensemble that this release "
            "fitted on a dense table does"
        )
    return model.profile


def _compared(
    schema: Schema, profile: Profile, index: int, column: np.ndarray, now: np.ndarray
) -> dict[str, Any]:
    before, use = profile.shares[index].astype(float), float(profile.use[index])
    rule, known = schema.rule(schema.feature_columns[index]), column[column == column]
    missing = {"missing_at_fit": before[-1], "missing": now[-1]}
    middle, edges = np.median(known) if len(known) else np.nan, profile.edges[index]
    typical: list[Any] = [float(f"{each:.7g}") for each in (edges[len(edges) // 2], middle)]
    if rule.categories:
        commonest = np.bincount(known.astype(np.intp)).argmax() if len(known) else np.nan
        typical = [rule.categories[int(c)] if c == c else None for c in (edges[0], commonest)]
        # The fit's own rare categories stand for those that new rows will bring.
        if profile.rates[index, 0] > before[-1] + 1e-6:
            for shares in (before, now):
                shares[len(edges)], shares[-1] = shares[len(edges)] + shares[-1], 0
    elif rule.kind == "text":
        typical = [None, None]
    elif rule.kind == "date":  # time goes on, so only its gaps can move
        before, now = (np.array([1 - shares[-1], shares[-1]]) for shares in (before, now))
        typical = [str(np.datetime64(int(days), "D")) if days == days else None for days in typical]
    psi, chance = _stability(before, now, profile.n_rows, len(column))
    moved = bool(psi >= _LARGE_PSI and chance < _CHANCE and use >= LEAST_HARM)
    finding = f"has shifted, with a stability index of {psi:.2f}" if moved else ""
    verdict = {"moved": moved, "finding": finding, "psi": psi, "use": use}
    return verdict | missing | {"typical_at_fit": typical[0], "typical": typical[1]}


def _stability(before: np.ndarray, now: np.ndarray, m: int, n: int) -> tuple[float, float]:
    """The index, and the chance of such a difference between samples of one population."""
    before, now = before[filled := (before + now) > 0], now[filled]
    size, pooled = m * n / (m + n), (m * before + n * now) / (m + n)
    chance = chdtrc(max(len(now) - 1, 1), size * np.sum((now - before) ** 2 / pooled))
    before, now = before.clip(_LEAST_SHARE), now.clip(_LEAST_SHARE)
    return float(np.sum((now - before) * np.log(now / before))), float(chance)


def _predictions(model: Model, profile: Profile, values: np.ndarray) -> dict[Any, dict[str, Any]]:
    before, now, target = profile.outputs, values.mean(axis=0), model.target
    if isinstance(target, NumericTarget):
        widest, least = np.array([target.scale**2]), np.array([0.25 * target.scale])
    else:
        widest = before * (1 - before)
        least = np.maximum(0.25 * np.minimum(before, 1 - before), 0.02)
    variance = np.maximum(values.var(axis=0), widest if len(values) < _FEW_ROWS else 0)
    error = np.sqrt(variance * (1 / len(values) + 1 / min(profile.n_rows, PREDICTED_ROWS)))
    moved = np.abs(now - before) > np.maximum(least, 4 * error)
    return {
        label: {"moved": bool(moved[k]), "mean_at_fit": float(before[k]), "mean": float(now[k])}
        for k, label in enumerate(target.plain_classes or ["prediction"])
    }
