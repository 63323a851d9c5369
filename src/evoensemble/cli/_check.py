"""`evoensemble check`: which columns and predictions have moved since the fit."""

from typing import Any

import click

from evoensemble._printable import printable
from evoensemble.cli._options import json_option, trust_option
from evoensemble.cli._table_options import table_options
from evoensemble.cli._text import aligned, print_json

_SHOWN = 12


@click.command("check")
@click.argument("model")
@click.argument("data")
@click.option("--strict", is_flag=True, help="Exit with status 1 if anything has moved.")
@json_option
@trust_option
@table_options
def command(
    model: str,
    data: str,
    strict: bool,
    as_json: bool,
    trust: tuple[str, ...],
    read_options: dict[str, Any],
) -> None:
    """Compare DATA ("-" for standard input) with the rows that MODEL was fitted on."""
    from evoensemble.cli._applying import input_of, load_table_model, read_chunks
    from evoensemble.inspection._drift import MOST_ROWS, drift_of, required_profile
    from evoensemble.io._sample import RowSample

    loaded, sample = load_table_model(model, trust).model, RowSample(MOST_ROWS)
    required_profile(loaded)
    for frame in read_chunks(loaded, data, None, read_options):
        sample.add(input_of(loaded, frame))
    frame = drift_of(loaded, sample.frame)
    columns = frame.reset_index().to_dict("records")
    predictions = [
        ({"target": loaded.roles.get("target")} if loaded.target.numeric else {"class": label})
        | line
        for label, line in frame.attrs["predictions"].items()
    ]
    moved = any(line["moved"] for line in (*columns, *predictions))
    if as_json:
        print_json(
            {"rows": sample.n_rows, "moved": moved, "columns": columns, "predictions": predictions}
        )
    else:
        _show(sample.n_rows, columns, predictions, loaded.target.numeric)
    if strict and moved:
        raise click.exceptions.Exit(1)


def _show(
    n_rows: int, columns: list[dict[str, Any]], predictions: list[dict[str, Any]], numeric: bool
) -> None:
    from evoensemble.data._words import counted, figure_format

    moved = [line for line in columns if line["moved"]]
    verdict = (
        f"{len(moved)} of {counted(len(columns), 'column')} moved" if moved else "no column moved"
    )
    click.echo(f"In {counted(n_rows, 'row')}, {verdict} since the fit")
    for line in moved[:_SHOWN]:
        click.echo(printable(f"  {line['column']!r} {line['finding']}"))
    rows: list[tuple[str, ...]] = [
        ("column", "use", "PSI", "typical at fit", "now", "missing at fit", "now")
    ]
    for line in columns[:_SHOWN]:
        typical = (_value(line[key]) for key in ("typical_at_fit", "typical"))
        missing = (f"{line[key]:.0%}" for key in ("missing_at_fit", "missing"))
        rows.append(
            (line["column"], f"{line['use']:.2f}", f"{line['psi']:.2f}", *typical, *missing)
        )
    click.echo(f"\n{aligned(rows)}")
    if len(columns) > _SHOWN:
        click.echo(f"  and {len(columns) - _SHOWN:,} more, which --json lists")
    if numeric:
        (line,) = predictions
        both = line["mean_at_fit"], line["mean"]
        before, now = map(figure_format(both), both)
        click.echo(f"\nMean prediction: {before} at fit, {now} now{', moved' * line['moved']}")
        return
    worst = sorted(predictions, key=lambda line: not line["moved"])[:_SHOWN]
    means = [
        (
            str(line["class"]),
            f"{line['mean_at_fit']:.3f}",
            f"{line['mean']:.3f}",
            "moved" * line["moved"],
        )
        for line in worst
    ]
    click.echo(f"\nMean probability\n{aligned([('class', 'at fit', 'now', ''), *means])}")


def _value(value: Any) -> str:
    if value is None or value != value:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else value[:30]
