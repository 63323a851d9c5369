"""ARFF and KEEL files, which declare each column's type above the rows."""

import re

import numpy as np
import pandas as pd

from evoensemble._errors import InputError

_VALUE = re.compile(r"""\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,]*?))\s*(,|$)""")
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(.*)""", re.I)


def _split(line: str) -> list[str | None]:
    values: list[str | None] = []
    for match in _VALUE.finditer(line):
        single, double, bare, end = match.groups()
        if bare is None:
            values.append(re.sub(r"\\(.)", r"\1", single if double is None else double))
        else:
            values.append(None if bare in ("?", "<null>", "") else bare)
        if not end:
            break
    return values


def read_arff(text: str) -> tuple[pd.DataFrame, str | None]:
    names, levels, output, rows = [], [], None, []
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("%"):
            continue
        if match := _ATTRIBUTE.match(line):
            names.append(match[1] or match[2] or match[3])
            levels.append(_split(match[4].strip("{}")) if match[4].startswith("{") else None)
        elif line.lower().startswith("@output"):
            output = line.split(None, 1)[1]
        elif line.startswith("{"):
            row = [declared[0] if declared else "0" for declared in levels]
            for entry in filter(None, line.strip("{}").split(",")):
                index, value = entry.split(None, 1)
                row[int(index)] = _split(value)[0]
            rows.append(row)
        elif not line.startswith("@"):
            rows.append(_split(line))
            if len(rows[-1]) != len(names):
                raise InputError(f"the row {line!r} does not have {len(names)} values")
    columns = {}
    for name, declared, cells in zip(names, levels, zip(*rows, strict=True), strict=True):
        if declared is None:
            columns[name] = np.array([np.nan if cell is None else float(cell) for cell in cells])
        else:
            if extra := set(cells) - {None, *declared}:
                raise InputError(f"column {name!r} does not declare {extra}")
            columns[name] = pd.Categorical(cells, declared)
    return pd.DataFrame(columns), output
