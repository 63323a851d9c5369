"""`evoensemble threshold`: what each threshold would flag, and setting one."""

from typing import Any

import click

from evoensemble._errors import InputError
from evoensemble.cli._options import (
    in_place_option,
    json_option,
    label_option,
    model_output,
    trust_option,
)
from evoensemble.cli._text import paragraph, print_json


def _aim(name: str, purpose: str) -> Any:
    return click.option(f"--{name}", type=float, metavar="P", help=purpose)


@click.command("threshold")
@click.argument("model")
@_aim("value", "The threshold itself.")
@_aim("precision", "Flag the most rows, with at least this share of them right.")
@_aim("recall", "Flag the fewest rows that hold this share of the class.")
@_aim("share", "Flag at most this share of all rows.")
@label_option
@in_place_option
@json_option
@trust_option
def command(
    model: str,
    label: str | None,
    output: str | None,
    as_json: bool,
    trust: tuple[str, ...],
    **aims: float | None,
) -> None:
    """Set the probability from which MODEL predicts one of its two classes.

    Without --value, --precision, --recall or --share, print what each threshold would flag.
    """
    if len(setting := [f"--{name}" for name, aim in aims.items() if aim is not None]) > 1:
        raise InputError(f"{' and '.join(setting)} do not go together; give one of them")
    if setting:
        output = model_output(output, model)
    elif output is not None:
        raise InputError("there is nothing to save: give --value, --precision, --recall or --share")
    from evoensemble.cli._threshold_text import chosen_threshold, threshold_table
    from evoensemble.estimators._files import load_stored, save_stored
    from evoensemble.model._thresholds import threshold_figures, threshold_frame, with_threshold

    stored = load_stored(model, trust)
    if (loaded := stored.model).method == "classic":
        raise InputError(f"{model} holds a single learner, and only an ensemble takes a threshold")
    if output is not None:
        save_stored(stored.holding(loaded := with_threshold(loaded, label, **aims)), output)
    if as_json:
        table = {} if setting else {"thresholds": threshold_frame(loaded, label).to_dict("records")}
        print_json({"threshold": threshold_figures(loaded), **table, "model": output})
    elif setting:
        click.echo(f"{paragraph(chosen_threshold(loaded))}\n{paragraph(f'Saved to {output}.')}")
    else:
        chosen = chosen_threshold(loaded) or "None is set; --help tells how to set one."
        click.echo(f"{threshold_table(loaded, label)}\n\n{paragraph(chosen)}")
