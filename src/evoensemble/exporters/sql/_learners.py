"""From features to each learner's scores."""

from collections.abc import Callable
from typing import Any

from evoensemble.data._schema import Schema
from evoensemble.exporters._models import Unconvertible, classic_model, reread
from evoensemble.exporters._terms import total
from evoensemble.exporters.sql._classic import one_rule, pairwise_machines, stump, tree, viewed
from evoensemble.exporters.sql._features import with_features
from evoensemble.exporters.sql._glass import glass_box
from evoensemble.exporters.sql._language import Sql
from evoensemble.exporters.sql._stages import (
    Row,
    encoded,
    frozen_model,
    into_classes,
    or_else,
    shares,
)
from evoensemble.exporters.sql._text import number
from evoensemble.learners._bagged import BaggedPredictor
from evoensemble.learners._declared_classes import DeclaredClasses
from evoensemble.learners._extended import ExtendedPredictor
from evoensemble.learners._frozen._glass import GlassBox
from evoensemble.learners._frozen._model import FrozenModel
from evoensemble.learners._frozen._user import UserPredictor
from evoensemble.learners._variants import ViewedPredictor
from evoensemble.learners.classic._one_r import OneRule
from evoensemble.learners.classic._smo import PairwiseMachines
from evoensemble.learners.classic._stump import Stump
from evoensemble.learners.classic._tree import Tree

_AT_ONCE = 10  # members
_CONVERTERS: dict[type, Callable[[Sql, Any, Row], Row]] = {
    FrozenModel: frozen_model,
    GlassBox: glass_box,
    OneRule: one_rule,
    PairwiseMachines: pairwise_machines,
    Stump: stump,
    Tree: tree,
}


def scores_of(code: Sql, learner: Any, x: Row, schema: Schema) -> Row:
    match learner:
        case ExtendedPredictor():
            x = with_features(code, learner.map, x, schema)
            return scores_of(code, learner.member, x, schema)
        case ViewedPredictor():
            return scores_of(code, learner.member, viewed(code, learner.view, x), schema)
        case BaggedPredictor():
            sums = Sums(code)
            for member in learner.members:
                sums.add(scores_of(code, member, x, schema))
            return [each / number(len(learner.members)) for each in sums.total()]
        case UserPredictor():
            return _listed(code, learner, x, schema)
    if type(learner) not in _CONVERTERS:
        raise Unconvertible("it is neither a tree nor linear")
    return _CONVERTERS[type(learner)](code, learner, x)


class Sums:
    """Of members' scores, a few at a time, so that their columns are not all held at once."""

    def __init__(self, code: Sql) -> None:
        self._code, self._rows = code, list[Row]()

    def add(self, row: Row) -> None:
        self._rows = [self.total(), row] if len(self._rows) > _AT_ONCE else [*self._rows, row]

    def total(self) -> Row:
        return [self._code.named(total(own), "sum") for own in zip(*self._rows, strict=True)]


def classic_probabilities(code: Sql, declared: DeclaredClasses, scores: Row) -> Row:
    """What a classic classifier's `predict_proba` makes of its record's scores."""
    own = shares(code, [scores[position] for position in declared.positions])
    return [or_else(each, 1 / len(own)) for each in own]


def _listed(code: Sql, member: UserPredictor, x: Row, schema: Schema) -> Row:
    lone = classic_model(member)
    assert isinstance(lone.schema, Schema)
    assert isinstance(lone.combiner, DeclaredClasses)
    if member.encoding is not None:
        x = [code.named(code.to_single(each)) for each in encoded(code, member.encoding, x)]
    else:
        x = [
            x[at]
            if codes is None
            else code.named(code.look_up(x[at], range(len(codes) - 1), codes[:, None])[0])
            for at, codes in reread(schema, lone.schema)
        ]
    scores = scores_of(code, lone.members[0].predictor, x, schema)
    probabilities = classic_probabilities(code, lone.combiner, scores)
    return into_classes(probabilities, member.seen, member.n_classes, 0)
