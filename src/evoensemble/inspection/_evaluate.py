"""A model's scores on labelled rows."""

from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import listing, notify
from evoensemble.data._words import counted
from evoensemble.metrics._metric import LOG_LOSS, Predictions, cost_metric
from evoensemble.metrics._summary import estimates
from evoensemble.model._model import Model


def evaluate(
    model: Model,
    X: Any,
    labels: pd.Series,
    weights: np.ndarray,
    costs: np.ndarray | None,
    source: str,
) -> tuple[dict[str, float], dict[str, float]]:
    """Each metric on the rows that have a label, and its standard error. Notices name `source`."""
    known, n_classes = labels.notna().to_numpy(), model.target.n_outputs
    y = model.target.encode(labels := labels[known])
    probabilities, chosen = (values[known] for values in model.predict(X))
    if (new := y < 0).any():
        codes, unseen = pd.factorize(labels[new])
        notify(
            f"{source}: {counted(int(new.sum()), 'row')} with a label that the model never saw,"
            f" counted as errors: {listing(unseen)}"
        )
        if len(unseen) > n_classes:  # one stand-in class keeps the matrices small
            codes[:] = 0
        y[new] = n_classes + codes
        probabilities = np.pad(probabilities, ((0, 0), (0, codes.max() + 1)))
        if costs is not None:
            costs = np.pad(costs, (0, codes.max() + 1), constant_values=costs.max())
    metric = LOG_LOSS if costs is None else cost_metric(costs)
    return estimates(Predictions(y, weights[known], probabilities, chosen), None, metric)
