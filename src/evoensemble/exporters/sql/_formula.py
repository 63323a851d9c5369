"""The formula as a query: the end of a whole model's, or alone on a table of scores.

For classes, the query turns each row into one a class, so that the formula is written once.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from evoensemble.exporters._check import Answers
from evoensemble.exporters._operators import translate
from evoensemble.exporters._terms import Expression, filled, total
from evoensemble.exporters.sql._language import Sql, by_class
from evoensemble.exporters.sql._run import run_query
from evoensemble.exporters.sql._text import column_names, double, identifier, literal
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import BOUND, Label
from evoensemble.metrics._thresholds import Threshold

_HEADER = """\
-- A formula from evoensemble: from learners' scores to {outputs}.
-- It reads a table or view named scores, with a unique id and these columns:
"""


def score_columns(learners: Sequence[str], classes: Sequence[Label]) -> dict[str, list[str]]:
    """A column a class. A number has no classes, and one column, which is never the id's."""
    if not classes:
        own = column_names(["id", *learners])[1:]
        return {learner: [name] for learner, name in zip(learners, own, strict=True)}
    names = iter(column_names(f"{learner}_{label}" for learner in learners for label in classes))
    return {learner: [next(names) for _ in classes] for learner in learners}


def outputs_in_words(classes: list[Label]) -> str:
    return "the label and the probabilities" if classes else "the prediction"


def formula_query(
    parts: Parts, classes: list[Label], single: bool, threshold: Threshold | None
) -> str:
    code, scores, notes = Sql("id"), {}, []
    if classes:
        code.turn_by_class(len(classes))
    for learner, names in score_columns(parts.learners(), classes).items():
        # Qualified, since SQLite takes a lone quoted name for text if there is no such column.
        cells = [Expression(f"scores.{identifier(name)}") for name in names]
        cell = by_class(cells, "\n      ") if classes else cells[0]
        scores[learner] = code.finite(code.column(cell, learner, is_given=True), learner)
        notes.append(f"--   {learner!a}: {', '.join(map(identifier, names))}\n")
    outputs = answers(code, parts, scores, [], classes, single, threshold)
    query = code.select(outputs, {"id": "scores.id"}, "scores") + "\nGROUP BY id" * bool(classes)
    header = _HEADER.format(outputs=outputs_in_words(classes))
    return f"{header}{''.join(notes)}{query}\nORDER BY id;\n"


def run_formula(text: str, scores: dict[str, np.ndarray], classes: list[Label]) -> Answers:
    names = [name for each in score_columns(list(scores), classes).values() for name in each]
    table = np.hstack(list(scores.values()))
    columns = {"id": range(len(table)), **dict(zip(names, table.T.tolist(), strict=True))}
    return run_query(text, "scores", columns, bool(classes))


def answers(
    code: Sql,
    parts: Parts,
    scores: Mapping[str, Expression],
    conditions: list[Expression],
    classes: list[Label],
    single: bool,
    threshold: Threshold | None,
) -> list[Expression]:
    """The query's outputs, which are NULL if a score or a condition is. Classes need a GROUP BY."""
    scores = {n: code.column(code.flushed(code.clip(own, BOUND)), n) for n, own in scores.items()}
    known = code.column(total([*scores.values(), *conditions]), "known")
    values, merits = translate(parts, scores, code, single, threshold)
    result = code.named(double(values), "result")
    if not classes:
        return [filled("CASE WHEN {0} IS NOT NULL THEN {1} END AS prediction", known, result)]
    order = f"ROW_NUMBER() OVER (PARTITION BY {code.row} ORDER BY {{0}} DESC, k)"
    place = code.column(filled(order, code.column(merits, "merit")), "place")
    labels = " ".join(f"WHEN {k} THEN {literal(label)}" for k, label in enumerate(classes))
    template = "CASE MAX(CASE WHEN {0} = 1 THEN k END) {1} END"
    outputs = {"label": filled(template, place, Expression(labels))}
    for k, name in enumerate(column_names(f"p_{label}" for label in classes)):
        outputs[identifier(name)] = filled(f"MAX(CASE WHEN k = {k} THEN {{0}} END)", result)
    template = f"CASE WHEN COUNT({{0}}) = {len(classes)} THEN {{1}} END AS {{2}}"
    return [filled(template, known, value, Expression(name)) for name, value in outputs.items()]
