"""Text to trees: infix notation, the fusion paper's prefix notation, or a mix."""

from typing import Any, ClassVar

from evoensemble._errors import InputError
from evoensemble.formula._parts import Parts
from evoensemble.formula._print import SIGNS
from evoensemble.formula._tokens import Token, Tokens
from evoensemble.formula._tree import (
    ARITY,
    FUNCTIONS,
    MAX_DEPTH,
    MAX_NODES,
    Node,
    apply,
    constant,
    per_class,
    scaled,
    score,
    scores_in,
)

_OPERATORS = {sign: op for op, sign in SIGNS.items()}
_LEVELS = {"+": 4, "-": 4, "*": 5, "/": 5}  # terms have looser operators too
_ABOVE_PRODUCTS = 6


def parse(text: str) -> Parts:
    if not isinstance(text, str):
        raise InputError(f"A formula is parsed from text, not from {type(text).__name__}.")
    return _Parser(Tokens(text)).parts()


def _needs_classes(parts: Parts) -> bool:
    roots = {tree.op for tree in (parts.expression, *parts.calibrations.values())}
    columns = {leaf.value.column for leaf in parts.leaves() if leaf.op == "score"}
    lists = parts.classes or parts.offsets or parts.costs or parts.sums
    return bool("softmax" in roots or columns - {None} or lists)


class ExpressionParser:
    """Infix arithmetic with calls. A subclass says what names and calls mean."""

    levels: ClassVar[dict[str, int]] = _LEVELS
    operators: ClassVar[dict[str, str]] = _OPERATORS
    leaf = "a learner"

    def __init__(self, tokens: Tokens) -> None:
        self._tokens, self._nesting, self._nodes = tokens, 0, 0

    def _call(self, head: Token, args: list[Node]) -> Node:
        raise NotImplementedError

    def _named(self) -> Node:
        raise NotImplementedError

    def _build(self, op: str, *args: Node) -> Node:
        node = apply(op, *args)
        self._nodes += len(args)
        if node.depth > MAX_DEPTH:
            self._tokens.fail(f"it is nested more than {MAX_DEPTH} deep")
        if self._nodes >= MAX_NODES:
            self._tokens.fail(f"it has more than {MAX_NODES:,} nodes")
        return node

    def _expression(self, at_least: int = 1) -> Node:
        tokens = self._tokens
        self._nesting += 1
        if self._nesting > MAX_DEPTH:
            tokens.fail(f"it is nested more than {MAX_DEPTH} deep")
        node = self._operand()
        while (level := self.levels.get(tokens.peek().text, 0)) >= at_least:
            node = self._build(
                self.operators[tokens.next().text], node, self._expression(level + 1)
            )
        self._nesting -= 1
        return node

    def _operand(self) -> Node:
        tokens = self._tokens
        head, following = tokens.peek(), tokens.peek(1)
        negate = False
        if following.text == "(" and (head.kind == "name" or head.text in (*_OPERATORS, "^2")):
            tokens.next()
            tokens.next()
            args = [self._expression()]
            while tokens.accept(","):
                args.append(self._expression())
            tokens.expect(")")
            negate = head.text == "-" and len(args) == 1
            node = args[0] if negate else self._call(head, args)
        elif tokens.accept("-"):
            return self._negated(self._expression(_ABOVE_PRODUCTS))
        elif tokens.accept("("):
            node = self._expression()
            tokens.expect(")")
        elif head.kind == "number":
            node = constant(tokens.number())
        elif head.kind in ("name", "quoted"):
            node = self._named()
        else:
            tokens.unexpected(f"{self.leaf}, a number or '('")
        while tokens.accept("^2"):
            node = self._build("square", node)
        return self._negated(node) if negate else node

    def _negated(self, node: Node) -> Node:
        if node.op == "constant":
            return constant(-node.value)
        return self._build("mul", *scaled(-1, node).args)


class _Parser(ExpressionParser):
    """Reads the lists first, since expressions refer to them from above."""

    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens)
        self._lists: dict[str, Any] = {}
        self._constants: dict[str, Node] = {}
        self._sums: dict[str, float] = {}
        self._starts: dict[str, int] = {}  # where each calibration's expression begins
        self._calibrating = False

    def parts(self) -> Parts:
        tokens = self._tokens
        self._skip_blank_lines()
        first = tokens.index
        self._skip_line()
        while self._skip_blank_lines():
            self._definition()
        expression = self._line(first)
        self._calibrating = True
        calibrations = {name: self._line(start) for name, start in self._starts.items()}
        used = dict.fromkeys(leaf.learner for leaf in scores_in(expression) if leaf.calibrated)
        calibrations = {name: calibrations[name] for name in used}
        parts = Parts(expression, calibrations, sums=self._sums, **self._lists)
        if parts.numeric and (parts.class_counts() != {1} or _needs_classes(parts)):
            raise InputError("Formula: one for regression has no classes, lists or softmax.")
        if len(counts := parts.class_counts()) > 1:
            raise InputError(f"Formula: its lists differ in length: {sorted(counts)}.")
        if parts.classes and len(set(parts.classes)) < len(parts.classes):
            raise InputError("Formula: a class is listed twice.")
        if parts.costs and parts.offsets:
            raise InputError("Formula: labels are chosen by offsets or by costs, not both.")
        return parts

    def _skip_blank_lines(self) -> bool:
        while self._tokens.accept("\n"):
            pass
        return self._tokens.peek().kind != "end"

    def _skip_line(self) -> None:
        while self._tokens.peek().text not in ("\n", ""):
            self._tokens.next()

    def _end_line(self) -> None:
        if self._tokens.peek().text not in ("\n", ""):
            self._tokens.unexpected("an operator or the end of the line")

    def _definition(self) -> None:
        tokens = self._tokens
        head = tokens.peek()
        name = tokens.name()
        if head.text == "sum" and tokens.accept("("):
            name = tokens.name()
            tokens.expect(")")
            tokens.expect("=")
            self._define(self._sums, name, tokens.number(), head)
        elif tokens.accept("'"):
            tokens.expect("=")
            self._define(self._starts, name, tokens.index, head)
            self._skip_line()
        else:
            tokens.expect("=")
            if name == "classes":
                self._define(self._lists, name, tokens.list_of(tokens.label), head)
            elif name == "task" and tokens.accept("regression"):
                self._define(self._lists, "numeric", True, head)
            elif name == "offsets":
                self._define(self._lists, name, tokens.list_of(tokens.number), head)
            elif name == "costs":
                rows = tokens.list_of(lambda: tokens.list_of(tokens.number))
                self._define(self._lists, name, rows, head)
            else:
                self._define(self._constants, name, per_class(tokens.list_of(tokens.number)), head)
        self._end_line()

    def _define(self, table: dict[str, Any], name: str, value: Any, head: Token) -> None:
        if name in table:
            self._tokens.fail(f"{name!r} is defined twice", head)
        table[name] = value

    def _line(self, start: int) -> Node:
        tokens = self._tokens
        tokens.index = start
        head = tokens.peek()
        if head.text == "softmax" and tokens.peek(1).text == "(":
            tokens.next()
            tokens.next()
            node = apply("softmax", self._expression())
            tokens.expect(")")
            if tokens.peek().text in (*_LEVELS, "^2"):
                tokens.fail("softmax must enclose the whole line", head)
        else:
            node = self._expression()
        self._end_line()
        return node

    def _call(self, head: Token, args: list[Node]) -> Node:
        if head.text == "softmax":
            self._tokens.fail("softmax must enclose the whole line", head)
        if head.kind == "name" and head.text not in FUNCTIONS:
            self._tokens.fail(f"{head.text[:40]!r} is not one of {', '.join(FUNCTIONS)}", head)
        op = "square" if head.text == "^2" else _OPERATORS.get(head.text, head.text)
        if len(args) != ARITY[op]:
            self._tokens.fail(f"{head.text} takes {ARITY[op]} value(s), not {len(args)}", head)
        return self._build(op, *args)

    def _named(self) -> Node:
        tokens = self._tokens
        head = tokens.peek()
        name = tokens.name()
        if head.kind == "name" and name in self._constants:
            return self._constants[name]
        calibrated = tokens.accept("'")
        if calibrated and self._calibrating:
            tokens.fail("a calibration can use raw scores only", head)
        if calibrated and name not in self._starts:
            tokens.fail(f"no line defines {head.text[:40]}'", head)
        if not tokens.accept("["):
            return score(name, calibrated)
        where, label, classes = tokens.peek(), tokens.label(), self._lists.get("classes")
        tokens.expect("]")
        if classes is None:
            if type(label) is not int or label < 0:
                tokens.fail("without a `classes` line, a class is given by its position", where)
            return score(name, calibrated, label)
        if label not in classes:
            tokens.fail(f"{label!r} is not one of the classes", where)
        return score(name, calibrated, classes.index(label))
