"""Saving and loading the out-of-fold scores of a fit."""

import os

from evoensemble._records import require
from evoensemble.data._score_set import ScoreSet
from evoensemble.storage._archive import read_archive, write_archive
from evoensemble.storage._codec import Decoder, Encoder


def save_scores(scores: ScoreSet, path: str | os.PathLike[str]) -> None:
    encoder = Encoder()
    write_archive(path, "scores", {"state": encoder.encode(scores)}, encoder.members)


def load_scores(path: str | os.PathLike[str]) -> ScoreSet:
    with read_archive(path, "scores") as (manifest, archive):
        scores = Decoder(archive).decode(manifest["state"])
        require(isinstance(scores, ScoreSet), "it holds no scores")
    return scores
