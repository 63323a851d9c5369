"""Fitting a user's own estimator as a learner."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn import clone, config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from evoensemble.data._features import Features
from evoensemble.learners._built_in import constant_model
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
_COLUMN_SETTINGS = ("monotonic_cst", "monotone_constraints", "interaction_cst", "min_categories")
_THREAD_SETTINGS = ("n_jobs", "nthread", "n_threads", "num_threads", "thread_count")


@dataclass(frozen=True, eq=False)
class UserLearner:
    """A copy of `estimator` is fitted on class indices, without the rows of weight zero.

    One that takes no weights gets the rows resampled in proportion to them. With no `style` it
    gets the table as the user gave it, or the standard encoding if it fails on that and the
    table has categories or missing values.
    """

    name: str
    estimator: Any
    style: Style | None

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
        values = features.values.data if features.is_sparse else features.values
        awkward = features.n_categories.any() or np.isnan(values).any()
        return replace(self, style=STANDARD) if awkward and self.style is None else None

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
        encoding = None
        X = features.values if features.source is None else features.source
        if self.style is not None and not (features.is_sparse and self.style == UNSCALED):
            encoding = fit_encoding(features, self.style)
            if encoding.n_outputs == 0:
                return constant_model(features, y, weights, n_classes, self._link)
            X = encode(encoding, features).astype(np.float64)
            if isinstance(encoding, DenseEncoding) and encoding.coded_outputs:
                _declare_categories(estimator, options, list(encoding.coded_outputs))
        elif not features.is_sparse:
            X = X.copy()  # some estimators write to their input, which the other jobs share
        seen, indices = np.unique(y, return_inverse=True)
        # With routing on, a Pipeline refuses weights addressed to one step.
        routing = {"enable_metadata_routing": False} if options else {}
        with config_context(**routing), parallel_config("sequential"):
            estimator.fit(X, indices, **options)
        seen = seen[np.asarray(getattr(estimator, "classes_", range(len(seen))), np.intp)]
        method = str(scoring_method(estimator))
        return UserPredictor(estimator, method, encoding, seen.astype(np.int32), int(n_classes))


def suitable_style(estimator: Any) -> Style | None:
    """The encoding for a known family, or None for an estimator that prepares its own input."""
    package = ".".join(type(estimator).__module__.split(".")[:2])
    settings = _settings(estimator)
    if package.startswith("sklearn.") and getattr(estimator, "estimator", None) is not None:
        inner = suitable_style(estimator.estimator)
        return UNSCALED if inner == NATIVE else inner
    if "estimators" in settings or any(settings.get(key) is not None for key in _COLUMN_SETTINGS):
        return None
    if package == "sklearn.ensemble" and "categorical_features" in settings:
        declared = settings["categorical_features"]
        return NATIVE if declared is None or isinstance(declared, str) else None
    return _FAMILY_STYLES.get(package)


def _settings(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params(deep=True)) if hasattr(estimator, "get_params") else {}


def _prepared(estimator: Any, seed: int) -> Any:
    """An unfitted copy on one thread, with every open `random_state` seeded."""
    copy = clone(estimator, safe=False)
    settings, changes = _settings(copy), dict[str, Any]()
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
    if has_fit_parameter(estimator, "categorical_feature"):
        options["categorical_feature"] = columns
    else:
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
