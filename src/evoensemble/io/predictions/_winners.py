"""Files that hold each row's predicted class and that class's score, not a score for each class."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._inputs import distinct, is_numeric, spread
from evoensemble.data._words import as_text, name_key, quoted
from evoensemble.io.predictions._class_names import ClassNames, telling_words
from evoensemble.io.predictions._matching import is_whole
from evoensemble.io.predictions._model_columns import (
    ModelColumns,
    Scores,
    Winner,
    correlation,
    has_every_class,
)
from evoensemble.io.predictions._score_columns import is_bookkeeping
from evoensemble.io.predictions._sheets import Sheet

_PREDICTED = re.compile(r"predict|pred(?![a-z])|pred(class|label)|yhat|scoredlabel|winner")
_SCORE = re.compile(r"score|conf|prob|certain")
_ROUNDING = 0.011  # of two scores with two places


def find_winners(
    sheet: Sheet,
    taken: Collection[str],
    copies: Collection[str],
    classes: ClassNames,
    y: np.ndarray | None,
) -> list[ModelColumns]:
    """The file's models, if it has this layout. The values decide, and names only break ties.

    One of the `copies` of the true labels counts only if its name calls it a prediction.
    """
    keys = set(map(name_key, taken))
    frame = {
        name: column
        for name, column in sheet.table.frame.items()
        if name_key(name) not in keys and not is_bookkeeping(sheet, name)
    }
    few = {name: column for name, column in frame.items() if _may_be_labels(column, len(classes))}
    few = {name: column for name, column in few.items() if name not in copies or _is_named(name)}
    if not few:
        return []
    numbers = {
        name: column.to_numpy(None if column.dtype.kind == "f" else float, na_value=np.nan)
        for name, column in frame.items()
        if column.dtype.kind == "f" or (is_numeric(column.dtype) and name not in few)
    }
    scales = {name: scale for name, each in numbers.items() if (scale := _scale(each))}
    scales = {name: scale for name, scale in scales.items() if not _names_a_class(name, classes)}
    if not scales or has_every_class(numbers, classes):
        return []
    pairs = {}
    for label, column in few.items():
        if (codes := _class_codes(column, classes, y)) is None:
            continue
        chosen = _chosen(column, codes)
        vouched = _is_named(label) or (y is not None and _beats_chance(chosen, y))
        for score, scale in scales.items():
            alone = numbers.keys() - {label} == {score} and len(few) == 1
            plausible = score != label and (vouched or alone)
            if plausible and _is_winners(numbers[score] / scale, chosen, len(classes), y):
                pairs[label, score] = Winner(label, codes, scale)
    kept = _paired(sheet, list(pairs))
    models = [ModelColumns(pair[1], pair[1:], winner=pairs[pair]) for pair in kept]
    if models and y is not None:
        used = set(copies).union(*kept)
        _explain(sheet, models, [name for name in frame if name not in used], classes)
    return models


def winner_scores(sheet: Sheet, model: ModelColumns, scores: Scores, n_classes: int) -> np.ndarray:
    """Of shape (classes, rows). The other classes share what the predicted one leaves."""
    assert model.winner is not None
    label, name = model.winner.label, model.columns[0]
    column, best = sheet.table.frame[label], scores[name] / model.winner.scale
    chosen = _chosen(column, model.winner.codes)
    if (chosen < 0).any():
        row = int(chosen.argmin())
        raise sheet.fault(row, f"{label!r} is {quoted(column.iloc[row])}, which is no known class")
    if (outside := np.abs(best - 0.5) > 0.5 + _ROUNDING).any():
        raise sheet.fault(
            int(outside.argmax()), f"{name!r} is not between 0 and {model.winner.scale}"
        )
    best = best.clip(0, 1)
    return np.where(np.arange(n_classes)[:, None] == chosen, best, (1 - best) / (n_classes - 1))


def _is_named(label: str) -> bool:
    return bool(_PREDICTED.search(name_key(label)))


def _names_a_class(score: str, classes: ClassNames) -> bool:
    return any(not each.by_number and not each.model for each in classes.readings(score))


def _may_be_labels(column: pd.Series, n_classes: int) -> bool:
    if column.dtype.kind == "f" and not is_whole(np.nan_to_num(column.to_numpy(float)[:100])):
        return False
    with suppress(InputError):  # cells that hold lists
        parts = (column.head(100), column)
        return all(0 < len(distinct(part, "")[1]) <= n_classes for part in parts)
    return False


def _scale(values: np.ndarray) -> int | None:
    """1 for probabilities, and 100 for percentages."""
    known = values[np.isfinite(values)]
    if not len(known) or known.min() <= 0 or known.max() > 100 * (1 + _ROUNDING):
        return None
    return 1 if known.max() <= 1 + _ROUNDING else 100


def _class_codes(
    column: pd.Series, classes: ClassNames, y: np.ndarray | None
) -> dict[str, int] | None:
    """By each spelling. Spark numbers the classes in its own order, which the labels reveal."""
    rows, values = distinct(column, str(column.name))
    words = list(map(as_text, values))
    found = list(map(classes.find, words))
    if min(found) >= 0:
        own = {label: code for code, label in enumerate(classes.labels)}
        return own | dict(zip(words, found, strict=True))
    if y is None:
        return None
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    size = len(classes)
    counts = np.bincount((rows * size + y)[rows >= 0], minlength=len(words) * size)
    best = linear_sum_assignment(counts.reshape(-1, size), maximize=True)[1]
    return dict(zip(words, best.tolist(), strict=True))


def _chosen(column: pd.Series, codes: dict[str, int]) -> np.ndarray:
    rows, values = distinct(column, str(column.name))
    known, order = ClassNames(codes), [*codes.values(), -1]
    return spread([order[known.find(as_text(value))] for value in values], rows, -1)


def _beats_chance(chosen: np.ndarray, y: np.ndarray) -> bool:
    chance = sum(np.mean(chosen == code) * np.mean(y == code) for code in np.unique(chosen))
    return bool(np.mean(chosen == y) - chance > 3 * np.sqrt(chance * (1 - chance) / len(y)))


def _is_winners(best: np.ndarray, chosen: np.ndarray, n_classes: int, y: np.ndarray | None) -> bool:
    known = np.isfinite(best) & (chosen >= 0)
    best, chosen = best[known], chosen[known]
    if not len(best):
        return False
    if n_classes > 2:
        return bool(best.min() >= 1 / n_classes - _ROUNDING)
    first, second = best[chosen == 0], best[chosen == 1]
    if len(first) and len(second):
        # Whatever the threshold, it parts the rows by one class's score, and not by the winner's.
        rises, falls = first.max() <= second.min(), second.max() <= first.min()
        by_chance = min(len(np.unique(first)), len(np.unique(second))) < 5
        parted = (rises or falls) if best.min() < 0.5 else (rises and not by_chance)
        if parted or first.min() + second.min() < 1 - _ROUNDING:
            return False
    elif best.min() < 0.5 - _ROUNDING:
        return False
    if y is None:
        return True
    turned = correlation(np.where(chosen, best, 1 - best), y[known])
    return bool(turned + 3 / np.sqrt(len(best)) >= abs(correlation(best, y[known])))


def _paired(sheet: Sheet, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """One label for each score, among all the pairs that the values allow."""
    pairs = [pair for pair in pairs if _is_named(pair[0])] or pairs
    pairs = [pair for pair in pairs if _SCORE.search(pair[1].lower())] or pairs
    pairs = [(a, b) for a, b in pairs if {*telling_words(a)} & {*telling_words(b)}] or pairs
    labels = list(dict.fromkeys(label for label, _ in pairs))
    scores = [name for name in sheet.table.frame if any(name == score for _, score in pairs)]
    if len(labels) == len(scores) == len(pairs):
        return pairs
    in_order = list(zip(labels, scores, strict=False))
    if len(labels) == len(scores) and set(in_order) <= set(pairs):
        return in_order
    raise InputError(
        f"{sheet.name}: {listing(scores)} may score the class that is predicted in "
        f"{listing(labels)}; keep one column of each kind, or give a probability for each class"
    )


def _explain(
    sheet: Sheet, models: list[ModelColumns], others: list[str], classes: ClassNames
) -> None:
    for model in models:
        assert model.winner is not None
        note = f"{model.columns[0]!r} is read as the score of the class in {model.winner.label!r}"
        for word, code in list(model.winner.codes.items())[:5]:
            if classes.find(word) != code:
                note += f", {word!r} as {classes.labels[code]!r}"
        if len(classes) > 2:
            note += "; the others share the rest, so a column for each class would blend better"
        notify(f"{sheet.name}: {note}")
    if others:
        notify(
            f"{sheet.name}: left out {listing(others)}, beside the predicted class and its score"
        )
