"""`evoensemble inspect`: what was read from a file, and how."""

import json
import warnings
from collections import Counter
from typing import Any

import click

from evoensemble._errors import EvoensembleWarning
from evoensemble._printable import printable
from evoensemble.cli._options import json_option, task_option
from evoensemble.cli._table_options import table_options

_SEPARATORS = {"\t": "tab", " ": "spaces", "  ": "two or more spaces"}
_MOST_COLUMNS, _OF_EACH_KIND = 200, 10


@click.command("inspect")
@click.argument("data")
@click.option("--target", metavar="COL", help="The column to predict.  [default: the last]")
@task_option
@json_option
@table_options
def command(
    data: str, target: str | None, task: str | None, as_json: bool, read_options: dict[str, Any]
) -> None:
    """Show what is read from DATA, and what was guessed."""
    from evoensemble.data._task import stated_regression
    from evoensemble.io._read import read_labelled
    from evoensemble.io._summary import summarise

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EvoensembleWarning)
        numeric = stated_regression(task)
        table = read_labelled(data, target, numeric=numeric, lenient=True, **read_options)
        summary = summarise(table, task)
    for warning in caught:
        warnings.warn(warning.message, stacklevel=1)
    if as_json:
        notices = [str(each.message) for each in caught if each.category is EvoensembleWarning]
        click.echo(json.dumps(summary | {"notices": notices}, indent=2))
    else:
        _show(summary)


def _show(summary: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from evoensemble.data._words import figure_format

    def table(*headers: str, n_text: int) -> Table:
        columns = [
            Column(header, justify="left" if i < n_text else "right", overflow="fold")
            for i, header in enumerate(headers)
        ]
        return Table(*columns, box=None, pad_edge=False)

    console = Console(markup=False, emoji=False, highlight=False)
    size = f"{summary['rows']:,} rows, {len(summary['columns']):,} columns and the target"
    console.print(printable(f"{summary['file']}: {size}"), soft_wrap=True)
    console.print(printable(f"Read as {_settings(summary)}"), soft_wrap=True)

    columns = table("column", "kind", "missing", "distinct", n_text=2)
    for column in (shown := _shown(summary["columns"])):
        counts = (f"{column[count]:,}" for count in ("missing", "distinct"))
        columns.add_row(printable(column["name"]), _kind(column), *counts)
    console.print("", columns, "", sep="\n")
    if n_more := len(summary["columns"]) - len(shown):
        kinds = table("kind", "columns", "with gaps", n_text=1)
        gapped = Counter(_kind(column) for column in summary["columns"] if column["missing"])
        for kind, count in Counter(map(_kind, summary["columns"])).most_common():
            kinds.add_row(kind, f"{count:,}", f"{gapped[kind]:,}")
        console.print(f"and {n_more:,} more, which --json lists. In all:", kinds, "", sep="\n")

    console.print(printable(f"Target: {summary['target']}"), soft_wrap=True)
    console.print(f"Task: {summary['task']}")
    if summary["values"]:
        values = table(*summary["values"], n_text=0)
        figures = summary["values"].values()
        values.add_row(*map(figure_format(figures), figures))
        console.print(values)
    if summary["classes"]:
        classes = table("class", "rows", "share", n_text=1)
        for label, count in summary["classes"].items():
            classes.add_row(printable(label), f"{count:,}", f"{count / summary['rows']:.1%}")
        console.print(classes)


def _kind(column: dict[str, Any]) -> str:
    return str(column["kind"]) + ("" if column["used"] else ", left out")


def _shown(columns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of a wide table, the first few of each kind."""
    if len(columns) <= _MOST_COLUMNS:
        return columns
    seen: Counter[str] = Counter()
    shown = []
    for column in columns:
        seen[column["kind"]] += 1
        if seen[column["kind"]] <= _OF_EACH_KIND:
            shown.append(column)
    return shown


def _settings(summary: dict[str, Any]) -> str:
    guesses = summary["read_as"]
    parts = [guesses["format"]]
    if "sheet" in guesses:
        parts.append(f"sheet {guesses['sheet']!r}")
    if "encoding" in guesses:
        parts.append(f"encoding {guesses['encoding']}")
    if "sep" in guesses:
        parts.append(f"separator {_SEPARATORS.get(guesses['sep'], repr(guesses['sep']))}")
    if "decimal" in guesses:
        parts.append(f"decimal mark {guesses['decimal']!r}")
        parts.append(f"header on line {guesses['header']}" if guesses["header"] else "no header")
    if summary["weighted"]:
        parts.append("with row weights")
    return ", ".join(parts)
