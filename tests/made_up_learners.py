"""A learner that other processes can import."""

import os
import time
from pathlib import Path

from sklearn.naive_bayes import GaussianNB


class Waits(GaussianNB):
    """Logs each fit. All but the first wait while there is a file named hold."""

    def fit(self, X, y):
        with Path("fits").open("ab", buffering=0) as log:
            is_first = log.write(f"{os.getpid()}\n".encode()) == log.tell()
        while Path("hold").exists() and not is_first:
            time.sleep(0.02)
        return super().fit(X[["width"]], y)

    def predict_proba(self, X):
        return super().predict_proba(X[["width"]])
