"""A user's fitted estimator, made to answer like a built-in learner."""

import inspect
from functools import cached_property
from typing import Any

import numpy as np

from evoensemble._compat import MADE_UP_NAMES
from evoensemble._records import record, require
from evoensemble._warning_filters import ignoring
from evoensemble.data._features import Features
from evoensemble.learners._frozen._checks import require_count, require_indices
from evoensemble.learners._frozen._encoding import Encoding
from evoensemble.learners._frozen._model import chunks
from evoensemble.learners._protocol import ScoreKind

METHODS = ("predict_proba", "decision_function", "predict")
_LARGEST_MARGIN = 1e30


def scoring_method(estimator: Any) -> str | None:
    """The most informative method that the estimator has."""
    return next((method for method in METHODS if hasattr(estimator, method)), None)


@record
class UserPredictor:
    """Labels count as probabilities of 0 and 1. A regressor has one class.

    Attributes
    ----------
    encoding : encoding or None
        None if the estimator reads the table as the user gave it.
    seen : int32 array
        The class index of each of the estimator's own classes.
    """

    estimator: Any
    method: str
    encoding: Encoding | None
    seen: np.ndarray
    n_classes: int

    @property
    def kind(self) -> ScoreKind:
        if self.n_classes == 1:
            return "number"
        return "margin" if self.method == "decision_function" else "probability"

    def scores(self, features: Features) -> np.ndarray:
        scores = np.zeros((len(features), self.n_classes))
        if self.encoding is None:
            table = features.values if features.source is None else features.source
            scores[:] = self._aligned(table, len(features))
            return scores
        for rows in chunks(len(features), self.encoding.footprint):
            X = self.encoding.apply(features.values[rows]).astype(np.float64)
            scores[rows] = self._aligned(X, X.shape[0])
        return scores

    @cached_property
    def _options(self) -> dict[str, int]:
        """CatBoost predicts on every core, whatever it was fitted with."""
        last = self.estimator
        while type(last).__module__ == "sklearn.pipeline":  # which hands options to its last step
            last = last[-1]
        parameters = inspect.signature(getattr(last, self.method)).parameters
        return {"thread_count": 1} if "thread_count" in parameters else {}

    def _aligned(self, X: Any, n_rows: int) -> np.ndarray:
        with ignoring(MADE_UP_NAMES):
            outputs = np.asarray(getattr(self.estimator, self.method)(X, **self._options))
        if self.kind == "number":
            require(outputs.size == n_rows, f"predict gave shape {outputs.shape} for {n_rows} rows")
            return outputs.astype(np.float64).reshape(n_rows, 1)
        if self.method == "predict":
            labels = getattr(self.estimator, "classes_", np.arange(len(self.seen)))
            outputs = outputs.reshape(-1, 1) == np.asarray(labels)
            require(
                outputs.any(axis=1).all(), "predict gave a label that is not one of the classes"
            )
        outputs = outputs.astype(np.float64)
        if len(self.seen) == 2 and outputs.shape in ((n_rows,), (n_rows, 1)):
            other = -outputs if self.kind == "margin" else 1 - outputs
            outputs = np.column_stack([other, outputs])
        wanted = (n_rows, len(self.seen))
        require(outputs.shape == wanted, f"{self.method} gave shape {outputs.shape}, not {wanted}")
        require(np.isfinite(outputs).all(), f"{self.method} gave scores that are not finite")
        aligned = np.zeros((n_rows, self.n_classes))
        if self.kind == "margin":
            outputs = np.clip(outputs, -_LARGEST_MARGIN, _LARGEST_MARGIN)
            aligned[:] = np.minimum(outputs.min(axis=1, keepdims=True), -1)
        else:
            inside = (outputs > -1e-6) & (outputs < 1 + 1e-6)
            require(inside.all(), f"{self.method} gave values outside [0, 1]")
            outputs = np.clip(outputs, 0, 1)
        aligned[:, self.seen] = outputs
        return aligned

    def check(self) -> None:
        require(self.method in METHODS, "unknown scoring method")
        require(hasattr(self.estimator, self.method), f"the estimator has no {self.method}")
        if self.encoding is not None:
            require(isinstance(self.encoding, Encoding), "encoding has the wrong type")
            self.encoding.check()
        require_count(self.n_classes, "n_classes", 1)
        require_indices(self.seen, "seen", self.n_classes)
        require(0 < len(self.seen) == len(np.unique(self.seen)), "seen repeats a class")
