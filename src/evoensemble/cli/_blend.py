"""`evoensemble blend`: a formula over predictions that were made elsewhere."""

import sys
import zipfile
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import click

from evoensemble._budget import TimeBudget, stopwatch
from evoensemble._errors import InputError, notify
from evoensemble._progress import progress_bars
from evoensemble.cli._ctrl_c import finishing_on_ctrl_c
from evoensemble.cli._describe import print_model
from evoensemble.cli._options import (
    check_outputs,
    jobs_option,
    json_option,
    like_option,
    max_learners_option,
    metric_option,
    seed_option,
    task_option,
    time_limit_option,
)
from evoensemble.cli._table_options import table_options

_LISTS = ("--oof", "--test")
_COLUMN_FLAGS = ("target", "id", "weight", "group", "time")


class _ListCommand(click.Command):
    """Lets a flag take every value up to the next flag, as a shell glob gives them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        flag = None
        for argument in args:
            if argument.startswith("-") and argument != "-":
                if spread and spread[-1] in _LISTS:
                    raise InputError(f"{spread[-1]} needs at least one file")
                flag = name if (name := argument.partition("=")[0]) in _LISTS else None
            elif flag is not None and spread[-1] != flag:
                spread.append(flag)
            spread.append(argument)
        return super().parse_args(ctx, spread)


@click.command("blend", cls=_ListCommand)
@click.option("--labels", metavar="FILE", help="The true labels. Saved scores bring their own.")
@click.option("--target", metavar="COL", help="The column of labels.")
@task_option
@click.option("--id", metavar="COL", help="Matches rows.  [default: match by position]")
@click.option(
    "--oof",
    multiple=True,
    required=True,
    metavar="FILE...",
    help="Out-of-fold predictions, or scores from fit --save-scores.",
)
@click.option("--test", multiple=True, metavar="FILE...", help="Test predictions, in that order.")
@click.option("--test-ids", metavar="FILE", help="The test rows' ids, for arrays that have none.")
@click.option("-o", "--output", metavar="FILE", help="The blended test rows.  [default: stdout]")
@like_option
@click.option("--proba", is_flag=True, help="Probabilities, where that sample could hold either.")
@click.option("--save", "model_file", metavar="MODEL", help="Keep the blend, for show and load().")
@click.option("--preset", default="default", metavar="NAME", help="default, fast or paper.")
@metric_option
@max_learners_option
@time_limit_option
@click.option("--group", metavar="COL", help="Rows that share its value are never split.")
@click.option("--time", metavar="COL", help="Validate on later rows only, by this column.")
@click.option("--weight", metavar="COL", help="Each row's weight.")
@jobs_option
@seed_option
@json_option
@table_options
def command(
    labels: str | None,
    task: str | None,
    oof: tuple[str, ...],
    test: tuple[str, ...],
    test_ids: str | None,
    output: str | None,
    like: str | None,
    proba: bool,
    model_file: str | None,
    jobs: int,
    seed: int,
    as_json: bool,
    read_options: dict[str, Any],
    **flags: Any,
) -> None:
    """Learn a formula from out-of-fold predictions, and apply it to test predictions.

    A file is CSV, Parquet or .npy, and holds one model, named by the file's stem, or several.
    """
    budget, elapsed = TimeBudget(flags["time_limit"]), stopwatch()
    check_outputs([output, model_file], [labels, *oof, *test, test_ids, like])
    if not test and (output or test_ids):
        raise InputError("-o and --test-ids need --test files; to keep the formula, use --save")
    if like and not test:
        raise InputError("--like needs --test files, whose blend it lays out")
    if test_ids and not flags["id"]:
        raise InputError("--test-ids needs --id, to name its column")
    if model_file == "-" or (output == "-" and as_json):
        raise InputError("standard output is taken by the summary; name a file")
    for paths in (oof, test):
        _refuse_repeats(paths)
    from evoensemble.cli._applying import prediction_table
    from evoensemble.cli._storing import stored_fit
    from evoensemble.estimators._files import save_stored
    from evoensemble.io._training_table import ColumnRoles
    from evoensemble.io._write import check_output, write_table
    from evoensemble.io.predictions._answers import answers_for, submission
    from evoensemble.io.predictions._read import Files, read_blend
    from evoensemble.io.predictions._submission import read_sample
    from evoensemble.storage._score_file import load_scores
    from evoensemble.training._fusion import fit_blend
    from evoensemble.training._options import BlendOptions

    check_output(output or "-")
    columns = ColumnRoles(**{name: flags.pop(name) for name in _COLUMN_FLAGS})
    saved = {path: load_scores(path) for path in oof if _is_ours(path)}
    encoding = read_options.get("encoding")
    sample = read_sample(like, columns.id, columns.target, encoding) if like else None
    files = Files(labels, oof, saved, test, test_ids)
    blend = read_blend(files, columns, read_options, sample, task=task, metric=flags["metric"])
    target = blend.given.target
    if proba and target.numeric:
        raise InputError("--proba is for classes, but the target is a number; leave it out")
    if sample is not None:  # before the search, which a sample that does not fit would waste
        answers = answers_for(
            sample, target.classes, columns.target or blend.target_name, proba=proba
        )
        n_rows = len(next(iter(blend.test.values())))
        rows = sample.rows_for(blend.test_ids, n_rows, "the test files")
    options = BlendOptions(**flags, n_jobs=jobs, random_state=seed)
    with finishing_on_ctrl_c(budget), progress_bars(at_once=True) as progress:
        model = fit_blend(blend.given, options, budget, progress)
    stored = stored_fit(model, options)

    def blended() -> Any:
        values, chosen = model.predict(blend.test)
        if sample is not None:
            return submission(sample, answers, values[rows], chosen[rows])
        return prediction_table(target, chosen, None if target.numeric else values, blend.test_ids)

    if model_file is not None:
        save_stored(stored, model_file)
    piped = bool(test) and output in (None, "-") and not as_json
    if test and not piped:
        if output is None:
            notify("the test predictions were not written; pass -o FILE to keep them")
        else:
            write_table(blended(), output)
    with redirect_stdout(sys.stderr if piped else sys.stdout):
        print_model(
            stored,
            as_json,
            target=blend.target_name,
            models=blend.given.scores.names,
            rows=len(blend.given.scores),
            seconds=round(elapsed(), 2),
            output=output,
            model=model_file,
        )
    if piped:
        write_table(blended())


def _refuse_repeats(paths: tuple[str, ...]) -> None:
    seen = set()
    for path in paths:
        if (resolved := Path(path).resolve()) in seen:
            raise InputError(f"{path} is given twice")
        seen.add(resolved)


def _is_ours(path: str) -> bool:
    """Whether this is an archive with a manifest; `load_scores` says what is wrong with it."""
    if not Path(path).is_file():  # a pipe can be read only once
        return False
    with (
        suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
        zipfile.ZipFile(path) as archive,
    ):
        return "manifest.json" in archive.namelist()
    return False
