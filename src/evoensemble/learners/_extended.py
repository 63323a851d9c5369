"""A fitted learner that also reads features made from the columns."""

import numpy as np

from evoensemble._records import record, require
from evoensemble.data._features import Features
from evoensemble.features._frozen import FeatureMap
from evoensemble.learners._protocol import Predictor, ScoreKind


@record
class ExtendedPredictor:
    """It holds its own map, since a fold's fit may stand in for the final one."""

    map: FeatureMap
    member: Predictor

    @property
    def kind(self) -> ScoreKind:
        return self.member.kind

    def scores(self, features: Features) -> np.ndarray:
        return self.member.scores(self.map.extended(features))

    def check(self) -> None:
        require(isinstance(self.map, FeatureMap), "the features have the wrong type")
        require(hasattr(self.member, "scores"), "a member is not a fitted learner")


def without_features(predictor: Predictor) -> Predictor:
    return predictor.member if isinstance(predictor, ExtendedPredictor) else predictor
