"""`evoensemble evaluate`: a model's scores on a labelled file."""

from typing import Any

import click

from evoensemble._errors import InputError, notify
from evoensemble.cli._describe import score_table
from evoensemble.cli._options import interval_option, json_option, target_option, trust_option
from evoensemble.cli._table_options import table_options
from evoensemble.cli._text import paragraph, print_json


@click.command("evaluate")
@click.argument("model")
@click.argument("data")
@target_option
@interval_option("For a number: the intervals whose coverage is measured.  [default: 0.9]")
@json_option
@trust_option
@table_options
def command(
    model: str,
    data: str,
    target: str | None,
    interval: float | None,
    as_json: bool,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Score MODEL on DATA, which should be rows that it was not fitted on."""
    import numpy as np

    from evoensemble.cli._applying import (
        checking,
        input_of,
        load_table_model,
        read_for_model,
        refuse_foreign_outputs,
    )
    from evoensemble.cli._threshold_text import threshold_sentence
    from evoensemble.data._weights import checked_costs
    from evoensemble.data._words import counted, figure_text
    from evoensemble.inspection._evaluate import evaluate, evaluate_numbers
    from evoensemble.io._roles import row_weights

    stored = load_table_model(model, trust)
    loaded, matrix = checking(stored.model), stored.settings.get("cost_matrix")
    refuse_foreign_outputs(loaded.target, interval=interval)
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
    intervals: dict[str, float] = {}
    figures: dict[str, Any] = {}
    if numeric := loaded.target.numeric:
        values, errors, intervals = evaluate_numbers(
            loaded, X, table.labels, weights, interval, table.name
        )
    else:
        values, errors, figures = evaluate(loaded, X, table.labels, weights, costs, table.name)
    if as_json:
        flagged = {"threshold": figures} if figures else {}
        print_json({"rows": n_rows, **values, **intervals, **flagged, "standard_errors": errors})
        return
    click.echo(f"Scores on {counted(n_rows, 'row')}\n{score_table(values, errors, numeric)}")
    if figures:
        click.echo(f"\n{paragraph(threshold_sentence(figures, 'these rows'))}")
    if intervals:
        click.echo(
            f"\nThe {100 * intervals['interval']:g}% intervals cover {intervals['coverage']:.1%} "
            f"of the rows, and their mean width is {figure_text(intervals['interval_width'])}."
        )
