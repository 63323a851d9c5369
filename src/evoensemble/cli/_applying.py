"""Reading a file as a model's input, and its predictions as a table."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoensemble._errors import InputError
from evoensemble.cli._options import is_folder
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


class Asked(NamedTuple):
    """What `predict` writes beside the prediction."""

    proba: bool
    interval: float | None
    reasons: int | None
    label: str | None  # the class that the reasons are about


class _Chunk(NamedTuple):
    values: np.ndarray  # or else the bounds
    chosen: np.ndarray
    ids: pd.Series | None
    reasons: pd.DataFrame  # without columns, unless they are asked for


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


def read_training_rows(
    model: Model, source: str, target: str | None, options: dict[str, Any]
) -> tuple[Any, Any, Any]:
    """The features, labels and weights, in the order in which `fit` would take them."""
    from evoensemble.io._training_table import training_rows  # which `predict` must not wait for

    table = read_for_model(model, source, options, target=target, labelled=True)
    for role in ("weight", "time"):
        if (name := model.roles.get(role)) is not None and name not in table.frame:
            raise InputError(f"{table.name} has no column {name!r}, which was the fit's --{role}")
    rows = training_rows(table, model.roles)
    return input_of(model, rows.X), rows.y, rows.weights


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
    model: Model, source: str, id_column: str | None, options: dict[str, Any], asked: Asked
) -> Iterator[pd.DataFrame]:
    """A `prediction_table` for each chunk."""
    for values, chosen, ids, reasons in _predictions(model, source, id_column, options, asked):
        wanted = values if asked.proba or asked.interval else None
        yield _beside(prediction_table(model.target, chosen, wanted, ids), reasons)


def predict_like(
    model: Model,
    source: str,
    id_column: str | None,
    options: dict[str, Any],
    asked: Asked,
    like: str,
) -> pd.DataFrame:
    """The file's predictions in the layout of a sample submission, and then any reasons."""
    target, key = model.roles.get("target"), id_column or model.roles.get("id")
    sample = read_sample(like, key, target, options.get("encoding"))
    answers = answers_for(
        sample, model.target.classes, target, proba=asked.proba, interval=bool(asked.interval)
    )
    chunks = _predictions(model, source, id_column, options, asked, sample)
    values, chosen, ids, reasons = zip(*chunks, strict=True)
    all_ids = None if ids[0] is None else pd.concat(ids, ignore_index=True)
    rows = sample.rows_for(all_ids, sum(map(len, chosen)), source_name(source))
    table = submission(sample, answers, np.concatenate(values)[rows], np.concatenate(chosen)[rows])
    return _beside(table, pd.concat(reasons).iloc[rows])


def _beside(table: pd.DataFrame, reasons: pd.DataFrame) -> pd.DataFrame:
    names = unique_names([*table.columns, *reasons.columns])[table.shape[1] :]
    return table.assign(**dict(zip(names, reasons.to_numpy().T, strict=True)))


def _predictions(
    model: Model,
    source: str,
    id_column: str | None,
    options: dict[str, Any],
    asked: Asked,
    like: Sample | None = None,
) -> Iterator[_Chunk]:
    """The check is of the whole file: it may be sorted."""
    sample = RowSample(CHECKED_ROWS)
    if is_folder(source):
        from evoensemble.cli._folders import predict_partitions

        def id_among(names: list[str]) -> str | None:
            return _id_among(names, model, id_column, like)

        yield from predict_partitions(
            model, source, id_among, partial(_chunk, model, asked), sample
        )
    else:
        for frame in read_chunks(model, source, id_column, options, like):
            sample.add(X := input_of(model, frame))
            yield _chunk(model, asked, X, frame.get(_id_among(list(frame), model, id_column, like)))
    schema, profile = model.schema, checking(model).profile
    if sample.n_rows and isinstance(schema, Schema) and profile is not None:
        with warnings.catch_warnings(action="ignore"):  # these cells have had their notices
            features = schema.transform(sample.frame, source=False)
        give_notice(profile, schema, sample.frame, features, f"{source_name(source)}: ")


def _id_among(names: list[str], model: Model, given: str | None, like: Sample | None) -> str | None:
    key = find_column(given, names) if given else like.id_among(names) if like else None
    return key or model.roles.get("id")


def _chunk(model: Model, asked: Asked, X: pd.DataFrame, ids: pd.Series | None) -> _Chunk:
    if asked.interval is None:
        values, chosen = model.predict(X, check=False)
    else:
        (_, chosen), values = model.predict_interval(X, asked.interval, check=False)
    return _Chunk(values, chosen, ids, _reasons(model, X, asked))


def _reasons(model: Model, X: pd.DataFrame, asked: Asked) -> pd.DataFrame:
    if asked.reasons is None:
        return pd.DataFrame(index=range(len(X)))
    from evoensemble.inspection._attributions import reasons_for

    return reasons_for(model, X, asked.reasons, asked.label, check=False)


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
