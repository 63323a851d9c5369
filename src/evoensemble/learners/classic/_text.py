"""The words in which trees, rules and tables are printed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np


@dataclass(frozen=True)
class Names:
    """The user's names for features, their categories (None if numeric) and the classes."""

    features: Sequence[str]
    categories: Sequence[Sequence[str] | None]
    classes: Sequence[object]

    def feature(self, attribute: int) -> str:
        return _one_line(self.features[attribute])

    def category(self, attribute: int, code: int) -> str:
        return _one_line((self.categories[attribute] or ())[code])

    def label(self, index: int) -> str:
        return _one_line(self.classes[index])

    def test(self, attribute: int, branch: int, threshold: float, strict: bool = False) -> str:
        """One branch of a test: a category, or the low (0) or high (1) side of a threshold."""
        if self.categories[attribute]:
            return f"{self.feature(attribute)} = {self.category(attribute, branch)}"
        sign = (("<", ">=") if strict else ("<=", ">"))[branch]
        return f"{self.feature(attribute)} {sign} {number(threshold)}"

    def outcome(self, counts: np.ndarray, fallback: np.ndarray | None = None) -> str:
        """`class (weight/errors)`; an empty leaf takes its class from `fallback`."""
        total = counts.sum()
        best = int(np.argmax(counts if total > 0 or fallback is None else fallback))
        errors = _weight(total - counts[best])
        return f"{self.label(best)} ({_weight(total)}{'' if errors == '0' else '/' + errors})"


@runtime_checkable
class Readable(Protocol):
    """A model that prints as text."""

    def to_text(self, names: Names) -> str: ...


def number(value: float) -> str:
    # Fourteen digits hide the rounding in a midpoint and keep the digits of the data.
    return f"{value:.14g}"


def _weight(value: float) -> str:
    return f"{abs(value):.2f}".rstrip("0").rstrip(".")


def _one_line(name: object) -> str:
    text = str(name)
    return text if text and text.isprintable() and text == text.strip() else repr(text)
