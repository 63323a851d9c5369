"""scikit-learn's stacking over our default pool, and a LightGBM with early stopping."""

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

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


class EarlyStoppedLightGBM:
    """LightGBM's defaults at a learning rate of 0.05, stopped on a fifth of the rows."""

    def fit(self, X, y):
        self.kinds_ = {
            name: X[name].astype("category").dtype for name in X.select_dtypes(exclude="number")
        }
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
