"""Random trees, and a plain evaluator to hold the compiled one against."""

import numpy as np

from evoensemble.formula._tree import ARITY, apply, constant, per_class, score

NAMES = ("a", "b", "c")
f32 = np.float32


def random_tree(rng, n_classes, depth=5, operators=tuple(ARITY), names=NAMES):
    if depth > 1 and rng.random() < 0.8:
        op = operators[rng.integers(len(operators))]
        args = [random_tree(rng, n_classes, depth - 1, operators, names) for _ in range(ARITY[op])]
        return apply(op, *args)
    name = names[rng.integers(len(names))]
    return [
        score(name),
        score(name),
        score(name, column=int(rng.integers(n_classes))),
        constant(rng.choice([0, 1, -1, 0.5, rng.normal(), 1e-20, -3e25])),
        per_class(rng.normal(size=n_classes)),
    ][rng.integers(5)]


OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: a / np.where(np.abs(b) < f32(1e-18), f32(1), b),
    "min": np.minimum,
    "max": np.maximum,
    "square": np.square,
    "sqrt": lambda a: np.sqrt(np.maximum(a, 0)),
    "log": lambda a: np.log(np.maximum(a, 1e-9)),
    "log10": lambda a: np.log10(np.maximum(a, 1e-9)),
    "exp": lambda a: np.exp(np.clip(a, -40, 40)),
    "sigmoid": lambda a: 1 / (1 + np.exp(-np.clip(a, -40, 40))),
}


def plain_values(node, inputs):
    """`inputs` maps names to float32 (classes, rows)."""
    shape = next(iter(inputs.values())).shape
    if node.op == "score":
        values = inputs[node.value.learner]
        values = values if node.value.column is None else values[node.value.column]
    elif node.args:
        values = OPERATORS[node.op](*[plain_values(arg, inputs) for arg in node.args])
    else:
        values = np.reshape(node.value, (-1, 1))
    return np.broadcast_to(np.clip(values, -1e18, 1e18).astype(f32), shape)
