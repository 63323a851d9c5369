"""A cursor over the tokens of a formula's text."""

import json
import math
import re
from array import array
from collections.abc import Callable
from typing import NamedTuple, NoReturn, TypeVar

from evoensemble._errors import InputError
from evoensemble.formula._print import PLAIN_NAME
from evoensemble.formula._tree import MAX_NODES, Label

T = TypeVar("T")

MAX_CHARACTERS = 10_000_000
_MOST_TOKENS = 20 * MAX_NODES  # in any one list, and outside the lists
_LONGEST_NUMBER = 400

_TOKEN = re.compile(
    r"(?P<space>[^\S\n]+)"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{PLAIN_NAME})"
    r'|(?P<quoted>"(?:[^"\\\n]++|\\.)*+")'
    r"|(?P<sign>\^ *2(?![0-9.])|[<>=]=|.|\n)"
)
_SPELLINGS = {
    "\N{MULTIPLICATION SIGN}": "*",
    "\N{DIVISION SIGN}": "/",
    "\N{MINUS SIGN}": "-",
    "\N{SUPERSCRIPT TWO}": "^2",
}


class Token(NamedTuple):
    kind: str  # "number", "name", "quoted", "sign" or "end"
    text: str
    position: int


def _token(match: re.Match[str]) -> Token:
    kind, piece = str(match.lastgroup), match.group()
    if kind == "sign":
        piece = _SPELLINGS.get(piece, piece.replace(" ", ""))
    if piece == "\N{SQUARE ROOT}":
        kind, piece = "name", "sqrt"
    return Token(kind, piece, match.start())


class Tokens:
    """Line breaks count as tokens, except inside brackets.

    Only their positions are kept, since a matrix of costs can have millions.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"The formula is longer than {MAX_CHARACTERS:,} characters.")
        self._text = text
        self._positions = array("I")
        self._latest = Token("end", "", len(text))
        self.index = 0
        open_brackets, in_list, n_in_list, n_outside = 0, False, 0, 0
        for match in _TOKEN.finditer(text):
            piece = match.group()
            if match.lastgroup == "space" or (piece == "\n" and open_brackets > 0):
                continue
            open_brackets += (piece in ("(", "[")) - (piece in (")", "]"))
            if piece in ("[", "]"):
                in_list, n_in_list = piece == "[", 0
            n_in_list += in_list
            n_outside += not in_list
            if max(n_in_list, n_outside) > _MOST_TOKENS:
                self.fail(f"it has over {_MOST_TOKENS:,} names, numbers and signs", _token(match))
            self._positions.append(match.start())

    def peek(self, ahead: int = 0) -> Token:
        if self.index + ahead >= len(self._positions):
            return Token("end", "", len(self._text))
        if (position := self._positions[self.index + ahead]) != self._latest.position:
            match = _TOKEN.match(self._text, position)
            assert match is not None
            self._latest = _token(match)
        return self._latest

    def next(self) -> Token:
        token = self.peek()
        self.index += 1
        return token

    def accept(self, text: str) -> bool:
        found = self.peek().text == text
        self.index += found
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            self.unexpected(repr(text))

    def unexpected(self, wanted: str) -> NoReturn:
        text = self.peek().text
        found = repr(text[:40]) if text.strip() else "the end of the line"
        self.fail(f"expected {wanted}, found {found}")

    def fail(self, problem: str, token: Token | None = None) -> NoReturn:
        position = (token or self.peek()).position
        line = self._text.count("\n", 0, position) + 1
        column = position - self._text.rfind("\n", 0, position)
        raise InputError(f"Formula, line {line}, column {column}: {problem}.")

    def number(self) -> float:
        sign = -1 if self.accept("-") else 1
        token = self.peek()
        if token.kind != "number":
            self.unexpected("a number")
        if len(token.text) > _LONGEST_NUMBER or not math.isfinite(float(token.text)):
            self.fail("the number is too large")
        return sign * float(self.next().text) + 0.0

    def name(self) -> str:
        token = self.peek()
        if token.kind not in ("name", "quoted"):
            self.unexpected("a name")
        try:
            name = token.text if token.kind == "name" else json.loads(token.text)
        except ValueError:
            self.fail("the quoted name has an invalid escape or control character")
        self.next()
        return name

    def label(self) -> Label:
        if self.peek().text in ("true", "false"):
            return self.next().text == "true"
        if self.peek().kind in ("name", "quoted"):
            return self.name()
        negative = self.peek().text == "-"
        digits = self.peek(negative).text
        value = self.number()
        return int("-" * negative + digits) if digits.isdigit() else value

    def list_of(self, item: Callable[[], T]) -> tuple[T, ...]:
        self.expect("[")
        items = [item()]
        while self.accept(","):
            items.append(item())
        self.expect("]")
        return tuple(items)
