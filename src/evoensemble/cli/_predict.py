"""`evoensemble predict`: a label or a number, and how sure it is, for each row of a file."""

from typing import Any

import click

from evoensemble._errors import InputError, notify
from evoensemble.cli._options import (
    check_outputs,
    interval_option,
    label_option,
    like_option,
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
    help="A .csv, .tsv, .parquet or .xlsx file.  [default: stdout]",
)
@like_option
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
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Predict each row of DATA ("-" for standard input) with MODEL."""
    if label is not None and reasons is None:
        raise InputError("--label picks the class that --reasons explains, so it needs that flag")
    check_outputs([output], [model, data, like])
    from evoensemble.cli._applying import (
        Asked,
        load_table_model,
        predict_file,
        predict_like,
        refuse_foreign_outputs,
    )
    from evoensemble.io._write import check_output, write_chunks, write_table
    from evoensemble.model._thresholds import class_position

    check_output(output or "-")
    loaded = load_table_model(model, trust).model
    refuse_foreign_outputs(loaded.target, proba=proba, interval=interval)
    asked = Asked(proba, interval, reasons, label)
    if like is None:
        write_chunks(predict_file(loaded, data, id_column, read_options, asked), output)
    else:
        write_table(predict_like(loaded, data, id_column, read_options, asked, like), output)
    if reasons and label is None and loaded.target.n_outputs == 2:
        about = str(loaded.target.classes[class_position(loaded)])
        notify(f"the reasons raise or lower the probability of {about!r}; --label picks the class")
