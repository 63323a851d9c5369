"""`evoensemble predict`: a label or a number, and how sure it is, for each row of a file."""

from typing import Any

import click

from evoensemble._errors import InputError, notify
from evoensemble.cli._options import (
    check_outputs,
    interval_option,
    is_folder,
    jobs_option,
    label_option,
    like_option,
    names_a_folder,
    scheduler_option,
    trust_option,
)
from evoensemble.cli._table_options import table_options


@click.command("predict")
@click.argument("model")
@click.argument("data")
@click.option("--proba", is_flag=True, help="Add a column of probabilities for each class.")
@interval_option("Add lower and upper, which bound this share of the true numbers.")
@click.option(
    "--reasons", type=click.IntRange(1), metavar="N", help="Add each row's N strongest reasons."
)
@label_option
@click.option("--id", "id_column", metavar="COL", help="A column to copy.  [default: as in fit]")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="A .csv, .tsv, .parquet or .xlsx file; for a folder, also a folder.  [default: stdout]",
)
@like_option
@jobs_option
@scheduler_option
@trust_option
@table_options
def command(
    model: str,
    data: str,
    proba: bool,
    interval: float | None,
    reasons: int | None,
    label: str | None,
    id_column: str | None,
    output: str | None,
    like: str | None,
    jobs: int,
    scheduler: str | None,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Predict each row of DATA with MODEL: a file, "-" or a folder of Parquet files."""
    if label is not None and reasons is None:
        raise InputError("--label picks the class that --reasons explains, so it needs that flag")
    to_folder = output is not None and is_folder(data) and names_a_folder(output)
    check_outputs([None if to_folder else output], [model, data, like])
    from evoensemble.cli._applying import (
        Asked,
        load_table_model,
        predict_file,
        predict_like,
        refuse_foreign_outputs,
    )
    from evoensemble.cli._folders import folder_workers, write_folder
    from evoensemble.io._write import check_output, write_chunks
    from evoensemble.model._thresholds import class_position

    check_output(output or "-")
    loaded = load_table_model(model, trust).model
    refuse_foreign_outputs(loaded.target, proba=proba, interval=interval)
    asked = Asked(proba, interval, reasons, label)
    with folder_workers(data, output, read_options, jobs, scheduler):
        given = loaded, data, id_column, read_options, asked
        tables = predict_file(*given) if like is None else [predict_like(*given, like)]
        write_folder(tables, output) if output and to_folder else write_chunks(tables, output)
    if reasons and label is None and loaded.target.n_outputs == 2:
        about = str(loaded.target.classes[class_position(loaded)])
        notify(f"the reasons raise or lower the probability of {about!r}; --label picks the class")
