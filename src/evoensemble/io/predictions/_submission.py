"""A sample submission: its columns, ids and order of rows, whatever is predicted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._words import counted, match_names, quoted
from evoensemble.io._formats import open_file
from evoensemble.io._read import load_table, reading, with_unique_names
from evoensemble.io.predictions._matching import is_id_name, is_index_name
from evoensemble.io.predictions._sheets import texts


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    frame: pd.DataFrame  # text as it is written
    header: list[str]  # likewise: names may be blank, or repeat
    id: str | None

    @property
    def columns(self) -> list[str]:
        """Those that may be for predictions."""
        return [name for name in self.frame if name != self.id]

    def id_among(self, names: Sequence[str]) -> str | None:
        place = None if self.id is None else match_names([self.id], names)[0]
        return None if place is None else names[place]

    def rows_for(self, ids: pd.Series | None, n_rows: int, source: str) -> np.ndarray:
        """For each of its rows, the one of `source` that belongs there."""
        if self.id is not None and ids is not None:
            own, given = texts(self.frame[self.id]), texts(ids)
            bare = [each.str.replace(r"^0+(?=\d+$)", "", regex=True) for each in (own, given)]
            if bare[0].is_unique and bare[1].is_unique:  # a spreadsheet drops leading zeros
                own, given = (
                    bare if bare[0].isin(bare[1]).sum() > own.isin(given).sum() else (own, given)
                )
            # Under another name they may be other ids altogether.
            if self.id_among([str(ids.name)]) or own.isin(given).all():
                return self._rows_by_id(own, given, source)
        if n_rows != len(self.frame):
            raise InputError(
                f"{self.name} has {counted(len(self.frame), 'row')}, but there are {n_rows:,} in "
                f"{source}, and no ids to match them by"
            )
        if self.id is not None:
            notify(
                f"the ids in {self.id!r} of {self.name} are not in {source}, so rows match by "
                "position"
            )
        return np.arange(n_rows)

    def filled(self, answers: Mapping[str, Any]) -> pd.DataFrame:
        """The sample with these columns in place of its own, their rows in its order already."""
        if kept := [name for name in self.columns if name not in answers]:
            notify(f"{self.name}: {listing(kept)} is no prediction, and is copied as it is")
        columns = {name: answers.get(name, column) for name, column in self.frame.items()}
        return pd.DataFrame(columns).set_axis(self.header, axis=1)

    def _rows_by_id(self, own: pd.Series, given: pd.Series, source: str) -> np.ndarray:
        for faulty, problem in (
            (given[given.duplicated()], f"stands twice in {source}"),
            (own[~own.isin(given)], f"of {self.name} is not in {source}"),
            (given[~given.isin(own)], f"of {source} is not in {self.name}"),
        ):
            if len(faulty):
                more = f" (the first of {len(faulty):,} such ids)" if len(faulty) > 1 else ""
                raise InputError(f"the id {quoted(faulty.iloc[0])} {problem}{more}")
        return np.asarray(pd.Index(given).get_indexer(own))


def read_sample(
    source: str, id_column: str | None, target: str | None, encoding: str | None = None
) -> Sample:
    """Its ids are under the name `id_column`, or else in a column that tells the rows apart."""
    with reading(source, {"header": 1, "encoding": encoding}) as (name, request):
        written = open_file(source, request)
        opened = with_unique_names(written, request)
        frame = load_table(opened, name, set(), set(opened.names)).frame
        frame.attrs = {}
        key = _id_column(frame, id_column, target)
        if key is not None and (faulty := frame[key].duplicated() | frame[key].isna()).any():
            found = frame[key][faulty].iloc[0]
            problem = "an empty cell" if pd.isna(found) else f"{quoted(found)} twice"
            raise InputError(f"{key!r} has {problem}; --like needs one row for each id")
    return Sample(name, frame, written.names, key)


def _id_column(frame: pd.DataFrame, id_column: str | None, target: str | None) -> str | None:
    names = list(frame)
    places = match_names([id_column or "", target or ""], names)
    if id_column and places[0] is not None:
        return names[places[0]]
    others = [name for place, name in enumerate(names) if place != places[1]]
    if len(names) == 1:
        return None
    if named := [*filter(is_id_name, others), *filter(is_index_name, others)]:
        return next((name for name in named if frame[name].is_unique), named[0])
    cells = texts(frame[others[0]])
    fractions = cells.str.fullmatch(r"[+-]?\d*\.\d+([eE].*)?").any()
    return others[0] if cells.is_unique and not fractions else None
