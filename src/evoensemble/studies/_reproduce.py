"""The papers' experiments by name, and the data that each needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.studies import _bagging, _fusion, _homogeneous, _objects, _transfer
from evoensemble.studies import _published as published
from evoensemble.studies._document import Document
from evoensemble.studies._runner import Workplace
from evoensemble.studies._table import StudyTable

_QUICK_ROWS, _QUICK_COLUMNS = 300, 40


@dataclass(frozen=True)
class Study:
    run: Callable[[Sequence[StudyTable], int, Workplace], pd.DataFrame]
    report: Callable[[pd.DataFrame], Document]
    sets: tuple[str, ...]
    suffixes: tuple[str, ...]
    n_runs: int = 10
    quick_sets: int = 0  # a quick version takes so many of the smallest, or a sample of each
    quick_runs: int = 1


_KEEL, _ARFF = tuple(published.TREE_SIZES), tuple(published.BAGGING)
STUDIES = {
    "fusion": Study(_fusion.run, _fusion.report, _KEEL, (".dat",), 10, 4, 2),
    "transfer": Study(_transfer.run, _transfer.report, _KEEL, (".dat",), 1, 8),
    "homogeneous": Study(_homogeneous.run, _homogeneous.report, ("ring",), (".dat",)),
    "objects": Study(_objects.run, _objects.report, ("mfeat",), (".csv.gz", ".csv"), 10, 0, 2),
    "bagging": Study(_bagging.run, _bagging.report, _ARFF, (".arff",), 10, 3, 2),
}


def reproduce(
    name: str,
    data: Path,
    place: Workplace,
    *,
    quick: bool = False,
    sets: Sequence[str] = (),
    n_runs: int | None = None,
) -> Document:
    """Run what the folder lacks, and write the report there. A set is a name or a file."""
    study = STUDIES[name]
    paths = find_sets(study, data, sets)
    if quick and study.quick_sets and not sets:
        paths = sorted(sorted(paths, key=lambda path: path.stat().st_size)[: study.quick_sets])
    datasets = [StudyTable.read(path) for path in paths]
    if quick and not study.quick_sets:
        datasets = [_sample_of(dataset) for dataset in datasets]
    n_runs = n_runs or (study.quick_runs if quick else study.n_runs)
    document = study.report(study.run(datasets, n_runs, place))
    if quick:
        sample = f", on at most {_QUICK_ROWS} rows and {_QUICK_COLUMNS} columns"
        document.preface(
            f"This is the quick version{sample * (not study.quick_sets)}. It shows that the study "
            "runs; its figures cannot be compared with the published ones."
        )
    if place.folder is not None:
        document.write(place.folder)
    return document


def find_sets(study: Study, data: Path, sets: Sequence[str]) -> list[Path]:
    """In `data`, or in whichever folder directly inside it has most of them."""
    if not data.is_dir():
        raise InputError(f"{data} is not a folder")
    own = [Path(name) for name in dict.fromkeys(sets) if Path(name).is_file()]
    names = [name for name in dict.fromkeys(sets or study.sets) if Path(name) not in own]

    def found_in(folder: Path) -> dict[str, Path]:
        paths = ((name, folder / (name + end)) for end in study.suffixes for name in names)
        return {name: path for name, path in paths if path.is_file()}

    found = max(map(found_in, [data, *sorted(data.glob("*/"))]), key=len)
    if missing := [name + study.suffixes[0] for name in names if name not in found]:
        problem = f"neither {data} nor a folder in it has {listing(missing)}"
        if sets or not found:
            raise InputError(f"{problem}; docs/reproduction.md says where to get the data")
        notify(f"{problem}; going on with {len(found)} of the {len(names)} sets")
    return [*found.values(), *own]


def _sample_of(dataset: StudyTable) -> StudyTable:
    """Evenly through each class and the columns."""
    rows = np.argsort(dataset.y, kind="stable")[:: -(-len(dataset.y) // _QUICK_ROWS)]
    X = dataset.X.iloc[rows, :: -(-dataset.X.shape[1] // _QUICK_COLUMNS)]
    return StudyTable.of(dataset.name, X, dataset.classes[dataset.y[rows]])
