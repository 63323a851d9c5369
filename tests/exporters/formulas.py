"""Blends that hold a given formula, and names that are hard to quote."""

from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from evoensemble import Formula, load
from evoensemble.data._score_schema import ScoreSchema
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import MAX_DEPTH, apply, constant, per_class, score, total
from tests.made_up import altered

BLEND = load(Path(__file__).parents[1] / "storage" / "fixtures" / "v1" / "blend.evo")
TEXTS = [
    *("it's", 'say "hi"', '"""', "two\nlines\r", "nul\0inside", "select", "class", "k", "id"),
    *("-- note", "/* note", "*/ # note", "a;b", "back\\", "{0}", "%s ? :name $1", "", " "),
    *("größe", "名前\u2028", "RF", "rf", "x" * 70, "x" * 71, "1", "math"),
]
LINES = {
    "constant": Parts(apply("softmax", per_class([0.1, 0.5, -1]))),
    "offsets": Parts(apply("softmax", score("a")), offsets=(0.5, 0, -0.5)),
    "costs": Parts(apply("softmax", score("a")), costs=((0, 1, 1), (9, 0, 1), (1, 3, 0))),
    "column": Parts(apply("sub", score("a"), apply("sub", score("b", column=2), constant(-2)))),
    "calibrated": Parts(
        score("a", True, 1), {"a": apply("softmax", apply("div", score("a"), constant(0)))}
    ),
    "deep calls": Parts(
        reduce(lambda x, _: apply("max", x, score("b")), range(MAX_DEPTH - 1), score("a"))
    ),
    "deep brackets": Parts(
        reduce(lambda x, _: apply("sub", constant(1), x), range(MAX_DEPTH - 1), score("a"))
    ),
}


def blend(parts, classes=("a", "b", "c")):
    model = altered(BLEND, schema=ScoreSchema(parts.learners() or ("m0",)))
    model.formula_ = Formula(replace(parts, classes=tuple(classes)))
    model.classes_ = np.array(classes, object)
    return model


def parsed(text):
    return blend(Formula.parse(text)._parts)


def named_by(texts):
    """These are both its learners and its classes."""
    return blend(Parts(apply("softmax", total([score(name) for name in texts]))), texts)
