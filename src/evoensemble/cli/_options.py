"""Options and checks that several commands share."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from evoensemble._errors import InputError

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
trust_option = click.option(
    "--trust",
    multiple=True,
    metavar="TYPE",
    help="A class of your own that MODEL may hold, by dotted name. Repeatable.",
)
like_option = click.option(
    "--like", metavar="FILE", help="A sample submission, whose layout is written."
)
label_option = click.option(
    "--label", metavar="CLASS", help="The class in question.  [default of two: the second]"
)
target_option = click.option(
    "--target", metavar="COL", help="The column of labels.  [default: as in fit]"
)
in_place_option = click.option(
    "-o", "--output", metavar="NEW", help="Where to save the model.  [default: over MODEL]"
)
metric_option = click.option(
    "--metric",
    metavar="NAME",
    help="log_loss (default), accuracy, balanced_accuracy, macro_f1, roc_auc, "
    "average_precision, mcc or brier. "
    "For a number: rmse (default), mae, r2, rmsle, mape or poisson_deviance.",
)
task_option = click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Predict classes or a number.  [default: by the metric, or else the target]",
)
max_learners_option = click.option(
    "--max-learners", type=click.IntRange(1), metavar="N", help="The most learners in the formula."
)
jobs_option = click.option("--jobs", default=-1, metavar="N", help="Cores to use.  [default: all]")
time_limit_option = click.option(
    "--time-limit", type=click.FloatRange(0, min_open=True), metavar="S", help="In seconds."
)
cache_option = click.option(
    "--cache", "memory", metavar="DIR", help="Keep finished fits here, and repeat none."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on the Dask cluster at tcp://HOST:PORT."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="Random seed.  [default: 0]"
)


def interval_option(purpose: str) -> Callable[..., Any]:
    return click.option("--interval", type=float, callback=_coverage, metavar="P", help=purpose)


def _coverage(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise InputError(f"--interval takes a share between 0 and 1, such as 0.9, not {value:g}")
    return value


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or names a file in use."""
    taken = [Path(name) for name in inputs if name not in (None, "-") and name]
    for name in outputs:
        if name is None or name == "-":
            continue
        path = Path(name)
        if path.is_dir():
            raise InputError(f"{name} is a folder; name a file to write")
        if any(_same_file(path, other) for other in taken):
            raise InputError(f"{name} is already an input or output here; choose another name")
        folder = path.resolve().parent
        if not folder.is_dir():
            raise InputError(f"{name}: the folder {path.parent} does not exist")
        if not path.exists() and not os.access(folder, os.W_OK):
            raise InputError(f"{name}: the folder {path.parent} is not writable")
        taken.append(path)


def is_folder(data: str) -> bool:
    return data not in ("-", "") and Path(data).is_dir()


def names_a_folder(output: str) -> bool:
    """One that is there, or a new name with a slash at its end or no suffix."""
    path = Path(output)
    is_new = output != "-" and not path.exists()
    return is_folder(output) or (is_new and (output.endswith(("/", os.sep)) or not path.suffix))


def model_output(output: str | None, model: str, data: str | None = None) -> str:
    """Where a changed model goes. Unlike other outputs, it may take the old one's place."""
    if output is None and Path(model).exists() and not Path(model).is_file():
        raise InputError(f"{model} is no file that can be replaced; name one with -o")
    if (output := model if output is None else output) == "-":
        raise InputError("a model cannot go to standard output; name a file")
    check_outputs([output], [data])
    return output


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
