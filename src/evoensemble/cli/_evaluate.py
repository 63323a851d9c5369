"""`evoensemble evaluate`: a model's scores on a labelled file."""

from typing import Any

import click

from evoensemble._errors import InputError, notify
from evoensemble.cli._describe import score_table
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
    import numpy as np

    from evoensemble.cli._applying import checking, input_of, load_table_model, read_for_model
    from evoensemble.data._weights import checked_costs
    from evoensemble.data._words import counted
    from evoensemble.inspection._evaluate import evaluate
    from evoensemble.io._roles import row_weights

    stored = load_table_model(model, trust)
    loaded, matrix = checking(stored.model), stored.settings.get("cost_matrix")
    table = read_for_model(loaded, data, read_options, target=target, labelled=True)
    assert table.labels is not None
    n_rows = int(table.labels.count())
    if n_left_out := len(table.frame) - n_rows:
        notify(f"{table.name}: left out {counted(n_left_out, 'row')} with no label")
    # A published method keeps no costs of its own, since its decisions do not follow them.
    if (costs := loaded.costs) is None and isinstance(matrix, list | tuple | np.ndarray):
        costs = checked_costs(matrix, loaded.target.classes)
    column = loaded.roles.get("weight")
    if (weights := row_weights(table, column if column in table.frame else None)) is None:
        weights = np.ones(len(table.frame))
    elif not weights.any():
        raise InputError(f"{table.name}: every row's weight is zero")
    else:
        notify(f"{table.name}: the scores use the file's row weights")
    X = input_of(loaded, table.frame)
    values, errors = evaluate(loaded, X, table.labels, weights, costs, table.name)
    if as_json:
        print_json({"rows": n_rows, **values, "standard_errors": errors})
    else:
        click.echo(f"Scores on {n_rows:,} rows\n{score_table(values, errors)}")
