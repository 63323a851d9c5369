"""`evoensemble export`: a model as ONNX or SQL, or its formula as Python or SQL."""

from typing import Any

import click

from evoensemble._errors import InputError
from evoensemble._printable import printable
from evoensemble.cli._options import check_outputs, trust_option
from evoensemble.cli._table_options import table_options


@click.command("export")
@click.argument("model")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    required=True,
    help="A .onnx file for the whole model; .py or .sql for the formula, unless --whole.",
)
@click.option(
    "--format",
    "language",
    type=click.Choice(["onnx", "python", "sql"]),
    help="What to write.  [default: by the suffix]",
)
@click.option("--whole", is_flag=True, help="For SQL: the whole model, from the raw columns.")
@click.option("--data", metavar="FILE", help="Compare on these rows too, before writing.")
@trust_option
@table_options
def command(
    model: str,
    output: str,
    language: str | None,
    whole: bool,
    data: str | None,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Write MODEL for use without evoensemble, if it predicts the same there."""
    if output == "-":
        raise InputError("export needs a file to write; name one with -o")
    if read_options and data is None:
        raise InputError(f"--{next(iter(read_options))} needs a --data file to read")
    check_outputs([output], [model, data])
    from evoensemble.cli._export_rows import read_rows
    from evoensemble.estimators._files import load_stored
    from evoensemble.exporters._export import chosen_format, write_export

    language = chosen_format(output, language)
    loaded = load_stored(model, trust).model
    rows = None if data is None else read_rows(loaded, data, read_options)
    checked = write_export(loaded, output, language, rows, whole)
    what = "predictions" if loaded.target.numeric else "probabilities"
    for name, (count, gap) in checked.differences.items():
        click.echo(f"Compared on {count:,} {name}: {what} differ by at most {gap:.1g}.")
    click.echo(f"Wrote {printable(output)} ({len(checked.content):,} bytes).")
