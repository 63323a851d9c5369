"""Which model, and which class, each column of scores belongs to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._numbers import is_number
from evoensemble.data._words import counted
from evoensemble.io.predictions._class_names import ClassNames, Reading
from evoensemble.io.predictions._matching import is_whole
from evoensemble.io.predictions._sheets import Sheet

Scores = Mapping[str, np.ndarray]

_HUGE = 1e30  # squares of larger scores would overflow
_BLOCK = 2**14


@dataclass(frozen=True)
class Winner:
    """The column of predicted classes, beside one that scores only those."""

    label: str
    codes: dict[str, int]  # the class for each of its values
    scale: int  # the score of a sure prediction


@dataclass(frozen=True)
class ModelColumns:
    name: str  # within its file; empty if the columns give none
    columns: tuple[str, ...]  # in the order of the classes, or one column for two classes
    # The class that a single column scores; None if its name may or may not mean the first.
    side: int | None = 1
    winner: Winner | None = None


def find_models(
    sheet: Sheet, scores: Scores, classes: ClassNames, y: np.ndarray | None
) -> list[ModelColumns]:
    """The file's models. `y` settles whether a name such as model_0 speaks of a class."""
    if not sheet.named:
        return _by_position(sheet, scores, len(classes))
    models = _by_name(scores, classes)
    if not models and all(classes.find(str(code)) < 0 for code in range(len(classes))):
        numbered = _by_name(scores, ClassNames(range(len(classes))))
        models = [each for each in numbered if not each.name or _sum_to_one(scores, each.columns)]
        if models:
            notify(f"numbered columns are read as the classes in order: {listing(classes.labels)}")
    used = {column for model in models for column in model.columns}
    rest = [each for each in scores if each not in used and not _is_highest(scores, each, models)]
    if len(classes) > 2 or any(not model.name for model in models):
        if not models or not all(is_whole(scores[column]) for column in rest):
            raise _mismatch(sheet, rest, classes)
        if rest:
            notify(f"{sheet.name}: left out {listing(rest)}, which name no class")
        return models
    for part in (rest, *pairwise(rest)):
        if len(part) > 1 and _sum_to_one(
            scores, part
        ):  # one model's classes, and not several models
            raise _mismatch(sheet, part, classes)
    models += [_single(sheet, column, scores[column], classes, y) for column in rest]
    return sorted(models, key=lambda model: list(scores).index(model.columns[0]))


def has_every_class(scores: Scores, classes: ClassNames) -> bool:
    """Whether some columns are one model's probabilities, by the classes' names or numbers."""
    namings = (classes, ClassNames(range(len(classes))))
    models = (model for naming in namings for model in _by_name(scores, naming))
    return any(_sum_to_one(scores, model.columns) for model in models)


def _is_highest(scores: Scores, column: str, models: Sequence[ModelColumns]) -> bool:
    """Whether it only repeats the score of the class that some model predicts."""
    heads = ([scores[each][:1000] for each in model.columns] for model in models)
    return any(np.allclose(np.max(head, 0), scores[column][:1000], 0, 0.006) for head in heads)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Zero where either is constant."""
    sums, products = np.zeros(2), np.zeros((2, 2))
    origin = np.array([first[:1], second[:1]], np.float64).clip(-_HUGE, _HUGE)
    for start in range(0, len(first), _BLOCK):
        pair = np.array([each[start : start + _BLOCK] for each in (first, second)], np.float64)
        pair.clip(-_HUGE, _HUGE, out=pair)
        pair -= origin  # so that a large mean costs no digits, and a constant is exactly zero
        sums += pair.sum(axis=1)
        products += np.einsum("in,jn->ij", pair, pair)
    (a, both), (_, b) = products - np.outer(sums, sums) / len(first)
    return float(both / max(np.sqrt(a * b), 1e-300)) if min(a, b) > 0 else 0.0


def _sum_to_one(scores: Scores, columns: Sequence[str]) -> bool:
    """Allows for probabilities rounded to two places, and for percentages."""
    heads = [scores[column][:5000].clip(-_HUGE, _HUGE) for column in columns]
    total = np.sum(heads, axis=0, dtype=np.float64)
    slack = min(0.005 * len(columns), 0.1) + 1e-6
    return any(bool((np.abs(total / unit - 1) <= slack).all()) for unit in (1, 100))


def _are_opposites(scores: Scores, pair: Sequence[str]) -> bool:
    """Two classes of one model fall as each other rises; two models rise together."""
    return _sum_to_one(scores, pair) or correlation(scores[pair[0]], scores[pair[1]]) < -0.5


def _by_name(scores: Scores, classes: ClassNames) -> list[ModelColumns]:
    """Sets of columns whose names differ only in the class, and that cover every class."""
    patterns: dict[tuple[str, str], dict[int, tuple[str, Reading]]] = defaultdict(dict)
    for column in scores:
        for reading in classes.readings(column):
            patterns[reading.before, reading.after].setdefault(reading.code, (column, reading))
    candidates = []
    for found in patterns.values():
        if len(found) < len(classes):
            continue
        columns, reading = tuple(found[code][0] for code in range(len(classes))), found[0][1]
        if len(classes) > 2 or _is_certain(reading) or _are_opposites(scores, columns):
            # m0_1 fits two patterns. Probabilities show which is meant, or else the class is last.
            rank = (not _sum_to_one(scores, columns), len(reading.after), len(reading.before))
            candidates.append((rank, ModelColumns(reading.model, columns)))
    models, used = [], set[str]()
    for _, model in sorted(candidates, key=lambda candidate: candidate[0]):
        if used.isdisjoint(model.columns):
            models.append(model)
            used.update(model.columns)
    position = {column: index for index, column in enumerate(scores)}
    return sorted(models, key=lambda model: min(map(position.__getitem__, model.columns)))


def _is_certain(reading: Reading) -> bool:
    return not reading.by_number and not reading.model


def _single(
    sheet: Sheet, column: str, values: np.ndarray, classes: ClassNames, y: np.ndarray | None
) -> ModelColumns:
    reading = next(iter(classes.readings(column)), None)
    unnamed = reading is None and y is not None and np.mean(y) < 0.6
    if unnamed and 0.5 <= values.min() < values.max() <= 1:
        notify(
            f"{sheet.name}: {column!r} is read as the probability of {classes.labels[1]!r}, but "
            "is never below 0.5; if it scores the predicted class, add a column of those"
        )
    if reading is None or reading.code == 1:
        return ModelColumns(column, (column,))
    if _is_certain(reading):
        return ModelColumns(column, (column,), 0)
    if y is None:
        return ModelColumns(column, (column,), None)
    side = int(correlation(values, y) > 0)
    if side == 0 or not reading.model:
        notify(
            f"{sheet.name}: {column!r} is read as the score of the class "
            f"{classes.labels[side]!r}, with which it rises"
        )
    return ModelColumns(column, (column,), side)


def _by_position(sheet: Sheet, scores: Scores, n_classes: int) -> list[ModelColumns]:
    columns, shape = list(scores), sheet.table.guesses.get("shape", ())
    blocks = [columns[start : start + n_classes] for start in range(0, len(columns), n_classes)]
    if len(shape) == 3:
        whole = shape[2] == n_classes and len(columns) == shape[1] * shape[2]
        singles = shape[2] == 1 and n_classes == 2
    else:
        whole = len(columns) % n_classes == 0 and (
            all(_are_opposites(scores, block) for block in blocks)
            if n_classes == 2
            else len(blocks) == 1 or all(_sum_to_one(scores, block) for block in blocks)
        )
        singles = n_classes == 2 and (len(columns) == 1 or not _sum_to_one(scores, columns))
    if not whole and not singles:
        size = f"the shape {shape}" if shape else f"{counted(len(columns), 'column')} of scores"
        raise InputError(
            f"{sheet.name} has {size}, but there are {n_classes} classes; a model needs a column "
            "for each"
        )
    parts = blocks if whole else [[column] for column in columns]
    return [ModelColumns(f"m{index}", tuple(part)) for index, part in enumerate(parts)]


def _mismatch(sheet: Sheet, columns: Sequence[str], classes: ClassNames) -> InputError:
    codes = [{reading.code for reading in classes.readings(column)} for column in columns]
    named = set().union(*codes)
    absent = [label for code, label in enumerate(classes.labels) if code not in named]
    strange = [column for column, found in zip(columns, codes, strict=True) if not found]
    problems = [f"no class is named in {listing(strange)}"] if strange else []
    if named and absent:
        problems.append(f"a column for {listing(absent)} is missing")
    problem = ", and ".join(problems) or f"{listing(columns)} do not make whole models"
    amounts = not named and len(classes) > 2 and all(map(is_number, classes.labels))
    hint = "; if it predicts a number, pass --task regression" * amounts
    return InputError(
        f"{sheet.name}: {problem}; a model needs a column named for each of the classes "
        f"{listing(classes.labels)}{hint}"
    )
