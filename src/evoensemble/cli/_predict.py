"""`evoensemble predict`: a label, and probabilities if asked, for each row of a file."""

from typing import Any

import click

from evoensemble.cli._describe import table_model
from evoensemble.cli._options import check_outputs, trust_option
from evoensemble.cli._table_options import table_options


@click.command("predict")
@click.argument("model")
@click.argument("data")
@click.option("--proba", is_flag=True, help="Add a column of probabilities for each class.")
@click.option("--id", "id_column", metavar="COL", help="A column to copy.  [default: as in fit]")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="A .csv, .tsv, .parquet or .xlsx file.  [default: stdout]",
)
@trust_option
@table_options
def command(
    model: str,
    data: str,
    proba: bool,
    id_column: str | None,
    output: str | None,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Predict each row of DATA ("-" for standard input) with MODEL."""
    check_outputs([output], [model, data])
    from evoensemble.estimators._applying import predict_file
    from evoensemble.io._write import check_output, write_chunks
    from evoensemble.storage._model_file import load_bare_fusion

    check_output(output or "-")
    loaded = load_bare_fusion(model, trust) or table_model(model, trust)
    write_chunks(predict_file(loaded, data, id_column, read_options, proba=proba), output)
