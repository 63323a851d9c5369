"""`evoensemble warm-up`: compile the kernels ahead of their use."""

import click

from evoensemble._errors import InputError
from evoensemble._progress import progress_bars


@click.command("warm-up")
def command() -> None:
    """Compile and keep all that fit, predict and blend need, as when building an image."""
    from evoensemble import _jit
    from evoensemble.estimators._warm_up import warm_up

    if (folder := _jit.cache_folder()) is None:
        raise InputError("no folder is writable; set NUMBA_CACHE_DIR to one that is")
    with progress_bars() as progress:
        warm_up(progress)
    click.echo(f"The kernels for this processor are compiled, and kept under {folder}.")
