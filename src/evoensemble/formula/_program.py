"""A formula compiled once, to be run on any rows."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from evoensemble._jit import deferred, every, exp, kernel, lanes, pick
from evoensemble.formula._arithmetic import computed
from evoensemble.formula._code import Compiler, Slot
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import BOUND, Node

_CELLS_A_BLOCK = 2**18


def _compiled(tree: Node, slots: Sequence[Slot], n_classes: int) -> Callable[..., None]:
    """A function that fills `out` (classes, rows) from `inputs` (slots * classes, rows)."""
    return Compiler(slots, n_classes).compile(tree).evaluate


class Program:
    """A row's result does not depend on the rows beside it. Threads may share a program."""

    def __init__(self, parts: Parts, n_classes: int) -> None:
        self.learners, self.n_classes = parts.learners(), n_classes
        slots = [(name, False) for name in self.learners]
        slots += [(name, True) for name in parts.calibrations]
        self._n_inputs = len(slots) * n_classes
        # Each tree without its softmax, and whether it had one. The expression comes last.
        *self._calibrations, self._expression = (
            (_compiled(tree.args[0], slots, n_classes), True)
            if tree.op == "softmax"
            else (_compiled(tree, slots, n_classes), False)
            for tree in (*parts.calibrations.values(), parts.expression)
        )
        self._costs = None if parts.costs is None else np.array(parts.costs, np.float64)
        self._offsets = None if parts.offsets is None else np.array(parts.offsets)[:, None]

    def run(self, scores: Mapping[str, np.ndarray], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The values (rows, classes) and chosen classes, from finite scores (classes, rows)."""
        values, chosen = np.empty((n_rows, self.n_classes)), np.empty(n_rows, np.intp)
        step = max(_CELLS_A_BLOCK // max(self._n_inputs, 1), 512)
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            block = values[rows]
            inputs = self.new_inputs(len(block))
            for index, name in enumerate(self.learners):
                first = index * self.n_classes
                inputs[first : first + self.n_classes] = scores[name][:, rows]
            chosen[rows] = self.decide(inputs, block)
        return values, chosen

    def new_inputs(self, n_rows: int) -> np.ndarray:
        """Room for each learner's raw scores (classes, rows), then for the calibrated ones."""
        return np.empty((self._n_inputs, n_rows), np.float32)

    def set_scores(self, inputs: np.ndarray, index: int, scores: np.ndarray) -> bool:
        """Enter a learner's float64 scores (rows, classes), and say whether all are finite."""
        if scores.shape != (inputs.shape[1], self.n_classes):
            raise ValueError(f"its scores have shape {scores.shape}")
        return _enter(scores, index * self.n_classes, inputs)

    def decide(self, inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Fill `values` (rows, classes), and return the chosen classes."""
        merits = np.empty((self.n_classes, len(values)), np.float32)
        first = len(self.learners) * self.n_classes
        for evaluate, normalised in self._calibrations:
            evaluate(inputs, merits)
            _by_row(merits, normalised, values)
            _enter(values, first, inputs)
            first += self.n_classes
        evaluate, normalised = self._expression
        evaluate(inputs, merits)
        _by_row(merits, normalised, values)
        if self._costs is not None:
            return np.einsum("tp,tn->pn", self._costs, np.ascontiguousarray(values.T)).argmin(0)
        return (merits if self._offsets is None else merits + self._offsets).argmax(0)


class NumericProgram:
    """For a formula that predicts a number. In float32, a price would lose its cents."""

    n_classes = 1

    def __init__(self, parts: Parts) -> None:
        self.learners, self._parts = parts.learners(), parts

    def run(self, scores: Mapping[str, np.ndarray], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, with the shapes (rows, 1) and (rows,), from finite scores (1, rows)."""
        inputs = np.array([scores[name][0] for name in self.learners], np.float64)
        values = np.empty((n_rows, 1))
        return values, self.decide(inputs, values)

    def new_inputs(self, n_rows: int) -> np.ndarray:
        return np.empty((len(self.learners), n_rows))

    def set_scores(self, inputs: np.ndarray, index: int, scores: np.ndarray) -> bool:
        inputs[index] = scores.reshape(inputs.shape[1]).clip(-BOUND, BOUND)
        return bool(np.isfinite(scores).all())

    def decide(self, inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
        slots = {(name, False): row for name, row in zip(self.learners, inputs, strict=True)}
        for name, tree in self._parts.calibrations.items():
            slots[name, True] = _value(tree, slots)
        values[:, 0] = _value(self._parts.expression, slots)
        return values[:, 0]


def _value(node: Node, slots: Mapping[Slot, np.ndarray]) -> np.ndarray:
    if node.args:
        return computed(node.op, *[_value(arg, slots) for arg in node.args])
    return slots[node.value[:2]] if node.op == "score" else np.ravel(node.value)


def program_of(parts: Parts, n_classes: int) -> Program | NumericProgram:
    return NumericProgram(parts) if parts.numeric else Program(parts, n_classes)


@deferred(0.1, lambda scores, *_: (len(scores), 10 * scores.shape[1] + scores.size / 100))
@kernel
def _enter(scores: np.ndarray, first: int, inputs: np.ndarray) -> bool:
    finite = True
    for k in range(scores.shape[1]):
        for row in lanes(len(scores)):
            value = scores[row, k]
            finite &= every(np.abs(value) < np.inf)
            inputs[first + k, row] = pick(value > BOUND, BOUND, pick(value < -BOUND, -BOUND, value))
    return finite


@deferred(0.1, lambda merits, *_: (merits.shape[1], 10 * len(merits) + merits.size / 12))
@kernel
def _by_row(merits: np.ndarray, normalised: bool, values: np.ndarray) -> None:
    """Transpose into `values`, through a softmax if `normalised`."""
    for row in lanes(len(values)):
        largest, total = -np.inf, 0.0
        for k in range(len(merits)):
            values[row, k] = merits[k, row]
            largest = pick(values[row, k] > largest, values[row, k], largest)
        if normalised:
            for k in range(len(merits)):
                values[row, k] = exp(values[row, k] - largest)
                total += values[row, k]
            for k in range(len(merits)):
                values[row, k] /= total
