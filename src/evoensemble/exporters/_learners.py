"""The converter of every record that turns features into scores."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._schema import Schema
from evoensemble.exporters._classic import CLASSIC
from evoensemble.exporters._columns import text_inputs
from evoensemble.exporters._features import with_features
from evoensemble.exporters._functions import into_classes
from evoensemble.exporters._glass import glass_box
from evoensemble.exporters._graph import Tensor
from evoensemble.exporters._models import Unconvertible, classic_model, reread
from evoensemble.exporters._stages import STAGES
from evoensemble.learners._bagged import BaggedPredictor
from evoensemble.learners._declared_classes import DeclaredClasses
from evoensemble.learners._extended import ExtendedPredictor
from evoensemble.learners._frozen._glass import GlassBox
from evoensemble.learners._frozen._model import FrozenModel
from evoensemble.learners._frozen._user import UserPredictor
from evoensemble.learners._variants import _FARTHEST, View, ViewedPredictor


def convert(part: Any, x: Tensor) -> Tensor:
    if type(part) not in CONVERTERS:
        raise Unconvertible(f"it holds a {type(part).__name__}")
    return CONVERTERS[type(part)](part, x)


def convert_all(learners: Iterable[tuple[str, Any]], x: Tensor, schema: Schema) -> list[Tensor]:
    """Each named learner's scores, or one error for all that cannot convert."""
    scores, refused, extended = [], {}, dict[Any, Tensor]()
    for name, learner in learners:
        try:
            own = x
            if isinstance(learner, ExtendedPredictor):
                if (key := learner.map.key) not in extended:
                    extended[key] = with_features(learner.map, x, text_inputs(x.graph, schema))
                own, learner = extended[key], learner.member
            listed = isinstance(learner, UserPredictor)
            scores.append(_listed(learner, own, schema) if listed else convert(learner, own))
        except Unconvertible as reason:
            refused[name] = f"{name!r} ({reason})"
    if refused:
        raise InputError(f"these learners have no form in ONNX: {', '.join(refused.values())}")
    return scores


def classic_probabilities(declared: DeclaredClasses, scores: Tensor) -> Tensor:
    """What a classic classifier's `predict_proba` makes of its record's scores."""
    scores = scores.columns(declared.positions)
    return (scores.sum(1, keep=True) > 0).choose(scores, 1).shares()


def _listed(member: UserPredictor, x: Tensor, schema: Schema) -> Tensor:
    lone = classic_model(member)
    assert isinstance(lone.schema, Schema)
    assert isinstance(lone.combiner, DeclaredClasses)
    x = _reread(x, schema, lone.schema) if member.encoding is None else convert(member.encoding, x)
    probabilities = classic_probabilities(lone.combiner, convert(lone.members[0].predictor, x))
    return into_classes(probabilities, member.seen, member.n_classes, 0)


def _reread(x: Tensor, schema: Schema, own: Schema) -> Tensor:
    parts = []
    for place, codes in reread(schema, own):
        values = x.columns([place])
        parts.append(values if codes is None else values.filled(len(codes) - 1).pick_from(codes))
    return x.graph.join(parts)


def _frozen_model(model: FrozenModel, x: Tensor) -> Tensor:
    for part in (model.encoding, *model.stages):
        x = convert(part, x)
    if model.kind == "number":
        return x
    margins = model.kind == "margin"
    if model.stages[-1].n_outputs < len(model.seen):
        x = x.graph.join([-x if margins else x.graph.each_row([0]), x])
    if not margins:
        x = x.softmax() if model.link == "softmax" else x.shares()
    elif model.link == "confidence":
        x = x.clip(1)
    return into_classes(x, model.seen, model.n_classes, -1 if margins else 0)


def _bagged(bagged: BaggedPredictor, x: Tensor) -> Tensor:
    return reduce(add, [convert(member, x) for member in bagged.members]) / len(bagged.members)


def _view(view: View, x: Tensor) -> Tensor:
    parts = [x.columns(view.kept)] if len(view.kept) else []
    if view.groups.size:
        # Summed in the view's own order: a tree's threshold may be a training row's very value.
        centred = (x.columns(view.groups) - view.centre).filled(0).transpose(2, 0, 1).with_axis(3)
        start = x.graph.each_row([0]).with_axis(2) + np.zeros(view.groups.shape)
        turned = x.graph.add_in_turn(start, Tensor.__mul__, centred, view.axes.transpose(1, 0, 2))
        parts.append(turned.op("Flatten").clip(_FARTHEST))
    return x.graph.join(parts)


def _viewed(viewed: ViewedPredictor, x: Tensor) -> Tensor:
    return convert(viewed.member, convert(viewed.view, x))


CONVERTERS: dict[type, Callable[[Any, Tensor], Tensor]] = {
    **STAGES,
    **CLASSIC,
    BaggedPredictor: _bagged,
    FrozenModel: _frozen_model,
    GlassBox: glass_box,
    View: _view,
    ViewedPredictor: _viewed,
}
