"""The variants in the fusion paper's tables, as methods."""

from collections.abc import Iterable

from evoensemble.studies._table import StudyTable
from evoensemble.studies._trial import Method

FITNESSES = ("accuracy", "macro_f1")
BEST, AVE, GPE_A, GPE = "paper-single", "paper-average", "paper-add", "paper"
# Our presets, and what the paper calls them.
PAPER_NAMES = {
    BEST: "Best classifier",
    AVE: "AVE",
    "paper-average-top5": "AVE-Top5",
    GPE_A: "GPE-a",
    "paper-add-top5": "GPE-a-Top5",
    GPE: "GPE",
    "paper-top5": "GPE-Top5",
}


def variants(pool: str, presets: Iterable[str] = PAPER_NAMES) -> list[Method]:
    return [Method(preset, fitness, pool) for preset in presets for fitness in FITNESSES]


def defaults(pool: str) -> list[Method]:
    """The default preset as it comes, and told to aim at macro-F1."""
    return [Method("default", fitness, pool) for fitness in ("log_loss", "macro_f1")]


def flips(dataset: StudyTable, methods: Iterable[Method]) -> list[Method]:
    """The same methods on scores of the wrong sign, which only two classes can have."""
    return [method._replace(flipped=True) for method in methods if len(dataset.classes) == 2]
