"""The fitted thing: all that predicting, saving, exporting and reporting read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from evoensemble._errors import InputError, notify
from evoensemble._jit import as_argument
from evoensemble.data._features import Features
from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.data._schema import Schema
from evoensemble.data._score_schema import ScoreSchema
from evoensemble.features._frozen import FeatureMap
from evoensemble.formula._formula import Formula
from evoensemble.formula._inputs import checked_scores
from evoensemble.learners._cost import is_our_own
from evoensemble.learners._declared_classes import DeclaredClasses
from evoensemble.learners._extended import ExtendedPredictor
from evoensemble.learners._frozen._glass import GLASS
from evoensemble.learners._protocol import Predictor
from evoensemble.metrics._summary import Columns, MenuPoint, Summary
from evoensemble.metrics._thresholds import Threshold
from evoensemble.model._misfits import give_notice
from evoensemble.model._profile import Profile
from evoensemble.model._spread import Spread, checked_coverage
from evoensemble.model._votes import VoteRule, member_outputs

Method = Literal["fusion", "blend", "bagging", "classic"]
ESTIMATOR_NAMES = {
    ("fusion", "classification"): "GPEnsembleClassifier",
    ("fusion", "regression"): "GPEnsembleRegressor",
    ("blend", "classification"): "FormulaFusion",
    ("blend", "regression"): "FormulaFusionRegressor",
    ("bagging", "classification"): "HeterogeneousBaggingClassifier",
    ("bagging", "regression"): "HeterogeneousBaggingRegressor",
}

# What is held at once for each learner: rows x classes, and for a vote rows x (classes + columns).
_FORMULA_CELLS, _VOTE_CELLS = 2_000_000, 500_000
_LEARNER_FAULTS = (ValueError, TypeError, AttributeError, KeyError)


class Member(NamedTuple):
    """A fitted learner. In a vote, the bags of one learner share its name."""

    name: str
    predictor: Predictor
    family: str = ""  # in a vote, the learner of which this is a variant


class Prediction(NamedTuple):
    values: np.ndarray  # (rows, outputs): the probabilities, or the number
    decisions: np.ndarray  # (rows,), for the target to decode; not always the most probable


@dataclass(frozen=True, eq=False)
class Model:
    """Members score the input, and the combiner joins their scores. A blend has no members.

    What is worked out once lives in parts that never change, so nothing goes stale.

    Attributes
    ----------
    combiner : Formula, vote rule, or DeclaredClasses
        The last passes on the scores of a lone classic learner, whose summary is empty.
    roles : dict
        The columns that were the "target", "id", "weight" or "time", where that is known.
    skipped : dict
        Why each learner that gave no scores was left out.
    diversity, front : dict
        For bagging: how differently the members err, and size against error.
    profile : Profile or None
        Of the training rows. Blends, sparse tables, lone learners and format 1 have none.
    spread : Spread or None
        For a number whose errors differ in size from row to row.
    threshold : Threshold or None
        If set, it chooses the labels in the combiner's place.
    background : float64 array of shape (rows, features), or None
        See `made_up_rows`. Only a model with a profile has it.
    """

    schema: Schema | ScoreSchema
    target: AnyTarget
    members: tuple[Member, ...]
    combiner: Formula | VoteRule | DeclaredClasses
    summary: Summary
    roles: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    diversity: dict[str, float] = field(default_factory=dict)
    front: Columns = field(default_factory=dict)
    profile: Profile | None = None
    spread: Spread | None = None
    threshold: Threshold | None = None
    background: np.ndarray | None = None

    @property
    def method(self) -> Method:
        if isinstance(self.combiner, Formula):
            return "fusion" if isinstance(self.schema, Schema) else "blend"
        return "bagging" if isinstance(self.combiner, VoteRule) else "classic"

    @property
    def estimator_name(self) -> str:
        return ESTIMATOR_NAMES.get((self.method, self.target.task)) or self.members[0].name

    @property
    def formula(self) -> Formula | None:
        return self.combiner if isinstance(self.combiner, Formula) else None

    @property
    def costs(self) -> np.ndarray | None:
        """The cost matrix that its decisions follow, if they follow one."""
        rule = self.combiner._parts if isinstance(self.combiner, Formula) else self.combiner
        costs = getattr(rule, "costs", None)
        return None if costs is None else np.array(costs, np.float64)

    @cached_property
    def predictors(self) -> dict[str, Predictor]:
        """A formula's learners."""
        return {member.name: member.predictor for member in self.members}

    @property
    def made_features(self) -> FeatureMap | None:
        fitted = (member.predictor for member in self.members)
        return next((each.map for each in fitted if isinstance(each, ExtendedPredictor)), None)

    def predict(self, X: Any, *, check: bool = True) -> Prediction:
        """With `check`, a notice names each column that no longer fits the profile."""
        return self._read_and_predict(X, check)[1]

    def predict_interval(
        self, X: Any, coverage: float, *, check: bool = True
    ) -> tuple[Prediction, np.ndarray]:
        """For a number: its prediction, and bounds of shape (rows, 2)."""
        if not isinstance(self.target, NumericTarget):
            raise InputError("intervals are for regression, and this model predicts classes")
        residuals = checked_coverage(coverage, self.summary.residuals)
        features, prediction = self._read_and_predict(X, check)
        numbers, floor = prediction.decisions, self.target.interval_floor
        spreads = self.spread.of(features, numbers) if self.spread else np.ones(len(numbers))
        bounds = residuals.bounds(numbers, spreads, float(coverage))
        return prediction, bounds if floor is None else bounds.clip(floor)

    def _read_and_predict(self, X: Any, check: bool) -> tuple[Features | None, Prediction]:
        if isinstance(self.schema, ScoreSchema):
            assert self.formula is not None
            return None, self._decided(Prediction(*self.formula._run(self.schema.by_name(X))))
        features = self.schema.transform(X, source=self.reads_source)
        if check and self.profile is not None:
            give_notice(self.profile, self.schema, X, features)
        return features, self.predict_features(features)

    def predict_features(self, features: Features) -> Prediction:
        n_rows, step = len(features), self._rows_a_chunk(features)
        if n_rows <= step:
            return self._decided(self._combined(features))
        values = np.empty((n_rows, self.target.n_outputs))
        decisions = np.empty(n_rows, np.float64 if self.target.numeric else np.intp)
        for start in range(0, n_rows, step):
            rows = slice(start, min(start + step, n_rows))
            part = features.take(np.arange(start, rows.stop))
            values[rows], decisions[rows] = self._combined(part, start)
        return self._decided(Prediction(values, decisions))

    def _decided(self, said: Prediction) -> Prediction:
        if self.threshold is None:
            return said
        return Prediction(said.values, self.threshold.decisions(said.values))

    def learner_outputs(self, X: Any) -> dict[str, np.ndarray]:
        """What the combiner takes from each learner, of shape (rows, outputs).

        For a formula that is its raw scores, and for a vote the sum of its members' ballots.
        """
        if isinstance(self.schema, ScoreSchema):
            assert self.formula is not None
            inputs = self.formula._inputs(self.schema.by_name(X))[0]
            return {name: scores.T for name, scores in inputs.items()}
        features = self.schema.transform(X, source=self.reads_source)
        if isinstance(self.combiner, VoteRule):
            return self._ballots(self.combiner, features)
        names = self.predictors if self.formula is None else self.formula.learners
        scores = {name: self.predictors[name].scores(features) for name in names}
        if self.target.numeric:
            return scores
        return {name: checked_scores(name, own, None).T for name, own in scores.items()}

    @property
    def menu(self) -> tuple[MenuPoint, ...]:
        """The formulas on offer. A file without a menu offers its own formula alone."""
        if self.formula is None or self.summary.menu:
            return self.summary.menu
        costs: Any = {"latency": np.nan, "bytes": np.nan, "max_learners": None, "max_latency": None}
        return ({"formula": self.formula, "summary": self.summary} | costs,)

    def point(self, point: Any) -> MenuPoint:
        return self.menu[self._place_of(point)]

    def _place_of(self, point: Any) -> int:
        """Users count from 1, or name the glass box."""
        menu = self.menu
        outcomes = [each["summary"].outcome for each in menu]
        if isinstance(point, str) and point == GLASS and GLASS in outcomes:
            return outcomes.index(GLASS)
        is_whole = isinstance(point, Integral) and not isinstance(point, bool)
        if not is_whole or not 0 < int(point) <= len(menu):
            offered = f"points 1 to {len(menu)}" if menu[1:] else "only point 1"
            raise InputError(f"there is no point {point!r}: the menu has {offered}")
        return int(point) - 1

    def at_point(self, point: Any, predictors: Mapping[str, Predictor]) -> "Model":
        """Another point of the menu. `predictors` are the learners that this model lacks."""
        chosen, known = self.point(point), {**self.predictors, **predictors}
        names = chosen["formula"].learners if self.method == "fusion" else ()
        menu, refit, place = self.summary.menu, self.summary.refit, self._place_of(point)
        if self.threshold is not None and place == self.summary.point:
            return self
        if self.threshold is not None:
            notify("the threshold was set for the earlier formula, and is dropped; set it again")
        return replace(
            self,
            members=tuple(Member(name, known[name]) for name in names),
            combiner=chosen["formula"],
            summary=replace(chosen["summary"], menu=menu, point=place, refit=refit),
            threshold=None,
        )

    @cached_property
    def reads_source(self) -> bool:
        """Whether a member may read the table as the user gave it."""
        return not all(is_our_own(each.predictor) for each in self.members)

    def _rows_a_chunk(self, features: Features) -> int:
        if isinstance(self.combiner, Formula):
            return max(_FORMULA_CELLS // self.target.n_outputs, 1)
        width = 0 if features.is_sparse else features.values.shape[1]
        return max(_VOTE_CELLS // (self.target.n_outputs + width), 1)

    def _combined(self, features: Features, first_row: int = 0) -> Prediction:
        combiner = self.combiner
        if isinstance(combiner, Formula):
            return self._by_formula(combiner, features, first_row)
        if isinstance(combiner, VoteRule):
            return Prediction(*combiner.decide(self._ballots(combiner, features), len(features)))
        scores = self.members[0].predictor.scores(features)
        return Prediction(combiner.probabilities(scores), combiner.decisions(scores))

    def _by_formula(self, formula: Formula, features: Features, first_row: int) -> Prediction:
        program = formula._program(self.target.n_outputs)
        inputs = program.new_inputs(len(features))
        for index, name in enumerate(program.learners):
            try:
                scores = as_argument(self.predictors[name].scores(features), np.float64)
                if not program.set_scores(inputs, index, scores):
                    row = first_row + np.isfinite(scores).all(axis=1).argmin()
                    raise ValueError(f"its scores hold NaN or infinity at row index {row}")
            except _LEARNER_FAULTS as error:
                raise _cannot_score(name, error) from error
        values = np.empty((len(features), program.n_classes))
        return Prediction(values, program.decide(inputs, values))

    def _ballots(self, rule: VoteRule, features: Features) -> dict[str, np.ndarray]:
        ballots: dict[str, np.ndarray] = {}
        for name, predictor, _ in self.members:
            try:
                outputs = member_outputs(predictor, features, rule.n_classes)
            except _LEARNER_FAULTS as error:
                raise _cannot_score(name, error) from error
            ballots[name] = ballots.get(name, 0.0) + rule.ballot(outputs)
        return ballots


def _cannot_score(name: str, error: Exception) -> InputError:
    return InputError(f"learner {name!r} cannot score these rows: {error}")
