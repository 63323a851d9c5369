"""What the ten scikit-learn classifiers share: input checks, class order and printing."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from evoensemble._errors import InputError, notify
from evoensemble.data._features import Features
from evoensemble.data._target import encode_target
from evoensemble.learners._declared_classes import DeclaredClasses
from evoensemble.learners.classic._core import CLASSIC, Names, prepare
from evoensemble.learners.classic._one_r import OneRule
from evoensemble.learners.classic._stump import Stump
from evoensemble.learners.classic._typed_frames import (
    infer_and_transform,
    texts,
    transform,
    transform_one,
)

FEW_CLASSES = 10  # so few named categories need no test for a continuous target


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _whole_from(least: int) -> tuple[Callable[[Any], bool], str]:
    def allowed(value: Any) -> bool:
        return _is_number(value) and isinstance(value, Integral) and least <= int(value) < 2**31

    return allowed, f"a whole number of at least {least}"


_SETTINGS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "C": (lambda value: _is_number(value) and 0 < value < np.inf, "a positive number"),
    "confidence": (lambda value: _is_number(value) and 0 < value <= 0.5, "in (0, 0.5]"),
    "min_bucket_size": _whole_from(1),
    "min_samples_leaf": (lambda value: _is_number(value) and 1 <= value < np.inf, "at least 1"),
    "n_clusters": _whole_from(1),
    "n_folds": _whole_from(2),
    "n_neighbors": _whole_from(1),
    "skip_first_row": (lambda value: isinstance(value, bool | np.bool_), "True or False"),
}


class ClassicClassifier(ClassifierMixin, BaseEstimator):
    _algorithm: ClassVar[str]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the learner.

        Parameters
        ----------
        X : frame or array of shape (n_samples, n_features)
            Categorical and text columns are nominal. NaN is a missing value.
        y : array of shape (n_samples,)
            If categorical, its order breaks ties, and unused categories count as classes
            inside the algorithm. `classes_` always holds the sorted labels that occur.
        sample_weight : array of shape (n_samples,), optional
            Not rescaled: least sizes, smoothing and `C` take a weight of 1 as one row.

        Returns
        -------
        self
        """
        settings, seed = self._settings()
        codes, classes, declared = _encode_classes(y)
        schema, features = infer_and_transform(X)
        if len(features) != len(codes):
            raise InputError(f"X has {len(features)} rows, but y has {len(codes)}")
        prepared = prepare(_dense(features), codes, len(declared.names), sample_weight)
        if not prepared.weights.any():
            raise InputError("sample_weight is zero for every row")
        if len(codes) > 1 and prepared.weights.sum() < 1.001 and self._algorithm != "DecisionStump":
            notify(
                f"{self._algorithm} counts weights as rows, and sample_weight adds up to one row "
                "at most; divide it by its mean"
            )
        fit: Callable[..., Any] = CLASSIC[self._algorithm]
        self.model_ = fit(prepared, np.arange(len(codes)), seed, **settings)
        self.schema_, self.declared_classes_, self.classes_ = schema, declared, classes
        self.n_features_in_ = schema.n_features_in
        if (names := schema.feature_names_in) is not None:
            self.feature_names_in_ = names
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : frame or array of shape (n_samples, n_features)
            With the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        scores = self._scores(X)
        return self.declared_classes_.probabilities(scores)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row; on a tie, the one declared first.

        Parameters
        ----------
        X : frame or array of shape (n_samples, n_features)
            With the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n_samples,)
            Of the type that `y` had.
        """
        scores = self._scores(X)
        return self.classes_[self.declared_classes_.decisions(scores)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _scores(self, X: Any) -> np.ndarray:
        model = self._fitted_model()
        if isinstance(model, OneRule | Stump):
            features = transform_one(self.schema_, X, max(model.attribute, 0), model.n_categories)
        else:
            features = transform(self.schema_, X)
        return model.scores(_dense(features))

    def _fitted_model(self) -> Any:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    def _settings(self) -> tuple[dict[str, Any], int]:
        """The checked parameters, and a seed."""
        settings = {name: value for name, value in vars(self).items() if name in _SETTINGS}
        for name, value in settings.items():
            allowed, wanted = _SETTINGS[name]
            if not allowed(value):
                raise InputError(f"{name} must be {wanted}, not {value!r}")
        state = getattr(self, "random_state", 0)
        if isinstance(state, int | np.integer) and state >= 0:
            return settings, int(state)
        if state is None or isinstance(state, np.random.RandomState):
            return settings, int(check_random_state(state).randint(2**31 - 1))
        raise InputError(
            f"random_state must be None, a RandomState or a whole number from 0, not {state!r}"
        )


class UnweightedClassifier(ClassicClassifier):
    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Fit the learner, whose algorithm has no row weights.

        Parameters
        ----------
        X : frame or array of shape (n_samples, n_features)
            Categorical and text columns are nominal. NaN is a missing value.
        y : array of shape (n_samples,)
            If categorical, its order breaks ties. `classes_` holds the sorted labels that occur.

        Returns
        -------
        self
        """
        return super().fit(X, y)


class _Printable(ClassicClassifier):
    def to_text(self) -> str:
        """The fitted model, with the names of the columns, categories and classes."""
        model, schema = self._fitted_model(), self.schema_
        names = Names(schema.feature_names, schema.categories, self.declared_classes_.names)
        return model.to_text(names)

    def __str__(self) -> str:
        return self.to_text() if hasattr(self, "model_") else repr(self)


class HasLeaves(_Printable):
    @property
    def n_leaves_(self) -> int:
        return self._fitted_model().n_leaves


class HasRules(_Printable):
    @property
    def n_rules_(self) -> int:
        return self._fitted_model().n_rules


def _dense(features: Features) -> Features:
    if features.is_sparse:
        raise InputError("the classic learners do not take sparse input; make it dense first")
    return features


def _encode_classes(y: Any) -> tuple[np.ndarray, np.ndarray, DeclaredClasses]:
    """Each row's index among the declared classes, the sorted labels that occur, and the link."""
    column = y.iloc[:, 0] if isinstance(y, pd.DataFrame) and y.shape[1] == 1 else y
    if not isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
        classes, codes = encode_target(y)
        positions = np.arange(len(classes), dtype=np.int32)
        return codes, classes, DeclaredClasses(tuple(map(str, classes.tolist())), positions)
    codes, labels = getattr(column, "array", column).codes, column.dtype.categories
    names = texts(labels)
    if names and len(names) <= FEW_CLASSES and codes.min(initial=0) == 0:
        seen = np.flatnonzero(np.bincount(codes)).tolist()
        positions = np.array(sorted(seen, key=names.__getitem__), np.int32)
        return codes, np.array(names, object)[positions], DeclaredClasses(names, positions)
    classes, sorted_codes = encode_target(y)
    positions = np.empty(len(classes), np.int32)
    positions[sorted_codes] = codes
    return codes, classes, DeclaredClasses(tuple(map(str, labels)), positions)
