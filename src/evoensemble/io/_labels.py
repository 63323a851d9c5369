"""A file's target column, as labels that print the way the user wrote them."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from evoensemble._compat import is_text, text_array
from evoensemble._errors import listing
from evoensemble.data._inputs import distinct, spread
from evoensemble.data._numbers import INTEGER, is_number
from evoensemble.data._words import MISSING_MARKS, MISSING_WORDS, usual_spellings
from evoensemble.io._places import is_among_places

_WHOLE_FLOAT = re.compile(r"(0|-?[1-9][0-9]{0,14})\.0")


def read_labels(
    column: pd.Series, notes: list[str], classes: Collection[str] | None = None
) -> pd.Series:
    """Mark unlabelled rows as missing, and give each class one spelling.

    A fitted model's `classes`, as text, settle whether NA is one of them.
    """
    if not is_text(column):
        return column
    found = column.value_counts(sort=False)
    words, counts = found.index.tolist(), found.to_numpy()
    absent = {word for word in words if word.lower() in MISSING_MARKS}
    doubtful = [word for word in words if word.lower() in MISSING_WORDS | {"none"}]
    doubtful = [word for word in doubtful if word not in absent]
    plain = [word for word in words if word not in absent and word not in doubtful]
    for word in doubtful:
        count = counts[words.index(word)]
        if _is_class(word, count / len(column), plain) if classes is None else word in classes:
            if classes is None and word.lower() != "none":
                notes.append(
                    f"the label {word!r} is kept as a class; empty its cells if it means no label"
                )
        elif classes is None or word.lower() != "none":
            absent.add(word)
            notes.append(f"the label {word!r} is taken as missing; rename it if it is a class")
    usual, apart = (words, []) if classes is not None else usual_spellings(words, counts.tolist())
    if apart := [word for word in apart if word not in absent]:
        notes.append(f"the labels {listing(apart)} differ only in letter case, and are kept apart")
    pairs = list(zip(words, usual, strict=True))
    if merged := [(word, best) for word, best in pairs if word != best and word not in absent]:
        shown = ", ".join(f"{word!r} as {best!r}" for word, best in merged[:5])
        notes.append(f"labels that differ only in case, spacing or .0 are one class: read {shown}")
    if not absent and not merged:
        return column
    cells = text_array([None if word in absent else best for word, best in pairs])
    return pd.Series(cells.take(found.index.get_indexer(column), allow_fill=True), name=column.name)


def _is_class(word: str, share: float, others: list[str]) -> bool:
    if word.lower() == "none":
        return not others or not all(map(is_number, others))
    if others and all(is_number(other) or other.lower() in ("true", "false") for other in others):
        return False
    if is_among_places(word, others):
        return True
    return share >= 0.1 or all(len(other) == 2 and other.isupper() for other in others)


def typed_labels(labels: pd.Series) -> pd.Series:
    """Numbers or booleans, where they print exactly as the text did. No label may be missing."""
    if not is_text(labels):
        return labels
    if labels.iloc[0][0] not in "-0123456789TF":
        return labels
    codes, words = distinct(labels, str(labels.name))
    if all(map(INTEGER.fullmatch, words)):
        return pd.Series(spread([int(word) for word in words], codes, 0), name=labels.name)
    if all(map(_WHOLE_FLOAT.fullmatch, words)):
        return pd.Series(np.array(words, float)[codes], name=labels.name)
    if set(words) <= {"True", "False"}:
        return labels == "True"
    return labels
