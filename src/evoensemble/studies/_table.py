"""A named table, its digest, and its splits into training and test rows."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import train_test_split

from evoensemble._errors import InputError, notify
from evoensemble.data._dataset import Dataset
from evoensemble.data._inputs import as_table
from evoensemble.data._schema import Schema
from evoensemble.data._splits import Split, group_ids
from evoensemble.data._target import Target, encode_target
from evoensemble.io._read import read_labelled
from evoensemble.io._roles import role_column
from evoensemble.io._training_table import ColumnRoles

_PACKED = (".gz", ".bz2", ".xz", ".zip")


@dataclass(frozen=True, eq=False)
class StudyTable:
    """`y` holds indices into `classes`. The digest changes with any cell, label or group."""

    name: str
    X: Any
    y: np.ndarray
    classes: np.ndarray
    groups: np.ndarray | None
    digest: str

    @classmethod
    def of(cls, name: str, X: Any, y: Any, groups: Any = None) -> "StudyTable":
        X, (classes, codes) = as_table(X), encode_target(y)
        if X.shape[0] != len(codes):
            raise InputError(f"{name}: X has {X.shape[0]} rows, but y has {len(codes)}")
        if len(classes) < 2:
            raise InputError(f"{name}: there is only one class, so nothing to compare")
        if isinstance(X, pd.DataFrame) and "weights" in X.attrs:
            notify(f"{name}: a comparison ignores row weights")
            X = X.copy(deep=False)
            del X.attrs["weights"]
        ids = group_ids(groups, len(codes))
        digest = content_digest(*_contents(X), classes.tolist(), codes, ids)
        return cls(" ".join(name.split()) or "data", X, codes, classes, ids, digest)

    @classmethod
    def read(
        cls,
        path: Path,
        name: str | None = None,
        columns: ColumnRoles | None = None,
        read_options: Mapping[str, Any] | None = None,
    ) -> "StudyTable":
        columns, source = columns or ColumnRoles(), str(path)
        as_text = [each for each in (columns.group, *columns.categorical) if each]
        table = read_labelled(source, columns.target, keep_text=as_text, **(read_options or {}))
        X, groups = table.frame, None
        left_out = [role_column(table, each, "drop") for each in columns.drop]
        for each in columns.categorical:
            column = role_column(table, each, "categorical")
            X[column] = X[column].astype("category")
        if columns.group:
            left_out.append(role_column(table, columns.group, "group"))
            groups = X[left_out[-1]].to_numpy()
        return cls.of(name or name_of(path), X.drop(columns=left_out), table.labels, groups)

    def rows(self, rows: np.ndarray) -> Any:
        return self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.groups is None else self.groups[rows]

    def split(self, test_size: float, seed: int) -> Split:
        """Stratified, or by whole groups. A class's only row goes to training."""
        paired = np.bincount(self.y)[self.y] > 1
        try:
            if self.groups is not None:
                return _split_by_groups(self.groups, test_size, seed)
            train, test = train_test_split(
                np.flatnonzero(paired),
                test_size=test_size,
                stratify=self.y[paired],
                random_state=seed,
            )
        except ValueError as error:
            raise InputError(f"too few rows or groups to hold out {test_size:.0%}") from error
        return np.append(train, np.flatnonzero(~paired)), test

    def training(self, rows: np.ndarray) -> Dataset:
        """Its columns' types are decided on these rows alone. It may lack some of the classes."""
        schema = Schema.infer(X := self.rows(rows))
        known = schema.transform(X), Target(self.classes), self.y[rows]
        return Dataset(schema, *known, groups=self.groups_of(rows))


def name_of(path: Path) -> str:
    if str(path) == "-":
        return "data"
    return Path(path.stem).stem if path.suffix.lower() in _PACKED else path.stem


def content_digest(*parts: Any) -> str:
    """Of arrays, and of plain values by their text; the same on every machine."""
    digest = hashlib.sha256()
    for part in parts:
        content = part.tobytes() if isinstance(part, np.ndarray) else ascii(part).encode()
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:12]


def _contents(X: Any) -> list[Any]:
    if sparse.issparse(X):
        return [X.shape, X.data, X.indices, X.indptr]
    frame = pd.DataFrame(X)
    kinds = [
        dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else dtype.kind
        for dtype in frame.dtypes
    ]
    try:
        cells = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    except TypeError:  # lists or dicts in cells
        cells = pd.util.hash_pandas_object(frame.astype(str), index=False).to_numpy()
    return [list(map(str, frame.columns)), kinds, cells]


def _split_by_groups(groups: np.ndarray, test_size: float, seed: int) -> Split:
    """Whole groups in random order, each held out if that brings the rows nearer to their share."""
    _, units, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    held, wanted = np.zeros(len(sizes), bool), test_size * len(groups)
    for unit in np.random.default_rng(seed).permutation(len(sizes)):
        if sizes[unit] < 2 * wanted:
            held[unit], wanted = True, wanted - sizes[unit]
    if held.all() or not held.any():
        raise ValueError("no choice of groups comes near that share")
    return np.flatnonzero(~held[units]), np.flatnonzero(held[units])
