"""The report: one HTML file that needs no network and runs no script."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from evoensemble._atomic import atomic_write
from evoensemble._version import __version__
from evoensemble.data._schema import Schema
from evoensemble.formula._formula import Formula
from evoensemble.inspection import _facts
from evoensemble.inspection._facts import NothingToDraw, evolved_model
from evoensemble.inspection._menu import menu_cells
from evoensemble.model._model import Model
from evoensemble.model._votes import MeanVote, SoftVote
from evoensemble.report._axes import plot_extra
from evoensemble.report._class_plots import CLASSES_WITH_COUNTS, plot_confusion, plot_reliability
from evoensemble.report._driver_plots import plot_importance
from evoensemble.report._gains_plot import plot_gains
from evoensemble.report._glass_view import glass_view
from evoensemble.report._images import images
from evoensemble.report._layout import BOX_HEIGHT, FONT_SIZE, lay_out
from evoensemble.report._mathml import mathml_lines
from evoensemble.report._model_plots import BARS_DRAWN, plot_contributions, plot_kappa_error
from evoensemble.report._number_plots import plot_coverage, plot_predictions, plot_residuals
from evoensemble.report._overview import overview
from evoensemble.report._row_view import row_view
from evoensemble.report._score_plots import LEARNERS_DRAWN, plot_leaderboard, plot_search, plot_size
from evoensemble.report._style import amounts, figure, shown

_MISTAKES_LISTED = 10


def write_report(model: Any, path: str | os.PathLike[str], *, X: Any = None, row: int = 0) -> None:
    """Write a fitted or loaded model's report, as one self-contained HTML page.

    Parameters
    ----------
    model : estimator
        An ensemble for classes or numbers, fitted or loaded.
    path : str or path
        The page to write.
    X : anything that `model.predict` takes, optional
        Adds one of its rows to the page, as `explain` describes it.
    row : int, default=0
        That row's position in `X`, from 0.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import GPEnsembleClassifier, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "rda"], random_state=0).fit(X, y)
    >>> report.write_report(model, "report.html", X=X, row=3)
    """
    title = f"The row at position {row}"
    page = render(model, None if X is None else row_view(evolved_model(model), X, row, title))
    with atomic_write(path) as stream:
        stream.write(page)


def render(estimator: Any, row: dict[str, Any] | None = None, title: str | None = None) -> bytes:
    model, jinja = evolved_model(estimator), plot_extra("jinja2")
    environment = jinja.Environment(
        loader=jinja.PackageLoader("evoensemble.report"),
        autoescape=True,
        undefined=jinja.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shown": shown,
        "figure": figure,
        "score_format": amounts if model.target.numeric else lambda *_: figure,
        "metric_name": _facts.metric_name,
        "direction": _facts.direction,
    }
    environment.globals |= {"BOX_HEIGHT": BOX_HEIGHT, "FONT_SIZE": FONT_SIZE}
    page = environment.get_template("page.html").render(
        title=title or type(estimator).__name__,
        model=model,
        summary=model.summary,
        numeric=model.target.numeric,
        overview=overview(model),
        glass=glass_view(model),
        version=__version__,
        settings=_settings(estimator),
        columns=_columns(model),
        features=_facts.made_features(model).to_dict("records")
        if _facts.searched_for_features(model)
        else None,
        no_features=_facts.why_no_features(model),
        skipped=model.skipped,
        leaderboard=pd.DataFrame(model.summary.leaderboard).to_dict("records"),
        plots=_plots(model),
        formula=None if model.formula is None else _formula(model, model.formula),
        menu=menu_cells(model),
        composition=[] if model.formula else _facts.composition(model).to_dict("records"),
        own_weights=_own_weights(model),
        by_class=_by_class(model),
        row=row,
        bars_drawn=BARS_DRAWN,
        learners_drawn=LEARNERS_DRAWN,
    )
    return page.encode("utf-8")


def _formula(model: Model, formula: Formula) -> dict[str, Any]:
    parts, contributions = formula._parts, []
    with suppress(NothingToDraw):
        contributions = _facts.contributions(model).to_dict("records")
    return {
        "lines": mathml_lines(parts),
        "tree": lay_out(parts),
        "text": str(formula),
        "parts": parts,
        "contributions": contributions,
    }


def _own_weights(model: Model) -> dict[str, float]:
    """Of each learner's mean. A soft vote gives them beyond the members' place in its own mean."""
    if isinstance(model.combiner, MeanVote) and model.combiner.weights:
        return model.combiner.shares(Counter(member.name for member in model.members))
    weights = model.combiner.weights if isinstance(model.combiner, SoftVote) else {}
    return {name: weight for name, weight in weights.items() if weight}


def _by_class(model: Model) -> dict[str, Any] | None:
    try:
        diagnostics = _facts.diagnostics_of(model)
    except NothingToDraw:
        return None
    many = model.target.n_outputs > CLASSES_WITH_COUNTS
    return {
        "figures": _facts.class_figures(model).to_dict("records"),
        "mistakes": _facts.commonest_mistakes(model, _MISTAKES_LISTED) if many else [],
        "weighted": _facts.is_weighted(diagnostics),
    }


def _settings(estimator: Any) -> dict[str, str]:
    """Those that differ from the defaults."""
    defaults = type(estimator)().get_params(deep=False)
    given = {name: repr(value) for name, value in estimator.get_params(deep=False).items()}
    return {
        name: shown(" ".join(text.split()), 200)
        for name, text in given.items()
        if name == "preset" or text != repr(defaults[name])
    }


def _columns(model: Model) -> list[tuple[str, str]]:
    if not isinstance(model.schema, Schema):
        return []
    return [(name, model.schema.rule(name).kind) for name in model.schema.columns]


def _plots(model: Model) -> dict[str, str]:
    """Each plot that the model has something for, as the address of an image."""
    plots: dict[str, Callable[..., Any]] = {
        "importance": plot_importance,
        "gains": plot_gains,
        "contributions": plot_contributions,
        "leaderboard": plot_leaderboard,
        "search": plot_search,
        "size": plot_size,
        "confusion": plot_confusion,
        "reliability": plot_reliability,
        "predictions": plot_predictions,
        "residuals": plot_residuals,
        "coverage": plot_coverage,
        "kappa_error": plot_kappa_error,
    }
    if model.summary.outcome == "published":
        plots["search_size"] = partial(plot_size, search=True)
    return images({name: partial(plot, model) for name, plot in plots.items()})
