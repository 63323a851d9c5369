"""The fusion paper's object recognition experiment: Tables 2 and 3, and the AUC."""

from collections.abc import Sequence

import pandas as pd

from evoensemble.data._words import counted
from evoensemble.studies import _published as published
from evoensemble.studies._document import Document, literal, number, spread
from evoensemble.studies._plain_fusers import LEARNER
from evoensemble.studies._runner import Workplace, open_ledger, run_methods
from evoensemble.studies._runs import rows_of, runs_of
from evoensemble.studies._table import StudyTable
from evoensemble.studies._trial import Method, Protocol
from evoensemble.studies._variants import BEST, FITNESSES, GPE, PAPER_NAMES, defaults, variants

_PROTOCOL = Protocol(test_size=0.58, one_split=True, paper_population=50)
_COLUMNS = ["accuracy", "on SCEF", "macro-F1", "on SCEF", "AUC"]


def run(datasets: Sequence[StudyTable], n_runs: int, place: Workplace) -> pd.DataFrame:
    learners = [Method(LEARNER + name, "", "paper") for name in published.SCEF_LEARNERS]
    wanted = dict.fromkeys(datasets, (*learners, *variants("paper"), *defaults("paper")))
    ledger = open_ledger("objects", datasets, _PROTOCOL, place)
    return run_methods(ledger, wanted, n_runs, _PROTOCOL, place)


def report(results: pd.DataFrame) -> Document:
    document = Document("Object recognition")
    document.say(
        f"{published.FUSION_PAPER} used SCEF. These figures are from "
        f"{literal(', '.join(results['dataset'].unique()))} instead, so only their pattern can be "
        "compared with the published ones. One split trains on 42% of the rows, and the paper's "
        "searches have a population of 50. Figures are in percent, on the test rows: the mean of "
        f"{counted(results['run'].nunique(), 'run')} of each search, and the standard deviation."
    )
    for name, own in results.groupby("dataset", sort=False):
        document.heading(f"Table 2: {name}")
        first = own[own["run"] == 0]  # a learner alone does not vary
        document.table(
            ["learner", *_COLUMNS],
            (
                [learner, *_cells(first, LEARNER + learner, theirs)]
                for learner, theirs in published.SCEF_LEARNERS.items()
            ),
        )
        document.heading(f"Table 3: {name}")
        methods = [BEST, *published.SCEF_VARIANTS, "default"]
        document.table(
            ["ensemble", *_COLUMNS],
            (
                [PAPER_NAMES.get(each, each), *_cells(own, each, published.SCEF_VARIANTS.get(each))]
                for each in methods
            ),
        )
        best = 100 * rows_of(own, GPE, "accuracy")["roc_auc"].max()
        document.say(
            f"The AUC is the mean of each class against the rest. GPE's best run has {best:.2f}; "
            f"the paper's best on SCEF is {published.SCEF_AUC}."
        )
    return document


def _cells(results: pd.DataFrame, method: str, theirs: Sequence[float] | None) -> list[str]:
    cells = []
    for index, measure in enumerate(FITNESSES):
        ours = spread(runs_of(results, method, measure).iloc[0])
        cells += [ours, "" if theirs is None else number(theirs[index])]
    return [*cells, spread(100 * rows_of(results, method, "accuracy")["roc_auc"])]
