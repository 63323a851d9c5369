"""The finished rows of a study, kept in a folder so that a stopped study goes on."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from evoensemble._atomic import atomic_write
from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError
from evoensemble._version import __version__
from evoensemble.io._write import escape, write_table
from evoensemble.studies._document import REPORT
from evoensemble.studies._trial import Method, Row

KEY = ["dataset", "run", *Method._fields]
Key = tuple[str, int, Method]
RESULTS, SETTINGS = "results.csv", "settings.json"
DATASET, METHOD = "data set named ", "method named "  # begin a fact about one of them
_TEXT = ("dataset", "method", "fitness", "pool")
_DIGITS = 6
_SECONDS_BETWEEN_SAVES = 3

_FIGURES = ("comparison.png", "figure-*.png", "table-*.png")


class Ledger:
    """`facts` is all that the rows depend on. A folder that recorded one differently is refused.

    The facts are written before any row, and both files are replaced whole, so a kill at any
    moment leaves a folder that resumes.
    """

    def __init__(self, folder: Path | None, facts: Mapping[str, Any]) -> None:
        self.folder = folder
        self._rows: dict[Key, Row] = {}
        self._unsaved, self._next_save = False, TimeBudget().lasting(0)
        if folder is not None:
            self._open(folder, {"version": __version__, **facts})

    def __contains__(self, key: Key) -> bool:
        return key in self._rows

    def add(self, rows: Mapping[Key, Row]) -> None:
        for key, row in rows.items():
            # Rounded at once, so that a resumed study reports what an unbroken one does.
            self._rows[key] = {
                name: float(f"{value:.{3 if 'seconds' in name else _DIGITS}g}")
                if isinstance(value, float)
                else value
                for name, value in row.items()
            }
        self._unsaved = True
        if self._next_save.expired():
            self.save()

    def table(self, keys: Iterable[Key]) -> pd.DataFrame:
        """The rows of these keys that are finished, in the keys' order."""
        rows = [
            {"dataset": key[0], "run": key[1], **key[2]._asdict(), **self._rows[key]}
            for key in keys
            if key in self._rows
        ]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=KEY)

    def save(self) -> None:
        if self.folder is not None and self._unsaved:
            write_table(self.table(sorted(self._rows)), self.folder / RESULTS)
        self._unsaved, self._next_save = False, TimeBudget(_SECONDS_BETWEEN_SAVES)

    def _open(self, folder: Path, facts: dict[str, Any]) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; name a folder for the results")
        recorded = _recorded_facts(folder)
        if (folder / RESULTS).exists():
            self._read(folder / RESULTS, recorded)
        recorded = self._binding(recorded)
        for name, value in facts.items():
            if recorded.get(name, value) != value:
                raise InputError(
                    f"{folder} holds results made with another {name} ({recorded[name]}, not "
                    f"{value}); choose another folder, or delete its {RESULTS}"
                )
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / SETTINGS) as stream:
            stream.write(json.dumps(recorded | facts, indent=1).encode() + b"\n")

    def _binding(self, recorded: Mapping[str, Any]) -> dict[str, Any]:
        """The facts that some finished row rests on."""
        used = {DATASET + key[0] for key in self._rows}
        used |= {METHOD + key[2].method for key in self._rows}
        return {
            name: value
            for name, value in recorded.items()
            if (name in used if name.startswith((DATASET, METHOD)) else used)
        }

    def _read(self, path: Path, facts: Iterable[str]) -> None:
        names = (fact.removeprefix(DATASET).removeprefix(METHOD) for fact in facts)
        original = {escape(name): name for name in names}
        try:
            table = pd.read_csv(
                path, dtype=dict.fromkeys(_TEXT, str), keep_default_na=False, na_values=""
            )
            keys = table[KEY].astype({"run": int}).fillna("").itertuples(index=False)
            rows = table.drop(columns=KEY).to_dict("records")
            for (dataset, run, name, *others), row in zip(keys, rows, strict=True):
                method = Method(original.get(name, name), *others)
                self._rows[original.get(dataset, dataset), run, method] = row
        except (ValueError, KeyError) as error:
            raise InputError(f"{path} is damaged; delete it to start again") from error


def _recorded_facts(folder: Path) -> dict[str, Any]:
    """Files of our names that we did not write are never overwritten."""
    present = [name for name in (RESULTS, REPORT, SETTINGS) if (folder / name).exists()]
    present += [path.name for name in _FIGURES for path in folder.glob(name)]
    if not present:
        return {}
    try:
        facts = json.loads((folder / SETTINGS).read_bytes())
    except (FileNotFoundError, ValueError):
        facts = None
    if not isinstance(facts, dict) or not {"study", "version"} <= facts.keys():
        raise InputError(f"{folder} has a {present[0]} that no study wrote; choose another folder")
    return facts
