"""What the fitted estimators have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from evoensemble._errors import InputError
from evoensemble._records import record
from evoensemble.data._audit import audit
from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.estimators._notebook import model_html
from evoensemble.metrics._summary import Summary
from evoensemble.search.fusion._settings import Progress
from evoensemble.training._options import Labels, checked_labels


@record("unsaved")
class Unsaved:
    """Stands in a loaded model for a setting that was an object, such as a splitter."""

    description: str

    def __repr__(self) -> str:
        return f"<not saved: {self.description}>"


class Ensemble(ClassifierMixin, BaseEstimator):
    """Fitted attributes go into model files under their names, which are therefore fixed."""

    # Fitted attributes that grow with the training rows, and stay out of model files.
    _not_saved: ClassVar[tuple[str, ...]] = ()
    _method: ClassVar[str]
    classes_: np.ndarray
    _summary: Summary

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (n_samples, n_classes), in the order of `classes_`."""
        self._require_fit()
        return self._decide(X)[0]

    def predict(self, X: Any) -> np.ndarray:
        """A label for each row: the most probable, unless the metric or the costs say otherwise."""
        self._require_fit()
        return self.classes_[self._decide(X)[1]]

    def _require_fit(self) -> None:
        if "classes_" not in self.__dict__:  # scikit-learn's check is slow beside one row
            check_is_fitted(self)

    def _decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and the index of each row's label."""
        raise NotImplementedError

    @property
    def estimate_(self) -> dict[str, float]:
        """Each metric, on rows that the search did not see."""
        return dict(self._fitted_summary().estimate)

    @property
    def estimate_se_(self) -> dict[str, float]:
        """The standard error of each figure in `estimate_`."""
        return dict(self._fitted_summary().standard_errors)

    @property
    def leaderboard_(self) -> pd.DataFrame:
        """This model, plain rivals and each learner, all scored on the rows of `estimate_`."""
        return pd.DataFrame(self._fitted_summary().leaderboard)

    @property
    def history_(self) -> pd.DataFrame:
        """A row for each generation. Its fitness was optimised, so it is no estimate of quality."""
        return pd.DataFrame(self._fitted_summary().history)

    @property
    def note_(self) -> str:
        """What the search found, in a sentence."""
        return self._fitted_summary().note

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_  # no such attribute under set_config(display="text")
        return partial(model_html, self) if hasattr(self, "_summary") else diagram

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """Notebooks prefer this to `_repr_html_`, and scikit-learn's would ignore ours."""
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def _fitted_summary(self) -> Summary:
        check_is_fitted(self)
        return self._summary

    def _refuse_unsaved_settings(self) -> None:
        for name, value in self.get_params(deep=False).items():
            if isinstance(value, Unsaved):
                raise InputError(f"{name} was not saved with this model; set it again to refit")

    def _set_fitted(self, **attributes: Any) -> None:
        """Replace the previous fit in one step, so that a failed fit leaves it whole."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(attributes)


@dataclass(frozen=True)
class FitContext:
    """What the command line knows and `fit` has no argument for."""

    progress: Progress | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    started: float | None = None  # the time.monotonic() from which a time limit counts


@dataclass(frozen=True, eq=False)
class Training:
    schema: Schema
    features: Features
    labels: Labels
    attributes: dict[str, Any]  # what every table model remembers of its input


class TableEnsemble(Ensemble):
    """An ensemble that fits its own learners on a table."""

    class_weight: Any
    cost_matrix: Any
    estimators: Any
    _schema: Schema
    _roles: dict[str, str]  # the columns that were the "target", "id" or "weight", where known

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, context: FitContext) -> Self:
        raise NotImplementedError

    def _training(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        context: FitContext,
        tidy: bool = True,
    ) -> Training:
        self._refuse_unsaved_settings()
        schema = Schema.infer(X, tidy=tidy, categorical=context.categorical, drop=context.drop)
        features = schema.transform(X)
        labels = checked_labels(
            y, len(features), sample_weight, self.class_weight, self.cost_matrix
        )
        audit(features, labels.y, labels.classes, groups)
        target = getattr(y, "name", None)
        attributes = {
            "classes_": labels.classes,
            "n_features_in_": len(schema.columns),
            "_schema": schema,
            "_roles": {"target": target} if isinstance(target, str) and target else {},
        }
        if schema.named:
            attributes["feature_names_in_"] = schema.feature_names_in
        return Training(schema, features, labels, attributes)

    def _members(self) -> dict[str, Any]:
        """The named entries of `estimators`, whose settings are reached as `name__setting`."""
        entries: Any = self.estimators if isinstance(self.estimators, list | tuple) else ()
        entries = self.estimators.items() if isinstance(self.estimators, dict) else entries
        own = super().get_params(deep=False)
        pairs = (entry for entry in entries if isinstance(entry, list | tuple) and len(entry) == 2)
        return {name: member for name, member in pairs if isinstance(name, str) and name not in own}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep=deep)
        for name, member in self._members().items() if deep else ():
            params[name] = member
            if hasattr(member, "get_params") and not isinstance(member, type):
                params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        if "estimators" in params:
            self.estimators = params.pop("estimators")
        if replaced := {name: params.pop(name) for name in self._members() if name in params}:
            if isinstance(self.estimators, dict):
                self.estimators = self.estimators | replaced
            else:
                self.estimators = [
                    (entry[0], replaced.get(entry[0], entry[1]))
                    if isinstance(entry, list | tuple)
                    else entry
                    for entry in self.estimators
                ]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags
