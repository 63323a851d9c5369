"""How every system's prediction time and size are measured. It needs only NumPy."""

import os
import time
import zlib
from pathlib import Path

import numpy as np


def cpu_seconds():
    """Of this process and its finished children. On one core it is the time that a user waits."""
    return time.process_time() + sum(os.times()[2:4])


def prediction_costs(predict_proba, X):
    """The probabilities, and the median milliseconds for one row and the least for all rows."""

    def timed(rows):
        started = time.process_time()
        return predict_proba(rows), 1000 * (time.process_time() - started)

    rows = [X.iloc[[index % len(X)]] for index in range(23)]
    one_row = np.median([timed(row)[1] for row in rows][3:])
    probabilities, batch = timed(X)
    if batch < 1000:
        batch = min(batch, timed(X)[1])
    return np.asarray(probabilities), {"one_row_ms": float(one_row), "batch_ms": batch}


def sizes(path: Path):
    """Of a file or folder: as the system wrote it, and deflated, as ours is already."""
    contents = [each.read_bytes() for each in (path, *path.rglob("*")) if each.is_file()]
    return {
        "megabytes": sum(map(len, contents)) / 1e6,
        "deflated_megabytes": sum(len(zlib.compress(each)) for each in contents) / 1e6,
    }
