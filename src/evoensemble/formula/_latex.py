"""Formulas as LaTeX, for amsmath."""

from collections.abc import Iterable

from evoensemble.formula._parts import Parts
from evoensemble.formula._print import ATOM, POWER, SUM, binding, constant_names, number_text
from evoensemble.formula._tree import Node

_ESCAPES = {
    **{ord(character): f"\\{character}" for character in "#$%&_{}"},
    **dict.fromkeys(range(32), " "),
    ord("\\"): r"\textbackslash{}",
    ord("^"): r"\textasciicircum{}",
    ord("~"): r"\textasciitilde{}",
}
_SIGNS = {"add": "+", "sub": "-", "mul": r"\cdot"}
_FUNCTIONS = {"log10": r"\log_{10}", **{op: f"\\{op}" for op in ("log", "exp", "min", "max")}}


def _text(value: object) -> str:
    return rf"\text{{{str(value).translate(_ESCAPES)}}}"


def _number(value: float) -> str:
    digits, _, power = number_text(value).partition("e")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits


def _bracketed(items: Iterable[str]) -> str:
    return rf"\left({', '.join(items)}\right)"


def latex(parts: Parts) -> str:
    """One aligned block: the expression, then each definition."""
    names = constant_names(parts)

    def typeset(node: Node, at_least: int = SUM) -> str:
        level, op = binding(node), node.op
        if op == "constant":
            text = _number(node.value)
            level = min(level, POWER) if "^" in text else level
        elif op == "per_class":
            text = _text(names[node])
        elif op == "score":
            learner, calibrated, column = node.value
            text = _text(learner) + "'" * calibrated
            if column is not None:
                text += f"_{{{_text(column if parts.classes is None else parts.classes[column])}}}"
        elif op in _SIGNS:
            text = f"{typeset(node.args[0], level)} {_SIGNS[op]} {typeset(node.args[1], level + 1)}"
        elif op == "div":
            text = rf"\frac{{{typeset(node.args[0])}}}{{{typeset(node.args[1])}}}"
        elif op == "square":
            text = f"{{{typeset(node.args[0], ATOM)}}}^{{2}}"
        elif op == "sqrt":
            text = rf"\sqrt{{{typeset(node.args[0])}}}"
        else:
            head = _FUNCTIONS.get(op, rf"\operatorname{{{op}}}")
            text = head + _bracketed([typeset(arg) for arg in node.args])
        return text if level >= at_least else _bracketed([text])

    rows = [("f", typeset(parts.expression))]
    rows += [(f"{_text(name)}'", typeset(tree)) for name, tree in parts.calibrations.items()]
    rows += [(_text(name), _bracketed(map(_number, leaf.value))) for leaf, name in names.items()]
    if parts.offsets is not None:
        rows.append((_text("offsets"), _bracketed(map(_number, parts.offsets))))
    if parts.costs is not None:
        matrix = _bracketed(_bracketed(map(_number, row)) for row in parts.costs)
        rows.append((_text("costs"), matrix))
    body = " \\\\\n".join(f"{left} &= {right}" for left, right in rows)
    return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"
