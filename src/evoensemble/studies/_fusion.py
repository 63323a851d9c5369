"""The fusion paper's benchmark: Tables 4, 5 and 7, and Figures 3, 4 and 6."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from evoensemble.learners._paper import PAPER_POOL
from evoensemble.studies import _published as published
from evoensemble.studies._document import Document, number, spread
from evoensemble.studies._figures import bars, dots
from evoensemble.studies._rivals import RIVALS
from evoensemble.studies._runner import Workplace, open_ledger, run_methods
from evoensemble.studies._runs import PHRASES, TITLES, extent, means_of, rows_of, runs_of
from evoensemble.studies._statistics import paired_across_sets, paired_by_set
from evoensemble.studies._table import StudyTable
from evoensemble.studies._trial import Method, Protocol
from evoensemble.studies._variants import (
    AVE,
    BEST,
    FITNESSES,
    GPE,
    GPE_A,
    PAPER_NAMES,
    defaults,
    flips,
    variants,
)

_PROTOCOL = Protocol()
_RIVAL_NAMES = dict(zip(RIVALS, ("Random forest", "AdaBoost", "LogitBoost"), strict=True))
_NAMES = PAPER_NAMES | {"default": "default"} | _RIVAL_NAMES


def run(datasets: Sequence[StudyTable], n_runs: int, place: Workplace) -> pd.DataFrame:
    rivals = [Method(name) for name in RIVALS]
    methods = [*variants("paper"), *defaults("paper"), *rivals]
    flipped = [*variants("paper", (BEST, AVE, GPE_A, GPE)), *rivals]
    wanted = {dataset: [*methods, *flips(dataset, flipped)] for dataset in datasets}
    ledger = open_ledger("fusion", datasets, _PROTOCOL, place)
    return run_methods(ledger, wanted, n_runs, _PROTOCOL, place)


def report(results: pd.DataFrame) -> Document:
    document = Document("Fusion on the benchmark sets")
    document.say(
        f"{extent(results, len(published.TREE_SIZES), 10)}. Every figure is in percent, on the "
        "30% of rows held out, and every fuser reads the same scores. Published figures are those "
        f"of {published.FUSION_PAPER}. As there, macro-F1 comes from searches that aimed at it."
    )
    for section in (
        _means,
        _tests,
        _by_set,
        _f1_gaps,
        _one_class_f1,
        _gains,
        _learners,
        _tree_sizes,
    ):
        section(document, results)
    return document


def _means(document: Document, results: pd.DataFrame) -> None:
    def cells(method: str, index: int, measure: str) -> list[str]:
        ours = spread(means_of(results, method, measure))
        if method not in published.BENCHMARK:
            return [ours, "", ""]
        theirs = "{:.2f} ({:.2f})".format(*published.BENCHMARK[method][index])
        return [ours, theirs, spread(means_of(results, method, measure, flipped=True))]

    document.heading("Tables 4 and 5")
    for index, measure in enumerate(FITNESSES):
        rows = ([name, *cells(method, index, measure)] for method, name in _NAMES.items())
        document.table([TITLES[measure], "ours", "published", "ours, signs flipped"], rows)
    document.say(
        "Brackets hold the standard deviation over sets. The last column repeats the experiment "
        "with the sign of every score turned round on the two-class sets."
    )


def _tests(document: Document, results: pd.DataFrame) -> None:
    def against(reference: str, others: Sequence[str], measure: str, flipped: bool) -> None:
        runs = {_NAMES[each]: runs_of(results, each, measure, flipped) for each in others}
        own = runs_of(results, reference, measure, flipped)
        how = ", signs flipped" * flipped
        document.tests(
            paired_across_sets(paired_by_set(own, runs, _PROTOCOL.test_size)),
            f"{_NAMES[reference]}'s {PHRASES[measure]}{how}, against",
        )

    document.heading("Significance")
    document.say(
        "By paired t-tests, the paper has GPE beat AVE on {} sets and GPE-a on {}.".format(
            *published.SETS_WON.values()
        )
    )
    document.explain_tests()
    others = [BEST, AVE, GPE_A, *RIVALS]
    for measure in FITNESSES:
        against(GPE, others, measure, False)
        against("default", [GPE, *others], measure, False)
    against(GPE, others, "accuracy", True)


def _by_set(document: Document, results: pd.DataFrame) -> None:
    shown = (BEST, GPE, "default", "random-forest")
    columns = {
        f"{_NAMES[method]}{suffix}": means_of(results, method, measure)
        for measure, suffix in zip(FITNESSES, ("", " F1"), strict=True)
        for method in shown[: 4 if measure == "accuracy" else 3]
    }
    table = pd.DataFrame(columns)
    table.loc["mean of sets"] = table.mean()
    document.heading("Each set")
    rows = ([name, *map(number, row)] for name, row in table.iterrows())
    document.table(["accuracy, then macro-F1", *table], rows)
    ceilings = [
        100 * results[~results["flipped"]].groupby(["dataset", "method", "fitness"])[each].mean()
        for each in FITNESSES
    ]
    accuracy, f1 = (number(each.groupby("dataset").max().mean()) for each in ceilings)
    document.say(
        "Choosing the best of all the methods for each set by its test figure, which nobody could "
        f"do in use, would give {accuracy} accuracy and {f1} macro-F1."
    )
    if "ring" in table.index:
        ring = [table.loc["ring", name] for name in ("GPE", "GPE F1", "default", "default F1")]
        document.say(
            "On Ring, GPE has {:.2f} accuracy and {:.2f} macro-F1, and default {:.2f} and {:.2f}; "
            "the paper has {} and {}.".format(*ring, *published.RING)
        )


def _f1_gaps(document: Document, results: pd.DataFrame) -> None:
    accuracy, f1 = (means_of(results, GPE, measure) for measure in FITNESSES)
    gaps = (accuracy - f1).sort_values(ascending=False)
    theirs = published.BENCHMARK[GPE][0][0] - published.BENCHMARK[GPE][1][0]
    document.heading("Where macro-F1 falls behind")
    document.say(
        f"GPE's macro-F1 is {number(gaps.mean())} points below its accuracy, and the paper's "
        f"{number(theirs)}. These sets have the widest gaps."
    )
    document.table(
        ["set", "accuracy", "macro-F1", "points off the mean of sets"],
        (
            [name, number(accuracy[name]), number(f1[name]), number(gap / len(gaps))]
            for name, gap in gaps.head(10).items()
        ),
    )


def _one_class_f1(document: Document, results: pd.DataFrame) -> None:
    def cells(method: str) -> list[str]:
        rows = rows_of(results, method, "macro_f1").groupby("dataset").mean(numeric_only=True)
        classes = rows[["f1_first_class", "f1_second_class"]]
        kinds = (rows["macro_f1"], *(own for _, own in classes.items()), classes.max(axis=1))
        return [number(100 * kind.fillna(rows["macro_f1"]).mean()) for kind in kinds]

    if "f1_first_class" in results and results["f1_first_class"].notna().any():
        document.heading("Which F1")
        document.say(
            "The paper gives a learner 48.74 accuracy and 65.53 F1 on Ring. That is the F1 of one "
            "class when every row is assigned to it; the mean over both classes would be half as "
            "much. These are the means over all sets if a two-class set counts only one class."
        )
        header = ["F1 of", "both classes", "the first", "the second", "the easier"]
        document.table(header, ([_NAMES[each], *cells(each)] for each in (GPE, "default")))


def _gains(document: Document, results: pd.DataFrame) -> None:
    def gains(measure: str, methods: Sequence[str], flipped: bool) -> pd.DataFrame:
        means = {_NAMES[each]: means_of(results, each, measure, flipped) for each in methods}
        return pd.DataFrame(means).sub(means_of(results, BEST, measure, flipped), axis=0)

    document.heading("Figures 3 and 4")
    document.say("Each ensemble's gain over the best classifier, which training rows choose.")
    for name, measure in zip(("figure-3", "figure-4"), FITNESSES, strict=True):
        panels = {
            "Scores as they are": gains(measure, (AVE, GPE_A, GPE, "default"), False),
            "Two-class signs flipped": gains(measure, (AVE, GPE_A, GPE), True),
        }
        label = f"{TITLES[measure]} less the best classifier's, in points"
        document.figure(name, label, partial(dots, panels, label))


def _learners(document: Document, results: pd.DataFrame) -> None:
    def shares(method: str, measure: str) -> pd.Series:
        used = rows_of(results, method, measure)["learners"].fillna("").str.split()
        return 100 * used.explode().value_counts() / len(used)

    columns = {f"GPE, {PHRASES[each]}": shares(GPE, each) for each in FITNESSES}
    table = pd.DataFrame(columns | {"default": shares("default", "accuracy")})
    table = table.reindex([learner.name for learner in PAPER_POOL]).fillna(0)
    table = table.sort_values(table.columns[0], ascending=False, kind="stable")
    label = "% of formulas that use the learner"
    document.heading("Figure 6")
    document.say("The paper's most used learners are rf, gkridge and klogistic, in that order.")
    rows = ([name, *(number(share, 0) for share in row)] for name, row in table.iterrows())
    document.table([label, *table], rows)
    document.figure("figure-6", label, partial(bars, table, label))


def _tree_sizes(document: Document, results: pd.DataFrame) -> None:
    parts = ["operators", "terminals"]
    theirs = pd.DataFrame.from_dict(published.TREE_SIZES, orient="index")
    columns = {}
    for index, (aim, prefix) in enumerate(zip(FITNESSES, ("", "F1: "), strict=True)):
        ours = rows_of(results, GPE, aim).groupby("dataset")[[*parts, "nodes"]].mean()
        for offset, part in enumerate(parts):
            columns[prefix + part] = ours[part]
            columns[f"{prefix}published {part}"] = theirs[2 * index + offset].reindex(ours.index)
        columns[f"{prefix}nodes as evolved"] = ours["nodes"]
    table = pd.DataFrame(columns)
    table.loc["mean of sets"] = table.mean()
    document.heading("Table 7")
    document.say(
        "The mean size of GPE's trees, with accuracy and then macro-F1 as the fitness. Our "
        "operators and terminals are counted after constants are folded."
    )
    rows = ([name, *(number(size, 1) for size in row)] for name, row in table.iterrows())
    document.table(["set", *table], rows)
