"""Rows ready for a search: raw and calibrated scores in one machine, with their labels."""

from collections.abc import Mapping

import numpy as np

from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._machine import Machine, softmax
from evoensemble.formula._tree import Node
from evoensemble.search.fusion._calibration import Calibration


class SearchData:
    def __init__(
        self, scores: ScoreSet, calibrations: Mapping[str, Calibration], n_threads: int = 1
    ) -> None:
        self.scores = scores
        self.calibrations = calibrations
        self.n_classes = len(scores.classes)
        self.objective = scores.loss()
        names = scores.names
        raw = Machine([(name, False) for name in names], scores.scores)
        inputs = np.empty((2 * len(names), self.n_classes, len(scores)), np.float32)
        inputs[: len(names)] = scores.scores
        for index, name in enumerate(names, len(names)):
            inputs[index] = softmax(raw.values(calibrations[name].tree.args[0]))
        slots = [(name, calibrated) for calibrated in (False, True) for name in names]
        self.machine = Machine(slots, inputs, n_threads)

    def loss(self, body: Node) -> float:
        """The summed log-loss of softmax(body)."""
        return self.objective.value(self.machine.values(body))[0]
