"""Which learners deserve their other folds, judged on the first."""

from collections.abc import Collection, Mapping

import numpy as np

from evoensemble._process_wide import one_thread
from evoensemble.data._score_set import ScoreSet
from evoensemble.search._holdout import subsample, usable_rows
from evoensemble.search.fusion._calibration import calibrate
from evoensemble.search.fusion._cost_limit import CostLimit, latencies
from evoensemble.search.fusion._search_data import SearchData
from evoensemble.search.fusion._seeds import Seeder

_LEAST_ROWS, _LEAST_ROWS_A_CLASS = 250, 25
_CELLS = 40_000
_CHEAP_SHARE = 0.03  # of the pool's effort; such learners stay, for the cheap end of the menu


def worth_racing(n_held_rows: int, n_classes: int) -> bool:
    return n_held_rows >= max(_LEAST_ROWS, _LEAST_ROWS_A_CLASS * n_classes)


def shortlist(
    scores: ScoreSet, efforts: Mapping[str, float], limit: CostLimit | None = None
) -> list[str]:
    """The members of the best simple blends and the best single learners, most promising first."""
    with one_thread():
        seeder = Seeder(_sample(scores))
        within, unlimited = seeder.blends(limit or CostLimit())[:2], seeder.blends(CostLimit())
    blends = within + unlimited
    ranked = list(dict.fromkeys(name for blend in blends for name in blend.learners()))
    if not ranked:
        return sorted(scores.names, key=efforts.__getitem__)
    in_blends = {name for blend in within + unlimited[:2] for name in blend.learners()}
    # Few rows tell learners apart less surely.
    least = int(np.clip(round(7 - np.log2(len(scores) / _LEAST_ROWS)), 3, 6))
    least = min(least, max(len(scores.names) // 2, 2))
    kept = ranked[: max(len(in_blends), least)]
    cheap = _CHEAP_SHARE * sum(efforts[name] for name in scores.names)
    kept += [name for name in scores.names if efforts[name] <= cheap]
    if limit is not None and limit.latency is not None:  # an error would have to name it
        kept.append(min(scores.names, key=latencies(scores).__getitem__))
    return list(dict.fromkeys(kept))


def blend_members(scores: ScoreSet, limit: CostLimit) -> list[str]:
    """Those of the best simple blend, within the limit."""
    with one_thread():
        return list(Seeder(_sample(scores)).blends(limit)[0].learners())


def gain_over(scores: ScoreSet, names: Collection[str]) -> float:
    """The share of these learners' loss that the best simple blend of all saves.

    It is 1 if nothing was found, since other kinds of learner may then find all that there is.
    """
    with one_thread():
        sample = _sample(scores)
        best = Seeder(sample).blends(CostLimit())[0]
        few = SearchData(sample.scores.of_learners(names), sample.calibrations)
        return 1 - best.loss / Seeder(few).blends(CostLimit())[0].loss if best.terms else 1.0


def _sample(scores: ScoreSet) -> SearchData:
    scores = usable_rows(scores, 0)
    scores = subsample(scores, max(_CELLS // scores.n_outputs, 4000), 0)
    return SearchData(scores, calibrate(scores))
