"""A file of rows to compare an export on."""

from typing import Any

import numpy as np

from evoensemble.cli._applying import input_of, read_for_model
from evoensemble.data._schema import Schema
from evoensemble.exporters._check import plain_labels
from evoensemble.exporters._models import score_names
from evoensemble.exporters.sql._formula import score_columns
from evoensemble.io._read import read_for
from evoensemble.model._model import Model


def read_rows(model: Model, source: str, options: dict[str, Any]) -> Any:
    """What the model's `predict` takes. A blend's file has the columns that its SQL reads."""
    if model.method != "blend":
        return input_of(model, read_for_model(model, source, options).frame)
    columns = score_columns(score_names(model), plain_labels(model.target.classes))
    schema = Schema(tuple(name for names in columns.values() for name in names), True, {})
    values = schema.transform(read_for(schema, source, **options).frame).values
    return dict(zip(columns, np.hsplit(values, len(columns)), strict=True))
