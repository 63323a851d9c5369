"""`evoensemble evaluate`: a model's scores on a labelled file."""

from typing import Any

import click

from evoensemble.cli._describe import score_table, table_model
from evoensemble.cli._options import json_option, trust_option
from evoensemble.cli._table_options import table_options
from evoensemble.cli._text import print_json


@click.command("evaluate")
@click.argument("model")
@click.argument("data")
@click.option("--target", metavar="COL", help="The column of labels.  [default: as in fit]")
@json_option
@trust_option
@table_options
def command(
    model: str,
    data: str,
    target: str | None,
    as_json: bool,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Score MODEL on DATA, which should be rows that it was not fitted on."""
    from evoensemble.estimators._applying import evaluate, read_for_model

    loaded = table_model(model, trust)
    table, _ = read_for_model(loaded, data, target, None, read_options, labelled=True)
    n_rows, values, errors = evaluate(loaded, table)
    if as_json:
        print_json({"rows": n_rows, **values, "standard_errors": errors})
    else:
        click.echo(f"Scores on {n_rows:,} rows\n{score_table(values, errors)}")
