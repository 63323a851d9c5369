"""The comparison's tables, from the finished runs."""

from benchmarks._common import geometric_mean, print_table

PAIRS = [
    ("default", "autogluon"),
    ("best", "autogluon-best"),
    ("default", "autogluon-best"),
    ("best", "default"),
    ("default", "no-features"),
    ("default", "catboost"),
    ("default", "stacking"),
    ("default", "lightgbm"),
]
SUBSETS = {
    "all": "index == index",
    "development": "half == 'development'",
    "held out": "half == 'held out'",
    "large": "size == 'large'",
    "text": "size == 'text'",
    "without polish_bankruptcy": "size in ('table', 'text') and index != 'polish_bankruptcy'",
}
# On a solved set the ratio of two tiny losses can be anything. Adding this to both tames it.
FLOOR = 0.01
COSTS = {
    "file": "megabytes",
    "deflated": "deflated_megabytes",
    "one row": "one_row_ms",
    "batch": "batch_ms",
}


def print_tables(runs):
    systems = {name: rows.set_index("set") for name, rows in runs.groupby("system", sort=False)}
    quality, costs = [], []
    for first, second in (pair for pair in PAIRS if set(pair) <= set(systems)):
        common = systems[first].index.intersection(systems[second].index)
        ours, theirs = systems[first].loc[common], systems[second].loc[common]
        pair = f"{first} / {second}"
        costs.append([pair, *_costs(ours, theirs)])
        for subset, condition in SUBSETS.items():
            if len(sets := ours.query(condition).index):
                quality.append([pair, subset, *_quality(ours.loc[sets], theirs.loc[sets])])
    header = ["log-loss", "median", f"with {FLOOR} added", "lower on", "accuracy", "macro-F1"]
    print_table(["systems", "sets", *header], quality)
    print_table(["systems", "fit time", "fit time, summed", *COSTS], costs)
    losses = runs.pivot(index="set", columns="system", values="log_loss")
    losses = losses.loc[runs["set"].unique(), list(systems)]
    rows = [[name, *(f"{loss:.4f}" for loss in row)] for name, row in losses.iterrows()]
    print_table(["test log-loss", *systems], rows)
    columns = ["fit_seconds", *COSTS.values()]
    medians = [
        [name, *(f"{each[c].median():.3g}" for c in columns)] for name, each in systems.items()
    ]
    print_table(["median", *columns], medians)
    for name, each in systems.items():
        if "estimated_accuracy" in each and each.estimated_accuracy.notna().all():
            gaps = 100 * (each.estimated_accuracy - each.accuracy)
            print(f"{name}: estimated less test accuracy {gaps.mean():+.2f} ± {gaps.sem():.2f}")


def _quality(ours, theirs):
    return [
        f"{geometric_mean(ours.log_loss / theirs.log_loss):.3f}",
        f"{(ours.log_loss / theirs.log_loss).median():.3f}",
        f"{geometric_mean((ours.log_loss + FLOOR) / (theirs.log_loss + FLOOR)):.3f}",
        f"{(ours.log_loss < theirs.log_loss).sum()} of {len(ours)}",
        *(f"{100 * (ours[name] - theirs[name]).mean():+.2f}" for name in ("accuracy", "macro_f1")),
    ]


def _costs(ours, theirs):
    """Fit time as a geometric mean and as a ratio of sums; the others as medians of ratios."""
    return [
        f"{geometric_mean(ours.fit_seconds / theirs.fit_seconds):.3g}",
        f"{ours.fit_seconds.sum() / theirs.fit_seconds.sum():.3g}",
        *(f"{(ours[column] / theirs[column]).median():.3g}" for column in COSTS.values()),
    ]
