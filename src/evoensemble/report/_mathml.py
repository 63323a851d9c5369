"""A formula as MathML.

Browsers do not break a `<math>` element across lines. So each line of the formula is a run of short
elements, between which the text can wrap at any width.
"""

from collections.abc import Iterable, Sequence
from html import escape

from evoensemble.formula._parts import Parts
from evoensemble.formula._print import ATOM, POWER, SUM, binding, constant_names, number_text
from evoensemble.formula._tree import Node
from evoensemble.report._layout import SIGNS
from evoensemble.report._style import learner_colours, shown, text_width

_UNBROKEN = 24  # characters that fit the narrowest screen
_PILE = 2
_NAME_LENGTH = 24
_MINUS = SIGNS["sub"]
_HEADS = {"log10": "<msub><mi>log</mi><mn>10</mn></msub>"}
_COMMA = '<mo form="infix">,</mo>'

Run = list[str]  # markup, in pieces that a line break may part


def mathml_lines(parts: Parts) -> list[str]:
    """The expression, then each definition. Every name in them is escaped."""
    setter = _Typesetter(parts)
    result = "\N{LATIN SMALL LETTER Y WITH CIRCUMFLEX}" if parts.numeric else "p"
    lines = [(f"<mi>{result}</mi>", setter.run(parts.expression))]
    for name, tree in parts.calibrations.items():
        lines.append((setter.learner(name, calibrated=True), setter.run(tree)))
    lines += [(_text(name), _vector(leaf.value)) for leaf, name in setter.names.items()]
    if parts.offsets is not None:
        lines.append((_text("offsets"), _vector(parts.offsets)))
    return [
        "".join(f"<math>{piece}</math>" for piece in [left + _sign("="), *right])
        for left, right in lines
    ]


def _text(value: object, attributes: str = "") -> str:
    return f"<mtext{attributes}>{escape(shown(value, _NAME_LENGTH))}</mtext>"


def _sign(sign: str) -> str:
    return f'<mo form="infix">{sign}</mo>'


def _number(value: float) -> str:
    digits, _, power = number_text(value).partition("e")
    markup = f"<mn>{digits.replace('-', _MINUS)}</mn>"
    if not power:
        return markup
    exponent = f"<mn>{str(int(power)).replace('-', _MINUS)}</mn>"
    return f"{markup}{_sign(SIGNS['mul'])}<msup><mn>10</mn>{exponent}</msup>"


def _bracketed(run: Run, head: str = "", tail: str = '<mo stretchy="false">)</mo>') -> Run:
    """Brackets cling to their content, until so many have piled up that they must be let go."""
    head += '<mo stretchy="false">(</mo>'
    run = [head + run[0], *run[1:]] if run[0].count("(") < _PILE else [head, *run]
    return [*run[:-1], run[-1] + tail] if run[-1].count(")") < _PILE else [*run, tail]


def _listed(runs: Iterable[Run]) -> Run:
    joined: Run = []
    for run in runs:
        if joined:
            joined[-1] += _COMMA
        joined += run
    return joined


def _vector(values: Sequence[float]) -> Run:
    return _bracketed(_listed([_number(value)] for value in values))


def _row(run: Run) -> str:
    return f"<mrow>{''.join(run)}</mrow>"


class _Typesetter:
    def __init__(self, parts: Parts) -> None:
        self.names = constant_names(parts)
        self._classes = parts.classes
        self._colours = learner_colours(parts.learners())

    def learner(self, name: str, calibrated: bool) -> str:
        colour = f' mathcolor="{self._colours[name]}"'
        return _text(name, colour) + _text("\N{PRIME}", colour) * calibrated

    def run(self, node: Node, at_least: int = SUM) -> Run:
        level, op, whole = binding(node), node.op, self._width(node) <= _UNBROKEN
        if not node.args:
            run = [self._leaf(node)]
            level = min(level, POWER) if op == "constant" and "msup" in run[0] else level
        elif op == "div" and whole:
            run = [f"<mfrac>{''.join(_row(self.run(arg)) for arg in node.args)}</mfrac>"]
        elif op in SIGNS:
            left, right = self.run(node.args[0], level), self.run(node.args[1], level + 1)
            sign = _sign({"mul": "\N{DOT OPERATOR}", "div": "/"}.get(op, SIGNS[op]))
            run = [*left[:-1], left[-1] + sign, *right]
        elif (
            op == "square" and whole and node.args[0].op != "sqrt"
        ):  # or the 2 seems under the root
            run = [f"<msup>{_row(self.run(node.args[0], ATOM))}<mn>2</mn></msup>"]
        elif op == "square":
            tail = '<msup><mo stretchy="false">)</mo><mn>2</mn></msup>'
            run = _bracketed(self.run(node.args[0]), tail=tail)
        elif op == "sqrt" and whole:
            run = [f"<msqrt>{_row(self.run(node.args[0]))}</msqrt>"]
        else:
            arguments = _listed([self.run(arg) for arg in node.args])
            run = _bracketed(arguments, _HEADS.get(op, f"<mi>{op}</mi>"))
        run = run if level >= at_least else _bracketed(run)
        return ["".join(run)] if whole else run

    def _leaf(self, node: Node) -> str:
        if node.op == "constant":
            return _number(node.value)
        if node.op == "per_class":
            return _text(self.names[node])
        name, calibrated, column = node.value
        markup = self.learner(name, calibrated)
        if column is None:
            return markup
        return f"<msub><mrow>{markup}</mrow>{_text(self._label(column))}</msub>"

    def _label(self, column: int) -> object:
        return column if self._classes is None else self._classes[column]

    def _width(self, node: Node) -> int:
        """Roughly, in characters; exact enough only for nodes that might stay unbroken."""
        if node.size > _UNBROKEN:
            return node.size
        if node.op == "score":
            name, _, column = node.value
            return text_width(name + ("" if column is None else str(self._label(column))))
        if not node.args:
            return len(number_text(node.value)) if node.op == "constant" else 4
        return sum(map(self._width, node.args)) + (3 if node.op in SIGNS else len(node.op) + 1)
