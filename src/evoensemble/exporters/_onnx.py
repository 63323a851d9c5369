"""A whole model as one ONNX graph: columns in; the label and probabilities, or the number, out."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import onnx
import onnxruntime

from evoensemble._errors import InputError, listing
from evoensemble._printable import printable
from evoensemble.data._schema import Schema
from evoensemble.data._words import unique_names
from evoensemble.exporters._cells import notify_of_spelling
from evoensemble.exporters._check import Answers, plain_labels
from evoensemble.exporters._columns import Feeds, features, input_names, notify_of_gap_clashes
from evoensemble.exporters._graph import DOUBLE, Graph, Tensor
from evoensemble.exporters._learners import classic_probabilities, convert_all
from evoensemble.exporters._models import given_scores, learners_of, score_names
from evoensemble.exporters._operators import against, translate
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import BOUND
from evoensemble.learners._declared_classes import DeclaredClasses
from evoensemble.model._model import Model
from evoensemble.model._votes import TIE, MajorityVote, MeanVote, SoftVote

_BATCH = 50  # neighbours and kernels hold a number for each pair of a new and a stored row

# Values of shape (rows, outputs), and each row's class, unless they are numbers.
_Decided = tuple[Tensor, Tensor | None]


class _Tensors:
    """The formula's operators over tensors of shape (rows, classes)."""

    def __init__(self, graph: Graph, n_classes: int) -> None:
        self._zeros = graph.each_row(np.zeros(n_classes))
        self._graph, self.per_class = graph, graph.numbers

    least, greatest = staticmethod(Tensor.at_most), staticmethod(Tensor.at_least)
    clip, to_single = staticmethod(Tensor.clip), staticmethod(Tensor.rounded_to_single)

    def number(self, value: float) -> Tensor:
        """The runtime drops a constant factor that is 1 in float32, so that becomes a column."""
        nearly_one = value != 1 and np.float32(value) == 1
        return self._graph.each_row([value]) if nearly_one else self._graph.numbers(value)

    def of_class(self, value: Tensor, position: int) -> Tensor:
        return value.columns([position])

    def flushed(self, value: Tensor) -> Tensor:
        return value  # rounding to float32 does it

    def divisor(self, value: Tensor, smallest: float) -> Tensor:
        return (abs(value) >= smallest).choose(value, 1)

    def function(self, name: str, value: Tensor) -> Tensor:
        return value.op(name.title())

    def softmax(self, value: Tensor) -> Tensor:
        return (value + self._zeros).softmax()

    def expected(self, probabilities: Tensor, costs: Sequence[Sequence[float]]) -> Tensor:
        return probabilities @ costs

    def named(self, value: Tensor, hint: str) -> Tensor:
        return value + self._zeros  # a part without scores has no rows of its own


def _formula(graph: Graph, parts: Parts, scores: dict[str, Tensor], n_classes: int) -> _Decided:
    language: Any = _Tensors(graph, n_classes)
    bounded = {name: values.clip(BOUND) for name, values in scores.items()}
    values, merits = translate(parts, bounded, language, not parts.numeric, None)
    return values, None if parts.numeric else merits.argmax()


def _blend(graph: Graph, model: Model, inputs: list[str]) -> _Decided:
    assert model.formula is not None
    parts, n_classes, scores = model.formula._parts, model.target.n_outputs, {}
    for name, shown in zip(score_names(model), inputs, strict=True):
        if parts.numeric:
            scores[name] = graph.input(shown, DOUBLE, doc="the learner's prediction").with_axis(1)
            continue
        if n_classes != 2:
            scores[name] = graph.input(shown, DOUBLE, n_classes, doc="a score for each class")
            continue
        doc = "a score for each class, or for the second alone"
        given = graph.input(shown, DOUBLE, f"columns of {shown}", doc=doc).rounded_to_single()
        scores[name] = graph.join([parts.sums.get(name, 1) - given, given]).columns([-2, -1])
    values, chosen = _formula(graph, parts, scores, n_classes)
    # The model refuses such scores. A graph cannot, but it must not make up an answer.
    unusable = reduce(add, [(each - each).sum(1, keep=True) for each in scores.values()])
    return values + unusable, chosen


def _mean(graph: Graph, model: Model, rule: MeanVote, scores: list[Tensor]) -> _Decided:
    names = [member.name for member in model.members]
    shares, lean = rule.shares(counts := Counter(names)), graph.each_row([rule.shift])
    for name, own in zip(names, scores, strict=True):
        lean += shares[name] / counts[name] * (own - rule.centre)
    numbers = lean + rule.centre
    return numbers if rule.floor is None else numbers.at_least(rule.floor), None


def _vote(
    graph: Graph, model: Model, rule: MajorityVote | SoftVote, scores: list[Tensor]
) -> _Decided:
    ballots: dict[str, Tensor] = {}
    for (name, member, _), own in zip(model.members, scores, strict=True):
        ballot = own.softmax() if member.kind == "margin" else own.at_least(0).at_most(1)
        if isinstance(rule, MajorityVote):
            leaders = (ballot >= ballot.largest() - TIE).as_number()
            ballot = leaders.argmax(True).as_number().equals(np.arange(rule.n_classes)).as_number()
        ballots[name] = ballots[name] + ballot if name in ballots else ballot
    total = reduce(add, ballots.values(), graph.each_row(np.zeros(rule.n_classes)))
    if isinstance(rule, MajorityVote):
        probabilities = (total + rule.shares).shares()
        return probabilities, probabilities.argmax()
    values = rule.sharpness * _logarithms(rule, total) + rule.bias
    for name, own in ballots.items():
        if weight := rule.weights.get(name):
            values += weight * _logarithms(rule, own)
    probabilities = values.softmax()
    merits = probabilities if rule.costs is None else probabilities @ -rule.costs
    return probabilities, merits.argmax()


def _logarithms(rule: SoftVote, votes: Tensor) -> Tensor:
    return (votes / votes.sum(1, keep=True).at_least(1e-30) + rule.floor).op("Log")


def _single_learner(declared: DeclaredClasses, scores: Tensor) -> _Decided:
    """A tie goes to the class that was declared first."""
    values, order = classic_probabilities(declared, scores), declared.positions.argsort()
    return values, values.columns(order).argmax().pick_from(order).as_index()


def _table_model(graph: Graph, model: Model, schema: Schema) -> _Decided:
    learners, values = learners_of(model), features(graph, schema)
    try:
        scores = convert_all(learners, values, schema)
    except InputError as error:
        text = [name for name, rule in schema.rules.items() if rule.kind == "text"]
        also = f", nor has the free text in {listing(text)}" if text else ""
        advice = ", or export the formula alone as .py or .sql" * (model.formula is not None)
        raise InputError(f"{error}{also}; fit with a named pool{advice}") from None
    if model.formula is not None:
        by_name = {name: each for (name, _), each in zip(learners, scores, strict=True)}
        return _formula(graph, model.formula._parts, by_name, model.target.n_outputs)
    if isinstance(model.combiner, MeanVote):
        return _mean(graph, model, model.combiner, scores)
    if isinstance(model.combiner, MajorityVote | SoftVote):
        return _vote(graph, model, model.combiner, scores)
    assert isinstance(model.combiner, DeclaredClasses)
    return _single_learner(model.combiner, scores[0])


def _inputs(model: Model) -> list[str]:
    if isinstance(schema := model.schema, Schema):
        return input_names(schema)
    return unique_names(map(printable, score_names(model)))


def onnx_file(model: Model) -> bytes:
    inputs, schema = _inputs(model), model.schema
    graph, metadata = Graph(inputs), {}
    if not isinstance(schema, Schema):
        values, chosen = _blend(graph, model, inputs)
    else:
        values, chosen = _table_model(graph, model, schema)
    if model.threshold is not None:
        chosen = against(model.threshold, values, graph.numbers).argmax()
    if chosen is None:
        graph.output(unique_names([*inputs, "prediction"])[-1], values.columns(0), np.float64)
    else:
        label, probabilities = unique_names([*inputs, "label", "probabilities"])[-2:]
        classes = plain_labels(model.target.classes)
        labels = np.array(classes, object if isinstance(classes[0], str) else None)
        graph.output(label, graph.op("Gather", graph.constant(labels), chosen), labels.dtype)
        graph.output(probabilities, values, np.float64, len(classes))
        metadata["classes"] = json.dumps(classes)
    if model.formula is not None:
        metadata["formula"] = str(model.formula)
    built = graph.finish(model.estimator_name, metadata)
    if built.ByteSize() > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError("the model is larger than the 2 GB that an ONNX file can hold")
    if isinstance(schema, Schema):
        notify_of_gap_clashes(schema)
    return bytes(built.SerializeToString())


def onnx_runner(model: Model, content: bytes) -> Callable[[Any, int], Answers]:
    """A function from rows that `predict` takes, and their number, to the graph's answers."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def run(rows: Any, n_rows: int) -> Answers:
        feeds = _feeds(model, rows)
        starts = range(0, n_rows, _BATCH)
        batches = [session.run(None, feeds(slice(start, start + _BATCH))) for start in starts]
        *labels, values = map(np.concatenate, zip(*batches, strict=True))
        return Answers(values.reshape(n_rows, -1), labels[0].tolist() if labels else [])

    return run


def _feeds(model: Model, rows: Any) -> Callable[[slice], dict[str, np.ndarray]]:
    if not isinstance(schema := model.schema, Schema):
        scores = dict(zip(_inputs(model), given_scores(model, rows).values(), strict=True))
        outputs = 0 if model.target.numeric else slice(None)
        return lambda part: {name: values[part, outputs] for name, values in scores.items()}
    feeds = Feeds(schema, rows)
    for column, (value, meant) in feeds.respelled.items():
        notify_of_spelling(column, value, meant, "graph")
    return feeds
