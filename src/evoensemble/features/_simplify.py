"""One short form for terms that are equal, or the same but for their sign or their inverse."""

from collections.abc import Collection
from functools import reduce

from evoensemble.features._terms import columns_in
from evoensemble.formula._tree import Node, apply

_SUMS, _PRODUCTS = ("add", "sub"), ("mul", "div")


def simplified(term: Node, atoms: Collection[Node], *, top: bool = True) -> Node:
    """`a / b / (c / d)` is `a * d / (b * c)`. A bred term has no column twice, so none cancels."""
    if term.op in ("min", "max", "eq"):
        return apply(
            term.op,
            *sorted((simplified(arg, atoms, top=False) for arg in term.args), key=columns_in),
        )
    if (family := _family(term)) is None or term in atoms:
        return term
    kept, inverted = (sorted(side, key=columns_in) for side in _sides(term, family, atoms))
    if top and len(inverted) > len(kept):
        kept, inverted = inverted, kept

    def joined(parts: list[Node], op: str) -> Node:
        return reduce(lambda left, right: apply(op, left, right), parts)

    if family is _SUMS:
        return joined([joined(kept, "add"), *inverted], "sub")
    return joined([joined(side, "mul") for side in (kept, inverted) if side], "div")


def _family(term: Node) -> tuple[str, str] | None:
    return next((family for family in (_SUMS, _PRODUCTS) if term.op in family), None)


def _sides(
    term: Node, family: tuple[str, str], atoms: Collection[Node]
) -> tuple[list[Node], list[Node]]:
    """What is added and what is subtracted, or what is multiplied and what divides."""
    if term.op not in family or term in atoms:
        return [simplified(term, atoms, top=False)], []
    first, second = (_sides(arg, family, atoms) for arg in term.args)
    second = second if term.op == family[0] else second[::-1]
    return first[0] + second[0], first[1] + second[1]


def length(term: Node) -> float:
    """How hard it is to read: its columns, changes between sums and products, and a quotient."""
    return len(columns_in(term)) + 1.5 * _changes(term) + 0.1 * (term.op == "div")


def _changes(term: Node) -> int:
    inner = [arg for arg in term.args if arg.op in (*_SUMS, *_PRODUCTS, "min", "max")]
    own = any(_family(arg) is None or _family(arg) is not _family(term) for arg in inner)
    return own + sum(map(_changes, inner))
