"""A file of rows to compare an export on."""

from typing import Any

import numpy as np

from evoensemble.data._schema import Schema
from evoensemble.estimators._applying import read_for_model
from evoensemble.exporters._check import plain_labels
from evoensemble.exporters._models import schema_of, score_names
from evoensemble.exporters._sql import score_columns
from evoensemble.io._read import read_for


def read_rows(model: Any, source: str, options: dict[str, Any]) -> Any:
    """What the model's `predict` takes. A blend's file has the columns that its SQL reads."""
    if (schema := schema_of(model)) is not None:
        frame = read_for_model(model, source, None, None, options)[0].frame
        return frame if schema.named else frame[list(schema.columns)]
    columns = score_columns(score_names(model), plain_labels(model.classes_))
    schema = Schema(tuple(name for names in columns.values() for name in names), True, {})
    values = schema.transform(read_for(schema, source, **options).frame).values
    return dict(zip(columns, np.hsplit(values, len(columns)), strict=True))
