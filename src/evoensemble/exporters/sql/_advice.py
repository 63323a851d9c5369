"""The way to a model that has a form in SQL."""

from collections.abc import Collection

from evoensemble.learners._frozen._glass import GLASS
from evoensemble.model._model import Model

# By the first word of their names, since most of a menu's learners are not fitted. Forests are
# not here: only a fitted one shows whether it is small enough.
_SURE = {GLASS, "lgbm", "xgboost", "catboost", "logit", "linear", "ridge", "gam", "tree"}
_SURE |= {"C45", "REPTree", "DecisionStump", "OneR", "SMO"}


def advice(model: Model, converted: set[str], refused: Collection[str], has_text: bool) -> str:
    if has_text:  # any other point may read it too
        return "fit without that column, or export the model as .onnx"
    if ways := _points(model, converted, refused):
        return f"take a point of the menu that has: {' or '.join(ways)}, and export again"
    if model.method == "fusion":
        return 'fit with preset="glass" or with trees and linear learners, such as lgbm and logit'
    if model.method == "classic":
        return "export it as .onnx"
    example = '["tree", "linear"]' if model.target.numeric else '["C45", "REPTree", "SMO"]'
    return f"fit with trees and linear learners, such as estimators={example}"


def _points(model: Model, converted: set[str], refused: Collection[str]) -> list[str]:
    """The first that converts, the menu being dearest first, and the glass box."""
    facts = model.summary.refit or {}
    kinds = {name: recipe[0] for name, recipe in facts.get("recipes", {}).items()}

    def converts(name: str) -> bool:
        listed = facts.get("built_in")  # of a user's list, whose other entries are their own
        kind = kinds.get(name, name if listed is None else listed.get(name, ""))
        return name in converted or (name not in refused and kind.split("_")[0] in _SURE)

    ways: dict[bool, str] = {}
    for place, point in enumerate(model.menu, 1):
        if (names := point["formula"].learners) and all(map(converts, names)):
            is_glass = point["summary"].outcome == GLASS
            way = f'choose("glass"), which is point {place}'
            ways.setdefault(
                is_glass, way if is_glass else f"choose({place}), with {', '.join(names)}"
            )
    return list(ways.values())
