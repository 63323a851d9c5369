"""`evoensemble report`: a saved model as one HTML page."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evoensemble._atomic import atomic_write
from evoensemble._errors import InputError
from evoensemble.cli._options import check_outputs, trust_option
from evoensemble.cli._table_options import table_options
from evoensemble.cli._text import printable

if TYPE_CHECKING:
    from evoensemble.model._model import Model


@click.command("report")
@click.argument("model")
@click.option(
    "-o",
    "--output",
    default="report.html",
    metavar="FILE",
    help='The page to write, or "-" for standard output.  [default: report.html]',
)
@click.option("--data", metavar="FILE", help="A table, one of whose rows the page explains.")
@click.option(
    "--row",
    type=click.IntRange(1),
    metavar="N",
    help="Which row of --data, from 1, not counting the header.  [default: 1]",
)
@trust_option
@table_options
def command(
    model: str,
    output: str,
    data: str | None,
    row: int | None,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Write MODEL's formula or members, scores and plots as one self-contained HTML page."""
    if data is None and (row is not None or read_options):
        raise InputError(f"--{next(iter(read_options), 'row')} needs --data")
    check_outputs([output], [model, data])
    from evoensemble.estimators._files import load
    from evoensemble.inspection._facts import evolved_model
    from evoensemble.report._page import render

    loaded = load(model, trust)
    fitted = evolved_model(loaded)
    view = None if data is None else _row_of_file(fitted, data, row or 1, read_options)
    page = render(loaded, view, Path(model).name)
    if output == "-":
        sys.stdout.buffer.write(page)
        return
    with atomic_write(output) as stream:
        stream.write(page)
    click.echo(f"Wrote {printable(output)}")


def _row_of_file(model: "Model", source: str, row: int, options: dict[str, Any]) -> dict[str, Any]:
    from evoensemble.cli._applying import input_of, read_for_model
    from evoensemble.data._words import counted
    from evoensemble.io._read import read_frame
    from evoensemble.report._row_view import row_view

    if model.method != "blend":
        table = read_for_model(model, source, options)
        frame = input_of(model, table.frame)
    elif model.target.n_outputs <= 2:
        table = read_frame(source, **options)
        frame = table.frame
    else:
        raise InputError(
            "--data gives a blend one column a learner, which suits a number or two classes; "
            "in Python, pass the scores to evoensemble.report.write_report"
        )
    if row > len(frame):
        raise InputError(f"--row is {row}, but {table.name} has {counted(len(frame), 'row')}")
    return row_view(model, frame, row - 1, f"Row {row:,} of {Path(table.name).name}")
