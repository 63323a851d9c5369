"""The last step of a fit: the model takes note of its rows, and of the columns that it uses."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from evoensemble._budget import TimeBudget, stopwatch
from evoensemble._errors import InputError
from evoensemble.data._dataset import Dataset
from evoensemble.data._features import Features
from evoensemble.data._swapping import swapped
from evoensemble.model._background import MOST_EXPLAINED, made_up_rows
from evoensemble.model._model import Model
from evoensemble.model._profile import PREDICTED_ROWS, Profile

_SHUFFLED_ROWS = 4_000  # for all columns together
_ROWS_A_COLUMN = (16, 200)
_MOST_COLUMNS = 500


def with_profile(model: Model, dataset: Dataset, budget: TimeBudget) -> Model:
    """Where the use of columns is not measured, they all count alike."""
    if dataset.features.is_sparse:
        return model
    schema, features = dataset.schema, dataset.features
    use, outputs = np.ones(len(features.names)), np.full(model.target.n_outputs, np.nan)
    if not budget.expired():
        features = features if model.reads_source else replace(features, source=None)
        rows = np.random.default_rng(0).permutation(len(features))[:PREDICTED_ROWS]
        elapsed = stopwatch(budget.clock)
        with suppress(InputError):  # a user's estimator may refuse rows that are made up
            plain = model.predict_features(sample := features.take(rows)).values
            outputs = plain.mean(axis=0)
            in_time = not budget.expired(elapsed() * _SHUFFLED_ROWS / len(sample))
            if in_time and len(schema.used_columns) <= _MOST_COLUMNS:
                use = _use(model, dataset, sample, plain)
    background = made_up_rows(schema, features) if len(use) <= MOST_EXPLAINED else None
    profile = replace(Profile.of(schema, features, use, outputs), notices=dataset.notices)
    return replace(model, profile=profile, background=background)


def _use(model: Model, dataset: Dataset, sample: Features, plain: np.ndarray) -> np.ndarray:
    """It needs no labels, so the model's own training rows will do."""
    schema, names = dataset.schema, dataset.schema.used_columns
    size = min(int(np.clip(_SHUFFLED_ROWS // len(names), *_ROWS_A_COLUMN)), len(sample))
    # A block of rows for each column, in which each row has that column from the next.
    own, blocks = np.tile(np.arange(size), len(names)), np.arange(len(names)).repeat(size)
    owners = np.array([names.index(name) for name in schema.feature_columns])
    shuffled = swapped(schema, sample, own, (own + 1) % size, blocks)
    moves = np.abs(model.predict_features(shuffled).values - plain[own]).sum(axis=1)
    use = moves.reshape(len(names), size).mean(axis=1)
    least = 1e-6 * getattr(model.target, "scale", 1)
    return (use / use.max() if use.max() > least else 0 * use)[owners]
