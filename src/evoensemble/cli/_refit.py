"""`evoensemble refit`: the same model on new rows, with no search."""

from typing import Any

import click

from evoensemble._errors import InputError
from evoensemble._progress import progress_bars
from evoensemble.cli._describe import print_new_model
from evoensemble.cli._options import (
    in_place_option,
    jobs_option,
    json_option,
    model_output,
    target_option,
    trust_option,
)
from evoensemble.cli._table_options import table_options


@click.command("refit")
@click.argument("model")
@click.argument("data")
@in_place_option
@target_option
@jobs_option
@json_option
@trust_option
@table_options
def command(
    model: str,
    data: str,
    output: str | None,
    target: str | None,
    jobs: int,
    as_json: bool,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Fit MODEL's features and learners to DATA, under the same formula or vote.

    DATA holds all the rows to learn from. The estimate stays that of the earlier data.
    """
    output = model_output(output, model, data)
    from evoensemble.cli._applying import read_training_rows
    from evoensemble.estimators._files import load_stored, save_stored
    from evoensemble.training._options import BaggingOptions, FusionOptions
    from evoensemble.training._refitting import refit

    stored = load_stored(model, trust)
    if (method := stored.model.method) not in ("fusion", "bagging"):
        holds = "fuses saved scores" if method == "blend" else "holds a single learner"
        raise InputError(f"{model} {holds}, and only an ensemble fitted on a table can be refitted")
    kind = BaggingOptions if method == "bagging" else FusionOptions
    options = kind.among(stored.settings | {"n_jobs": jobs})
    X, y, weights = read_training_rows(stored.model, data, target, read_options)
    with progress_bars(at_once=True) as progress:
        stored = stored.holding(refit(stored.model, options, X, y, weights, progress))
    save_stored(stored, output)
    print_new_model(stored, as_json, rows=len(y), model=output)
