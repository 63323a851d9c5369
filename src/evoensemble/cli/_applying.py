"""Reading a file as a model's input, and its predictions as a table."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError
from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.data._schema import Schema
from evoensemble.data._words import find_column, unique_names
from evoensemble.estimators._files import load_stored
from evoensemble.io._read import read_for, source_name
from evoensemble.io._read_chunks import read_chunks_for
from evoensemble.io._sample import RowSample
from evoensemble.io._table import RawTable
from evoensemble.io.predictions._answers import answers_for, submission
from evoensemble.io.predictions._submission import Sample, read_sample
from evoensemble.model._misfits import give_notice
from evoensemble.model._model import Model
from evoensemble.model._profile import CHECKED_ROWS, Profile
from evoensemble.storage._stored import StoredEstimator


def load_table_model(path: str, trusted: tuple[str, ...]) -> StoredEstimator:
    if (stored := load_stored(path, trusted)).model.method == "blend":
        raise InputError(
            f"{path} fuses saved scores, not a table; pass the test predictions to blend --test, "
            "or apply it in Python with load()"
        )
    return stored


def refuse_foreign_outputs(
    target: AnyTarget, *, proba: bool = False, interval: float | None = None
) -> None:
    if proba and target.numeric:
        raise InputError(
            "--proba is for classes, but this model predicts a number; for its uncertainty, use "
            "predict --interval 0.9"
        )
    if interval is not None and not target.numeric:
        raise InputError(
            "--interval is for regression, but this model predicts classes; for their "
            "probabilities, use predict --proba"
        )


def read_for_model(
    model: Model,
    source: str,
    options: dict[str, Any],
    *,
    target: str | None = None,
    labelled: bool = False,
) -> RawTable:
    """The file, parsed as at fit time."""
    assert isinstance(model.schema, Schema)
    target, classes = target or model.roles.get("target"), model.target.classes.tolist()
    if labelled and target is None:
        raise InputError("the model does not know its target's name; pass --target")
    unit = model.target.unit if isinstance(model.target, NumericTarget) else None
    table = read_for(
        model.schema,
        source,
        target=target,
        classes=classes,
        unit=unit,
        lenient=not labelled,
        **options,
    )
    if labelled and table.labels is None:
        raise InputError(f"{table.name} has no column {target!r}; name its labels with --target")
    if labelled and table.labels is not None and table.labels.isna().all():
        raise InputError(f"{table.name}: no row has a label in {table.target!r}")
    return table


def input_of(model: Model, frame: pd.DataFrame) -> pd.DataFrame:
    """A model of an array takes exactly its own columns."""
    return frame if model.schema.named else frame[list(model.schema.columns)]


def checking(model: Model) -> Model:
    """Commands name a column of unseen categories even if the model has no profile."""
    assert isinstance(model.schema, Schema)
    return model if model.profile else replace(model, profile=Profile.stand_in(model.schema))


def read_chunks(
    model: Model,
    source: str,
    id_column: str | None,
    options: dict[str, Any],
    like: Sample | None = None,
) -> Iterator[pd.DataFrame]:
    assert isinstance(model.schema, Schema)
    return read_chunks_for(
        model.schema,
        source,
        target=model.roles.get("target"),
        classes=model.target.classes.tolist(),
        keep_text=[id_column] if id_column else [],
        keep_if_present=[like.id] if like and like.id else [],
        **options,
    )


def predict_file(
    model: Model,
    source: str,
    id_column: str | None,
    options: dict[str, Any],
    *,
    proba: bool,
    interval: float | None,
) -> Iterator[pd.DataFrame]:
    """A `prediction_table` for each chunk."""
    for values, chosen, ids in _predictions(model, source, id_column, options, None, interval):
        yield prediction_table(model.target, chosen, values if proba or interval else None, ids)


def predict_like(
    model: Model,
    source: str,
    id_column: str | None,
    options: dict[str, Any],
    like: str,
    *,
    proba: bool,
    interval: float | None,
) -> pd.DataFrame:
    """The file's predictions in the layout of a sample submission."""
    target, key = model.roles.get("target"), id_column or model.roles.get("id")
    sample = read_sample(like, key, target, options.get("encoding"))
    answers = answers_for(
        sample, model.target.classes, target, proba=proba, interval=bool(interval)
    )
    chunks = _predictions(model, source, id_column, options, sample, interval)
    values, chosen, ids = zip(*chunks, strict=True)
    all_ids = None if ids[0] is None else pd.concat(ids, ignore_index=True)
    rows = sample.rows_for(all_ids, sum(map(len, chosen)), source_name(source))
    return submission(sample, answers, np.concatenate(values)[rows], np.concatenate(chosen)[rows])


def _predictions(
    model: Model,
    source: str,
    id_column: str | None,
    options: dict[str, Any],
    like: Sample | None,
    interval: float | None,
) -> Iterator[tuple[np.ndarray, np.ndarray, pd.Series | None]]:
    """Each chunk's values or else bounds, decisions and ids.

    The check is of the whole file: it may be sorted.
    """
    sample = RowSample(CHECKED_ROWS)
    for frame in read_chunks(model, source, id_column, options, like):
        X = input_of(model, frame)
        if interval is None:
            values, chosen = model.predict(X, check=False)
        else:
            (_, chosen), values = model.predict_interval(X, interval, check=False)
        sample.add(X)
        names = list(frame)
        key = find_column(id_column, names) if id_column else like and like.id_among(names)
        yield values, chosen, frame.get(key or model.roles.get("id"))
    schema, profile = model.schema, checking(model).profile
    if sample.n_rows and isinstance(schema, Schema) and profile is not None:
        with warnings.catch_warnings(action="ignore"):  # these cells have had their notices
            features = schema.transform(sample.frame, source=False)
        give_notice(profile, schema, sample.frame, features, f"{source_name(source)}: ")


def prediction_table(
    target: AnyTarget,
    chosen: np.ndarray,
    values: np.ndarray | None,
    ids: pd.Series | None,
) -> pd.DataFrame:
    """The ids, `prediction`, and the `values`: each class's probability, or a number's bounds."""
    columns: list[tuple[str, Any]] = [("prediction", target.decode(chosen))]
    if ids is not None:
        columns.append((str(ids.name), ids.array))
    if values is not None:
        headers = ("lower", "upper") if target.numeric else map(str, target.classes)
        columns += zip(headers, values.T, strict=True)
    names = unique_names(name for name, _ in columns)
    frame = pd.DataFrame({name: cells for name, (_, cells) in zip(names, columns, strict=True)})
    return frame if ids is None else frame[[names[1], names[0], *names[2:]]]
