"""What was read from a file, as plain data."""

from typing import Any

from evoensemble._errors import InputError, notify
from evoensemble.data._audit import audit
from evoensemble.data._inputs import distinct, tally
from evoensemble.data._schema import Schema
from evoensemble.data._target import encode_target
from evoensemble.io._table import RawTable


def summarise(table: RawTable) -> dict[str, Any]:
    """Describe a labelled table, with the notices that a fit would give."""
    frame, labels = table.frame, table.labels
    assert labels is not None
    if frame.columns.empty:
        raise InputError(f"{table.name}: only one column was found; check --sep")
    schema = Schema.infer(frame)
    features = schema.transform(frame)
    class_counts = None
    try:
        classes, codes = encode_target(labels)
    except InputError as error:  # the columns are still worth seeing
        notify(f"{table.target!r} cannot be the target: {error}")
    else:
        audit(features, codes, classes)
        counts = tally(codes, len(classes)).tolist()
        class_counts = dict(zip(map(str, classes.tolist()), counts, strict=True))
    columns = []
    for name, column in frame.items():
        rule = schema.rule(name)
        codes, values = distinct(column, name)
        columns.append(
            {
                "name": name,
                "kind": rule.kind,
                "used": bool(rule.feature_names(name)),
                "missing": int((codes < 0).sum()),
                "distinct": int((tally(codes, len(values)) > 0).sum()),
            }
        )
    return {
        "file": table.name,
        "read_as": table.guesses,
        "rows": len(frame),
        "unlabelled_rows": table.n_unlabelled,
        "weighted": "weights" in frame.attrs,
        "target": table.target,
        "classes": class_counts,
        "columns": columns,
    }
