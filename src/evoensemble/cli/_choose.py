"""`evoensemble choose`: another point of a model's menu, with no new search."""

from dataclasses import replace
from typing import Any

import click

from evoensemble._errors import InputError
from evoensemble.cli._describe import print_model
from evoensemble.cli._options import check_outputs, jobs_option, json_option, trust_option
from evoensemble.cli._progress import progress_bars
from evoensemble.cli._table_options import table_options


@click.command("choose")
@click.argument("model")
@click.argument("point", type=int)
@click.argument("data", required=False)
@click.option("-o", "--output", metavar="NEW", required=True, help="Where to save the new model.")
@click.option("--target", metavar="COL", help="The column of labels.  [default: as in fit]")
@jobs_option
@json_option
@trust_option
@table_options
def command(
    model: str,
    point: int,
    data: str | None,
    output: str,
    target: str | None,
    jobs: int,
    as_json: bool,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Take another POINT of MODEL's menu.

    DATA is the table that MODEL was fitted on. It is needed if the point has new learners.
    """
    if output == "-":
        raise InputError("a model cannot go to standard output; name a file")
    check_outputs([output], [model, data])
    from evoensemble.inspection._menu import at_point
    from evoensemble.storage._model_file import load, save

    loaded = load(model, trust)
    if not hasattr(loaded, "choose"):
        raise InputError(f"{model} has no menu: only fusion models do")
    at_point(loaded, point)  # a wrong point is refused before a large table is read
    if data is None:
        loaded.choose(point)
    elif loaded._method == "blend":
        raise InputError(f"{model} fuses saved scores and fits no learner, so it takes no DATA")
    else:
        rows = _training_rows(loaded, data, target, read_options)
        with progress_bars() as progress:
            loaded.set_params(n_jobs=jobs)._choose(point, *rows, progress)
    save(loaded, output)
    print_model(loaded, as_json, model=output)


def _training_rows(
    model: Any, source: str, target: str | None, options: dict[str, Any]
) -> tuple[Any, Any, Any]:
    """The features, labels and weights, in the order in which `fit` took them."""
    import numpy as np

    from evoensemble.estimators._applying import read_for_model
    from evoensemble.io._roles import column_times, column_weights

    table = read_for_model(model, source, target, None, options, labelled=True)[0]
    assert table.labels is not None
    rows = np.flatnonzero(table.labels.notna())
    if not len(rows):
        raise InputError(f"{table.name}: no row has a label in {table.target!r}")
    weights = table.frame.attrs.get("weights")
    weights = None if weights is None else np.asarray(weights)[rows]
    table = replace(
        table, frame=table.frame.iloc[rows], lines=table.lines[rows], labels=table.labels.iloc[rows]
    )
    roles = {role: model._roles[role] for role in ("weight", "time") if role in model._roles}
    for role, name in roles.items():
        if name not in table.frame:
            raise InputError(f"{table.name} has no column {name!r}, which was the fit's --{role}")
    if "weight" in roles:
        weights = column_weights(table, roles["weight"]) * (1 if weights is None else weights)
    order = np.arange(len(rows))
    if "time" in roles:
        order = np.argsort(column_times(table, roles["time"]), kind="stable")
    X = table.frame if model._schema.named else table.frame[list(model._schema.columns)]
    assert table.labels is not None
    return X.iloc[order], table.labels.iloc[order], None if weights is None else weights[order]
