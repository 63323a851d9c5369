"""`evoensemble reproduce`: run one of the papers' experiments."""

from pathlib import Path

import click

from evoensemble._progress import progress_bars
from evoensemble.cli._options import jobs_option, scheduler_option

STUDY_NAMES = ("fusion", "transfer", "homogeneous", "objects", "bagging")
_FOLDER = click.Path(path_type=Path)


@click.command("reproduce")
@click.argument("study", type=click.Choice(STUDY_NAMES))
@click.option(
    "--data",
    required=True,
    type=_FOLDER,
    metavar="DIR",
    help="The folder of data sets, or its parent.",
)
@click.option(
    "-o",
    "--output",
    type=_FOLDER,
    metavar="FOLDER",
    help="For results.csv, the report and its figures.  [default: results/STUDY]",
)
@click.option("--quick", is_flag=True, help="A small version, of about a minute.")
@click.option(
    "--set",
    "sets",
    multiple=True,
    metavar="NAME|FILE",
    help="A data set, in place of the paper's. Repeatable.",
)
@click.option("--runs", type=click.IntRange(1), metavar="N", help="In place of the paper's number.")
@click.option(
    "--cache",
    type=_FOLDER,
    metavar="DIR",
    help="For the learners' scores, which studies can share.  [default: FOLDER/scores]",
)
@jobs_option
@scheduler_option
def command(
    study: str,
    data: Path,
    output: Path | None,
    quick: bool,
    sets: tuple[str, ...],
    runs: int | None,
    cache: Path | None,
    jobs: int,
    scheduler: str | None,
) -> None:
    """Run an experiment of the papers, and set its figures beside the published ones.

    The same command goes on from where a stopped one was.
    """
    from evoensemble.crossfit._cluster import on_scheduler
    from evoensemble.studies._reproduce import reproduce
    from evoensemble.studies._runner import Workplace

    folder = output or Path("results", study + "-quick" * quick)
    with on_scheduler(scheduler), progress_bars(at_once=True) as progress:
        place = Workplace(folder, (cache or folder / "scores").absolute(), jobs, progress)
        document = reproduce(study, data, place, quick=quick, sets=sets, n_runs=runs)
    click.echo(document.text())
    click.echo(f"The results and the report are in {folder}", err=True)
