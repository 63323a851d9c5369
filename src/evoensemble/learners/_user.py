"""Fitting a user's own estimator as a learner."""

from dataclasses import dataclass, replace
from inspect import signature
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn import clone, config_context
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.utils.validation import has_fit_parameter

from evoensemble.data._features import Features
from evoensemble.learners._built_in import constant_model, seen_labels
from evoensemble.learners._encode import NATIVE, STANDARD, UNSCALED, Style, encode, fit_encoding
from evoensemble.learners._frozen._encoding import DenseEncoding
from evoensemble.learners._frozen._user import UserPredictor, scoring_method
from evoensemble.learners._protocol import NotApplicable, Predictor

# By the package that defines the class, so that a user's subclass is not second-guessed.
_FAMILY_STYLES = {
    "sklearn.discriminant_analysis": STANDARD,
    "sklearn.gaussian_process": STANDARD,
    "sklearn.linear_model": STANDARD,
    "sklearn.neighbors": STANDARD,
    "sklearn.neural_network": STANDARD,
    "sklearn.svm": STANDARD,
    "sklearn.ensemble": UNSCALED,
    "sklearn.naive_bayes": UNSCALED,
    "sklearn.tree": UNSCALED,
    "lightgbm.sklearn": NATIVE,
}
# Settings that name columns by position, which an encoding would move.
_CATEGORY_SETTINGS = ("cat_features", "categorical_feature", "categorical_features")
_COLUMN_SETTINGS = (
    *_CATEGORY_SETTINGS,
    *("monotonic_cst", "monotone_constraints", "monotone_constraint", "mc"),
    *("interaction_cst", "interaction_constraints", "feature_contri", "feature_weights"),
    *("min_categories", "max_bin_by_feature"),
)
_THREAD_SETTINGS = ("n_jobs", "nthread", "n_threads", "num_threads", "thread_count")


@dataclass(frozen=True, eq=False)
class UserLearner:
    """A copy of `estimator` is fitted on class indices or numbers, without the rows of weight zero.

    One that takes no weights gets the rows resampled in proportion to them. With no `style` it
    gets the table as the user gave it, or the standard encoding if it fails on that and the
    table has categories or missing values. If its settings name columns, the second try is
    instead `coded`: the same table, with codes in place of categories.
    """

    name: str
    estimator: Any
    style: Style | None
    coded: bool = False

    @property
    def _link(self) -> str:
        return "margin" if scoring_method(self.estimator) == "decision_function" else "shares"

    def fit(
        self,
        features: Features,
        y: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        seed: int,
    ) -> Predictor:
        if weights is not None:
            takes_weights = _weight_keyword(self.estimator) is not None
            rows = np.flatnonzero(weights) if takes_weights else resample(weights, seed)
            features, y = features.take(rows), y[rows]
            weights = weights[rows] if takes_weights else None
        if len(np.unique(y)) < 2:
            return constant_model(features, y, weights, n_classes, self._link)
        try:
            return self._fit(features, y, weights, n_classes, seed)
        except Exception as error:
            if features.is_sparse and "dense data is required" in str(error):
                raise NotApplicable("it needs dense input, and the table is sparse") from None
            fallback = self.on_encoded_input(features)
            if fallback is None:
                raise
            try:
                return fallback._fit(features, y, weights, n_classes, seed)
            except Exception:
                raise error from None

    def on_encoded_input(self, features: Features) -> "UserLearner | None":
        """A second try, if the table's categories or gaps may be what the estimator failed on."""
        if self.style is not None or self.coded:
            return None
        if _names_columns(self.estimator):
            return replace(self, coded=True) if _category_columns(features) else None
        values = features.values.data if features.is_sparse else features.values
        awkward = features.n_categories.any() or np.isnan(values).any()
        return replace(self, style=STANDARD) if awkward else None

    def _fit(
        self,
        features: Features,
        y: np.ndarray,
        weights: np.ndarray | None,
        n_classes: int,
        seed: int,
    ) -> Predictor:
        estimator = _prepared(self.estimator, seed)
        options: dict[str, Any] = {}
        if weights is not None:
            options[str(_weight_keyword(estimator))] = weights
        encoding = coder = None
        X = features.values if features.source is None else features.source
        if self.style is not None and not (features.is_sparse and self.style == UNSCALED):
            encoding = fit_encoding(features, self.style)
            if encoding.n_outputs == 0:
                return constant_model(features, y, weights, n_classes, self._link)
            X = encode(encoding, features).astype(np.float64)
            if isinstance(encoding, DenseEncoding) and encoding.coded_outputs:
                _declare_categories(estimator, options, list(encoding.coded_outputs))
        elif self.coded:
            levels = _category_columns(features)
            coder = _coder(X, levels)
            X = coder.fit_transform(X)
            _declare_categories(estimator, options, list(levels))
        elif not features.is_sparse:
            X = X.copy()  # some estimators write to their input, which the other jobs share
        seen, indices = seen_labels(y, n_classes)
        # With routing on, a Pipeline refuses weights addressed to one step.
        routing = {"enable_metadata_routing": False} if options else {}
        with config_context(**routing), parallel_config("sequential"):
            estimator.fit(X, indices.copy(), **options)
        method = "predict" if n_classes == 1 else str(scoring_method(estimator))
        if n_classes > 1:
            seen = seen[np.asarray(getattr(estimator, "classes_", range(len(seen))), np.intp)]
        if coder is not None:
            estimator = Pipeline([("codes", coder), ("classifier", estimator)])
        return UserPredictor(estimator, method, encoding, seen.astype(np.int32), int(n_classes))


def suitable_style(estimator: Any) -> Style | None:
    """The encoding for a known family, or None for an estimator that prepares its own input."""
    package = ".".join(type(estimator).__module__.split(".")[:2])
    settings = _settings(estimator)
    if package.startswith("sklearn.") and getattr(estimator, "estimator", None) is not None:
        inner = suitable_style(estimator.estimator)
        return UNSCALED if inner == NATIVE else inner
    if "estimators" in settings or _names_columns(estimator):
        return None
    if package == "sklearn.ensemble" and "categorical_features" in settings:
        return NATIVE
    return _FAMILY_STYLES.get(package)


def _settings(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params(deep=True)) if hasattr(estimator, "get_params") else {}


def _is_given(setting: Any) -> bool:
    return setting is not None and not (
        isinstance(setting, str) and setting in ("auto", "from_dtype")
    )


def _names_columns(estimator: Any) -> bool:
    return any(
        path.rpartition("__")[2] in _COLUMN_SETTINGS and _is_given(value)
        for path, value in _settings(estimator).items()
    )


def _category_columns(features: Features) -> dict[int, list[Any]]:
    """By position in the user's table, the commonest values of each column of categories."""
    if features.source is None or features.is_sparse:
        return {}
    # Text that stands for numbers, such as 12%, would lose its order.
    numbers = {name for name, n in zip(features.names, features.n_categories, strict=True) if not n}
    levels = {}
    for position, (name, column) in enumerate(pd.DataFrame(features.source).items()):
        if column.infer_objects().dtype.kind == "O" and name not in numbers:
            commonest = column.value_counts().index[: NATIVE.most_codes]
            levels[position] = sorted(commonest, key=lambda value: (isinstance(value, str), value))
    return levels


def _coder(X: Any, levels: dict[int, list[Any]]) -> ColumnTransformer:
    """Leaves each column in its place. A gap, or a value that is not listed, becomes NaN."""
    parts = []
    for is_coded, run in groupby(range(X.shape[1]), levels.__contains__):
        columns, step = list(run), "passthrough"
        if is_coded:
            step = OrdinalEncoder(
                categories=[levels[column] or [np.nan] for column in columns],
                handle_unknown="use_encoded_value",
                unknown_value=np.nan,
            )
        parts.append((f"from_{columns[0]}", step, columns))
    coder = ColumnTransformer(parts, verbose_feature_names_out=False)
    return coder.set_output(transform="pandas" if isinstance(X, pd.DataFrame) else "default")


def unfitted_copy(value: Any) -> Any:
    """As `clone`, which refuses an estimator that copies its settings, as CatBoost's do."""
    try:
        return clone(value, safe=False)
    except RuntimeError:
        if isinstance(value, list | tuple):
            return type(value)(map(unfitted_copy, value))
        settings = value.get_params(deep=False)
        return type(value)(**{key: unfitted_copy(each) for key, each in settings.items()})


def _unlisted_threads(estimator: Any) -> dict[str, None]:
    """CatBoost's `get_params` leaves out the settings that are at their defaults."""
    parts = {"": estimator} | {f"{path}__": part for path, part in _settings(estimator).items()}
    return {
        f"{prefix}thread_count": None
        for prefix, part in parts.items()
        if hasattr(part, "set_params") and "thread_count" in signature(type(part)).parameters
    }


def _prepared(estimator: Any, seed: int) -> Any:
    """An unfitted copy on one thread, with every open `random_state` seeded."""
    copy = unfitted_copy(estimator)
    settings, changes = _unlisted_threads(copy) | _settings(copy), dict[str, Any]()
    rng = np.random.default_rng(seed)
    for path, value in sorted(settings.items()):
        owner, _, key = path.rpartition("__")
        if key == "random_state" and value is None:
            changes[path] = int(rng.integers(2**31))
        elif key == "decision_function_shape":
            changes[path] = "ovr"
        elif key in _THREAD_SETTINGS:
            # None means one thread in scikit-learn, and every core in the boosting libraries.
            in_sklearn = type(settings.get(owner, copy)).__module__.startswith("sklearn.")
            if value is not None or not in_sklearn:
                changes[path] = 1
    return copy.set_params(**changes) if changes else copy


def _declare_categories(estimator: Any, options: dict[str, Any], columns: list[int]) -> None:
    settings = _settings(estimator)
    if any(_is_given(settings.get(key)) for key in _CATEGORY_SETTINGS):
        return
    if has_fit_parameter(estimator, "categorical_feature"):
        options["categorical_feature"] = columns
    elif "categorical_features" in settings:
        estimator.set_params(categorical_features=columns)


def _weight_keyword(estimator: Any) -> str | None:
    """The argument of `fit` that carries weights to the classifier, if there is one."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    module = type(estimator).__module__
    if module.startswith("sklearn.model_selection"):  # a search hands its arguments on
        return _weight_keyword(estimator.estimator)
    members = [part for part in _settings(estimator).values() if hasattr(part, "predict")]
    if module.startswith("sklearn.") and not all(map(_takes_weights, members)):
        return None
    return "sample_weight" if _takes_weights(estimator) else None


def _takes_weights(estimator: Any) -> bool:
    return bool(has_fit_parameter(estimator, "sample_weight"))


def resample(weights: np.ndarray, seed: int) -> np.ndarray:
    """Systematic resampling: each row appears within one of its expected number of times."""
    rows = np.flatnonzero(weights)
    if len(rows) == 0 or np.ptp(weights[rows]) == 0:
        return rows
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    bounds = np.cumsum(weights[rows] / weights[rows].mean())
    chosen = np.searchsorted(bounds[:-1], np.arange(len(rows)) + rng.random(), side="right")
    return np.sort(rows[chosen])
