"""How a long step tells whoever is watching how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the stage, the steps done, and the steps in all


def silent(stage: str, done: int, total: int) -> None:
    """For when nobody is watching."""
