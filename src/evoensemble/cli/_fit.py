"""`evoensemble fit`: evolve a model for a file."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import click

from evoensemble._budget import TimeBudget, stopwatch
from evoensemble._errors import InputError, notify
from evoensemble._progress import progress_bars
from evoensemble.cli._ctrl_c import finishing_on_ctrl_c
from evoensemble.cli._describe import print_new_model
from evoensemble.cli._options import (
    cache_option,
    check_outputs,
    jobs_option,
    json_option,
    max_learners_option,
    metric_option,
    scheduler_option,
    seed_option,
    task_option,
    time_limit_option,
)
from evoensemble.cli._table_options import table_options

_COLUMN_FLAGS = ("target", "id", "weight", "group", "time", "drop", "categorical")
_TIME_SPLITS = 5
_FLAGS_OF_ONE_METHOD = {
    "features": ("--features", "fusion"),
    "feature": ("--feature", "fusion"),
    "text": ("--text", "fusion"),
    "metric": ("--metric", "fusion"),
    "max_learners": ("--max-learners", "fusion"),
    "max_latency": ("--max-latency", "fusion"),
    "save_scores": ("--save-scores", "fusion"),
    "sample_rows": ("--sample-rows", "fusion"),
    "n_bags": ("--bags", "bagging"),
    "size_weight": ("--size-weight", "bagging"),
}


def _directions(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, int] | None:
    ways: dict[str, int] = {}
    for text in given:
        name, _, sign = text.rpartition(":")
        if not name or (way := {"+": 1, "-": -1}.get(sign.strip())) is None:
            raise InputError(f"--monotone takes COL:+ or COL:-, such as debt:+, not {text!r}")
        if ways.setdefault(name, way) != way:
            raise InputError(f"--monotone gives column {name!r} both directions")
    return ways or None


@click.command("fit")
@click.argument("data")
@click.option("-o", "--output", metavar="MODEL", help="Where to save the model.")
@click.option("--target", metavar="COL", help="The column to predict.  [default: the last]")
@task_option
@click.option(
    "--method", type=click.Choice(["fusion", "bagging"]), default="fusion", show_default=True
)
@click.option(
    "--preset",
    default="default",
    metavar="NAME",
    help="default, paper; fusion has fast, best and glass, which can be read whole.",
)
@click.option("--pool", "estimators", metavar="NAME", help="Learners.  [default: the preset's]")
@click.option(
    "--features", type=click.Choice(["auto", "none"]), help="Evolve features.  [default: auto]"
)
@click.option("--feature", multiple=True, metavar="FORMULA", help="One of your own. Repeatable.")
@click.option("--text", multiple=True, metavar="COL", help="Holds free text. Repeatable.")
@click.option(
    "--monotone",
    multiple=True,
    callback=_directions,
    metavar="COL:+|-",
    help="The prediction only rises (+) or falls (-) with this column. Repeatable.",
)
@metric_option
@max_learners_option
@click.option(
    "--max-latency",
    type=click.FloatRange(0, min_open=True),
    metavar="MS",
    help="The most milliseconds that the learners may take for one row.",
)
@click.option(
    "--bags", "n_bags", type=click.IntRange(1), metavar="N", help="Bagging: the most members."
)
@click.option(
    "--size-weight", type=click.FloatRange(0, 1), metavar="W", help="Bagging: size against error."
)
@time_limit_option
@click.option("--folds", "cv", type=click.IntRange(2), metavar="N", help="Cross-validation folds.")
@click.option("--id", metavar="COL", help="Identifies a row; copied into predictions.")
@click.option("--drop", multiple=True, metavar="COL", help="Leave a column out. Repeatable.")
@click.option("--categorical", multiple=True, metavar="COL", help="Holds categories. Repeatable.")
@click.option("--group", metavar="COL", help="Rows that share its value are never split.")
@click.option("--time", metavar="COL", help="Validate on later rows only, by this column.")
@click.option("--weight", metavar="COL", help="Each row's weight.")
@click.option("--class-weight", type=click.Choice(["balanced"]), help="Weigh classes equally.")
@click.option("--costs", metavar="FILE", help="Costs: true classes down, predicted ones across.")
@click.option("--save-scores", metavar="FILE", help="Keep the out-of-fold scores, for blend.")
@click.option(
    "--sample-rows", type=click.IntRange(100), metavar="N", help="Of a folder, for the search."
)
@cache_option
@jobs_option
@scheduler_option
@seed_option
@json_option
@table_options
def command(
    data: str,
    output: str | None,
    task: str | None,
    method: str,
    costs: str | None,
    save_scores: str | None,
    jobs: int,
    scheduler: str | None,
    seed: int,
    as_json: bool,
    read_options: dict[str, Any],
    **flags: Any,
) -> None:
    """Evolve an ensemble for the table DATA: a file, "-" or a folder of Parquet files."""
    budget, elapsed = TimeBudget(flags["time_limit"]), stopwatch()
    _refuse_foreign_flags(method, {**flags, "save_scores": save_scores})
    if "-" in (output, save_scores):
        raise InputError("a model or score file cannot go to standard output; name a file")
    check_outputs([output, save_scores], [data, costs])
    from evoensemble.cli._folders import check_folder_fit, read_sample
    from evoensemble.cli._storing import stored_fit
    from evoensemble.crossfit._cluster import on_scheduler
    from evoensemble.data._forward import forward_splits
    from evoensemble.estimators._files import save_stored
    from evoensemble.io._training_table import ColumnRoles, read_dataset
    from evoensemble.partitioned._workers import workers
    from evoensemble.storage._score_file import save_scores as write_scores
    from evoensemble.training._options import BaggingOptions, FusionOptions

    if flags["feature"] and flags["features"]:
        raise InputError("--feature takes the place of the search, so it goes without --features")
    flags["features"] = list(flags["feature"]) or flags["features"] or "auto"
    flags["text"] = list(flags["text"]) or None
    columns = ColumnRoles(**{name: flags.pop(name) for name in _COLUMN_FLAGS})
    kind = BaggingOptions if method == "bagging" else FusionOptions
    options = kind.among({**flags, "n_jobs": jobs, "random_state": seed})
    if isinstance(options, FusionOptions):
        columns = replace(columns, text=options.text_columns())
    folder = check_folder_fit(data, output, options, save_scores, read_options)
    with (
        on_scheduler(scheduler),
        workers(jobs, processes=True) if folder else nullcontext() as client,
        finishing_on_ctrl_c(budget),
    ):
        if folder and isinstance(options, FusionOptions):
            sample, dataset, times = read_sample(client, folder, columns, options, costs, task)
        else:
            weighing = options.class_weight, costs
            dataset, times = read_dataset(
                data, columns, read_options, *weighing, task=task, metric=flags["metric"]
            )
        options = replace(options, cost_matrix=dataset.costs)
        if times is not None:
            splits = forward_splits(times, options.cv or _TIME_SPLITS, dataset.groups)
            options = replace(options, cv=splits)
        with progress_bars(at_once=True) as progress:
            if isinstance(options, BaggingOptions):
                from evoensemble.training._bagging import fit_bagging

                model, scores = fit_bagging(dataset, options, budget, progress), None
            elif folder:
                from evoensemble.partitioned._fit import fit_partitions

                model, scores = fit_partitions(client, sample, dataset, options, budget, progress)
            else:
                from evoensemble.training._fusion import fit_fusion

                model, scores = fit_fusion(dataset, options, budget, progress)
        stored = stored_fit(model, options)
        if output is not None:
            save_stored(stored, output)
        if save_scores is not None and scores is not None:
            write_scores(scores, save_scores)
    rows = (model.summary.refit or {}).get("rows_seen", len(dataset))
    print_new_model(stored, as_json, rows=rows, seconds=round(elapsed(), 2), model=output)
    if output is None and not as_json:
        notify("the model was not saved; pass -o MODEL to keep it")


def _refuse_foreign_flags(method: str, flags: dict[str, Any]) -> None:
    for name, (flag, owner) in _FLAGS_OF_ONE_METHOD.items():
        if flags[name] not in (None, ()) and owner != method:
            raise InputError(f"{flag} applies only to --method {owner}")
