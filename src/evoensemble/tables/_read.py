"""A user's file as a frame of features and a series of labels."""

import os
from pathlib import Path

import pandas as pd

from evoensemble.tables._arff import read_arff


def read_table(
    source: str | os.PathLike[str], target: str | None = None
) -> tuple[pd.DataFrame, pd.Series]:
    declared = None
    if Path(source).suffix in (".arff", ".dat"):
        frame, declared = read_arff(Path(source).read_text("utf-8-sig"))
    else:
        frame = pd.read_csv(source)
    target = target or declared or frame.columns[-1]
    frame = frame[frame[target].notna()].reset_index(drop=True)
    return frame.drop(columns=target), frame[target]
