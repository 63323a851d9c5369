"""Files of labels and predictions, as scores to blend and test rows to apply the blend to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._forward import forward_splits
from evoensemble.data._given_scores import GivenScores
from evoensemble.data._score_kinds import implied_sum, kind_of
from evoensemble.data._score_schema import ScoreSchema
from evoensemble.data._score_set import ScoreSet, zero_scores
from evoensemble.data._splits import group_ids
from evoensemble.data._target import match_labels
from evoensemble.data._task import stated_regression
from evoensemble.data._weights import weighted_labels
from evoensemble.data._words import counted, quoted
from evoensemble.io._labels import typed_labels
from evoensemble.io._roles import column_times, role_column, row_weights
from evoensemble.io._target_column import predicts_numbers
from evoensemble.io._training_table import ColumnRoles
from evoensemble.io.predictions._file_names import check_pairs, model_names
from evoensemble.io.predictions._files import Reader, Source
from evoensemble.io.predictions._matching import Order
from evoensemble.io.predictions._model_columns import ModelColumns
from evoensemble.io.predictions._sheets import Sheet, read_label_file
from evoensemble.io.predictions._submission import Sample
from evoensemble.io.predictions._suspects import warn_of_suspects

_TIME_SPLITS = 9


@dataclass(frozen=True)
class Files:
    labels: str | None
    oof: Sequence[str]
    saved: Mapping[str, ScoreSet]  # those of `oof` that `fit` wrote
    test: Sequence[str] = ()
    test_ids: str | None = None


@dataclass(frozen=True, eq=False)
class BlendFiles:
    """All that the files hold, checked before any search."""

    given: GivenScores
    test: dict[str, np.ndarray]  # of shape (rows, classes)
    test_ids: pd.Series | None
    target_name: str | None = None


def read_blend(
    files: Files,
    columns: ColumnRoles,
    read_options: dict[str, Any],
    sample: Sample | None = None,
    *,
    task: str | None = None,
    metric: Any = None,
) -> BlendFiles:
    if files.test:
        check_pairs(files.oof, files.test)
    sheet, rows, design = None, np.arange(0), None
    numeric = stated_regression(task, metric)
    for path, saved in files.saved.items():
        if numeric not in (None, saved.target.numeric):
            other = "regression" if numeric else "classification"
            raise InputError(f"{path} holds scores for {saved.target.task}, not for {other}")
        numeric, task = saved.target.numeric, saved.target.task
    if files.labels is not None:
        groups = [columns.group] if columns.group else []
        sheet = read_label_file(
            files.labels, columns.target, columns.id, groups, numeric, **read_options
        )
        rows, design = _design(sheet, columns, task, metric)
    elif len(files.saved) < len(files.oof) or columns.weight or columns.group or columns.time:
        raise InputError("name the file that holds the true labels with --labels")
    if files.saved:
        design = _saved_design(files.saved, design, None if sheet is None else sheet.take(rows))
    assert design is not None
    if not (target := design.target).numeric:
        kind = object if isinstance(design.classes[0], str) else None
        given = np.array(design.classes, kind)[design.y]
        target = weighted_labels(given, len(design), design.weights)[0]
    roles = (columns.id, columns.weight, columns.group, columns.time)
    reader = Reader(target, columns.id, tuple(filter(None, roles)), read_options)
    sources, scored = [], design.scored
    order = None if sheet is None else Order(sheet)
    for path in files.oof:
        if path in files.saved:
            saved = files.saved[path]
            models = [ModelColumns(name, ()) for name in saved.names]
            kept = saved.scores if scored.all() else saved.scores.compress(scored, axis=2)
            if saved.numeric_target != design.numeric_target:  # standardised by other figures
                kept = target.standardised(saved.in_own_units())[..., scored].astype(np.float32)
            sources.append(Source(path, models, kept, is_saved=True))
        elif sheet is not None and order is not None:
            sources.append(reader.out_of_fold(path, sheet, rows[scored], design.y[scored], order))
    if len(files.oof) > 1 and files.labels in files.oof:
        notify(f"{files.labels} is among the --oof files, so its numbers are read as scores")
    names = model_names(sources)
    tests, ids = list[np.ndarray](), None
    if files.test:
        tests, ids = reader.tests(files.test, sources, files.test_ids, sample)
    scores = _gathered(design.take(np.flatnonzero(scored)), sources, names, files.saved)
    origins = [source for source in sources for _ in source.models]
    described = {
        name: source.path if len(source.models) == 1 else f"{name!r} in {source.path}"
        for name, source in zip(names, origins, strict=True)
        if not source.is_saved
    }
    warn_of_suspects(scores, described)
    test = {name: values.T for name, values in zip(names, tests, strict=bool(tests))}
    pairs = zip(scores.names, scores.scores, strict=True)
    sums = {name: implied_sum(values) for name, values in pairs if len(values) == 2}
    name = sheet.table.target if sheet is not None and sheet.named else None
    return BlendFiles(GivenScores(ScoreSchema(scores.names), scores, target, sums), test, ids, name)


def _gathered(
    design: ScoreSet, sources: list[Source], names: list[str], saved: Mapping[str, ScoreSet]
) -> ScoreSet:
    """Moves the sources' scores into one array, and lets go of each file's in turn."""
    kinds: list[str] = []
    for source in sources:
        if design.target.numeric:
            kinds += ["number"] * len(source.scores)
        else:
            kinds += saved[source.path].kinds if source.is_saved else map(kind_of, source.scores)
    stacked, start = sources[0].scores, 0
    if len(sources) > 1:
        stacked = zero_scores(len(names), design.n_outputs, len(design))
        for index, source in enumerate(sources):
            own = stacked[start : (start := start + len(source.scores))]
            own[:] = source.scores
            sources[index] = replace(source, scores=own)
    return replace(design, scores=stacked, names=tuple(names), kinds=tuple(kinds))


def _design(
    whole: Sheet, columns: ColumnRoles, task: str | None, metric: Any
) -> tuple[np.ndarray, ScoreSet]:
    """The labelled rows, in time order if there is one, and all about them but their scores."""
    assert whole.table.labels is not None
    known = whole.table.labels.notna().to_numpy()
    if not known.all():
        notify(
            f"{whole.name}: left out {counted(int((~known).sum()), 'row')} with no label, the "
            f"first on {whole.place(int(known.argmin()))}"
        )
    rows = np.flatnonzero(known)
    folds = np.zeros(len(rows), np.int32)  # a single fold is divided later
    if columns.time:
        table = whole.take(rows).table
        times = column_times(table, role_column(table, columns.time, "time"))
        order = np.argsort(times, kind="stable")
        rows = rows[order]
        for fold, (_, test) in enumerate(forward_splits(times[order], _TIME_SPLITS, None), 1):
            folds[test] = fold
    table = whole.take(rows).table
    column = role_column(table, columns.weight, "weight") if columns.weight else None
    weights, groups = row_weights(table, column), None
    if columns.group:
        values = table.frame[role_column(table, columns.group, "group")].to_numpy()
        groups = group_ids(values, len(rows))
    numeric = predicts_numbers(table, task, metric)
    try:
        labels = weighted_labels(typed_labels(table.labels), len(rows), weights, numeric=numeric)
    except InputError as error:
        raise InputError(f"{whole.name}: {error}") from None
    return rows, ScoreSet.without_learners(*labels, folds, groups, bool(columns.time))


def _saved_design(
    saved: Mapping[str, ScoreSet], asked: ScoreSet | None, labels: Sheet | None
) -> ScoreSet:
    """The folds, groups, weights and order of the fits, which must agree with all else."""
    first, design = next(iter(saved.items()))
    folds, reweighted = design.folds, asked is not None and asked.weights is not None
    for path, other in saved.items():
        parts = ["classes", "y", "groups", "ordered", *([] if reweighted else ["weights"])]
        for part in parts:
            if not np.array_equal(getattr(design, part), getattr(other, part)):
                what = {"y": "labels", "ordered": "time order"}.get(part, part)
                raise InputError(f"{first} and {path} come from fits that differ in their {what}")
        folds = np.where(other.scored, folds, np.int32(-1))
    if asked is not None and labels is not None:
        _check_labels(first, design, asked, labels)
        design = replace(design, weights=asked.weights if reweighted else design.weights)
    if not (folds >= 0).any():
        raise InputError(f"no row has a score in all of {listing(saved)}")
    empty = design.scores[:0]
    spent = [each.chose_pool for each in saved.values() if each.chose_pool is not None]
    design = replace(design, fit_seconds=None, predict_seconds=None, costs=None)
    return replace(
        design, scores=empty, folds=folds, chose_pool=np.any(spent, 0) if spent else None
    )


def _check_labels(path: str, saved: ScoreSet, asked: ScoreSet, labels: Sheet) -> None:
    """Saved scores have no ids, so their labels are what shows that the rows are the same."""
    advice = "give the table that was fitted" + ", and the same --time" * saved.ordered
    if len(saved) != len(asked):
        raise InputError(
            f"{path} has {counted(len(saved), 'row')}, but {labels.name} has {len(asked):,} with a "
            f"label; {advice}"
        )
    if asked.ordered and not saved.ordered:
        raise InputError(f"{path} comes from a fit without --time, so later rows informed it")
    if asked.groups is not None and not np.array_equal(asked.groups, saved.groups):  # type: ignore[arg-type]
        raise InputError(f"{path} comes from a fit without this --group, so it splits the groups")
    if saved.numeric_target is not None:  # a text file may have lost the last digit
        differs = np.abs(asked.y - saved.y) > 1e-6 * saved.numeric_target.scale
    else:
        codes = match_labels(list(asked.classes), np.array(saved.classes, object))
        differs = codes[asked.y] != saved.y
    if differs.any():
        row = int(differs.argmax())
        here, there = (quoted(each.target.decode(each.y[row])) for each in (asked, saved))
        raise labels.fault(row, f"the label is {here}, but {path} has {there}; {advice}")
