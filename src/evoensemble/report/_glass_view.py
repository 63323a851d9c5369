"""A glass box, whole, as the page shows it."""

from functools import partial
from typing import Any

import numpy as np

from evoensemble.inspection._glass import (
    GlassTerm,
    glass_heading,
    glass_of,
    glass_terms,
    group_tables,
    term_cells,
)
from evoensemble.model._model import Model
from evoensemble.report._driver_plots import plot_term
from evoensemble.report._images import images


def glass_view(model: Model) -> dict[str, Any] | None:
    if glass_of(model) is None:
        return None
    terms = glass_terms(model)
    curves = {at: term for at, term in enumerate(terms) if term.points is not None}
    drawn = images({at: partial(plot_term, model, term) for at, term in curves.items()})
    largest = max((np.abs(term.values).max() for term in terms), default=0) or 1
    return {
        "heading": glass_heading(model).split("\n"),
        "terms": [
            {"image": drawn.get(at), **_table(model, term, largest)}
            for at, term in enumerate(terms)
        ],
        "groups": group_tables(model),
    }


def _table(model: Model, term: GlassTerm, largest: float) -> dict[str, Any]:
    """A cell's shade runs from -1 to 1; one that holds a figure for each class has none."""
    title, labels, values, texts = term_cells(term)
    if len(labels) == 1:
        across = model.target.plain_classes if values.shape[1] > 1 else ["adds"]
    else:
        across, values = labels[1], values[..., 0] * (values.shape[2] == 1)
        texts = [[" ".join(cell) for cell in row] for row in texts]
    cells = (list(zip(*row, strict=True)) for row in zip(texts, values / largest, strict=True))
    rows, is_wide = list(zip(labels[0], cells, strict=True)), len(labels) > 1 or len(across) > 3
    return {"title": title, "across": across, "rows": rows, "is_wide": is_wide}
