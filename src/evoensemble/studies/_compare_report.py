"""The tests and the report of a comparison."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from evoensemble.data._words import counted, figure_format
from evoensemble.metrics._metric import ALL_METRICS
from evoensemble.studies._document import Document, literal, number, p_value, spread
from evoensemble.studies._figures import strips
from evoensemble.studies._statistics import LEVEL, paired_across_sets, paired_by_set
from evoensemble.studies._trial import measures_for

_COSTS = {"seconds": 2, "members": 1, "kilobytes": 0}  # and their decimals
_IN_UNITS = ("rmse", "mae", "poisson_deviance")  # of the target, which differ from set to set


def method_tests(results: pd.DataFrame, measures: Sequence[str], test_size: float) -> pd.DataFrame:
    """The first method against each of the others."""
    parts = []
    scales = _scales(results, measures)
    for measure in measures:
        runs = {
            str(name): own.pivot(index="dataset", columns="run", values=measure).div(
                scales[measure], axis=0
            )
            for name, own in results.groupby("method", sort=False)
        }
        reference = runs.pop(results["method"].iloc[0])
        tests = paired_by_set(reference, runs, test_size).assign(measure=measure)
        parts.append(
            tests.assign(difference=tests["difference"] * tests["dataset"].map(scales[measure]))
        )
    columns = ["dataset", "measure", "method", "difference", "p", "p_corrected"]
    return pd.concat(parts, ignore_index=True)[columns]


def _scales(results: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """For each data set, the first method's mean of each measure that has a unit, and else 1."""
    first = results[results["method"] == results["method"].iloc[0]]
    means = first.groupby("dataset")[list(measures)].mean()
    return means.where((means > 0) & means.columns.isin(_IN_UNITS), 1.0)


def _shown(measure: str) -> list[str]:
    if not ALL_METRICS[measure].numeric:
        return list(measures_for(numeric=False))
    return list(dict.fromkeys(["rmse", "mae", "r2", measure]))


def report(results: pd.DataFrame, tests: pd.DataFrame, measure: str, test_size: float) -> Document:
    first, n_sets = literal(results["method"].iloc[0]), results["dataset"].nunique()
    results = results.reindex(columns=results.columns.union([*_COSTS, "pool_seconds"], sort=False))
    tests, document = tests[tests["measure"] == measure], Document("Comparison")
    document.say(
        f"{counted(results['run'].nunique(), 'split')} of {counted(n_sets, 'data set')}, each "
        f"holding out {test_size:.0%} for the figures below. Brackets hold standard deviations "
        f"over splits. A difference is the {measure} of {first} less that of the other method."
    )
    shown = _shown(measure)
    scales, relative = _scales(results, shown), results.copy()
    relative[shown] /= scales.loc[results["dataset"]].to_numpy()
    if n_sets > 1:
        document.heading("All data sets")
        if with_units := [each for each in shown if each in _IN_UNITS]:
            document.say(
                f"Targets differ in scale, so here {', '.join(with_units)} and their differences "
                f"are shares of the mean of {first} on each data set."
            )
        means = relative.groupby(["method", "dataset"], sort=False).mean(numeric_only=True)
        document.table(
            ["method", *shown, *_COSTS],
            (
                [name, *(number(own[each].mean(), 4) for each in shown), *_costs(own)]
                for name, own in means.groupby("method", sort=False)
            ),
        )
        gaps = tests["difference"] / tests["dataset"].map(scales[measure])
        if len(
            across := paired_across_sets(tests.assign(difference=gaps), ALL_METRICS[measure].sign)
        ):
            document.tests(across, decimals=4)
            document.explain_tests()
    for name, own in results.groupby("dataset", sort=False):
        document.heading(str(name))
        _one_set(document, own, tests[tests["dataset"] == name], measure)
    document.heading("Notes")
    document.say(
        "Trust the corrected t-test. Splits share rows, so the plain paired test, which the fusion "
        "paper uses, finds too many differences. Neither allows for the number of methods. "
        "Seconds are CPU time on one split, without the pool's; kilobytes are those of the fitted "
        "learners that a method keeps."
    )
    runs = (relative if n_sets > 1 else results).pivot(
        index=["dataset", "run"], columns="method", values=measure
    )
    runs, label = runs[results["method"].unique()], f"{measure} on each split"
    if n_sets > 1:
        runs = runs.groupby("dataset").mean()
        runs, label = (
            runs.sub(runs.mean(axis=1), axis=0),
            f"{'relative ' * (measure in _IN_UNITS)}{measure} less each data set's mean",
        )
    document.figure("comparison", label, partial(strips, runs, label))
    return document


def _costs(rows: pd.DataFrame) -> list[str]:
    return [number(rows[name].mean(), decimals) for name, decimals in _COSTS.items()]


def _one_set(document: Document, results: pd.DataFrame, tests: pd.DataFrame, measure: str) -> None:
    shown, numeric = _shown(measure), ALL_METRICS[measure].numeric
    decimals: dict[str, int | Callable[[float], str]] = {
        each: figure_format(results[each], each) if numeric else 4 for each in shown
    }

    def cells(rows: pd.DataFrame) -> list[str]:
        return [
            spread(rows[each], decimals[each])
            if each == measure
            else number(rows[each].mean(), decimals[each])
            for each in shown
        ]

    methods = results.groupby("method", sort=False)
    rows = ([name, *cells(own), *_costs(own)] for name, own in methods)
    document.table(["method", *shown, *_COSTS], rows)
    if results["pool_seconds"].notna().any():
        seconds = number(results["pool_seconds"].mean(), 1)
        document.say(f"The pool's scores, which the fusers share, took {seconds} s a split.")
    if tests["p"].notna().any():
        sign = ALL_METRICS[measure].sign
        document.table(
            ["against", "difference", "paired t: p", "corrected t: p", "verdict"],
            (
                [
                    name,
                    number(gap, decimals[measure], signed=True),
                    p_value(p),
                    p_value(q),
                    _verdict(sign * gap, q),
                ]
                for name, gap, p, q in tests[["method", "difference", "p", "p_corrected"]].values
            ),
        )


def _verdict(gain: float, p: float) -> str:
    return "undecided" if not p < LEVEL else "ahead" if gain > 0 else "behind"
