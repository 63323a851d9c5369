"""What a reader should know before relying on a model, from what it remembers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from evoensemble._errors import listing
from evoensemble.data._schema import Schema
from evoensemble.data._words import counted
from evoensemble.inspection._drivers import importance
from evoensemble.inspection._facts import NothingToDraw, diagnostics_of, is_weighted
from evoensemble.inspection._quality import GUESSING, OWN, rivals
from evoensemble.learners._protocol import NOT_MONOTONE
from evoensemble.model._model import Model

_FEW_ROWS, _FEW_OF_A_CLASS = 200, 30
_NEARLY_ALL = 0.9
_LEFT_OUT = {
    "identifier": "as nearly every row has its own value",
    "constant": "as they never vary",
    "text": "as free text",
}


def alarms(model: Model) -> list[str]:
    """Those that change how every figure is to be read."""
    summary, found = model.summary, []
    if summary.found_nothing:
        found.append("Found nothing: the model does no better than guessing.")
    elif "not clearly better" in summary.note:  # only the fit had the rows for a paired test
        found.append("On held-out rows it is not clearly better than guessing.")
    if not summary.estimate_rows:
        found.append("There is no estimate of how good it is: no rows could be held out.")
    elif summary.refitted:
        found.append(
            "It was refitted on new rows. All its figures on held-out rows are those of the "
            "earlier data, and have not been measured again."
        )
    return found


def cautions(model: Model) -> list[str]:
    notices = (f"The fit noted that {each}." for each in getattr(model.profile, "notices", ()))
    return [*notices, *_on_rows(model), *_on_columns(model), *_on_constraints(model)]


def _on_rows(model: Model) -> Iterator[str]:
    if 0 < (count := model.summary.estimate_rows) < _FEW_ROWS:
        yield f"The figures rest on only {counted(count, 'row')}, so they are rough."
    yield from re.findall(r"The weights are so uneven.*?\.", model.summary.note)
    with suppress(NothingToDraw):
        known = diagnostics_of(model)
        if len(rare := model.target.classes[known.class_rows < _FEW_OF_A_CLASS]):
            yield f"Little is known of {listing(rare)}: under {_FEW_OF_A_CLASS} held-out rows each."
        if is_weighted(known):
            yield "Rows count by their weights in the scores."


def _on_columns(model: Model) -> Iterator[str]:
    if not isinstance(schema := model.schema, Schema):
        yield (
            "It blends scores that were made elsewhere. Its figures hold only if those came from "
            "models that had not seen these rows."
        )
        return
    if (leak := _leak(model)) is not None:
        yield (
            f"It is nearly always right, almost wholly through {listing([leak])}. Check that this "
            "column will be known when a prediction is needed."
        )
    for kind, why in _LEFT_OUT.items():
        rules = schema.rules.items()
        if names := [name for name, rule in rules if rule.kind == kind and not rule.is_used]:
            yield f"Columns left out, {why}: {listing(names)}."
    if names := [name for name, rule in schema.rules.items() if rule.lenient]:
        yield f"Cells that could not be read count as missing in {listing(names)}."


def _leak(model: Model) -> Any:
    if GUESSING not in (scores := rivals(model)) or model.summary.importance is None:
        return None
    metric = next(name for name in ("rmse", "log_loss", "cost") if name in scores[OWN])
    rises = importance(model)["importance"]
    is_exact = scores[OWN][metric] < (1 - _NEARLY_ALL) * scores[GUESSING][metric]
    is_alone = rises.iloc[0] > _NEARLY_ALL * np.sum(rises.clip(0))
    return rises.index[0] if is_exact and is_alone else None


def _on_constraints(model: Model) -> Iterator[str]:
    if not isinstance(schema := model.schema, Schema):
        return
    ways, classes = (model.summary.refit or {}).get("monotone", ()), model.target.plain_classes
    output = f"the probability of {classes[1]}" if classes else "the prediction"
    for way, verb in ((1, "lowers"), (-1, "raises")):
        if names := [schema.feature_columns[at] for at, own in ways if own == way]:
            yield (
                f"By constraint, a higher value of {listing(names, len(names))} never {verb} "
                f"{output}, whatever the data say."
            )
    if unfit := [name for name, why in model.skipped.items() if why == NOT_MONOTONE]:
        yield f"Methods that cannot keep to a constraint were left out: {listing(unfit, 20)}."
