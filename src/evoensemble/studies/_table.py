"""A named table, its digest, and its splits into training and test rows."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import train_test_split

from evoensemble._errors import InputError, notify
from evoensemble.data._dataset import Dataset
from evoensemble.data._inputs import as_table
from evoensemble.data._numeric_target import AnyTarget, NumericTarget
from evoensemble.data._schema import Schema
from evoensemble.data._splits import Split, group_ids
from evoensemble.data._weights import weighted_labels
from evoensemble.io._read import read_labelled
from evoensemble.io._roles import role_column
from evoensemble.io._training_table import ColumnRoles

_PACKED = (".gz", ".bz2", ".xz", ".zip")


@dataclass(frozen=True, eq=False)
class StudyTable:
    """The labels are read when first needed, since a comparison settles the task later.

    They are classes, unless `fitted_for` names the metric of a number.
    """

    name: str
    X: Any
    labels: Any
    groups: np.ndarray | None
    fitted_for: str | None = None

    @classmethod
    def of(cls, name: str, X: Any, y: Any, groups: Any = None) -> "StudyTable":
        X = as_table(X)
        if isinstance(X, pd.DataFrame) and "weights" in X.attrs:
            notify(f"{name}: a comparison ignores row weights")
            X = X.copy(deep=False)
            del X.attrs["weights"]
        return cls(" ".join(name.split()) or "data", X, y, group_ids(groups, X.shape[0]))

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

    @property
    def numeric(self) -> bool:
        return self.fitted_for is not None

    @cached_property
    def _encoded(self) -> tuple[AnyTarget, np.ndarray]:
        return weighted_labels(self.labels, self.X.shape[0], numeric=self.numeric)[:2]

    @property
    def classes(self) -> np.ndarray:
        return self._encoded[0].classes

    @property
    def y(self) -> np.ndarray:
        """Indices into `classes`, or numbers."""
        return self._encoded[1]

    @cached_property
    def digest(self) -> str:
        """It changes with any cell, label or group."""
        return content_digest(*_contents(self.X), self.classes.tolist(), self.y, self.groups)

    def target_of(self, rows: np.ndarray) -> AnyTarget:
        """A number's scale and shape come from these rows alone."""
        if self.fitted_for is None:
            return self._encoded[0]
        return NumericTarget.of(self.y[rows]).aimed_at(self.fitted_for)

    def rows(self, rows: np.ndarray) -> Any:
        return self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.groups is None else self.groups[rows]

    def split(self, test_size: float, seed: int) -> Split:
        """Stratified by class, or by whole groups. A class's only row goes to training."""
        paired = np.ones(len(self.y), bool) if self.numeric else np.bincount(self.y)[self.y] > 1
        try:
            if self.groups is not None:
                return _split_by_groups(self.groups, test_size, seed)
            train, test = train_test_split(
                np.flatnonzero(paired),
                test_size=test_size,
                stratify=None if self.numeric else self.y[paired],
                random_state=seed,
            )
        except ValueError as error:
            raise InputError(f"too few rows or groups to hold out {test_size:.0%}") from error
        return np.append(train, np.flatnonzero(~paired)), test

    def training(self, rows: np.ndarray) -> Dataset:
        """Its columns' types are decided on these rows alone. It may lack some of the classes."""
        schema = Schema.infer(X := self.rows(rows))
        known = schema.transform(X), self.target_of(rows), self.y[rows]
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
