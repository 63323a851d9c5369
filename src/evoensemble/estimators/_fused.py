"""The attributes that the fusion step gives an estimator."""

from typing import Any

from evoensemble.data._score_set import ScoreSet
from evoensemble.formula._formula import Formula
from evoensemble.search.fusion._fuse import fuse_and_estimate
from evoensemble.search.fusion._settings import Settings


def fused(scores: ScoreSet, settings: Settings) -> dict[str, Any]:
    parts, summary = fuse_and_estimate(scores, settings)
    return {"formula_": Formula(parts), "_summary": summary, "_scores": scores}
