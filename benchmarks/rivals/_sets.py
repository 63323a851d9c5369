"""The data sets of the comparison, and their one split."""

from functools import cache
from pathlib import Path

from evoensemble.studies._table import StudyTable

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
N_SMALL = 16


@cache
def data_sets(data: Path = DATA) -> dict[str, tuple[StudyTable, str, str]]:
    """Each set by name, with "small" or "large", and "development" or "held out".

    The small sets are evenly spaced among the KEEL sets in order of rows. In that order, sets go
    to the two halves in turn.
    """
    keel, large = (
        sorted(map(StudyTable.read, data.glob(pattern)), key=lambda each: (len(each.y), each.name))
        for pattern in ("keel/*.dat", "large/*.csv.gz")
    )
    if not keel or not large:
        raise SystemExit(f"no keel/ and large/ data sets in {data}")
    small = [keel[(2 * index + 1) * len(keel) // (2 * N_SMALL)] for index in range(N_SMALL)]
    return {
        each.name: (each, size, ("development", "held out")[index % 2])
        for size, group in (("small", small), ("large", large))
        for index, each in enumerate(group)
    }


def split(dataset: StudyTable):
    """Training rows, their labels, test rows, their labels: stratified, 70 to 30."""
    train, test = dataset.split(0.3, seed=0)
    X_train, X_test = (dataset.rows(rows).reset_index(drop=True) for rows in (train, test))
    return X_train, dataset.y[train], X_test, dataset.y[test]
