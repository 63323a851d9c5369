"""The recipes of evolved learners, as a model stores them."""

from typing import Any

from evoensemble._records import require


def recipes_of(model: Any) -> dict[str, Any]:
    """Each name's (kind, ((setting, value), ...), feature indices or None)."""
    return (model._fitted_summary().refit or {}).get("recipes", {})


def described(model: Any) -> dict[str, dict[str, Any]]:
    evolved = {}
    for name, (kind, settings, columns) in recipes_of(model).items():
        evolved[name] = {"learner": kind, **dict(settings)}
        if columns is not None:
            evolved[name]["columns"] = [model._schema.feature_names[index] for index in columns]
    return evolved


def check_recipes(model: Any) -> None:
    recipes, features = recipes_of(model), range(len(model._schema.feature_names))
    require(isinstance(recipes, dict), "the recipes have the wrong type")
    for name, recipe in recipes.items():
        match name, recipe:
            case str(), (str(), tuple(settings), tuple() | None as columns):
                sound = all(map(_is_setting, settings)) and columns != ()
                sound &= all(type(index) is int and index in features for index in columns or ())
            case _:
                sound = False
        require(sound, "an evolved learner's recipe is damaged")


def _is_setting(pair: Any) -> bool:
    match pair:
        case (str(), int() | float() | str() | None):
            return True
    return False
