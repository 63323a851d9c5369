"""The bagging paper's Table 1, with generalisation and diversity."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import pandas as pd
from sklearn.model_selection import StratifiedShuffleSplit

from evoensemble.data._splits import Split
from evoensemble.learners._bagged import CLASSIC_POOL
from evoensemble.metrics._metric import ACCURACY
from evoensemble.search.bagging._diversity import MEASURES, diversity
from evoensemble.search.bagging._search import SIZE_WEIGHTS
from evoensemble.studies import _published as published
from evoensemble.studies._document import Document, number
from evoensemble.studies._figures import dots
from evoensemble.studies._runner import Workplace, open_ledger, run_methods
from evoensemble.studies._runs import extent
from evoensemble.studies._statistics import paired_across_sets, paired_by_set
from evoensemble.studies._table import StudyTable
from evoensemble.studies._trial import Method, Protocol, Row, Trial

PAPER, PICKED, DEFAULT = "paper, 0.01", "homogeneous, picked", "default"
_WEIGHTS = {f"paper, {weight:g}": weight for weight in SIZE_WEIGHTS}
_ALONE = {f"homogeneous, {learner.name}": learner.name for learner in CLASSIC_POOL}
PAPER_MODELS = (*_WEIGHTS, *_ALONE, PICKED)
PROTOCOL = Protocol(test_size=0.334)


class BaggingTrial(Trial):
    """Its figures are error rates: on the test rows, as the search saw them, and as estimated."""

    def _split(self) -> Split:
        splitter = StratifiedShuffleSplit(
            self.seed + 1, test_size=self.protocol.test_size, random_state=0
        )
        try:
            return next(islice(splitter.split(self.dataset.y, self.dataset.y), self.seed, None))
        except ValueError:  # a class has a single row
            return super()._split()

    def measure(self, method: Method, run: int) -> Row:
        name = method.method
        if name == DEFAULT:
            model, predictions = self.default_bagging()
            row = {"estimate": 1 - model.summary.estimate["accuracy"], **model.diversity}
            return _row([m.family for m in model.members], 1 - ACCURACY.value(predictions)) | row
        bags = self.paper_bags[0]
        table, y = bags.table, self.dataset.y[self.split[1]]
        if name in _WEIGHTS:
            genome = bags.evolved(_WEIGHTS[name])
        elif name == PICKED:
            genome = bags.picked()
        elif _ALONE[name] in table.names:
            genome = table.homogeneous()[table.names.index(_ALONE[name])]
        else:
            return {}
        error = 1 - ACCURACY.value(bags.predictions(genome, y, len(self.dataset.classes)))
        row = _row(
            [learner for learner, _ in table.bags_of(genome)], error, name in (PAPER, PICKED)
        )
        row["searched"] = float(table.errors(genome[None])[0])
        if name in (PAPER, PICKED):
            row |= diversity(table.votes_of(genome), table.y, table.weights)
        if name == PAPER:
            row["estimate"] = bags.estimated_error()
        return row


def _row(members: Sequence[str], error: float, with_shares: bool = True) -> Row:
    shares = {f"share_{name}": members.count(name) / len(members) for name in sorted(set(members))}
    return {"size": len(members), "test": error, **(shares if with_shares else {})}


def run(datasets: Sequence[StudyTable], n_runs: int, place: Workplace) -> pd.DataFrame:
    methods = [Method(name) for name in (*PAPER_MODELS, DEFAULT)]
    ledger = open_ledger("bagging", datasets, PROTOCOL, place)
    wanted = dict.fromkeys(datasets, methods)
    return run_methods(ledger, wanted, n_runs, PROTOCOL, place, BaggingTrial)


def report(results: pd.DataFrame) -> Document:
    document = Document("Heterogeneous bagging")
    document.say(
        f"{extent(results, len(published.BAGGING), 10)}. Figures are error rates in percent, on "
        "the third of the rows held out, unless they are marked as searched: those are the "
        "cross-validated errors that the search minimised, and no estimate of quality. Published "
        f"figures are those of {published.BAGGING_PAPER}."
    )
    results = results.fillna(dict.fromkeys(results.filter(like="share_"), 0))
    means = results.groupby(["dataset", "method"]).mean(numeric_only=True)
    _table_1(document, means)
    _generalisation(document, results, means)
    _members(document, means)
    document.heading("Diversity")
    overall, models = means.groupby("method").mean(), [PICKED, PAPER, DEFAULT]
    rows = ([name, *(number(overall.loc[each, name], 3) for each in models)] for name in MEASURES)
    document.table(["among the members", *models], rows)
    return document


def _table_1(document: Document, means: pd.DataFrame) -> None:
    test, searched = (100 * means[column].unstack() for column in ("test", "searched"))
    theirs = pd.DataFrame(published.BAGGING, ["best", "average", "evolved", "size"]).T
    theirs = theirs.reindex(test.index)
    homogeneous = {
        "best: published": theirs["best"],
        "best (optimistic)": test[list(_ALONE)].min(axis=1),
        "picked": test[PICKED],
        "average: published": theirs["average"],
        "average": test[list(_ALONE)].mean(axis=1),
    }
    heterogeneous = {
        "published": theirs["evolved"],
        "as searched": searched[PAPER],
        "best weight (optimistic)": test[list(_WEIGHTS)].min(axis=1),
        "paper": test[PAPER],
        "default": test[DEFAULT],
        "size: published": theirs["size"],
        "size": means["size"].unstack()[PAPER],
    }
    document.heading("Table 1")
    for title, columns in (("homogeneous", homogeneous), ("heterogeneous", heterogeneous)):
        table = pd.DataFrame(columns)
        table.loc["mean of sets"] = table.mean()
        rows = ([name, *map(number, row)] for name, row in table.iterrows())
        document.table([title, *table], rows)
    document.say(
        "The optimistic columns choose a learner or a size weight for each set by its test error. "
        "The picked learner is chosen by cross-validation on the training rows, and paper is the "
        "preset, whose size weight is 0.01."
    )
    gains = {
        "published": theirs["best"] - theirs["evolved"],
        "paper, as searched": searched[PICKED] - searched[PAPER],
        "paper": test[PICKED] - test[PAPER],
        "default": test[PICKED] - test[DEFAULT],
    }
    panel = {"Against homogeneous bagging": pd.DataFrame(gains)}
    label = "Fall in error, in points"
    document.figure("table-1", label, partial(dots, panel, label))


def _members(document: Document, means: pd.DataFrame) -> None:
    shares = means.filter(like="share_").rename(columns=lambda name: name.removeprefix("share_"))
    alone = means["test"].unstack()[list(_ALONE)].rename(columns=_ALONE)

    def commonest(dataset: str, method: str) -> str:
        own = shares.loc[dataset, method].sort_values(ascending=False, kind="stable")
        return ", ".join(own[own > 0].index[:3])

    document.heading("Members")
    document.table(
        ["set", "best alone", "commonest in paper", "commonest in default"],
        (
            [name, errors.idxmin(), commonest(name, PAPER), commonest(name, DEFAULT)]
            for name, errors in alone.iterrows()
        ),
    )


def _generalisation(document: Document, results: pd.DataFrame, means: pd.DataFrame) -> None:
    document.heading("Generalisation")
    overall = means.groupby("method").mean()
    errors = 100 * overall[["searched", "estimate", "test"]]
    document.table(
        ["model", "members", "as searched", "its own estimate", "test"],
        (
            [name, number(overall.loc[name, "size"], 1), *map(number, errors.loc[name])]
            for name in (*_WEIGHTS, PICKED, DEFAULT)
        ),
    )
    runs = {
        str(name): 100 * own.pivot(index="dataset", columns="run", values="test")
        for name, own in results.groupby("method")
    }
    runs["homogeneous, average"] = pd.concat(map(runs.get, _ALONE)).groupby("dataset").mean()
    document.explain_tests()
    for reference, others in (
        (PAPER, [PICKED, "homogeneous, average"]),
        (DEFAULT, [PAPER, PICKED]),
    ):
        by_set = paired_by_set(runs[reference], {n: runs[n] for n in others}, PROTOCOL.test_size)
        document.tests(paired_across_sets(by_set, -1), f"error of {reference}, against")
