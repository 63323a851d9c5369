"""The `evoensemble` command. Importing it must not import the numeric stack."""

import atexit
import gc
import glob
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

from evoensemble._errors import EvoensembleWarning, InputError
from evoensemble._first_run import announce_compiling
from evoensemble._version import __version__
from evoensemble.cli import (
    _blend,
    _check,
    _choose,
    _compare,
    _evaluate,
    _export,
    _fit,
    _inspect,
    _predict,
    _refit,
    _report,
    _reproduce,
    _show,
    _threshold,
    _warm_up,
)
from evoensemble.cli._text import one_line

_USAGE_ERROR, _INTERRUPTED = 2, 130
_SHELL_EXPANDS_WILDCARDS = os.name != "nt"


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="evoensemble")
def commands() -> None:
    """Evolve small, readable ensembles that predict classes or numbers from tables."""


for _module in (
    _fit,
    _predict,
    _evaluate,
    _check,
    _show,
    _choose,
    _threshold,
    _refit,
    _report,
    _export,
    _inspect,
    _blend,
    _compare,
    _reproduce,
    _warm_up,
):
    commands.add_command(_module.command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and turn every fault of the user's into one line and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    if arguments is None:  # the real command line, not a caller in Python
        announce_compiling()
        atexit.register(gc.freeze)  # collecting the libraries' objects at exit takes 0.15 s
        arguments = [each for argument in sys.argv[1:] for each in _expanded(argument)]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", EvoensembleWarning)
            warnings.showwarning = _NoticePrinter()
            with commands.make_context("evoensemble", list(arguments) or ["--help"]) as context:
                commands.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except BrokenPipeError:
        # The reader has all it wants. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED)
    except click.ClickException as error:
        return _fail(error.format_message())
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("there is not enough memory; use fewer rows, columns or jobs")
    return 0


def _expanded(argument: str) -> list[str]:
    """Windows leaves * and ? to the program. There, brackets are ordinary parts of a name."""
    if _SHELL_EXPANDS_WILDCARDS or not {"*", "?"} & set(argument):
        return [argument]
    # Sorted, since `blend` pairs two lists of files by their order.
    return sorted(glob.glob(argument.replace("[", "[[]"))) or [argument]  # noqa: PTH207


def _fail(message: str, status: int = _USAGE_ERROR) -> int:
    print(f"error: {one_line(message)}", file=sys.stderr)
    return status


class _NoticePrinter:
    def __init__(self) -> None:
        self._shown: set[str] = set()

    def __call__(self, message: Warning | str, *details: Any, **more: Any) -> None:
        if (text := one_line(str(message))) not in self._shown:
            self._shown.add(text)
            print(f"notice: {text}", file=sys.stderr)
