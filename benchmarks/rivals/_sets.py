"""The data sets of each comparison, and their one split."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from evoensemble import read_table
from evoensemble.studies._table import StudyTable

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
SUITES = ("rivals", "business", "regression")
N_SMALL = 16
_TEXT_CLASSIFICATION = ("clothing_reviews",)


class Split(NamedTuple):
    """70 to 30. Classes are indices, and `n_classes` is 0 for a numeric target."""

    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    n_classes: int


@cache
def data_sets(suite: str, data: Path = DATA) -> dict[str, tuple[Split, str, str]]:
    """Each set by name, with its kind, and "development" or "held out".

    Within a kind, in order of rows, sets go to the two halves in turn.
    """
    groups = _keel_and_large(data) if suite == "rivals" else _business(data, suite == "regression")
    if not all(groups.values()):
        raise SystemExit(f"the data sets of {suite!r} are not in {data}")
    return {
        name: (split, kind, ("development", "held out")[index % 2])
        for kind, group in groups.items()
        for index, (name, split) in enumerate(group)
    }


def _keel_and_large(data):
    """The small sets are evenly spaced among the KEEL sets in order of rows."""
    keel, large = (
        sorted(map(StudyTable.read, data.glob(pattern)), key=lambda each: (len(each.y), each.name))
        for pattern in ("keel/*.dat", "large/*.csv.gz")
    )
    places = ((2 * index + 1) * len(keel) // (2 * N_SMALL) for index in range(N_SMALL))
    groups = {"small": [keel[place] for place in places if keel], "large": large}
    return {kind: [(each.name, _split(each)) for each in sets] for kind, sets in groups.items()}


def _split(table: StudyTable) -> Split:
    train, test = table.split(0.3, seed=0)
    X, X_test = (table.rows(rows).reset_index(drop=True) for rows in (train, test))
    return Split(X, table.y[train], X_test, table.y[test], len(table.classes))


def _business(data, numeric):
    folder, groups = data / "business", {}
    texts = folder.glob("text/*.csv.gz")
    paths = {
        "table": folder.glob(f"{'regression' if numeric else 'classification'}/*.csv.gz"),
        "text": (path for path in texts if (_name(path) in _TEXT_CLASSIFICATION) != numeric),
    }
    for kind, group in paths.items():
        sets = [(_name(path), _business_split(path, numeric)) for path in group]
        groups[kind] = sorted(sets, key=lambda each: (len(each[1].y), each[0]))
    return groups


def _name(path):
    return path.name.removesuffix(".csv.gz")


def _business_split(path, numeric) -> Split:
    X, y = read_table(path)
    classes, y = ((), y.to_numpy(float)) if numeric else np.unique(y, return_inverse=True)
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.3, random_state=0, stratify=None if numeric else y
    )
    return Split(X.reset_index(drop=True), y, X_test.reset_index(drop=True), y_test, len(classes))
