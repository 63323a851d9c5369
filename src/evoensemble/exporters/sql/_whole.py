"""A whole model as one query: a table's own columns in, the prediction out."""

from collections import defaultdict
from typing import Any

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._schema import Schema
from evoensemble.exporters._check import Answers, plain_labels
from evoensemble.exporters._models import Unconvertible, learners_of
from evoensemble.exporters._terms import total
from evoensemble.exporters.sql._advice import advice
from evoensemble.exporters.sql._columns import (
    described,
    has_id,
    input_names,
    read_column,
    table_of,
    was_written_out,
)
from evoensemble.exporters.sql._features import FreeText
from evoensemble.exporters.sql._formula import answers, outputs_in_words
from evoensemble.exporters.sql._language import Sql, by_class
from evoensemble.exporters.sql._learners import Sums, classic_probabilities, scores_of
from evoensemble.exporters.sql._run import run_query
from evoensemble.exporters.sql._stages import Row
from evoensemble.exporters.sql._text import double, identifier
from evoensemble.exporters.sql._votes import as_formula, ballot
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import score
from evoensemble.learners._declared_classes import DeclaredClasses
from evoensemble.model._model import Model
from evoensemble.model._votes import VoteRule

_HEADER = """\
-- A model from evoensemble: from a table's columns to {outputs}.
-- It reads a table or view named data, with an id and these columns:
"""
_KEYS = {"id": "data.id", "line": "ROW_NUMBER() OVER ()"}  # an id may be repeated, or NULL
_TIE_BREAK = -1e-12


def whole_query(model: Model, schema: Schema, single: bool) -> str:
    code, names, classes = Sql("line"), input_names(schema), plain_labels(model.target.classes)
    columns = {name: read_column(code, shown, schema.rule(name)) for name, shown in names.items()}
    x = [feature for column in columns.values() for feature in column.features]
    parts, rows = _combined(code, model, _scores(code, model, schema, x))
    rows = {name: [code.named(double(each), name) for each in row] for name, row in rows.items()}
    needed = code.needed(each for row in rows.values() for each in row)
    columns = {name: column for name, column in columns.items() if column.cell.text in needed}
    readable = code.column(total([c.readable for c in columns.values() if c.readable]), "readable")
    if classes:
        code.turn_by_class(len(classes))
    scores = {name: by_class(row) if classes else row[0] for name, row in rows.items()}
    outputs = answers(code, parts, scores, [readable], classes, single, model.threshold)
    query = code.select(outputs, _KEYS, "data") + "\nGROUP BY id, line" * bool(classes)
    notes = [f"--   {_shown(n, names[n])}: {described(schema.rule(n))}\n" for n in columns]
    if written := [name for name in columns if was_written_out(schema.rule(name))]:
        notify(
            f"the query reads plain numbers and ISO dates, which the fit did not have in "
            f"{listing(written)}; convert these columns as its first lines say, or it gives NULL"
        )
    header = _HEADER.format(outputs=outputs_in_words(classes)) + "".join(notes)
    return f"{header}{query}\nORDER BY {'line' if has_id(schema) else 'id, line'};\n"


def run_whole(text: str, model: Model, schema: Schema, rows: Any) -> Answers:
    return run_query(text, "data", table_of(schema, rows), not model.target.numeric)


def _shown(name: str, column: str) -> str:
    """Fit for a comment, which a line break would end."""
    own = identifier(column) if column.isprintable() else ascii(column)
    return own if name == column else f"{own}, for {name!a}"


def _scores(code: Sql, model: Model, schema: Schema, x: Row) -> dict[str, Row]:
    """Each learner's scores or its members' ballots, or one error for all that cannot convert."""
    sums: dict[str, Sums] = defaultdict(lambda: Sums(code))
    refused: dict[str, Unconvertible] = {}
    for name, learner in learners_of(model):
        try:
            scores = scores_of(code, learner, x, schema)
        except Unconvertible as reason:
            refused[name] = reason
            continue
        if isinstance(model.combiner, VoteRule):
            scores = ballot(code, model.combiner, learner.kind, scores)
        sums[name].add(
            [code.named(each, name) for each in scores] if model.formula is not None else scores
        )
    if refused:
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in refused.items())
        has_text = any(isinstance(reason, FreeText) for reason in refused.values())
        way_out = advice(model, sums.keys() - refused, refused, has_text)
        raise InputError(f"these learners have no form in SQL: {reasons}; {way_out}")
    return {name: own.total() for name, own in sums.items()}


def _combined(code: Sql, model: Model, scores: dict[str, Row]) -> tuple[Parts, dict[str, Row]]:
    """A formula, and the scores that it reads."""
    if model.formula is not None:
        return model.formula._parts, scores
    if isinstance(model.combiner, VoteRule):
        return as_formula(code, model, model.combiner, scores)
    assert isinstance(model.combiner, DeclaredClasses)
    ((name, own),) = scores.items()
    offsets = tuple(_TIE_BREAK * model.combiner.positions)  # for the class declared first
    return Parts(score(name), offsets=offsets), {
        name: classic_probabilities(code, model.combiner, own)
    }
