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
    ("fast", "lightgbm"),
    ("glass", "ebm"),
    ("glass", "default"),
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


LOADED = ("lightgbm", "catboost", "ebm", "stacking")  # timed with their libraries loaded


def once_loaded(runs):
    return runs.fit_seconds - runs.get("loading_seconds", 0 * runs.fit_seconds).fillna(0)


def plot_frontier(runs, path):
    """Loss against time, as geometric means of ratios to the LightGBMs on each system's sets."""
    from matplotlib.figure import Figure

    runs = runs.assign(fit_seconds=once_loaded(runs)).set_index(["system", "set"])
    runs = runs[["fit_seconds", "log_loss"]]
    ax = Figure((7, 4), layout="constrained").subplots()
    for name in runs.index.unique("system").drop("no-features", errors="ignore"):
        ratios = (runs.loc[name] / runs.loc["lightgbm"]).dropna()
        point, ours = ratios.apply(geometric_mean), name in ("default", "fast", "best", "glass")
        ax.scatter(*point, color="C0" if ours else "gray")
        ax.annotate(
            f"{name} ({len(ratios)})", point, (0, 6), textcoords="offset points", ha="center"
        )
        print(f"{name}: time {point.iloc[0]:.2f}, log-loss {point.iloc[1]:.3f}")
    ax.set(xscale="log", xlabel="CPU time / five LightGBMs'", ylabel="test log-loss / theirs")
    ax.margins(0.18)
    ax.figure.savefig(path, dpi=110)


def print_tables(runs):
    systems = {name: rows.set_index("set") for name, rows in runs.groupby("system", sort=False)}
    quality, costs, loss = [], [], "rmse" if "rmse" in runs else "log_loss"
    for first, second in (pair for pair in PAIRS if set(pair) <= set(systems)):
        common = systems[first].index.intersection(systems[second].index)
        ours, theirs = systems[first].loc[common], systems[second].loc[common]
        pair = f"{first} / {second}"
        if second in LOADED:
            ours = ours.assign(fit_seconds=once_loaded(ours))
        costs.append([pair, *_costs(ours, theirs)])
        for subset, condition in SUBSETS.items():
            sets = ours.query(condition).index
            if len(sets) and (subset == "all" or len(sets) < len(ours)):
                quality.append([pair, subset, *_quality(ours.loc[sets], theirs.loc[sets], loss)])
    others = ["mae"] if loss == "rmse" else [f"with {FLOOR} added", "accuracy", "macro-F1"]
    header = [loss, "median", "lower on", *others]
    print_table(["systems", "sets", *header], quality)
    print_table(["systems", "fit time", "fit time, summed", *COSTS], costs)
    losses = runs.pivot(index="set", columns="system", values=loss)
    losses = losses.loc[runs["set"].unique(), list(systems)]
    rows = [[name, *(f"{value:.5g}" for value in row)] for name, row in losses.iterrows()]
    print_table([f"test {loss}", *systems], rows)
    columns = ["fit_seconds", *COSTS.values()]
    medians = [
        [name, *(f"{each[c].median():.3g}" for c in columns)] for name, each in systems.items()
    ]
    print_table(["median", *columns], medians)
    if {"glass", "ebm"} <= set(systems):
        ratios = (systems["glass"].terms / systems["ebm"].terms).dropna()
        print(f"glass / ebm: terms {geometric_mean(ratios):.2f}, at most {ratios.max():.2f}")
    for name, each in systems.items():
        if "estimated_accuracy" in each and each.estimated_accuracy.notna().all():
            gaps = 100 * (each.estimated_accuracy - each.accuracy)
            print(f"{name}: estimated less test accuracy {gaps.mean():+.2f} ± {gaps.sem():.2f}")
        if "coverage" in each and each.coverage.notna().all():
            _print_intervals(name, each)


def _print_intervals(name, runs):
    """Means over the sets; geometric ones of the ratios."""
    fifths, rows = [f"coverage_{fifth}" for fifth in range(1, 6)], []
    for subset in ("all", "development", "held out"):
        if len(own := runs.query(SUBSETS[subset])):
            shares = [*own[["coverage", *fifths]].mean(), own[fifths].min().min()]
            ratios = own.width / own.constant_width, own.estimated_rmse / own.rmse
            rows.append(
                [subset, *(f"{each:.3f}" for each in (*shares, *map(geometric_mean, ratios)))]
            )
    header = ["coverage", *(f"fifth {fifth}" for fifth in range(1, 6)), "worst fifth of a set"]
    print_table([name, *header, "width / constant", "estimated / test rmse"], rows)


def _quality(ours, theirs, loss):
    ratios = ours[loss] / theirs[loss]
    shared = f"{geometric_mean(ratios):.3f}", f"{ratios.median():.3f}"
    shared += (f"{(ratios < 1).sum()} of {len(ours)}",)
    if loss == "rmse":
        return [*shared, f"{geometric_mean(ours.mae / theirs.mae):.3f}"]
    return [
        *shared,
        f"{geometric_mean((ours.log_loss + FLOOR) / (theirs.log_loss + FLOOR)):.3f}",
        *(f"{100 * (ours[name] - theirs[name]).mean():+.2f}" for name in ("accuracy", "macro_f1")),
    ]


def _costs(ours, theirs):
    """Fit time as a geometric mean and as a ratio of sums; the others as medians of ratios."""
    return [
        f"{geometric_mean(ours.fit_seconds / theirs.fit_seconds):.3g}",
        f"{ours.fit_seconds.sum() / theirs.fit_seconds.sum():.3g}",
        *(f"{(ours[column] / theirs[column]).median():.3g}" for column in COSTS.values()),
    ]
