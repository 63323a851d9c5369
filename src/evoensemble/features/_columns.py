"""What each of a table's features can be in a term, and users' own formulas."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoensemble._errors import InputError, listing, notify
from evoensemble.data._features import Features
from evoensemble.data._schema import Schema
from evoensemble.data._words import find_column, unique_names
from evoensemble.features._frozen import FeatureMap
from evoensemble.features._monotone import direction_of
from evoensemble.features._terms import (
    STATISTICS,
    columns_in,
    evaluate,
    parse_term,
    statistics_in,
    term_text,
)
from evoensemble.formula._tree import Node


class ColumnTypes(NamedTuple):
    """Positions among the features. Whole numbers may be codes, so they are also groups.

    A monotone feature is none of these, since few terms over it could keep its promise.
    """

    numbers: tuple[int, ...]
    days: tuple[int, ...]
    groups: tuple[int, ...]

    @classmethod
    def of(cls, schema: Schema, features: Features) -> "ColumnTypes":
        numbers, days, groups = [], [], []
        for index, name in enumerate(schema.feature_columns):
            kind, cells = schema.rule(name).kind, features.values[:5000, index]
            if features.direction(index):
                continue
            if index in schema.days:
                days.append(index)
                continue
            if kind == "number":
                numbers.append(index)
            cells = cells[~np.isnan(cells)]
            if _are_whole(cells) and 1 < len(np.unique(cells)) < 0.8 * len(cells):
                groups.append(index)
        return cls(tuple(numbers), tuple(days), tuple(groups))


def _are_whole(cells: np.ndarray) -> bool:
    return not (np.abs(cells) > 2**53).any() and not (cells > np.floor(cells)).any()


def feature_table(made: FeatureMap | None, schema: Schema) -> pd.DataFrame:
    """In the user's own column names."""
    texts = [term_name(term, schema) for term in made.trees] if made else []
    gains = np.array(made.gains if made else (), float)
    return pd.DataFrame({"feature": pd.Series(texts, dtype=str), "gain": gains})


def term_name(term: Node, schema: Schema) -> str:
    return term_text(_with_categories(term, schema), _names(schema).__getitem__)


def _with_categories(node: Node, schema: Schema) -> Node:
    if _tests_a_category(node, schema):
        name = (schema.categories[node.args[0].value] or ())[int(node.args[1].value)]
        return node._replace(args=(node.args[0], Node("category", (), name, 1, 1)))
    return node._replace(args=tuple(_with_categories(arg, schema) for arg in node.args))


def _tests_a_category(node: Node, schema: Schema) -> bool:
    is_test = node.op == "eq" and [arg.op for arg in node.args] == ["column", "constant"]
    return is_test and bool(schema.categories[node.args[0].value])


def _names(schema: Schema) -> list[str]:
    """A date stands for its days."""
    return unique_names(schema.days.get(at, name) for at, name in enumerate(schema.feature_names))


def given_terms(formulas: Any, schema: Schema, features: Features) -> tuple[Node, ...]:
    names = _names(schema)
    places = {name: index for index, name in enumerate(names)}

    def find(name: str) -> int:
        if (found := find_column(name, list(dict.fromkeys([*places, *schema.columns])))) in places:
            return places[found]
        raise InputError(f"column {found!r} is left out of the fit ({schema.rule(found).kind})")

    def code_of(index: int, word: str) -> int | None:
        if not (rule := schema.rule(schema.feature_columns[index])).categories:
            return None
        if (code := rule.vocabulary.find(word)) < 0:
            raise InputError(f"{word!r} is not one of {listing(rule.categories)}")
        return code

    terms = []
    for text in formulas:
        try:
            terms.append(parse_term(text, find, list(places), code_of))
            if not columns_in(terms[-1]):
                raise InputError("it names no column")
            _check_types(terms[-1], schema, features)
            if direction_of(terms[-1], features.monotone) is None:
                raise InputError(
                    "it could go against a monotone column; multiply or divide such a column only "
                    "by what has one sign, such as abs(income)"
                )
        except InputError as error:
            raise InputError(f"the feature {text!r}: {error}") from None
        if not statistics_in([terms[-1]]) and _never_varies(terms[-1], features):
            notify(f"the feature {text!r} is the same on every row, or has no value on any")
    return tuple(dict.fromkeys(terms))


def _never_varies(term: Node, features: Features) -> bool:
    return len(np.unique(evaluate(term, features.values, None))) == 1  # type: ignore[arg-type]


def _check_types(node: Node, schema: Schema, features: Features) -> None:
    if _tests_a_category(node, schema):
        return
    names = schema.feature_columns
    if node.op == "column" and features.n_categories[node.value]:
        raise InputError(
            f"column {names[node.value]!r} holds categories, which go before == or inside count, "
            "target, mean or rank"
        )
    if node.op == "column" and node.value in features.texts:
        raise InputError(f"column {names[node.value]!r} holds text, which goes inside text(...)")
    for index in columns_in(node.args[-1]) if node.op in STATISTICS else ():
        if node.op == "text" and index not in features.texts:
            raise InputError(
                f"column {names[index]!r} is not read as text; name it in text= or --text"
            )
        if node.op != "text" and not _are_whole(features.values[:, index]):
            raise InputError(f"column {names[index]!r} has fractions, so it makes no groups")
    for number in node.args[: -1 if node.op in STATISTICS else None]:
        _check_types(number, schema, features)
