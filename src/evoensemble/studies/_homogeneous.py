"""Fusing ten copies of one learner: the fusion paper's Table 8."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from evoensemble.data._words import counted
from evoensemble.studies import _published as published
from evoensemble.studies._document import Document, number, spread
from evoensemble.studies._figures import dots
from evoensemble.studies._runner import Workplace, open_ledger, run_methods
from evoensemble.studies._runs import TITLES, runs_of
from evoensemble.studies._table import StudyTable
from evoensemble.studies._trial import Protocol
from evoensemble.studies._variants import (
    AVE,
    FITNESSES,
    GPE,
    PAPER_NAMES,
    defaults,
    flips,
    variants,
)

_PROTOCOL = Protocol(one_split=True)
_POOLS = {learner: f"homogeneous:{learner}" for learner in published.HOMOGENEOUS}
_VARIANTS = published.HOMOGENEOUS_VARIANTS


def run(datasets: Sequence[StudyTable], n_runs: int, place: Workplace) -> pd.DataFrame:
    theirs = [method for pool in _POOLS.values() for method in variants(pool, _VARIANTS)]
    ours = [method for pool in _POOLS.values() for method in defaults(pool)]
    wanted = {dataset: [*theirs, *ours, *flips(dataset, theirs)] for dataset in datasets}
    ledger = open_ledger("homogeneous", datasets, _PROTOCOL, place)
    return run_methods(ledger, wanted, n_runs, _PROTOCOL, place)


def report(results: pd.DataFrame) -> Document:
    document = Document("Homogeneous ensembles")
    document.say(
        "Ten copies of a learner, each on a random half of the rows and of the features. As in "
        f"{published.FUSION_PAPER}, whose figures on Ring are the published ones, there is one "
        f"70/30 split. Figures are in percent, on its test rows: the mean of "
        f"{counted(results['run'].nunique(), 'run')} of each search, and the standard deviation."
    )
    for name, own in results.groupby("dataset", sort=False):
        document.heading(f"Table 8: {name}")
        for index, measure in enumerate(FITNESSES):
            header = [TITLES[measure], *(PAPER_NAMES[each] for each in _VARIANTS), "default"]
            rows = (row for learner in _POOLS for row in _rows(own, learner, index, measure))
            document.table(header, rows)
        if name == "ring":
            _draw(document, own)
    return document


def _runs(results: pd.DataFrame, learner: str, method: str, measure: str, flip: bool) -> pd.Series:
    return runs_of(results[results["pool"] == _POOLS[learner]], method, measure, flip).iloc[0]


def _rows(results: pd.DataFrame, learner: str, index: int, measure: str) -> list[list[str]]:
    def ours(methods: Sequence[str], flip: bool) -> list[str]:
        return [spread(_runs(results, learner, each, measure, flip)) for each in methods]

    rows = [[learner, *ours([*_VARIANTS, "default"], False)]]
    if results["flipped"].any():
        rows.append([f"{learner}, signs flipped", *ours(_VARIANTS, True), ""])
    if results["dataset"].iloc[0] == "ring":
        theirs = map(number, published.HOMOGENEOUS[learner][index])
        rows.append([f"{learner}, published", *theirs, ""])
    return rows


def _draw(document: Document, results: pd.DataFrame) -> None:
    def panel(method: str) -> pd.DataFrame:
        rows = {
            learner: [
                *(_runs(results, learner, method, "accuracy", f).mean() for f in (False, True)),
                published.HOMOGENEOUS[learner][0][_VARIANTS.index(method)],
            ]
            for learner in _POOLS
        }
        return pd.DataFrame(rows, ["ours", "ours, signs flipped", "published"]).T

    panels = {PAPER_NAMES[method]: panel(method) for method in (AVE, "paper-add", GPE)}
    draw = partial(dots, panels, "Accuracy on Ring, %", limits=(0, 100))
    document.figure("table-8", "Accuracy on Ring", draw)
