"""Rows ready for a search: raw and calibrated scores in one machine, with their labels.

Numbers are standardised, and their calibration is part of the formula.
"""

from collections.abc import Mapping

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._machine import Machine, softmax
from evoensemble.formula._tree import Node, apply, score
from evoensemble.search.fusion._calibration import Calibration


class SearchData:
    def __init__(
        self, scores: ScoreSet, calibrations: Mapping[str, Calibration], n_threads: int = 1
    ) -> None:
        self.scores = scores
        self.calibrations = calibrations
        self.n_classes, self.numeric = scores.n_outputs, scores.target.numeric
        self.objective = scores.loss(min((each.noise for each in calibrations.values()), default=1))
        names = scores.names
        self.machine = raw = Machine([(name, False) for name in names], scores.scores, n_threads)
        if self.numeric:
            return
        inputs = np.empty((2 * len(names), self.n_classes, len(scores)), np.float32)
        inputs[: len(names)] = scores.scores
        for index, name in enumerate(names, len(names)):
            inputs[index] = softmax(raw.values(calibrations[name].tree.args[0]))
        slots = [(name, calibrated) for calibrated in (False, True) for name in names]
        self.machine = Machine(slots, inputs, n_threads)

    def evidence(self, name: str) -> Node:
        """The form of a learner's score that a blend adds up."""
        if self.numeric:
            return self.calibrations[name].tree
        return apply("log", score(name, calibrated=True))

    def loss(self, body: Node) -> float:
        """The summed log-loss of softmax(body), or the loss of a standardised number."""
        return self.objective.value(self.machine.values(body))[0]
