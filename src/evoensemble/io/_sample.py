"""A fair sample of the rows of a file that is read in chunks."""

import numpy as np
import pandas as pd


class RowSample:
    """Each row draws a number, and those with the lowest stay."""

    def __init__(self, size: int) -> None:
        self.frame, self.n_rows = pd.DataFrame(), 0
        self._size, self._draws, self._rng = size, np.zeros(0), np.random.default_rng(0)

    def add(self, chunk: pd.DataFrame) -> None:
        draws = np.append(self._draws, self._rng.random(len(chunk)))
        kept = np.sort(np.argpartition(draws, min(self._size, len(draws)) - 1)[: self._size])
        old, new = kept[kept < len(self._draws)], kept[kept >= len(self._draws)] - len(self._draws)
        parts = [self.frame.iloc[old], chunk.iloc[new]]
        self.frame = pd.concat([part for part in parts if len(part)], ignore_index=True)
        self.frame.attrs = {key: value for key, value in chunk.attrs.items() if key != "weights"}
        self._draws, self.n_rows = draws[kept], self.n_rows + len(chunk)
