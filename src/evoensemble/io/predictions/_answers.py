"""What each column of a sample submission asks for: labels, which probability, or a number."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._numbers import may_be_numbers, parse_number
from evoensemble.data._words import (
    TRUTH_PAIRS,
    TRUTHS,
    Vocabulary,
    as_text,
    fold,
    match_names,
    name_key,
)
from evoensemble.io.predictions._class_names import ClassNames
from evoensemble.io.predictions._submission import Sample

# From the probabilities, of shape (rows, classes), and the chosen classes to a column.
# For a number: from its bounds, of shape (rows, 2), and the predictions.
Answer = Callable[[np.ndarray, np.ndarray], np.ndarray]

_PROBABILITY = re.compile(r"prob(?!lem)|score|confidence|likelihood|^p$")
_OF_WINNER = re.compile(r"confidence|^predictionscore$")
_LABEL = re.compile(r"label|class|category")
_BOUNDS = (re.compile(r"lower|^(lo|low|lwr)$"), re.compile(r"upper|^(hi|high|upr)$"))
_PREDICTION = re.compile(r"pred|forecast|expected|target|^y(hat)?$")


def answers_for(
    sample: Sample, classes: np.ndarray, target: str | None, *, proba: bool, interval: bool = False
) -> dict[str, Answer]:
    """`proba` asks for probabilities where the sample could hold either. A number has no class."""
    if not len(classes):
        return _number_answers(sample, target, interval)
    names = ClassNames(classes)
    answers = {name: _column(code) for name, code in _class_columns(sample, names).items()}
    values = {name: _values(sample.frame[name]) for name in sample.columns if name not in answers}
    kinds = {name: _kind(name, words, names, proba) for name, words in values.items()}
    labels = _one(sample, [name for name in kinds if kinds[name] in ("label", "either")], target)
    scores = _one(sample, [name for name in kinds if kinds[name] == "probability"], target)
    if labels is not None:
        spelled = _spelled(classes, values[labels])
        answers[labels] = lambda _, chosen: spelled[chosen]
        if kinds[labels] == "either" and len(answers) == 1 and scores is None:
            notify(f"{sample.name}: {labels!r} gets labels; for probabilities, pass --proba")
    if scores is not None:
        of_winner = _OF_WINNER.search(name_key(scores)) or len(classes) > 2
        if labels is not None and of_winner:
            notify(f"{sample.name}: {scores!r} gets the probability of the class in {labels!r}")
            answers[scores] = lambda given, chosen: given[np.arange(len(given)), chosen]
        elif len(classes) == 2:
            answers[scores] = _column(_scored_class(sample, scores, names))
    if not answers:
        seen = [word for words in values.values() for word in words]
        held = f"holds {listing(seen, 3)}" if seen else "is empty"
        raise InputError(
            f"{sample.name}: cannot tell what to write in {listing(sample.columns)}, which {held}; "
            f"it needs labels among {listing(names.labels)}, a column named for each of those, or "
            "for two classes a probability such as 0.5"
        )
    if proba and list(answers) == [labels]:
        raise InputError(f"{sample.name} holds labels in {labels!r}; leave out --proba")
    return answers


def submission(
    sample: Sample, answers: dict[str, Answer], probabilities: np.ndarray, chosen: np.ndarray
) -> pd.DataFrame:
    """The predictions' rows are in the sample's order already."""
    return sample.filled({name: answer(probabilities, chosen) for name, answer in answers.items()})


def _number_answers(sample: Sample, target: str | None, interval: bool) -> dict[str, Answer]:
    place = match_names([target], sample.columns)[0] if target else None
    own = None if place is None else sample.columns[place]
    others = [name for name in sample.columns if name != own]
    sides = [[name for name in others if side.search(name_key(name))] for side in _BOUNDS]
    answers = {}
    if len(sides[0]) == len(sides[1]) == 1 and sides[0] != sides[1]:
        answers = {names[0]: _column(side) for side, names in enumerate(sides)}
    if answers and not interval:
        raise InputError(
            f"{sample.name} asks for bounds in {listing(answers)}, which predict --interval gives"
        )
    if interval and not answers:
        raise InputError(f"{sample.name} has no columns 'lower' and 'upper'; leave out --interval")
    if own is None:
        free = [name for name in others if name not in answers]
        fitting = [name for name in free if may_be_numbers(_values(sample.frame[name]))] or free
        own = _one(
            sample,
            [n for n in fitting if _PREDICTION.search(name_key(n))] or fitting,
            None,
            of_classes=False,
        )
    if own is not None:
        answers[own] = lambda _, predicted: predicted
    if not answers:
        raise InputError(f"{sample.name} has no column for the prediction")
    return answers


def _column(code: int) -> Answer:
    return lambda values, _: values[:, code]


def _values(column: pd.Series) -> list[str]:
    return [str(value) for value in column.dropna().unique()]


def _class_columns(sample: Sample, classes: ClassNames) -> dict[str, int]:
    """Those whose names differ only in the class."""
    numbered = ClassNames(range(len(classes)))
    may_be_numbered = all(classes.find(label) < 0 for label in numbered.labels)
    for naming in (classes, numbered)[: 1 + may_be_numbered]:
        patterns: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for name in sample.columns:
            for reading in naming.readings(name):
                patterns[reading.before, reading.after].setdefault(reading.code, name)
        (before, after), found = max(
            patterns.items(), key=lambda item: len(item[1]), default=(("", ""), {})
        )
        if len(found) < 2:
            continue
        if absent := [label for code, label in enumerate(classes.labels) if code not in found]:
            raise InputError(f"{sample.name} has no column for the class {listing(absent)}")
        for name in (name for name in sample.columns if name not in found.values()):
            fits = name.startswith(before) and name.endswith(after)
            words = _values(sample.frame[name])
            is_answer = _LABEL.search(name_key(name)) or "pred" in name_key(name)
            if fits and _are_shares(words) and (before or after or not is_answer):
                raise InputError(
                    f"{sample.name}: {name!r} is none of the classes {listing(classes.labels)}"
                )
        if naming is numbered:
            notify(f"numbered columns get the classes in order: {listing(classes.labels)}")
        return {name: code for code, name in found.items()}
    return {}


def _are_shares(words: list[str]) -> bool:
    numbers = (parse_number(word.replace(",", "."), ".")[0] for word in words)
    return all(0 <= number <= 1 for number in numbers)


def _kind(name: str, words: list[str], classes: ClassNames, proba: bool) -> str | None:
    """One of label, probability and either; None for a column that is no prediction."""
    key, binary = name_key(name), len(classes) == 2
    are_classes = all(classes.find(word) >= 0 for word in words[:1000])
    are_classes |= _truths(classes.labels) is not None and all(fold(w) in TRUTHS for w in words)
    if not _are_shares(words):
        # A placeholder that is no class, such as -1, says less than the column's name.
        return "label" if are_classes or (len(words) == 1 and _LABEL.search(key)) else None
    if not are_classes or _PROBABILITY.search(key):
        if not binary and not _PROBABILITY.search(key) and all(map(str.isdigit, words)):
            return "label" if len(words) == 1 else None
        if _LABEL.search(key) and words in (["0"], ["1"]) and not proba:
            return "either"
        is_coded = set(words) == {"0", "1"} and not _PROBABILITY.search(key) and not proba
        return None if is_coded and not classes.readings(name) else "probability"
    if not binary:
        return "label"
    named = any(not reading.by_number for reading in classes.readings(name))
    if proba or named or (len(words) == 1 and not words[0].isdigit()):
        return "probability"
    if words or _LABEL.search(key):
        return "label" if len(words) > 1 else "either"
    return None


def _one(
    sample: Sample, names: list[str], target: str | None, *, of_classes: bool = True
) -> str | None:
    if len(names) < 2:
        return next(iter(names), None)
    if target and (place := match_names([target], names)[0]) is not None:
        return names[place]
    raise InputError(
        f"{sample.name}: cannot tell which of {listing(names)} is for the prediction; name one "
        "column for the target" + ", or one for each class" * of_classes
    )


def _truths(labels: list[str]) -> list[bool] | None:
    """Each class as true or false, if the two are such as no and yes."""
    truths = [TRUTHS[key] for key in map(fold, labels) if key in TRUTHS]
    return truths if len(labels) == len(set(truths)) == 2 else None


def _spelled(classes: np.ndarray, words: list[str]) -> np.ndarray:
    """The classes as the sample writes them: 1 for True, or YES for yes."""
    labels = list(map(as_text, classes))
    known, truths = Vocabulary(labels, loose=True), _truths(labels)
    seen = {code: word for word in words if (code := known.find(word)) >= 0}
    if all(word == str(classes[code]) for code, word in seen.items()):
        return classes
    if truths is not None and len(seen) == 1:
        ((code, word),) = seen.items()
        other = next(pair for pair in TRUTH_PAIRS if fold(word) in pair)[not truths[code]]
        other = other.title() if word.istitle() else other
        seen[1 - code] = other.upper() if word.isupper() else other
    spelled = np.array([seen.get(code, label) for code, label in enumerate(labels)], object)
    return spelled.astype(int) if set(spelled) == {"0", "1"} else spelled


def _scored_class(sample: Sample, name: str, classes: ClassNames) -> int:
    """The one that the column's name has, or else the true one, or else the second."""
    for reading in classes.readings(name):
        if not reading.model or (not reading.by_number and fold(reading.before) in ("is", "is_")):
            return reading.code
    if (truths := _truths(classes.labels)) is not None:
        return truths.index(True)
    notify(f"{sample.name}: {name!r} gets the probability of {classes.labels[1]!r}")
    return 1
