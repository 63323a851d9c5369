"""Finding a class's name inside a column's, as in proba_cat, rf[cat] or cat_rf."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

from evoensemble.data._words import Vocabulary, as_text, fold

_PIECE = re.compile(r"[A-Z]?[a-z]+|[^\W\d_a-z]+|\d+|.", re.S)
_MOST_PIECES = 40
_WORD = re.compile(r"[^\W_]+")
# Words that say what a column or file is, and not which model made it.
_GENERIC = frozenset(
    {"p", "pr", "prob", "probs", "proba", "probas", "probability", "probabilities", "class"}
    | {"pred", "preds", "predict", "predicted", "prediction", "predictions", "score", "scores"}
    | {"oof", "test", "train", "val", "valid", "cv", "sub", "submission", "label", "target", "y"}
)


@dataclass(frozen=True)
class Reading:
    """A header as the text before a class's name, the class, and the text after it."""

    before: str
    code: int
    after: str
    by_number: bool

    @property
    def model(self) -> str:
        return "_".join(telling_words(f"{self.before} {self.after}"))


def telling_words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if word.lower() not in _GENERIC]


class ClassNames:
    def __init__(self, classes: Iterable[Any]) -> None:
        self.labels = [as_text(label) for label in classes]
        self._exact = Vocabulary(self.labels)
        # Libraries rewrite a name's punctuation: Iris-setosa becomes Iris_setosa or Iris.setosa.
        loose = [_letters(label) for label in self.labels]
        counts = Counter(loose)
        self._loose = {key: code for code, key in enumerate(loose) if counts[key] == 1}
        self.find = cache(self._find)

    def __len__(self) -> int:
        return len(self.labels)

    def _find(self, text: str) -> int:
        code = self._exact.find(text)
        if code < 0 and text[:1].isalpha() and text[-1].isalnum():
            return self._loose.get(_letters(text), -1)
        return code

    def readings(self, header: str) -> list[Reading]:
        """Every way to find a class in the header, the longest name first."""
        cuts = [0, *(piece.end() for piece in _PIECE.finditer(header))]
        spans = combinations(cuts, 2) if len(cuts) <= _MOST_PIECES else [(0, len(header))]
        return [
            Reading(header[:start], code, header[end:], not any(map(str.isalpha, text)))
            for start, end in sorted(spans, key=lambda span: (span[0] - span[1], -span[0]))
            if (text := header[start:end]) == text.strip() and (code := self.find(text)) >= 0
        ]


def _letters(text: str) -> str:
    return " ".join(_WORD.findall(fold(text)))
