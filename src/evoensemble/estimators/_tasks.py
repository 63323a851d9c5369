"""What a classifier adds to an ensemble, and what a regressor does."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from evoensemble._errors import InputError
from evoensemble.data._target import Target
from evoensemble.estimators._base import Ensemble
from evoensemble.model._thresholds import threshold_frame, with_threshold
from evoensemble.partitioned._answers import answer, bounds, decisions, probabilities


class ClassifyingEnsemble(ClassifierMixin, Ensemble):
    _task = "classification"

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : as for `fit`
            The columns of a frame match by name, in any order. For a folder or a Dask frame, the
            result is a lazy Dask series or frame.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return answer(self._fitted_model(), X, probabilities)

    def predict(self, X: Any) -> np.ndarray:
        """Choose a label for each row: the likeliest, unless a threshold, metric or costs differ.

        Parameters
        ----------
        X : as for `fit`
            The columns of a frame match by name, in any order. For a folder or a Dask frame, the
            result is a lazy Dask series or frame.

        Returns
        -------
        ndarray of shape (n_samples,)
            Of the type that `y` had.
        """
        return answer(self._fitted_model(), X, decisions)

    @property
    def thresholds_(self) -> pd.DataFrame:
        """For two classes: the `precision`, `recall`, `share` and `lift` of each `threshold`.

        They are those of flagging the second class, or the one that `set_threshold` named, on
        the held-out rows of `estimate_`.
        """
        try:
            return threshold_frame(self._fitted_model())
        except InputError as error:
            raise AttributeError(f"there is no thresholds_: {error}") from None

    def set_threshold(
        self,
        value: float | None = None,
        *,
        precision: float | None = None,
        recall: float | None = None,
        share: float | None = None,
        label: Any = None,
    ) -> Self:
        """Predict one of two classes wherever its probability reaches a threshold, with no refit.

        Give one of the first four. The probabilities stay as they are, and `estimate_` follows
        the new labels. `save` and `export` keep the threshold.

        Parameters
        ----------
        value : float, optional
            The threshold itself.
        precision : float, optional
            Flag as many rows as possible, with at least this share of them right. The precision of
            few rows is partly luck, so it is discounted.
        recall : float, optional
            Flag as few rows as possible, while finding at least this share of the class.
        share : float, optional
            Flag at most this share of all rows.
        label : optional
            The class to flag. By default the second, or that of the threshold before.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the held-out rows do not bear out the aim. It names the nearest that they do.
        """
        aims = {"value": value, "precision": precision, "recall": recall, "share": share}
        self._model = with_threshold(self._fitted_model(), label, **aims)
        return self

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
            The columns of a frame match by name, in any order. For a folder or a Dask frame, the
            result is a lazy Dask series or frame.

        Returns
        -------
        ndarray of shape (n_samples,)
            In the target's own units. Never negative, if the target never was and came near 0.
        """
        return answer(self._fitted_model(), X, decisions)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Bound each row's true value. The bounds are wider where the model is less sure.

        They are conformal: they come from the errors on the held-out rows of `estimate_`, and
        hold on average for new rows like those.

        Parameters
        ----------
        X : as for `fit`
            The columns of a frame match by name, in any order. For a folder or a Dask frame, the
            result is a lazy Dask series or frame.
        coverage : float, default=0.9
            The share of true values that should fall within their bounds.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper bound. The prediction lies between them.
        """
        return answer(self._fitted_model(), X, partial(bounds, coverage=coverage))
