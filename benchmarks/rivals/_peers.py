"""scikit-learn's stacking over our default pool, and a LightGBM with early stopping."""

import warnings

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold

from evoensemble.data._schema import Schema
from evoensemble.learners._built_in import constant_model
from evoensemble.learners._pools import resolve_pool
from evoensemble.learners._protocol import NotApplicable


class PoolMember(ClassifierMixin, BaseEstimator):
    """One of our learners as a scikit-learn classifier. Margins pass for probabilities."""

    def __init__(self, name):
        self.name = name

    def fit(self, X, y):
        self.classes_, y = np.unique(y, return_inverse=True)
        self.schema_ = Schema.infer(X)
        arguments = (self.schema_.transform(X), y, None, len(self.classes_))
        try:
            self.model_ = resolve_pool([self.name])[0].fit(*arguments, 0)
        except NotApplicable:
            self.model_ = constant_model(*arguments, "shares")
        return self

    def predict_proba(self, X):
        return self.model_.scores(self.schema_.transform(X))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def pool_stacking():
    members = [(learner.name, PoolMember(learner.name)) for learner in resolve_pool("default")]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return StackingClassifier(members, LogisticRegression(max_iter=1000), cv=folds)


def _category_types(X):
    return {name: X[name].astype("category").dtype for name in X.select_dtypes(exclude="number")}


class EarlyStoppedLightGBM:
    """LightGBM's defaults at a learning rate of 0.05, stopped on a fifth of the rows."""

    def fit(self, X, y):
        self.kinds_ = _category_types(X)
        X, held = X.astype(self.kinds_), np.zeros(len(y), bool)
        held[next(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))[1]] = True
        held &= np.isin(y, y[~held])
        # A rare class's tiny curvature makes LightGBM diverge unless its steps are bounded.
        settings = {"learning_rate": 0.05, "max_delta_step": 4.0, "n_jobs": 1, "verbosity": -1}
        self.model_ = lightgbm.LGBMClassifier(n_estimators=2000, **settings)
        stopping = lightgbm.early_stopping(50, verbose=False)
        self.model_.fit(X[~held], y[~held], eval_set=[(X[held], y[held])], callbacks=[stopping])
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X.astype(self.kinds_))


class BaggedLightGBM:
    """The mean of five folds' models, each stopped on its own fold."""

    def __init__(self, n_classes):
        self.n_classes = n_classes

    def fit(self, X, y):
        self.kinds_ = _category_types(X)
        X, self.models_ = self._coded(X), []
        kind = lightgbm.LGBMClassifier if self.n_classes else lightgbm.LGBMRegressor
        settings = {"learning_rate": 0.04, "num_leaves": 16, "min_child_samples": 15}
        settings |= {"colsample_bytree": 0.4, "subsample": 0.8, "subsample_freq": 1}
        folds = (StratifiedKFold if self.n_classes else KFold)(5, shuffle=True, random_state=0)
        warnings.filterwarnings("ignore", "The argument 'eval_set'")  # its successor needs 4.7
        for train, held in folds.split(X, y):
            model = kind(n_estimators=5000, reg_lambda=3, n_jobs=1, verbosity=-1, **settings)
            stopping = [lightgbm.early_stopping(60, verbose=False)]
            model.fit(
                X.iloc[train], y[train], eval_set=[(X.iloc[held], y[held])], callbacks=stopping
            )
            self.models_.append(model)
        return self

    def _coded(self, X):
        coded = {
            name: X[name].where(X[name].isin(kind.categories)) for name, kind in self.kinds_.items()
        }
        return X.assign(**coded).astype(self.kinds_).set_axis(range(X.shape[1]), axis=1)

    def predict_proba(self, X):
        X, method = self._coded(X), "predict_proba" if self.n_classes else "predict"
        return np.mean([getattr(model, method)(X) for model in self.models_], axis=0)


class DefaultCatBoost:
    """Every column that is not numeric holds categories."""

    def __init__(self, n_classes):
        self.n_classes = n_classes

    def fit(self, X, y):
        import catboost

        self.words_ = list(X.select_dtypes(exclude="number"))
        kind = catboost.CatBoostClassifier if self.n_classes else catboost.CatBoostRegressor
        self.model_ = kind(thread_count=1, verbose=0, allow_writing_files=False)
        self.model_.fit(self._filled(X), y, cat_features=self.words_)
        return self

    def _filled(self, X):
        return X.assign(
            **{name: X[name].astype(object).fillna("").map(str) for name in self.words_}
        )

    def predict_proba(self, X):
        method = self.model_.predict_proba if self.n_classes else self.model_.predict
        return method(self._filled(X), thread_count=1)


class ExplainableBoosting:
    """interpret's EBM, with four outer bags in place of its fourteen."""

    def __init__(self, n_classes):
        self.n_classes = n_classes

    def fit(self, X, y):
        from interpret import glassbox

        task = "Classifier" if self.n_classes else "Regressor"
        kind = getattr(glassbox, f"ExplainableBoosting{task}")
        self.model_ = kind(outer_bags=4, n_jobs=1, random_state=0).fit(X, y)
        self.figures = {"terms": len(self.model_.term_names_)}
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X) if self.n_classes else self.model_.predict(X)
