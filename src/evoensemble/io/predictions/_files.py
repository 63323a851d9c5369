"""Out-of-fold and test files as checked, aligned scores for each model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._numbers import is_number
from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.data._score_kinds import implied_sum
from evoensemble.data._score_set import zero_scores
from evoensemble.data._words import counted, match_names, name_key
from evoensemble.formula._inputs import checked_numbers, checked_scores, for_every_class
from evoensemble.io._table import RawTable
from evoensemble.io.predictions._checks import check_alike, check_filled
from evoensemble.io.predictions._class_names import ClassNames, telling_words
from evoensemble.io.predictions._matching import (
    Order,
    check_unconfirmed,
    is_id_name,
    is_index_name,
    is_whole,
    key_columns,
    rows_by_id,
)
from evoensemble.io.predictions._model_columns import ModelColumns, Scores, find_models
from evoensemble.io.predictions._number_columns import (
    keys_beside_numbers,
    number_models,
    target_copies,
)
from evoensemble.io.predictions._score_columns import label_copies, read_scores, score_columns
from evoensemble.io.predictions._sheets import Sheet, read_predictions
from evoensemble.io.predictions._submission import Sample
from evoensemble.io.predictions._winners import find_winners, winner_scores


@dataclass(frozen=True, eq=False)
class Source:
    """One file's models, and what its test file must look like."""

    path: str
    models: list[ModelColumns]
    scores: np.ndarray  # float32 (models, classes, rows); a number is one class, standardised
    named: bool = True
    header: tuple[str, ...] = ()
    bare: bool = False  # a table without a header
    is_saved: bool = False  # by `fit`, which keeps the learners' names


@dataclass(frozen=True, eq=False)
class Reader:
    target: AnyTarget
    id_column: str | None
    roles: tuple[str, ...]  # the columns that are not scores, whatever they hold
    options: dict[str, Any]

    @property
    def classes(self) -> np.ndarray:
        return self.target.classes

    def out_of_fold(
        self, path: str, labels: Sheet, rows: np.ndarray, y: np.ndarray, order: Order
    ) -> Source:
        """The scores for these rows of the labels file, whose classes or numbers are `y`."""
        names = ClassNames(self.classes)
        whole = read_predictions(
            path,
            self.id_column,
            lambda cells, table: _is_header(cells, table, names, len(labels)),
            labels,
            exact=self.target.numeric,
            **self.options,
        )
        keys, unconfirmed = self._keys(whole, () if path == labels.name else labels.table.frame), []
        if whole.ids is not None:
            sheet = whole.take(rows_by_id(whole, labels, rows), consume=True)
        else:
            unconfirmed, sheet = order.check(whole, keys), whole.take(rows)
            if self.id_column is not None:
                notify(f"arrays have no ids, so their rows must be in the order of {labels.name}")
        if isinstance(self.target, NumericTarget):
            copies = target_copies(sheet, labels.take(rows), self.target, y)
        else:
            copies = label_copies(sheet, labels.take(rows), self.classes, y)
        for name in () if copies else unconfirmed:
            check_unconfirmed(whole, keys[name], labels)
        models, scores = self._models(sheet, keys, copies, y)
        arrays = zero_scores(len(models), self.target.n_outputs, len(rows))
        for model, array in zip(models, arrays, strict=True):
            array[:] = self.target.standardised(self._stacked(sheet, model, scores, None))
            if not self.target.numeric:
                check_filled(sheet, model, array)
        bare = not sheet.named and not sheet.is_array
        return Source(path, models, arrays, sheet.named, tuple(sheet.table.frame), bare)

    def tests(
        self,
        paths: Sequence[str],
        sources: Sequence[Source],
        id_file: str | None,
        sample: Sample | None = None,
    ) -> tuple[list[np.ndarray], pd.Series | None]:
        """Each model's test scores, and the ids, in the order of the first file that has ids.

        For a `sample` submission, ids that no --id names will do.
        """
        reference = None
        if id_file is not None:
            reference = read_predictions(id_file, self.id_column, _names_an_id, **self.options)
            if reference.ids is None:
                raise InputError(f"{id_file} has no column {self.id_column!r}")
        arrays, unmatched, reordered = [], list[Sheet](), None
        order, unused_ids = None, dict[str, pd.Series]()
        for path, source in zip(paths, sources, strict=True):
            sheet = self._test_sheet(path, source, reference)
            wanted = {column for model in source.models for column in model.columns}
            keys = self._keys(sheet, (), wanted if sheet.named == source.named else ())
            unused_ids = keys | unused_ids
            if sheet.ids is None:
                if not keys:
                    sheet.refuse_empty_line()
                order = order or Order(sheet)
                order.check(sheet, keys)
                unmatched = unmatched or [sheet]
            elif reference is None:
                reference = sheet
            else:
                rows = rows_by_id(sheet, reference, np.arange(len(reference)))
                reordered = path if (np.diff(rows) < 0).any() else reordered
                sheet = sheet.take(rows, consume=True)
            arrays += self._test_scores(sheet, list(keys), source, sources)
        if reference is None:
            unused_id = next(filter(is_id_name, unused_ids), None)
            if sample is not None:
                return arrays, unused_ids.get(sample.id_among(list(unused_ids)) or unused_id or "")
            if self.id_column is not None:
                notify("no test file has ids, so the output has none; --test-ids FILE adds them")
            elif unused_id is not None:
                notify(
                    f"the test rows' ids in {unused_id!r} are left out of the output; name the "
                    "column in --id to keep them"
                )
            return arrays, None
        for sheet in unmatched:
            Order(reference).check(sheet, {})
            if reordered and id_file is None:
                raise InputError(
                    f"{sheet.name} has no ids, and {reference.name} and {reordered} differ in "
                    "their order; name a file with its rows' ids in --test-ids"
                )
            notify(f"test arrays have no ids, so they must be in the order of {reference.name}")
        return arrays, reference.ids

    def _keys(
        self, sheet: Sheet, others: Collection[str], models: Collection[str] = ()
    ) -> dict[str, pd.Series]:
        if isinstance(self.target, NumericTarget):
            return keys_beside_numbers(sheet, self.target, others, models)
        return key_columns(sheet)

    def _test_sheet(self, path: str, source: Source, like: Sheet | None) -> Sheet:
        def is_header(cells: list[str], table: RawTable) -> bool:
            known = set(cells) <= set(source.header) and source.named
            return known or _is_header(cells, table, ClassNames(self.classes), None, source.bare)

        exact = self.target.numeric
        return read_predictions(path, self.id_column, is_header, like, exact=exact, **self.options)

    def _test_scores(
        self, sheet: Sheet, keys: list[str], source: Source, sources: Sequence[Source]
    ) -> list[np.ndarray]:
        header = tuple(sheet.table.frame)
        wanted = [column for model in source.models for column in model.columns]
        alike = header == source.header or (sheet.named and source.named and bool(wanted))
        labels = [model.winner.label for model in source.models if model.winner]
        alike = alike and set(wanted) <= set(header)
        if alike and (absent := [label for label in labels if label not in header]):
            raise InputError(
                f"{sheet.name} lacks {listing(absent)}, the class that {listing(wanted)} scores in "
                f"{source.path}"
            )
        if alike and (labels or set(header) <= {*source.header, *keys}):
            models, scores = source.models, read_scores(sheet, wanted)
        else:
            # What the out-of-fold file left out, such as the labels, is often blank here.
            unused = [
                name
                for name in header
                if sheet.named
                and name in source.header
                and name not in wanted
                and (
                    alike or sheet.table.frame[name].isna().all()
                    if self.target.numeric
                    else is_whole(
                        pd.to_numeric(sheet.table.frame[name], "coerce").dropna().to_numpy(float)
                    )
                )
            ]
            found, scores = self._models(sheet, keys, unused, None)
            models = _paired(sheet, found, source)
            _refuse_anothers(sheet, models, source, sources)
        arrays = []
        for model, known in zip(models, source.scores, strict=True):
            arrays.append(self._stacked(sheet, model, scores, known))
            if isinstance(self.target, NumericTarget):
                known = self.target.restored(known)
            else:
                check_filled(sheet, model, arrays[-1])
            check_alike(sheet, model, arrays[-1], source.path, known)
        return arrays

    def _models(
        self, sheet: Sheet, keys: Collection[str], copies: list[str], y: np.ndarray | None
    ) -> tuple[list[ModelColumns], Scores]:
        names, numeric = ClassNames(self.classes), self.target.numeric
        winners = [] if numeric else find_winners(sheet, (*self.roles, *keys), copies, names, y)
        if winners:
            return winners, read_scores(sheet, [model.columns[0] for model in winners])
        columns = score_columns(sheet, keys, (*self.roles, *copies), numeric=numeric)
        scores = read_scores(sheet, columns)
        models = number_models(sheet, scores) if numeric else find_models(sheet, scores, names, y)
        return models, scores

    def _stacked(
        self, sheet: Sheet, model: ModelColumns, scores: Scores, known: np.ndarray | None
    ) -> np.ndarray:
        if model.winner is not None:
            return winner_scores(sheet, model, scores, len(self.classes))
        given = np.array([scores[column] for column in model.columns])
        if self.target.numeric:
            return checked_numbers(model.name, given.T)
        values = checked_scores(model.name, given.T, None)
        if len(values) > 1:
            return values
        both = for_every_class(
            model.name, values, 2, implied_sum(values if known is None else known)
        )
        return both if model.side else both[::-1]


def _names_an_id(cells: list[str], table: RawTable) -> bool:
    return any(map(is_id_name, cells))


def _is_header(
    cells: list[str], table: RawTable, classes: ClassNames, n_rows: int | None, bare: bool = False
) -> bool:
    """Whether a first row such as `0,1` names the classes, or is one row's probabilities.

    A test file has no `n_rows` to go by; `bare` says that its out-of-fold file has no header.
    """
    numbers = [cell for cell in cells if is_number(cell)]
    codes = [classes.find(cell) for cell in numbers]
    counting = numbers == [str(code) for code in range(len(numbers))]
    if any(map(is_id_name, cells)):
        return True
    if not numbers or not (counting or (min(codes) >= 0 and len(set(codes)) == len(codes))):
        return False
    if is_index_name(cells[0]) or (n_rows is not None and len(table.frame) == n_rows + 1):
        return True
    columns = table.frame.iloc[1:, [cells.index(cell) for cell in numbers]]
    below = columns.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if (below == np.floor(below)).all(axis=1).any() and len(numbers) == len(cells):
        return False  # other rows are whole numbers too
    if n_rows is not None and len(table.frame) != n_rows:
        return True
    if any("." in cell for cell in numbers) and not any("." in each for each in classes.labels):
        return False
    if n_rows is None and not bare:
        notify(f"{table.name}: line {table.lines[0]} ({listing(cells)}) is read as the header")
        return True
    raise InputError(
        f"line {table.lines[0]} ({listing(cells)}) could be a header or a row of scores; give the "
        "columns names such as proba_1, or set --header"
    )


def _paired(sheet: Sheet, found: list[ModelColumns], source: Source) -> list[ModelColumns]:
    """The test file's models, in the order of the out-of-fold file's."""
    known = source.models
    if len(found) == len(known) and (len(known) == 1 or not (sheet.named or source.named)):
        models = found
    else:
        keys = [["_".join(telling_words(m.name)) for m in each] for each in (known, found)]
        places = [place for place in match_names(*keys) if place is not None]
        if not len(set(places)) == len(known) == len(found) or sheet.named != source.named:
            raise InputError(
                f"{sheet.name} holds {_described(found)}, but {source.path} holds "
                f"{_described(known)}; a test file needs the same models, under the same names"
            )
        models = [found[place] for place in places]
    paired = []
    for model, twin in zip(models, known, strict=True):
        if model.side is None and name_key("".join(telling_words(model.name))) == name_key(
            "".join(telling_words(twin.name))
        ):
            model = replace(model, side=twin.side if len(twin.columns) == 1 else None)
        one_sided = len(model.columns) == 1 and model.winner is None
        if model.side is None or (one_sided and model.side != twin.side):
            raise InputError(
                f"{sheet.name}: {model.columns[0]!r} may not score the same class as "
                f"{listing(twin.columns or [twin.name])} in {source.path}; name the columns alike"
            )
        by_position = not sheet.named or all(column.isdigit() for column in model.columns)
        in_file = [column for column in source.header if column in twin.columns]
        if by_position and set(model.columns) != set(in_file) and in_file != list(twin.columns):
            raise InputError(
                f"{sheet.name} does not name its classes, and {source.path} has them in the order "
                f"{listing(in_file)}, which is not the sorted one; name the columns alike"
            )
        paired.append(model)
    return paired


def _refuse_anothers(
    sheet: Sheet, models: list[ModelColumns], source: Source, sources: Sequence[Source]
) -> None:
    """Columns that are named for the model of another out-of-fold file."""
    for model, twin in zip(models, source.models, strict=True):
        words = telling_words(model.name)
        if not sheet.named or not words or words == telling_words(twin.name):
            continue
        for other in sources:
            if other is not source and any(telling_words(m.name) == words for m in other.models):
                raise InputError(
                    f"{sheet.name} is paired with {source.path}, but holds {model.name!r} like "
                    f"{other.path}; give the test files in the order of the out-of-fold files"
                )


def _described(models: list[ModelColumns]) -> str:
    names = [model.name for model in models if model.name]
    return counted(len(models), "model") + (f" ({listing(names)})" if names else "")
