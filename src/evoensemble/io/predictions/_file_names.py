"""What the names of prediction files say: each model's name, and which files belong together."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from evoensemble._errors import InputError, notify
from evoensemble.data._words import counted, unique_names
from evoensemble.io.predictions._class_names import telling_words
from evoensemble.io.predictions._files import Source

_DECIMAL = re.compile(r"\d\.\d+")
_SUFFIX = re.compile(r"(?<=.)(\.[a-z]+)?(\.(gz|bz2|xz|zip))?$", re.I)


def model_names(sources: Sequence[Source]) -> list[str]:
    """A file's stem, or in a wide file the columns' names; longer only where two would clash."""
    stems = [_stem(source.path) for source in sources]
    for depth in (1, 2):
        counts = Counter(stems)
        stems = [
            "_".join([*PurePath(source.path).parent.parts[-depth:], _stem(source.path)])
            if counts[stem] > 1
            else stem
            for source, stem in zip(sources, stems, strict=True)
        ]
    choices = []
    for source, stem in zip(sources, stems, strict=True):
        for model in source.models:
            if (len(source.models) == 1 and not source.is_saved) or not model.name:
                choices.append((stem, stem))
            else:
                long = f"{stem}_{model.name}"
                choices.append((model.name if source.named else long, long))
    counts = Counter(short for short, _ in choices)
    return unique_names(short if counts[short] == 1 else long for short, long in choices)


def check_pairs(oof: Sequence[str], test: Sequence[str]) -> None:
    """Refuse test files whose number or names show that they do not follow the others."""
    if len(test) != len(oof):
        raise InputError(
            f"there are {counted(len(oof), 'out-of-fold file')} and "
            f"{counted(len(test), 'test file')}; give one test file for each, in the same order"
        )
    # A number on both sides is a setting; one on a single side is likely a score.
    settings = set(_DECIMAL.findall(" ".join(oof))) & set(_DECIMAL.findall(" ".join(test)))
    known, astray, certain = _own_words(oof, settings), [], False
    for index, words in enumerate(_own_words(test, settings)):
        likeness = [len(words & each) / max(len(words | each), 1) for each in known]
        if max(likeness) > likeness[index]:
            certain |= max(likeness) == 1
            astray.append(
                f"{test[index]} is paired with {oof[index]}, but is named like "
                f"{oof[int(np.argmax(likeness))]}"
            )
    if certain or len(astray) > 1:
        raise InputError(f"{astray[0]}; give the test files in the order of the out-of-fold files")
    for doubt in astray:
        notify(doubt)


def _own_words(paths: Sequence[str], settings: set[str]) -> list[set[str]]:
    """The words of each path that set it apart from the others."""
    words = [
        {*telling_words(_DECIMAL.sub("", text)), *settings.intersection(_DECIMAL.findall(text))}
        for text in (_SUFFIX.sub("", path, 1).lower() for path in paths)
    ]
    shared = set.intersection(*words)
    return [each - shared for each in words]


def _stem(path: str) -> str:
    return "stdin" if path == "-" else _SUFFIX.sub("", PurePath(path).name, 1)
