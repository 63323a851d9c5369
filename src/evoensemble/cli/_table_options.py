"""The options that say how to read a table, shared by every command that reads one."""

import functools
from collections.abc import Callable
from typing import Any

import click

_NAMES = ("encoding", "sep", "decimal", "header", "sheet")
_OPTIONS = (
    click.option("--encoding", metavar="NAME", help="Text encoding, such as cp1250."),
    click.option(
        "--sep", metavar="CHAR", help="What separates columns: a character, tab or space."
    ),
    click.option("--decimal", metavar="CHAR", help="The decimal mark: . or ,"),
    click.option(
        "--header", metavar="LINE", help="The line that holds the column names (from 1), or none."
    ),
    click.option(
        "--sheet", metavar="NAME", help="The workbook's sheet, by name or number (from 1)."
    ),
)


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options, and pass those given to `command` as the dict `read_options`."""

    @functools.wraps(command)
    def gathered(*args: Any, **kwargs: Any) -> Any:
        options = {name: kwargs.pop(name) for name in _NAMES}
        given = {name: value for name, value in options.items() if value is not None}
        return command(*args, read_options=given, **kwargs)

    decorated: Callable[..., Any] = gathered
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
