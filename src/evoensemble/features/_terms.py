"""Terms over a table's columns: their trees, their text, and their arithmetic.

They are the formula language's trees and syntax, with a gap wherever a value is undefined.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from evoensemble._errors import InputError
from evoensemble.data._inputs import LARGEST
from evoensemble.formula._parse import ExpressionParser
from evoensemble.formula._print import PLAIN_NAME, SIGNS, label_text, name_text, number_text
from evoensemble.formula._tokens import Token, Tokens
from evoensemble.formula._tree import Node, apply, constant, leaves

COMPARISONS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "=="}
_SIGNS = {"by": "by", "cross": "&", **COMPARISONS, **SIGNS}
_FUNCTIONS = {"min": 2, "max": 2, "abs": 1, "sqrt": 1, "log": 1, "exp": 1}
# Each is looked up in a table that was fitted on the training rows.
OF_A_GROUP, WITHIN_A_GROUP = ("count", "target"), ("mean", "rank")
STATISTICS = (*OF_A_GROUP, *WITHIN_A_GROUP, "text")
MOST_CROSSED = 3
_DATE = r"\d{4}-\d\d-\d\d"

_ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "square": np.square,
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "gt": np.greater,
    "ge": np.greater_equal,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
}

CodeOf = Callable[[int, str], int | None]  # of a column's category; None if it has no categories
LookUp = Callable[[Node, np.ndarray | None], np.ndarray]  # a statistic, and its number if any


def column(index: int) -> Node:
    return Node("column", (), int(index), 1, 1)


def group(columns: Sequence[int]) -> Node:
    first, *others = map(column, sorted(columns))
    for other in others:
        first = apply("cross", first, other)
    return first


def columns_in(node: Node) -> list[int]:
    return [leaf.value for leaf in leaves(node) if leaf.op == "column"]


def statistics_in(terms: Iterable[Node]) -> list[Node]:
    """The distinct ones, inner ones first. A stored map has its tables in this order."""
    found = []
    for term in terms:
        found += statistics_in(term.args)
        if term.op in STATISTICS:
            found.append(term)
    return list(dict.fromkeys(found))


def evaluate(node: Node, values: np.ndarray, look_up: LookUp) -> np.ndarray:
    """Of shape (rows, outputs). Only `target` and `text` can have several, one for each class."""
    with np.errstate(all="ignore"):
        return _evaluate(node, values, look_up)


def _evaluate(node: Node, values: np.ndarray, look_up: LookUp) -> np.ndarray:
    if node.op == "column":
        return values[:, node.value : node.value + 1]
    if node.op in ("constant", "date"):
        return np.full((len(values), 1), node.value)
    if node.op in STATISTICS:
        within = node.op in WITHIN_A_GROUP
        return look_up(node, _evaluate(node.args[0], values, look_up) if within else None)
    args = [_evaluate(arg, values, look_up) for arg in node.args]
    result = _ARITHMETIC[node.op](*args)
    if node.op in COMPARISONS:
        return result + 0 * (args[0] + args[1])  # a gap in either stays a gap
    return np.where(np.abs(result) <= LARGEST, result, np.nan)


def term_text(node: Node, names: Callable[[int], str] = "x{}".format, at_least: int = 0) -> str:
    if node.op == "column":
        name = names(node.value)
        return json.dumps(name) if name == "by" else name_text(name)
    if node.op == "constant":
        return number_text(node.value) if node.value >= 0 else f"({number_text(node.value)})"
    if node.op == "category":  # only for show: a stored term holds the code
        return label_text(node.value)
    if node.op == "date":
        return str(np.datetime64(int(node.value), "D"))
    if node.op == "square":
        return f"{term_text(node.args[0], names, 9)}^2"
    if node.op not in _SIGNS:
        between = " by " if node.op in WITHIN_A_GROUP else ", "
        return f"{node.op}({between.join(term_text(arg, names) for arg in node.args)})"
    level = _TermParser.levels[_SIGNS[node.op]]
    left, right = (term_text(arg, names, level + side) for side, arg in enumerate(node.args))
    text = f"{left} {_SIGNS[node.op]} {right}"
    return text if level >= at_least else f"({text})"


def parse_term(
    text: str, find: Callable[[str], int], names: Sequence[str] = (), code_of: CodeOf | None = None
) -> Node:
    """`find` gives a column's index. Its `names` need no quotes, whatever signs they hold."""
    odd = [name for name in names if not re.fullmatch(rf"{PLAIN_NAME}|[\d.\W]*", name)]
    bare = "|".join(map(re.escape, sorted(odd, key=len, reverse=True))) or "(?!)"
    quoted = re.sub(
        rf'"(?:[^"\\]|\\.)*"|`([^`]*)`|(?<!\w)({bare}|{_DATE})(?!\w)',
        lambda match: json.dumps(name) if (name := match[1] or match[2]) else match[0],
        text.replace("**", "^"),
    )
    return _TermParser(Tokens(quoted), find, code_of).term()


class _TermParser(ExpressionParser):
    levels: ClassVar = {"by": 1, "&": 2, **dict.fromkeys(COMPARISONS.values(), 3)}
    levels |= ExpressionParser.levels
    operators: ClassVar = {sign: op for op, sign in _SIGNS.items()}
    leaf = "a column"

    def __init__(self, tokens: Tokens, find: Callable[[str], int], code_of: CodeOf | None) -> None:
        super().__init__(tokens)
        self._find, self._code_of = find, code_of

    def term(self) -> Node:
        node = self._expression()
        if self._tokens.peek().kind != "end":
            self._tokens.unexpected("an operator or the end of the formula")
        _require_number(node)
        return node

    def _named(self) -> Node:
        head, name = self._tokens.peek(), self._tokens.name()
        if not re.fullmatch(_DATE, name):
            return self._column_or_test(self._find(name))
        try:
            return Node("date", (), float(np.datetime64(name, "D").astype(int)), 1, 1)
        except ValueError:
            self._tokens.fail(f"there is no date {name}", head)

    def _column_or_test(self, index: int) -> Node:
        tokens = self._tokens
        if self._code_of is None or tokens.peek().text != "==":
            return column(index)
        word = tokens.peek(1)
        if (code := self._code_of(index, word.text.strip('"'))) is None:
            return column(index)
        tokens.index += 2
        return self._build("eq", column(index), constant(code))

    def _call(self, head: Token, args: list[Node]) -> Node:
        name = head.text
        if name not in (*_FUNCTIONS, *STATISTICS):
            known = ", ".join((*_FUNCTIONS, *STATISTICS))
            self._tokens.fail(f"{name[:40]!r} is not one of {known}", head)
        if len(args) != (wanted := _FUNCTIONS.get(name, 1)):
            hint = "; join the columns of a group with &" * (name in STATISTICS)
            self._tokens.fail(f"{name} takes {wanted} value(s), not {len(args)}{hint}", head)
        if name in WITHIN_A_GROUP and args[0].op != "by":
            self._tokens.fail(f"write {name}(NUMBER by GROUP)", head)
        return self._build(name, *(args[0].args if name in WITHIN_A_GROUP else args))


def _require_number(node: Node, top: bool = True) -> None:
    if node.op in ("by", "cross"):
        raise InputError(f"{_SIGNS[node.op]!r} belongs inside count, target, mean or rank")
    if node.op in ("target", "text") and not top:
        raise InputError(f"{node.op}(...) must be the whole formula")
    numbers: Any = node.args
    if node.op in STATISTICS:
        *numbers, by = node.args
        most = 1 if node.op == "text" else MOST_CROSSED
        if not _is_group(by) or len(columns_in(by)) > most:
            raise InputError(
                f"{node.op} takes a column{f', or up to {most} joined by &' * (most > 1)}"
            )
    for each in numbers:
        _require_number(each, top=False)


def _is_group(node: Node) -> bool:
    return node.op == "column" or (node.op == "cross" and all(map(_is_group, node.args)))
