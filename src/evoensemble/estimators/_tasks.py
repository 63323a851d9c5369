"""What a classifier adds to an ensemble, and what a regressor does."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from evoensemble.data._target import Target
from evoensemble.estimators._base import Ensemble


class ClassifyingEnsemble(ClassifierMixin, Ensemble):
    _task = "classification"

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : as for `fit`
            The columns of a frame match by name, in any order.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._fitted_model().predict(X).values

    def predict(self, X: Any) -> np.ndarray:
        """Choose a label for each row: the most probable, unless the metric or costs say otherwise.

        Parameters
        ----------
        X : as for `fit`
            The columns of a frame match by name, in any order.

        Returns
        -------
        ndarray of shape (n_samples,)
            Of the type that `y` had.
        """
        model = self._fitted_model()
        return model.target.decode(model.predict(X).decisions)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return (
            vars(self)["classes_"]
            if "classes_" in vars(self)
            else self._fitted_model().target.classes
        )

    @classes_.setter
    def classes_(self, classes: np.ndarray) -> None:
        if self._model is None:  # as a subclass may, before it calls `fit`
            self.__dict__["classes_"] = classes
        else:
            self._model = replace(self._model, target=Target(classes))


class RegressingEnsemble(RegressorMixin, Ensemble):
    _task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each row.

        Parameters
        ----------
        X : as for `fit`
            The columns of a frame match by name, in any order.

        Returns
        -------
        ndarray of shape (n_samples,)
            In the target's own units. Never negative, if the target never was and came near 0.
        """
        return self._fitted_model().predict(X).decisions

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Bound each row's true value. The bounds are wider where the model is less sure.

        They are conformal: they come from the errors on the held-out rows of `estimate_`, and
        hold on average for new rows like those.

        Parameters
        ----------
        X : as for `fit`
            The columns of a frame match by name, in any order.
        coverage : float, default=0.9
            The share of true values that should fall within their bounds.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper bound. The prediction lies between them.
        """
        return self._fitted_model().predict_interval(X, coverage)[1]
