"""Reading one method's figures out of a study's results, in percent."""

import pandas as pd

from evoensemble.data._words import counted
from evoensemble.studies._variants import FITNESSES

TITLES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
PHRASES = {"accuracy": "accuracy", "macro_f1": "macro-F1"}


def rows_of(results: pd.DataFrame, method: str, aim: str, flipped: bool = False) -> pd.DataFrame:
    """As in the paper, each measure comes from the search that aimed at it, where there was one.

    Sets of more than two classes have no flipped rows, and stand in with their ordinary ones.
    """
    rows = results[results["method"] == method]
    aimed = rows["fitness"] == aim
    rows = rows[aimed if aimed.any() else ~rows["fitness"].isin(FITNESSES)]
    has_flips = rows.groupby("dataset")["flipped"].transform("any")
    return rows[rows["flipped"] == (has_flips & flipped)]


def runs_of(
    results: pd.DataFrame, method: str, measure: str, flipped: bool = False
) -> pd.DataFrame:
    """A row for each set, and a column for each run."""
    rows = rows_of(results, method, measure, flipped)
    return 100 * rows.pivot(index="dataset", columns="run", values=measure)


def means_of(results: pd.DataFrame, method: str, measure: str, flipped: bool = False) -> pd.Series:
    return runs_of(results, method, measure, flipped).mean(axis=1)


def extent(results: pd.DataFrame, published_sets: int, published_runs: int) -> str:
    """How much of the published experiment these results are."""
    n_sets, n_runs = results["dataset"].nunique(), results["run"].nunique()
    return (
        f"{counted(n_sets, 'data set')} with {counted(n_runs, 'split')} of each (the paper has "
        f"{published_sets} with {published_runs})"
    )
