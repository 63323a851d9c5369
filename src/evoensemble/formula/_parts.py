"""Everything that a formula consists of, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evoensemble.formula._tree import Label, Node, leaves


@dataclass(frozen=True)
class Parts:
    """The lines of a formula.

    Attributes
    ----------
    expression : Node
    calibrations : mapping of a learner's name to a tree over raw scores
    classes : tuple of labels, or None
    sums : mapping of a learner's name to float
        What its two scores add up to, if not 1. It completes a score given as one column.
    offsets : tuple of float, or None
        Added to the values under the softmax when choosing a label.
    costs : tuple of tuples of float, or None
        `costs[true][predicted]`; the label with the least expected cost is chosen.
    numeric : bool
        Whether it predicts a number. It then has one value a row, computed in float64.
    """

    expression: Node
    calibrations: Mapping[str, Node] = field(default_factory=dict)
    classes: tuple[Label, ...] | None = None
    sums: Mapping[str, float] = field(default_factory=dict)
    offsets: tuple[float, ...] | None = None
    costs: tuple[tuple[float, ...], ...] | None = None
    numeric: bool = False

    def leaves(self) -> list[Node]:
        trees = [self.expression, *self.calibrations.values()]
        return [leaf for tree in trees for leaf in leaves(tree)]

    def learners(self) -> tuple[str, ...]:
        named = (leaf.value.learner for leaf in self.leaves() if leaf.op == "score")
        return tuple(dict.fromkeys(named))

    def class_counts(self) -> set[int]:
        """The numbers of classes that the lines imply; more than one is a contradiction."""
        lists = [leaf.value for leaf in self.leaves() if leaf.op == "per_class"]
        lists += [self.classes, self.offsets, self.costs, *(self.costs or ())]
        return {len(values) for values in lists if values is not None} | (
            {1} if self.numeric else set()
        )
