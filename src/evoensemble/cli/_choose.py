"""`evoensemble choose`: another point of a model's menu, with no new search."""

from dataclasses import replace
from typing import Any

import click

from evoensemble._errors import InputError
from evoensemble._progress import progress_bars
from evoensemble.cli._describe import print_new_model
from evoensemble.cli._options import (
    check_outputs,
    jobs_option,
    json_option,
    target_option,
    trust_option,
)
from evoensemble.cli._table_options import table_options


@click.command("choose")
@click.argument("model")
@click.argument("point", type=lambda text: int(text) if text.isdecimal() else text)
@click.argument("data", required=False)
@click.option("-o", "--output", metavar="NEW", required=True, help="Where to save the new model.")
@target_option
@jobs_option
@json_option
@trust_option
@table_options
def command(
    model: str,
    point: int | str,
    data: str | None,
    output: str,
    target: str | None,
    jobs: int,
    as_json: bool,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Take another POINT of MODEL's menu: its number, or "glass" for the glass box.

    DATA is the table that MODEL was fitted on. It is needed if the point has new learners.
    """
    if output == "-":
        raise InputError("a model cannot go to standard output; name a file")
    check_outputs([output], [model, data])
    from evoensemble.cli._applying import read_training_rows
    from evoensemble.estimators._files import load_stored, save_stored
    from evoensemble.training._choosing import choose
    from evoensemble.training._options import FusionOptions

    stored = load_stored(model, trust)
    if (loaded := stored.model).formula is None:
        raise InputError(f"{model} has no menu: only fusion models do")
    loaded.point(point)  # a wrong point is refused before a large table is read
    rows: tuple[Any, Any, Any] = None, None, None
    if data is not None:
        if loaded.method == "blend":
            raise InputError(f"{model} fuses saved scores and fits no learner, so it takes no DATA")
        rows = read_training_rows(loaded, data, target, read_options)
        stored = replace(stored, settings=stored.settings | {"n_jobs": jobs})
    with progress_bars(at_once=True) as progress:
        chosen = choose(loaded, point, FusionOptions.among(stored.settings), *rows, progress)
    save_stored(stored := stored.holding(chosen), output)
    print_new_model(stored, as_json, model=output)
