"""`evoensemble show`: all about a saved model, or one part of it."""

from typing import TYPE_CHECKING

import click

from evoensemble._errors import InputError
from evoensemble.cli._describe import print_model
from evoensemble.cli._options import json_option, label_option, trust_option
from evoensemble.cli._text import aligned, one_line, print_json

if TYPE_CHECKING:
    from evoensemble.model._model import Model


@click.command("show")
@click.argument("model")
@click.option(
    "--formula",
    "notation",
    type=click.Choice(["infix", "prefix", "latex"]),
    help="Print only the formula, in this notation.",
)
@click.option("--effect", "column", metavar="COL", help="Print only this column's effect.")
@label_option
@json_option
@trust_option
def command(
    model: str,
    notation: str | None,
    column: str | None,
    label: str | None,
    as_json: bool,
    trust: tuple[str, ...],
) -> None:
    """Print all about MODEL: its formula, importance, thresholds, rivals, menu and estimate."""
    if column is not None and notation is not None:
        raise InputError("--formula and --effect do not go together")
    if column is None and label is not None:
        raise InputError("--label picks the class for --effect, so it needs that flag")
    from evoensemble.estimators._files import load_stored

    stored = load_stored(model, trust)
    if column is not None:
        _print_effect(stored.model, column, label, as_json)
    elif notation is None:
        print_model(stored, as_json)
    elif as_json:
        raise InputError("--formula and --json do not go together; the JSON holds the formula")
    elif (formula := stored.model.formula) is None:
        raise InputError(f"{model} holds no formula")
    else:
        forms = {"infix": formula.__str__, "prefix": formula.to_prefix, "latex": formula.to_latex}
        click.echo(forms[notation]())


def _print_effect(model: "Model", column: str, label: str | None, as_json: bool) -> None:
    import pandas as pd

    from evoensemble.data._words import as_text, figure_format
    from evoensemble.inspection._drivers import effect, table_schema, with_unit
    from evoensemble.model._thresholds import class_position

    (name, cells), (_, means) = effect(model, column, label).items()
    numeric, dates = model.target.numeric, cells.dtype.kind == "M"
    cells = cells.astype(str).where(cells.notna()) if dates else cells
    values = [None if pd.isna(cell) else cell for cell in cells.tolist()]
    about = None if numeric else model.target.plain_classes[class_position(model, label)]
    if as_json:
        print_json({"column": name, "label": about, "values": values, "outputs": means.tolist()})
        return
    words = (f"{each:.7g}" if isinstance(each, float) and each % 1 else each for each in values)
    words = ("missing" if each is None else as_text(each) for each in words)
    rows = zip(words, map(figure_format(means, numeric=numeric), means), strict=True)
    output = "prediction" if numeric else f"probability of {about}"
    name = with_unit(table_schema(model), str(name))
    click.echo(one_line(f"The mean {output} as {name} varies, on rows like the training rows"))
    click.echo(aligned(rows))
