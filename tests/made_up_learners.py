"""Learners that other processes can import."""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB


class Scripted(ClassifierMixin, BaseEstimator):
    """Calls `action(X, weights)` when fitted; its margin for every class is the result."""

    def __init__(self, action):
        self.action = action

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.margin_ = np.unique(y), self.action(X, sample_weight) or 0.0
        return self

    def decision_function(self, X):
        return np.full((len(X), len(self.classes_)), self.margin_)


class Waits(GaussianNB):
    """Logs each fit. All but the first wait while there is a file named hold."""

    def fit(self, X, y):
        with Path("fits").open("ab", buffering=0) as log:
            is_first = log.write(f"{os.getpid()}\n".encode()) == log.tell()
        while Path("hold").exists() and not is_first:
            time.sleep(0.02)
        return super().fit(np.asarray(X)[:, :1], y)

    def predict_proba(self, X):
        return super().predict_proba(np.asarray(X)[:, :1])
