"""What the search and the profile lose by a sample in which rare classes weigh little."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from evoensemble.data._dataset import Dataset
from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._formula import Formula
from evoensemble.formula._tree import apply, per_class
from evoensemble.model._model import Model
from evoensemble.partitioned._sample import TableSample
from evoensemble.search.fusion._predict import predictions_of

_STEPS = 10


def with_table_shares(model: Model, scores: ScoreSet) -> Model:
    """Move the bias until each class's mean probability, out of fold, is its share of the table.

    Beside two common classes, a rare one weighs too little to pull its own bias into place. A
    user's own metric has its decisions in the bias, which therefore stays.
    """
    assert model.formula is not None
    parts, summary = model.formula._parts, model.summary
    has_bias = parts.expression.op == "softmax" and summary.metric != "custom"
    if scores.n_outputs < 3 or not has_bias or not set(parts.learners()) <= set(scores.names):
        return model
    said = predictions_of(parts, scores.take(np.flatnonzero(scores.scored)))
    totals, shift = np.bincount(said.y, said.weights, scores.n_outputs), np.zeros(scores.n_outputs)
    logs, known = np.log(said.probabilities.clip(1e-30)), totals > 0
    for _ in range(_STEPS):
        shift[known] += np.log(
            totals[known] / (said.weights @ softmax(logs + shift, axis=1))[known]
        )
    (body,), bias = parts.expression.args, shift
    if body.op == "add" and body.args[1].op == "per_class":
        body, bias = body.args[0], shift + body.args[1].value
    expression = apply("softmax", apply("add", body, per_class(bias.round(3))))
    offsets = parts.offsets and tuple((parts.offsets - shift).round(3).tolist())  # the same labels
    formula = Formula(replace(parts, expression=expression, offsets=offsets))
    menu = (
        p | {"formula": formula} if at == summary.point else p for at, p in enumerate(summary.menu)
    )
    return replace(model, combiner=formula, summary=replace(summary, menu=tuple(menu)))


def in_proportion(dataset: Dataset, sample: TableSample) -> Dataset:
    """A profile counts rows and not weights, so a rare class gives up the rows that it gained."""
    counts = sample.by_class(dataset.target)
    chances = (fewer := counts["table"] / counts["sample"]).to_numpy() / fewer.max()
    draws = np.random.default_rng(0).random(len(dataset))
    return dataset.take(np.flatnonzero(draws < chances[dataset.y]))
