"""The search for features, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from evoensemble._errors import InputError
from evoensemble.data._inputs import as_table
from evoensemble.data._words import unique_names
from evoensemble.features._columns import feature_table
from evoensemble.features._frozen import FeatureMap
from evoensemble.features._terms import columns_in
from evoensemble.model._misfits import give_notice
from evoensemble.model._profile import Profile


class FeatureEvolver(TransformerMixin, BaseEstimator):
    """Adds the features that evolution finds to a table, for any other model.

    Parameters
    ----------
    features : "auto" or list of str, default="auto"
        Evolve them, or compute these formulas in the columns' names.
    text : list of str, optional
        Columns to read as free text, besides those that look like it.
    task : {"classification", "regression"}, optional
        By default a continuous target is a number, and any other is classes.
    preset : str, default="default"
        How long to search: "fast", "default" or "best".
    random_state : int, RandomState or Generator, optional
        The same seed gives the same features.

    Attributes
    ----------
    features_ : DataFrame
        Best first: each `feature` in the columns' names, and its `gain`.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    See Also
    --------
    GPEnsembleClassifier : Runs this search by itself.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from evoensemble import FeatureEvolver
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), columns=list("abcd"))
    >>> evolver = FeatureEvolver(random_state=0)
    >>> evolver.fit_transform(X, X["a"] * X["b"] * X["c"] > 0.1).columns[4]
    'a * b * c'
    """

    def __init__(
        self,
        features: Any = "auto",
        *,
        text: Any = None,
        task: str | None = None,
        preset: str = "default",
        random_state: Any = None,
    ) -> None:
        self.features = features
        self.text = text
        self.task = task
        self.preset = preset
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for features.

        Parameters
        ----------
        X : frame or array of shape (n_samples, n_features)
            Numbers, categories, dates, text and gaps need no preparation.
        y : array of shape (n_samples,)
            The labels, or the numbers.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts.
        groups : array of shape (n_samples,), optional
            Rows of one group stay on one side of every split.

        Returns
        -------
        self
        """
        self._fit(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """Search for features, and add them in a form that a model can be trained on.

        A row's target statistics and text score come from other rows, so they differ from those
        of `transform`, which would give its label away.

        Parameters
        ----------
        X : frame or array of shape (n_samples, n_features)
            As for `fit`.
        y : array of shape (n_samples,)
            The labels, or the numbers.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts.
        groups : array of shape (n_samples,), optional
            A row's values never come from its own group.

        Returns
        -------
        frame or array of shape (n_samples, n_features_out)
            As for `transform`.
        """
        return self._joined(X, self._fit(X, y, sample_weight, groups))

    def transform(self, X: Any) -> Any:
        """Add the kept features to new rows.

        Parameters
        ----------
        X : as for `fit`
            The columns of a frame match by name, in any order.

        Returns
        -------
        frame or array of shape (n_samples, n_features_out)
            The columns of the fit, then the features. One that is undefined for a row is NaN.
        """
        check_is_fitted(self)
        features = self._schema.transform(X, source=False)
        if self._map is None:
            return self._joined(X, None)
        give_notice(self._profile, self._schema, X, features)
        return self._joined(X, self._map.apply(features))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : list of str, optional
            The names of the columns of `X`, if it had none.

        Returns
        -------
        ndarray of shape (n_features_out,)
        """
        check_is_fitted(self)
        names = list(self._schema.columns if input_features is None else input_features)
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}")
        if self._schema.named and tuple(names) != self._schema.columns:
            raise InputError("input_features is not equal to feature_names_in_")
        for text, width in zip(
            self.features_["feature"], self._map.widths if self._map else (), strict=True
        ):
            names += [text] if width == 1 else [f"{text} {number + 1}" for number in range(width)]
        return np.array(unique_names(names), object)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> np.ndarray | None:
        from evoensemble.crossfit._jobs import ALL_ROWS
        from evoensemble.data._dataset import Dataset
        from evoensemble.data._task import is_regression
        from evoensemble.training._features import feature_search, features_of_all_rows
        from evoensemble.training._options import FusionOptions

        if self.preset not in ("fast", "default", "best"):
            raise InputError(f"preset must be fast, default or best, not {self.preset!r}")
        options = FusionOptions.among(self.get_params())
        numeric, text = is_regression(y, self.task, python=True), options.text_columns()
        dataset = Dataset.from_arrays(X, y, sample_weight, groups, numeric=numeric, text=text)
        search = feature_search(options.checked_features(), self.preset, dataset)
        found = features_of_all_rows(search, dataset, options.draw_seed()).get(ALL_ROWS)
        self._map: FeatureMap | None = found.map if found else None
        self._schema = schema = dataset.schema
        self.features_, self.n_features_in_ = feature_table(self._map, schema), len(schema.columns)
        if self._map is not None:
            read = [index for term in self._map.trees for index in columns_in(term)]
            use = np.isin(np.arange(self._map.n_inputs), read)
            self._profile = Profile.of(schema, dataset.features, use, np.zeros(0))
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = schema.feature_names_in
        return found.values if found else None

    def _joined(self, X: Any, added: np.ndarray | None) -> Any:
        table = self._schema.aligned(as_table(X))
        if added is None:
            return table.copy()
        if not isinstance(table, pd.DataFrame):
            return np.hstack([table, added])
        new = pd.DataFrame(added, table.index)
        return pd.concat([table, new], axis=1).set_axis(self.get_feature_names_out(), axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags
