"""The public face of the formula language."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble._errors import InputError, listing
from evoensemble.formula._inputs import (
    checked_numbers,
    checked_scores,
    common_row_count,
    for_every_class,
    named_scores,
)
from evoensemble.formula._latex import latex
from evoensemble.formula._parse import parse
from evoensemble.formula._parts import Parts
from evoensemble.formula._print import Printer
from evoensemble.formula._program import NumericProgram, Program, program_of
from evoensemble.formula._simplify import simplify
from evoensemble.formula._tree import scores_in


def run(
    parts: Parts, scores: Mapping[str, np.ndarray], n_classes: int, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The values (rows, classes) and chosen class indices, from scores of shape (classes, rows)."""
    return program_of(parts, n_classes).run(scores, n_rows)


class Formula:
    """Everything between the learners' raw scores and the final prediction.

    Get one from a fitted model's `formula_`, or from `Formula.parse`. `str(formula)` is its full
    text, which parses back to an equal formula.

    Attributes
    ----------
    learners : tuple of str
        The names of the learners that it uses, in order of appearance.
    expression : str
        The first line of its text, without the definitions beneath.
    size : int
        The number of operators and leaves in the expression.

    Examples
    --------
    >>> from evoensemble import Formula
    >>> formula = Formula.parse("(rf + 3*svm)/4")
    >>> formula.evaluate({"rf": [1.0], "svm": [0.5]})
    array([[0.375, 0.625]])
    """

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._programs: dict[int, Program | NumericProgram] = {}

    @classmethod
    def parse(cls, text: str) -> "Formula":
        """Read infix or prefix notation.

        Parameters
        ----------
        text : str
            An expression, with any definitions on the lines beneath.

        Returns
        -------
        Formula

        Raises
        ------
        InputError
            With the line and column of a fault.
        """
        return cls(parse(text))

    @property
    def learners(self) -> tuple[str, ...]:
        """The names of the learners that it uses, in order of appearance."""
        return self._parts.learners()

    @property
    def expression(self) -> str:
        """The first line of its text, without the definitions beneath."""
        return Printer(self._parts).tree(self._parts.expression)

    @property
    def size(self) -> int:
        """The number of operators and leaves in the expression."""
        return self._parts.expression.size

    def evaluate(self, scores: Any) -> np.ndarray:
        """Compute the expression, which for a fitted model gives its probabilities or number.

        Parameters
        ----------
        scores : mapping of names to arrays of shape (rows, classes), or (rows,) for two classes
            Or an array of shape (rows, learners, classes), whose learners are m0, m1, ...

        Returns
        -------
        ndarray of shape (rows, classes), or (rows, 1) for regression
        """
        return self._run(scores)[0]

    def predict(self, scores: Any) -> np.ndarray:
        """Choose a label for each row; a class's position if the formula lists no classes.

        A formula for regression gives the number.

        Parameters
        ----------
        scores : mapping of names to arrays, or array
            As for `evaluate`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        chosen = self._run(scores)[1]
        classes = self._parts.classes
        if classes is None:
            return chosen
        return np.array(classes, object if len(set(map(type, classes))) > 1 else None)[chosen]

    def simplify(self) -> "Formula":
        """A formula that is no longer, with exactly the same values."""
        if self._parts.numeric:  # constants are folded in float32, which would change its values
            return self
        expression = simplify(self._parts.expression)
        used = dict.fromkeys(leaf.learner for leaf in scores_in(expression) if leaf.calibrated)
        calibrations = {name: simplify(self._parts.calibrations[name]) for name in used}
        parts = replace(self._parts, expression=expression, calibrations=calibrations)
        sums = {name: parts.sums[name] for name in parts.learners() if name in parts.sums}
        return Formula(replace(parts, sums=sums))

    def to_prefix(self) -> str:
        """The full text in the fusion paper's notation, such as `+(sqrt(rf), svm)`."""
        return "\n".join(Printer(self._parts, prefix=True).lines())

    def to_latex(self) -> str:
        """An amsmath `aligned` block."""
        return latex(self._parts)

    def _run(self, scores: Any) -> tuple[np.ndarray, np.ndarray]:
        inputs, n_classes, n_rows = self._inputs(scores)
        return self._program(n_classes).run(inputs, n_rows)

    def _inputs(self, scores: Any) -> tuple[dict[str, np.ndarray], int, int]:
        """Its learners' checked scores, each of shape (classes, rows), and those two sizes."""
        parts, given, needed = self._parts, named_scores(scores), self.learners
        if missing := [name for name in needed if name not in given]:
            raise InputError(f"Scores are missing for {listing(missing)}; got {listing(given)}.")
        if not given:
            raise InputError("No scores were given, so the number of rows is unknown.")
        names = needed or list(given)[:1]
        if parts.numeric:
            arrays = {name: checked_numbers(name, given[name]) for name in names}
            return {name: arrays[name] for name in needed}, 1, common_row_count(arrays)
        arrays = {name: checked_scores(name, given[name], parts.classes) for name in names}
        n_rows = common_row_count(arrays)
        n_classes = max(parts.class_counts() or {2, *map(len, arrays.values())})
        for leaf in parts.leaves():
            if leaf.op == "score" and (leaf.value.column or 0) >= n_classes:
                raise InputError(f"There is no class at position {leaf.value.column}.")
        full = {
            name: for_every_class(name, arrays[name], n_classes, parts.sums.get(name, 1))
            for name in needed
        }
        return full, n_classes, n_rows

    def _program(self, n_classes: int) -> Program | NumericProgram:
        if n_classes not in self._programs:
            self._programs[n_classes] = program_of(self._parts, n_classes)
        return self._programs[n_classes]

    def __str__(self) -> str:
        return "\n".join(Printer(self._parts).lines())

    def __repr__(self) -> str:
        return f"Formula.parse({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._parts == other._parts

    def __hash__(self) -> int:
        return hash(self._parts.expression)

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        return Formula.parse, (str(self),)
