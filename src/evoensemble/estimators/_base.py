"""scikit-learn's interface to a `Model`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError
from evoensemble._progress import Progress, progress_bars
from evoensemble.estimators._notebook import model_html
from evoensemble.formula._formula import Formula
from evoensemble.inspection._menu import menu_rows
from evoensemble.model._holders import ModelHolder
from evoensemble.model._model import ESTIMATOR_NAMES, Model
from evoensemble.partitioned._table import require_in_memory
from evoensemble.storage._format import Unsaved, fitted_attributes, fitted_names, model_from

if TYPE_CHECKING:
    from evoensemble.training._options import Options

OptionsT = TypeVar("OptionsT", bound="Options")


class Ensemble(BaseEstimator, ModelHolder):
    """`fit` imports what it needs, so that predicting never waits for the libraries that fit."""

    # Under metadata routing, groups that reach the outer splitter must reach the inner folds too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    _method: ClassVar[str]
    _task: ClassVar[str]
    _model: Model | None = None
    time_limit: float | None

    @property
    def estimate_(self) -> dict[str, float]:
        """Each metric, on rows that the search did not see."""
        return dict(self._fitted_model().summary.estimate)

    @property
    def estimate_se_(self) -> dict[str, float]:
        """The standard error of each figure in `estimate_`."""
        return dict(self._fitted_model().summary.standard_errors)

    @property
    def leaderboard_(self) -> pd.DataFrame:
        """This model, plain rivals and each learner, all scored on the rows of `estimate_`."""
        return pd.DataFrame(self._fitted_model().summary.leaderboard)

    @property
    def history_(self) -> pd.DataFrame:
        """A row for each generation. Its fitness was optimised, so it is no estimate of quality."""
        return pd.DataFrame(self._fitted_model().summary.history)

    @property
    def note_(self) -> str:
        """What the search found, in a sentence."""
        return self._fitted_model().summary.note

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_  # no such attribute under set_config(display="text")
        return partial(model_html, type(self).__name__, self._model) if self._model else diagram

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """Notebooks prefer this to `_repr_html_`, and scikit-learn's would ignore ours."""
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def _fitted_model(self) -> Model:
        if self._model is None:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with "
                "appropriate arguments before using this estimator."
            )
        return self._model

    @property
    def _numeric(self) -> bool:
        return self._task == "regression"

    def _options(self, kind: type[OptionsT]) -> OptionsT:
        names = (field.name for field in fields(kind))
        return kind.among({name: getattr(self, name) for name in names if hasattr(self, name)})

    @contextmanager
    def _fitting(self) -> Iterator[tuple[TimeBudget, Progress]]:
        """After a first Ctrl-C the block finishes, so that the model can be used."""
        for name, value in self.get_params(deep=False).items():
            if isinstance(value, Unsaved):
                raise InputError(f"{name} was not saved with this model; set it again to refit")
        with (budget := TimeBudget(self.time_limit)).finishing_early(), progress_bars() as progress:
            yield budget, progress

    def _hold(self, model: Model) -> None:
        """Replace the previous fit in one step, so that a failed fit leaves it whole."""
        for name in ("feature_names_in_", "classes_"):
            self.__dict__.pop(name, None)
        self._model, self.n_features_in_ = model, len(model.schema.columns)
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.columns, object)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what a model file does, so that it opens in every later release too."""
        state = dict(super().__getstate__())
        model = state.pop("_model", None)
        return state if model is None else fitted_attributes(model) | state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_summary" in state:
            name = ESTIMATOR_NAMES[self._method, self._task]
            self._hold(model_from(name, state))
            state = {key: value for key, value in state.items() if key not in fitted_names(name)}
        super().__setstate__(state)


class FormulaEnsemble(Ensemble):
    """An ensemble whose combiner is a formula."""

    @property
    def formula_(self) -> Formula:
        """Everything between the learners' scores and the prediction."""
        formula = self._fitted_model().formula
        assert formula is not None
        return formula

    @formula_.setter
    def formula_(self, formula: Formula) -> None:
        self._model = replace(self._fitted_model(), combiner=formula)

    @property
    def menu_(self) -> pd.DataFrame:
        """The formulas that `choose` offers, dearest first, scored on the rows of `estimate_`."""
        return pd.DataFrame(menu_rows(self._fitted_model())).set_index("point")


class TableEnsemble(Ensemble):
    """An ensemble that fits its own learners on a table."""

    estimators: Any
    monotone: Any = None  # for pickles from before this setting

    def refit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the same features and learners to new rows, under the same formula or vote.

        There is no search, so it takes a small part of a fit's time. `estimate_`, the thresholds,
        the importance and the intervals stay those of the earlier data, and `note_` says so.

        Parameters
        ----------
        X : as for `fit`
            All the rows to learn from, with the columns of the fit. New categories are learnt.
        y : array of shape (n_samples,)
            Their labels, among which is every class of the fit and no other; or their numbers.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts.

        Returns
        -------
        self
        """
        from evoensemble.training._options import BaggingOptions, FusionOptions
        from evoensemble.training._refitting import refit

        require_in_memory(X, y, "refit")
        options = (
            self._options(FusionOptions)
            if self._method == "fusion"
            else self._options(BaggingOptions)
        )
        with progress_bars() as progress:
            self._hold(refit(self._fitted_model(), options, X, y, sample_weight, progress))
        self.__dict__.pop("_scores", None)  # out of fold, for the earlier rows
        return self

    @property
    def skipped_(self) -> dict[str, str]:
        """Why each learner that gave no scores was left out."""
        return self._fitted_model().skipped

    @skipped_.setter
    def skipped_(self, skipped: dict[str, str]) -> None:
        self._model = replace(self._fitted_model(), skipped=skipped)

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
