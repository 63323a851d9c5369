"""Where each node of a formula goes when it is drawn as a tree.

The root is at the left and each leaf has a line of its own, so a large tree grows downward, the
way a page scrolls, and no two labels can overlap. A large tree is indented like an outline, which
keeps it narrow and its root in sight.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from evoensemble.formula._parts import Parts
from evoensemble.formula._print import constant_names, number_text
from evoensemble.formula._tree import Node, leaves
from evoensemble.report._style import learner_colours, shown, text_width

FONT_SIZE, BOX_HEIGHT = 13, 21
_LETTER, _PADDING, _LINE, _GAP = 0.61 * FONT_SIZE, 13, 26, 16
_OUTLINE_ABOVE = 20  # leaves
_NAME_LENGTH = 28
SIGNS = {
    "add": "+",
    "sub": "\N{MINUS SIGN}",
    "mul": "\N{MULTIPLICATION SIGN}",
    "div": "\N{DIVISION SIGN}",
}


@dataclass(eq=False)
class Box:
    text: str
    note: str  # drawn after the text, in a lighter type
    colour: str | None  # of its learner
    is_leaf: bool
    parent: "Box | None"
    x: float  # of its left edge
    width: float
    y: float = 0  # of its middle

    @property
    def middle(self) -> float:
        return self.x + self.width / 2

    def connector(self) -> list[tuple[float, float]]:
        assert self.parent is not None
        bend, top = self.x - _GAP / 2, self.parent.y
        start = min(self.parent.x + self.parent.width, bend)
        if start == bend:  # it hangs beneath its parent
            top += BOX_HEIGHT / 2
        return [(start, top), (bend, top), (bend, self.y), (self.x, self.y)]


class Layout(NamedTuple):
    boxes: list[Box]
    width: float
    height: float


def operands(node: Node) -> list[Node]:
    """Its arguments; all of them at once for a chain such as a + b + c."""
    if node.op not in ("add", "mul"):
        return list(node.args)
    found, pending = [], [node]
    while pending:
        each = pending.pop()
        if each.op == node.op:
            pending += reversed(each.args)
        else:
            found.append(each)
    return found


def lay_out(parts: Parts, note: Callable[[Node], str] = lambda node: "") -> Layout:
    names, colours = constant_names(parts), learner_colours(parts.learners())
    outline = sum(1 for _ in leaves(parts.expression)) > _OUTLINE_ABOVE
    boxes: list[Box] = []
    lines = 0

    def text_of(node: Node) -> str:
        if node.op == "constant":
            return number_text(node.value)
        if node.op == "per_class":
            return names[node]
        if node.op != "score":
            return SIGNS.get(node.op, node.op)
        learner, calibrated, column = node.value
        text = shown(learner, _NAME_LENGTH) + "\N{PRIME}" * calibrated
        if column is None:
            return text
        label = column if parts.classes is None else parts.classes[column]
        return f"{text}[{shown(label, _NAME_LENGTH)}]"

    def place(node: Node, parent: Box | None, x: float) -> Box:
        nonlocal lines
        text, extra = text_of(node), note(node)
        colour = colours[node.value.learner] if node.op == "score" else None
        width = round(_PADDING + _LETTER * text_width(f"{text} {extra}" if extra else text))
        boxes.append(box := Box(text, extra, colour, not node.args, parent, x, width))
        below = operands(node)
        indented = outline and any(each.args for each in below)
        if indented or not below:
            box.y, lines = (lines + 0.5) * _LINE, lines + 1
        children = [place(each, box, x + _GAP + width * (not indented)) for each in below]
        if children and not indented:
            box.y = children[0].y if outline else (children[0].y + children[-1].y) / 2
        return box

    place(parts.expression, None, 1)
    return Layout(boxes, max(box.x + box.width for box in boxes) + 1, lines * _LINE)
