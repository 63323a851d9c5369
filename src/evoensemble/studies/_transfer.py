"""Every set's formula on every other set: the fusion paper's Figure 5 and Table 6."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from evoensemble._errors import InputError, listing
from evoensemble.formula._parse import parse
from evoensemble.metrics._metric import METRICS
from evoensemble.search.fusion._predict import predictions_of
from evoensemble.studies import _published as published
from evoensemble.studies._document import Document, number
from evoensemble.studies._figures import matrices
from evoensemble.studies._ledger import Key
from evoensemble.studies._runner import Workplace, open_ledger, run_jobs, run_methods
from evoensemble.studies._runs import TITLES, extent, means_of, rows_of
from evoensemble.studies._table import StudyTable
from evoensemble.studies._trial import Method, Protocol, Row, Trial
from evoensemble.studies._variants import BEST, FITNESSES, GPE, flips, variants

_PROTOCOL = Protocol(every_formula=True)
_FROM = "from:"  # before a set's name, the method that applies that set's formula


def run(datasets: Sequence[StudyTable], n_runs: int, place: Workplace) -> pd.DataFrame:
    methods = variants("paper", (BEST, GPE))
    wanted = {dataset: [*methods, *flips(dataset, methods)] for dataset in datasets}
    ledger = open_ledger("transfer", datasets, _PROTOCOL, place)
    searches = run_methods(ledger, wanted, n_runs, _PROTOCOL, place)
    keys, jobs = [], []
    for run, own in searches.groupby("run"):
        formulas = {
            Method(_FROM + source, aim, "paper", flipped): formula
            for aim in FITNESSES
            for flipped in (False, True)
            for source, formula in rows_of(own, GPE, aim, flipped)[["dataset", "formula"]].values
        }
        for dataset in datasets:
            keys += (needed := [(dataset.name, run, method) for method in formulas])
            if not all(key in ledger for key in needed):
                jobs.append(partial(_apply, dataset, run, formulas, place.cache))
    run_jobs(ledger, jobs, place, "transfers")
    return pd.concat([searches, ledger.table(keys)], ignore_index=True)


def _apply(
    dataset: StudyTable, run: int, formulas: Mapping[Method, str], cache: Path | None
) -> dict[Key, Row]:
    trial, rows = Trial(dataset, _PROTOCOL, run, cache), {}
    tests = {False: trial.scored("paper").test}
    tests[True] = trial.scored("paper", flipped=len(dataset.classes) == 2).test
    for method, formula in formulas.items():
        parts, test = parse(formula), tests[method.flipped]
        if missing := set(parts.learners()) - set(test.names):
            raise InputError(f"{dataset.name}: a formula needs the learner {listing(missing)}")
        value = METRICS[method.fitness].value(predictions_of(parts, test))
        rows[dataset.name, run, method] = {method.fitness: value}
    return rows


def matrix_of(results: pd.DataFrame, measure: str, flipped: bool) -> pd.DataFrame:
    """A row for the set that a formula was learned on, and a column for the one it is used on."""
    wanted = (results["fitness"] == measure) & (results["flipped"] == flipped)
    rows = results[wanted & results["method"].str.startswith(_FROM)]
    matrix = rows.pivot_table(measure, "method", "dataset")
    return 100 * matrix.rename(lambda name: name.removeprefix(_FROM)).loc[matrix.columns]


def summary(matrix: pd.DataFrame, best_classifier: pd.Series) -> dict[str, float]:
    return {
        "1. The best classifier": best_classifier.mean(),
        "2. Each set's own formula": matrix.to_numpy().diagonal().mean(),
        "3. Every formula on every set": matrix.to_numpy().mean(),
        "4. Each set's best formula": matrix.max(axis=0).mean(),
        "4. Each formula's best set": matrix.max(axis=1).mean(),
        "5. Sets that a formula improves": (matrix - best_classifier > 1e-3).sum(axis=1).mean(),
    }


def report(results: pd.DataFrame) -> Document:
    document = Document("Formulas on other sets")
    document.say(
        f"{extent(results, len(published.TREE_SIZES), 1)}. GPE learns a formula on each set's "
        "training rows, and it is scored on every set's test rows, in percent. Published figures "
        f"are those of {published.FUSION_PAPER}."
    )
    document.heading("Table 6")
    for index, measure in enumerate(FITNESSES):
        ours, flipped = (
            summary(matrix_of(results, measure, flip), means_of(results, BEST, measure, flip))
            for flip in (False, True)
        )
        theirs = {row: published.TRANSFER[int(row[0]) - 1][index] for row in ours}
        document.table(
            [TITLES[measure], "ours", "published", "ours, signs flipped"],
            ([row, *(number(each[row]) for each in (ours, theirs, flipped))] for row in ours),
        )
    document.say(
        "Row 4 can be read in two ways. Both choose by the test figure, so neither is an estimate "
        "of quality. The last column turns round the sign of every score on the two-class sets."
    )
    document.heading("Figure 5")
    document.say("A row is the set that a formula was learned on; a column, the one it is used on.")
    for name, flip in (("figure-5", False), ("figure-5-flipped", True)):
        note = ", two-class signs flipped" * flip
        panels = {TITLES[each] + note: matrix_of(results, each, flip) for each in FITNESSES}
        draw = partial(matrices, panels, "learned on", "used on")
        document.figure(name, f"Each formula on each set{note}", draw)
    return document
