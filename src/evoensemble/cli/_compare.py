"""`evoensemble compare`: score several methods on the same splits."""

from pathlib import Path
from typing import Any

import click

from evoensemble._errors import notify
from evoensemble._progress import progress_bars
from evoensemble.cli._options import (
    jobs_option,
    json_option,
    scheduler_option,
    seed_option,
    task_option,
)
from evoensemble.cli._table_options import table_options
from evoensemble.cli._text import print_json

_METHODS = """\b
Methods (* unless --methods says otherwise):
  default*, fast, paper*, paper-top5, paper-add, paper-add-top5, paper-average,
  paper-average-top5, paper-single, best-single*, average*, greedy*, stacking*, learner:NAME,
  random-forest*, adaboost-svm*, logitboost*, bagging*, bagging-paper*, bagging-homogeneous*
"""


@click.command("compare", epilog=_METHODS)
@click.argument("data", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="For results.csv and the report. A stopped comparison goes on from it.",
)
@click.option("--target", metavar="COL", help="The column to predict.  [default: the last]")
@task_option
@click.option(
    "--methods",
    metavar="A,B,...",
    help="The first is tested against the others. For a number, gradient-boosting and "
    "ridge-regression replace adaboost-svm and logitboost.",
)
@click.option("--pool", default="default", metavar="NAME", help="The learners that fusers share.")
@click.option(
    "--metric",
    metavar="NAME",
    help="accuracy, macro_f1, roc_auc or log_loss. For a number, as in fit.",
)
@click.option(
    "--runs", type=click.IntRange(1), default=10, metavar="N", help="Splits.  [default: 10]"
)
@click.option(
    "--test-size",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.3,
    metavar="SHARE",
    help="Of the rows.  [default: 0.3]",
)
@click.option("--drop", multiple=True, metavar="COL", help="Leave a column out. Repeatable.")
@click.option("--categorical", multiple=True, metavar="COL", help="Holds categories. Repeatable.")
@click.option("--group", metavar="COL", help="Rows that share its value are never split.")
@jobs_option
@scheduler_option
@seed_option
@json_option
@table_options
def command(
    data: tuple[str, ...],
    output: Path | None,
    methods: str | None,
    runs: int,
    jobs: int,
    scheduler: str | None,
    as_json: bool,
    read_options: dict[str, Any],
    **flags: Any,
) -> None:
    """Compare methods on repeated splits of each table DATA, and test the differences."""
    from evoensemble.crossfit._cluster import on_scheduler
    from evoensemble.io._training_table import ColumnRoles
    from evoensemble.studies._compare import run_comparison
    from evoensemble.studies._runner import Workplace
    from evoensemble.studies._table import StudyTable

    roles = {name: flags.pop(name) for name in ("target", "group", "drop", "categorical")}
    datasets = [
        StudyTable.read(Path(each), None, ColumnRoles(**roles), read_options) for each in data
    ]
    names = None if methods is None else [name.strip() for name in methods.split(",")]
    with on_scheduler(scheduler), progress_bars(at_once=True) as progress:
        place = Workplace(output, output and output.absolute() / "scores", jobs, progress)
        comparison = run_comparison(datasets, place, methods=names, n_runs=runs, **flags)
    if as_json:
        frames = {"results": comparison.results, "tests": comparison.tests}
        print_json({name: frame.to_dict("records") for name, frame in frames.items()})
    else:
        click.echo(comparison)
        if output is None:
            notify("the results were not saved; pass -o FOLDER to keep them")
