"""The shape of every default formula, softmax(weight * term + ... + bias), and its constants.

That of a number has no softmax.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from evoensemble.formula._simplify import simplify
from evoensemble.formula._tree import (
    Node,
    apply,
    constant,
    learners_in,
    leaves,
    map_leaves,
    per_class,
    scaled,
    significant,
    total,
)
from evoensemble.metrics._loss import Jacobian
from evoensemble.search._newton import minimise
from evoensemble.search.fusion._derivatives import Differentiator
from evoensemble.search.fusion._search_data import SearchData

_BIAS_RIDGE = 5.0
_PER_CLASS_RIDGE = 2.0
_INNER_RIDGE = 0.1  # relative to the constant's own size
_NODE_PRICE = 0.4
_LEARNER_PRICE = 1.0
_CLASS_CONSTANT_PRICE = 0.75


class Term(NamedTuple):
    tree: Node
    weight: float = 0.0
    ridge: float = 0.0  # how firmly a refit holds the weight where it is


class Blend(NamedTuple):
    terms: tuple[Term, ...]
    bias: np.ndarray
    loss: float = np.inf  # on the rows that it was fitted to

    def body(self) -> Node:
        """What stands under the softmax."""
        terms = sorted(self.terms, key=lambda term: term.weight < 0)
        trees = [_weighted(term) for term in terms]
        bias = [per_class(self.bias)] if self.bias.any() or not trees else []
        return total(trees + bias)

    def learners(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in learners_in(term.tree)))

    def price(self) -> float:
        """The evidence, in nats, that a blend of this size must bring."""
        nodes = sum(tree_price(term.tree) for term in self.terms)
        return nodes + learner_price(len(self.learners()))


def size_price(tree: Node) -> float:
    return _NODE_PRICE * (tree.size + 2)


def tree_price(tree: Node) -> float:
    entries = sum(len(leaf.value) for leaf in leaves(tree) if leaf.op == "per_class")
    return size_price(tree) + _CLASS_CONSTANT_PRICE * entries


def learner_price(count: int) -> float:
    return _LEARNER_PRICE * count


def price_unit(loss: float) -> float:
    """Prices rise on large tables, where a gain can be certain and still not worth reading."""
    return max(1.0, loss / 5000)


def _weighted(term: Term) -> Node:
    """The weight goes into the product's first constant if it has one, and needs no brackets."""
    tree = term.tree
    if tree.op == "constant":
        return constant(term.weight * tree.value)
    if tree.op == "per_class":
        return per_class(term.weight * np.array(tree.value))
    if tree.op in ("mul", "div"):
        return apply(tree.op, _weighted(term._replace(tree=tree.args[0])), tree.args[1])
    return scaled(term.weight, tree)


def _constant_leaves(blend: Blend) -> list[Node]:
    every = (leaf for term in blend.terms for leaf in leaves(term.tree))
    return [leaf for leaf in every if leaf.op != "score"]


def refit(blend: Blend, sample: SearchData, most_steps: int = 15) -> Blend:
    """Fit the weights, the constants inside the terms and the bias together."""
    inner = _constant_leaves(blend)
    scalars = np.array([leaf.value for leaf in inner if leaf.op == "constant"])
    tables = np.array([leaf.value for leaf in inner if leaf.op == "per_class"]).ravel()
    weights = np.array([term.weight for term in blend.terms])
    n_terms, shape = len(weights), sample.objective.wanted.shape
    differentiator = Differentiator(sample.machine)

    def inner_values(parameters: np.ndarray) -> Iterator[np.ndarray]:
        numbers = iter(parameters[n_terms : n_terms + len(scalars)])
        columns = iter(parameters[n_terms + len(scalars) :].reshape(-1, shape[0], 1))
        return (next(numbers if leaf.op == "constant" else columns) for leaf in inner)

    def model(parameters: np.ndarray) -> tuple[np.ndarray, Callable[[], Jacobian]]:
        narrow = parameters.astype(np.float32)
        constants = inner_values(narrow)
        passes = [differentiator.forward(term.tree, constants) for term in blend.terms]
        values = np.repeat(narrow[-shape[0] :, None], shape[1], axis=1)
        for weight, (term_values, _) in zip(narrow, passes, strict=False):
            values += weight * term_values

        def jacobian() -> Jacobian:
            found: list[np.ndarray] = []
            for weight, (_, backward) in zip(narrow, passes, strict=False):
                if backward is not None:
                    backward(weight, found)
            pairs = list(zip(inner, found, strict=True))
            rows = [term_values for term_values, _ in passes]
            rows += [slope for leaf, slope in pairs if leaf.op == "constant"]
            stacked = np.empty((len(rows), *shape), np.float32)
            for index, row in enumerate(rows):
                stacked[index] = row
            by_class = [np.broadcast_to(s, shape) for leaf, s in pairs if leaf.op == "per_class"]
            return Jacobian(stacked, [*by_class, sample.objective.ones])

        return values, jacobian

    start = np.concatenate([weights, scalars, tables, blend.bias])
    anchor = np.concatenate([weights, scalars, np.zeros_like(tables), blend.bias])
    ridge = np.concatenate(
        [
            [term.ridge for term in blend.terms],
            _INNER_RIDGE / np.maximum(scalars**2, 1),
            np.full(len(tables), _PER_CLASS_RIDGE),
            np.full(len(blend.bias), _BIAS_RIDGE),
        ]
    )
    fit = minimise(model, sample.objective, start, anchor, ridge, most_steps)
    fitted = inner_values(fit.parameters)

    def updated(leaf: Node) -> Node:
        if leaf.op == "score":
            return leaf
        values = np.ravel(next(fitted))
        return constant(values[0]) if leaf.op == "constant" else per_class(values)

    terms = tuple(
        Term(map_leaves(term.tree, updated), float(weight), term.ridge)
        for term, weight in zip(blend.terms, fit.parameters, strict=False)
    )
    return Blend(terms, fit.parameters[-shape[0] :], fit.loss)


def readable(blend: Blend, sample: SearchData) -> Node:
    """The body with as few digits as leave its loss all but unchanged."""
    body = (blend if sample.numeric else blend._replace(bias=blend.bias - blend.bias.mean())).body()
    exact = sample.loss(body)
    for digits in (2, 3, 4, 6, 9) if blend.terms else (4,):
        short = simplify(_rounded(body, digits))
        if sample.loss(short) <= exact * 1.0001 + 0.02:
            break
    return short


def _rounded(body: Node, digits: int) -> Node:
    def shorten(leaf: Node) -> Node:
        if leaf.op == "constant":
            return constant(significant(leaf.value, digits))
        if leaf.op == "per_class":
            largest = max(map(abs, leaf.value))
            decimals = digits - min(0, int(np.ceil(np.log10(largest or 1))))
            return per_class(round(value, decimals) for value in leaf.value)
        return leaf

    return map_leaves(body, shorten)
