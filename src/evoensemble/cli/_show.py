"""`evoensemble show`: a saved model, as `fit` printed it."""

import click

from evoensemble._errors import InputError
from evoensemble.cli._describe import print_model
from evoensemble.cli._options import json_option, trust_option


@click.command("show")
@click.argument("model")
@click.option(
    "--formula",
    "notation",
    type=click.Choice(["infix", "prefix", "latex"]),
    help="Print only the formula, in this notation.",
)
@json_option
@trust_option
def command(model: str, notation: str | None, as_json: bool, trust: tuple[str, ...]) -> None:
    """Print MODEL's formula or members, leaderboard, menu and estimate."""
    from evoensemble.estimators._files import load_stored

    stored = load_stored(model, trust)
    if notation is None:
        print_model(stored, as_json)
    elif as_json:
        raise InputError("--formula and --json do not go together; the JSON holds the formula")
    elif (formula := stored.model.formula) is None:
        raise InputError(f"{model} holds no formula")
    else:
        forms = {"infix": formula.__str__, "prefix": formula.to_prefix, "latex": formula.to_latex}
        click.echo(forms[notation]())
