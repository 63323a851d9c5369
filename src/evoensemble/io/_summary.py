"""What was read from a file, as plain data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, notify
from evoensemble.data._audit import audit
from evoensemble.data._inputs import distinct, tally
from evoensemble.data._schema import Schema
from evoensemble.data._target import encode_target
from evoensemble.data._task import is_regression
from evoensemble.data._weights import weighted_labels
from evoensemble.io._table import RawTable
from evoensemble.io._target_column import target_numbers


def summarise(table: RawTable, task: str | None = None) -> dict[str, Any]:
    """Describe a labelled table, with the notices that a fit would give."""
    frame, labels = table.frame, table.labels
    assert labels is not None
    if frame.columns.empty:
        raise InputError(f"{table.name}: only one column was found; check --sep")
    schema = Schema.infer(frame, text=())
    features = schema.transform(frame)
    class_counts, values, numeric = None, None, is_regression(labels, task)
    try:
        if numeric:
            target, y, _ = weighted_labels(target_numbers(table), len(labels), numeric=True)
            classes, codes = target.classes, target.strata(y)
        else:
            classes, codes = encode_target(labels)
    except InputError as error:  # the columns are still worth seeing
        notify(f"{table.target!r} cannot be the target: {error}")
    else:
        audit(features, codes, classes)
        if numeric:
            figures = {"least": y.min(), "median": np.median(y), "mean": y.mean(), "most": y.max()}
            values = {name: float(value) for name, value in figures.items()}
        else:
            counts = tally(codes, len(classes)).tolist()
            class_counts = dict(zip(map(str, classes.tolist()), counts, strict=True))
    columns = [
        {
            "name": name,
            "kind": schema.rule(name).kind,
            "used": schema.rule(name).is_used,
            "missing": missing,
            "distinct": n_distinct,
        }
        for name, (missing, n_distinct) in zip(frame, _counts(frame), strict=True)
    ]
    return {
        "file": table.name,
        "read_as": table.guesses,
        "rows": len(frame),
        "unlabelled_rows": table.n_unlabelled,
        "weighted": "weights" in frame.attrs,
        "target": table.target,
        "task": "regression" if numeric else "classification",
        "classes": class_counts,
        "values": values,
        "columns": columns,
    }


def _counts(frame: pd.DataFrame) -> Iterator[tuple[int, int]]:
    """Each column's gaps and distinct values."""
    frame = pd.DataFrame(frame)  # without the attrs, which pandas would copy for each column
    # In a wide table, going through pandas for each column takes most of the time.
    floats = frame.select_dtypes("float64") if frame.shape[1] > len(frame) else frame[[]]
    ordered = np.sort(floats.to_numpy(np.float64, na_value=np.nan), axis=0)
    gaps = np.isnan(ordered).sum(axis=0)
    sizes = len(frame) - gaps - (ordered[1:] == ordered[:-1]).sum(axis=0)
    known = dict(zip(floats, zip(gaps.tolist(), sizes.tolist(), strict=True), strict=True))
    for name in frame:
        if name not in known:
            codes, values = distinct(frame[name], name)
            known[name] = int((codes < 0).sum()), int((tally(codes, len(values)) > 0).sum())
        yield known[name]
