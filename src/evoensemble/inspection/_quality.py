"""How good a model is, in a newcomer's words. Every figure comes from held-out rows."""

import math

import numpy as np

from evoensemble._errors import listing
from evoensemble.data._words import figure_format
from evoensemble.inspection._facts import metric_name, unit_of
from evoensemble.metrics._diagnostics import NumericDiagnostics
from evoensemble.model._model import Model

OWN, GUESSING = "this model", "guessing"
_ALIKE = 0.01  # a smaller difference between two errors is noise
_HEADINGS = {
    "accuracy": "rows right",
    "log_loss": "error (log-loss)",
    "mae": "mean miss",
    "rmse": "error (RMSE)",
    "r2": "explained (R²)",
}
# Metrics of a number for which a model gives up RMSE on purpose.
_OWN_ERRORS = ("mae", "rmsle", "mape", "poisson_deviance")


def subject(model: Model) -> str:
    """What is predicted."""
    name, classes = model.roles.get("target"), model.target.plain_classes
    if model.target.numeric:
        return (name or "a number") + (f", in {unit}" if (unit := unit_of(model)) else "")
    if len(classes) > 2:
        return f"{name or 'a label'}: one of {len(classes):,} classes ({listing(classes, 4)})"
    return f"{name or 'a label'}: {classes[1]} or {classes[0]}"


def rivals(model: Model) -> dict[str, dict[str, float]]:
    """The scores of the model, of one plain model if it has such a rival, and of guessing."""
    board, numeric = model.summary.leaderboard, model.target.numeric
    if not board:
        return {}
    metrics = [name for name in board if name not in ("name", "kind")]
    if "cost" in metrics:  # costs tilt the learners' own probabilities, so this would be unfair
        metrics.remove("log_loss")
    places = {entry: at for at, entry in enumerate(zip(board["name"], board["kind"], strict=True))}
    linear, entries = ("linear" if numeric else "logit", "learner"), {}
    if board["kind"].count("learner") > 1:  # else that learner is the model
        if linear in places and model.method != "blend":
            entries["a linear model"] = linear
        else:
            entries["the best single model"] = "best single learner", "baseline"
    entries[GUESSING] = "constant" if numeric else "class shares", "baseline"
    return {OWN: {name: model.summary.estimate[name] for name in metrics}} | {
        who: {name: board[name][places[entry]] for name in metrics}
        for who, entry in entries.items()
        if entry in places
    }


def rival_cells(model: Model) -> tuple[list[str], list[list[str]]]:
    """`rivals` as headings and rows of text. The model's scores have their standard errors."""
    scores, headings = rivals(model), [""]
    rows = [[who] for who in scores]
    for metric in scores.get(OWN, ()):
        values = [own[metric] for own in scores.values()]
        if np.isnan(values[0]):
            continue
        text = figure_format(values, metric, numeric=model.target.numeric)
        text = "{:z.1%}".format if metric in ("accuracy", "r2") else text
        headings.append(_HEADINGS.get(metric, metric_name(metric)))
        for row, value in zip(rows, values, strict=True):
            row.append(text(value))
        if np.isfinite(error := model.summary.standard_errors[metric]):
            rows[0][-1] += f" ± {text(error)}"
    return headings, rows


def verdict(model: Model) -> list[str]:
    """Sentences; none if no rows were held out."""
    if GUESSING not in (scores := rivals(model)):
        return []
    metric, names = _error_metric(model), list(scores)[:0:-1]
    if "cost" in scores[OWN]:
        others = " and ".join(f"{scores[who]['cost']:.3g} for {who}" for who in names)
        cost = f"Its mean cost is {scores[OWN]['cost']:.3g} a row, against {others}."
        return _on_classes(model, scores[GUESSING]) + [cost] * math.isfinite(scores[OWN]["cost"])
    others = " and ".join(_against(scores[OWN][metric], scores[who][metric], who) for who in names)
    if model.target.numeric:
        miss, *more = _on_numbers(model, scores[GUESSING])
        return [miss, f"By {metric_name(metric)}, it has {others}.", *more]
    return [*_on_classes(model, scores[GUESSING]), f"Its probabilities have {others}."]


def cost_of_transparency(model: Model) -> str:
    """What the menu's glass box gives up against the model, or against the first other point."""
    points = [point["summary"] for point in model.summary.menu]
    glass = next((each for each in points if each.outcome == "glass"), None)
    others = [each for each in points if each is not glass]
    if glass is None or not others or not glass.estimate_rows:
        return ""
    metric, is_glass = _error_metric(model), model.summary.outcome == "glass"
    errors = glass.estimate[metric], (others[0] if is_glass else model.summary).estimate[metric]
    text = figure_format(errors, metric, numeric=model.target.numeric)
    figures = f"{metric_name(metric)} {text(errors[0])} against {text(errors[1])}"
    if is_glass:
        return f"It has {_against(*errors, 'the fullest model on offer')} ({figures})."
    return (
        f"A simpler model is on offer, a glass box that can be read whole. It has "
        f"{_against(*errors, 'this one')} ({figures})."
    )


def _error_metric(model: Model) -> str:
    if not model.target.numeric:
        return "log_loss"
    return model.summary.metric if model.summary.metric in _OWN_ERRORS else "rmse"


def _against(error: float, other: float, who: str) -> str:
    if abs(error - other) <= _ALIKE * other or np.isnan(error - other):
        return f"about as much error as {who}"
    if error > 2 * other:
        return f"over twice the error of {who}"
    change = min(abs(error / other - 1), 0.99 if error else 1)
    return f"{change:.0%} {'less' if error < other else 'more'} error than {who}"


def _on_classes(model: Model, guessing: dict[str, float]) -> list[str]:
    estimate, sentences = model.summary.estimate, []
    if not np.isnan(estimate["accuracy"]):
        lead = "At its threshold, it" if model.threshold else "It"
        sentences.append(
            f"{lead} is right for {estimate['accuracy']:.1%} of rows, where always giving the "
            f"same answer is right for {guessing['accuracy']:.1%}."
        )
    if model.target.n_outputs == 2 and not np.isnan(area := estimate["roc_auc"]):
        sentences.append(
            f"Given one row of each class, it tells which is which {area:.1%} of the time, where "
            "a coin does 50%."
        )
    return sentences


def _on_numbers(model: Model, guessing: dict[str, float]) -> list[str]:
    miss, known = model.summary.estimate["mae"], model.summary.diagnostics
    levels = known.coverage if isinstance(known, NumericDiagnostics) else np.empty((0, 3))
    text = figure_format([miss, guessing["mae"]])
    return [
        f"It misses by {text(miss)} on average, where always giving the same number misses by "
        f"{text(guessing['mae'])}.",
        *(
            f"Its 90% intervals are {text(width)} wide on average, and held {reached:.1%} of the "
            "true values."
            for _, reached, width in levels[levels[:, 0] == 0.9]
        ),
    ]
