"""A fitted model as text or as JSON."""

import math
import textwrap
from typing import TYPE_CHECKING, Any

import click

from evoensemble._printable import printable
from evoensemble.cli._text import aligned, paragraph, print_json

if TYPE_CHECKING:
    from evoensemble.model._model import Model
    from evoensemble.storage._stored import StoredEstimator

_LEARNERS_SHOWN = 15
_COLUMNS_NAMED, _COLUMNS_RANKED = 6, 30


def print_model(stored: "StoredEstimator", as_json: bool, /, **extra: Any) -> None:
    """`extra` goes into the JSON, and may name a target that the model does not keep."""
    if stored.model.method == "classic":
        _print_single_learner(stored, as_json)
    elif as_json:
        print_json(_description(stored) | extra)
    else:
        click.echo("\n\n".join(_sections(_description(stored) | extra, stored.model)))


def print_new_model(stored: "StoredEstimator", as_json: bool, /, **extra: Any) -> None:
    """One screen. `extra` has the `model`'s path, and may have its `rows`."""
    if as_json or stored.model.method == "blend":
        print_model(stored, as_json, **extra)
        return
    from evoensemble.cli._screen import screen

    rows = extra.get("rows") or (stored.model.summary.refit or {}).get("rows")
    click.echo(screen(stored.model, extra["model"], rows))


def _description(stored: "StoredEstimator") -> dict[str, Any]:
    import pandas as pd

    from evoensemble.inspection._cautions import cautions
    from evoensemble.inspection._drivers import importance, table_schema
    from evoensemble.inspection._facts import (
        composition,
        evolved_learners,
        front,
        made_features,
        searched_for_features,
    )
    from evoensemble.inspection._glass import glass_box, glass_of
    from evoensemble.inspection._menu import menu_rows
    from evoensemble.model._thresholds import threshold_figures

    model, summary, preset = stored.model, stored.model.summary, stored.settings.get("preset")
    content: dict[str, Any] = {"method": model.method, "preset": preset}
    if (formula := model.formula) is not None:
        content |= {
            "formula": str(formula),
            "expression": formula.expression,
            "learners": formula.learners,
            "menu": menu_rows(model),
            "evolved": evolved_learners(model),
        }
        if searched_for_features(model):
            content["features"] = made_features(model).to_dict("records")
    else:
        content |= {
            "members": [member.family for member in model.members],
            "composition": composition(model).to_dict("records"),
            "diversity": model.diversity,
            "front": front(model).to_dict("records"),
        }
    if summary.importance is not None:
        content["importance"] = importance(model).reset_index().to_dict("records")
    if glass_of(model) is not None:
        content["glass_box"] = glass_box(model)
    if ways := (summary.refit or {}).get("monotone"):
        content["monotone"] = {table_schema(model).feature_columns[at]: way for at, way in ways}
    if model.threshold is not None:
        content["threshold"] = threshold_figures(model)
    return content | {
        "target": model.roles.get("target"),
        "task": model.target.task,
        "classes": model.target.classes.tolist(),
        "columns": list(model.schema.columns) if model.schema.named else None,
        "metric": summary.metric,
        "outcome": summary.outcome,
        "note": summary.note,
        "estimate": summary.estimate,
        "estimate_se": summary.standard_errors,
        "estimate_rows": summary.estimate_rows,
        "leaderboard": pd.DataFrame(summary.leaderboard).to_dict("records"),
        "skipped": model.skipped,
        "cautions": cautions(model),
    }


def _print_single_learner(stored: "StoredEstimator", as_json: bool) -> None:
    from evoensemble.estimators._files import as_estimator

    text = str(as_estimator(stored))
    if as_json:
        classes = stored.model.target.classes.tolist()
        print_json({"method": stored.name, "classes": classes, "text": text})
    else:
        click.echo(_printable_lines(text))


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _sections(content: dict[str, Any], model: "Model") -> list[str]:
    named = "" if content["target"] is None else f"Target: {printable(content['target'])}\n"
    sections, numeric = [f"{named}Task: {content['task']}"], model.target.numeric
    if "features" in content:
        sections.append(_features(content["features"], model))
    if "formula" in content:
        sections.append(f"Formula\n{textwrap.indent(content['formula'], '  ')}")
    if used := [name for name in content.get("evolved", ()) if name in content["learners"]]:
        rows = [(name, _recipe(**content["evolved"][name])) for name in used]
        sections.append(f"Evolved learners\n{aligned(rows, n_text=2)}")
    if content.get("members"):
        sections += _member_sections(content)
    sections.append(content["note"])
    if "glass_box" in content:
        sections.append(_printable_lines(content["glass_box"]))
    if found := [paragraph(f"- {each}", "  ") for each in content["cautions"]]:
        sections.append("\n".join(["Cautions", *found]))  # which name any monotone constraints
    if content["skipped"]:
        sections.append(f"Skipped\n{aligned(_by_reason(content['skipped']), n_text=2)}")
    if "importance" in content:
        sections.append(_importance(content["importance"], numeric))
    sections += _threshold_sections(model)
    if not content["estimate_rows"]:
        return [*sections, "There is no estimate: no rows could be held out."]
    unseen = f"{content['estimate_rows']:,} rows{model.summary.whose_rows}"
    heading = f"Estimate, on {unseen} that the search did not see"
    return [
        *sections,
        f"Leaderboard, on held-out rows\n{_leaderboard(content['leaderboard'], numeric)}",
        *_menu_sections(model),
        f"{heading}\n{score_table(content['estimate'], content['estimate_se'], numeric)}",
    ]


def _importance(columns: list[dict[str, Any]], numeric: bool) -> str:
    from evoensemble.data._words import figure_format

    shown, hidden = columns[:_COLUMNS_RANKED], len(columns) - _COLUMNS_RANKED
    text = figure_format([shown[0]["importance"]]) if numeric else "{:z.4f}".format
    rows = [(str(c["column"]), text(c["importance"]), text(c["standard_error"])) for c in shown]
    table = aligned([("column", "importance", "std. error"), *rows])
    more = f"\n  and {hidden:,} more columns; --json lists all" * (hidden > 0)
    return f"Importance: the rise in loss on held-out rows when a column is shuffled\n{table}{more}"


def _threshold_sections(model: "Model") -> list[str]:
    from evoensemble.cli._threshold_text import chosen_threshold, threshold_table

    ranks_rows = model.summary.thresholds is not None and not model.summary.found_nothing
    table = threshold_table(model) if ranks_rows else ""
    return list(filter(None, [table, paragraph(chosen_threshold(model))]))


def _features(features: list[dict[str, Any]], model: "Model") -> str:
    from evoensemble.inspection._facts import why_no_features

    if not features:
        return why_no_features(model)
    rows = [(each["feature"], f"{each['gain']:.1%}") for each in features]
    return f"Features, and the share of a quick model's loss that each saved\n{aligned(rows)}"


def _recipe(learner: str, columns: list[str] | None = None, **settings: Any) -> str:
    text = ", ".join([learner, *(f"{name}={value}" for name, value in settings.items())])
    if columns is None:
        return text
    few = len(columns) <= _COLUMNS_NAMED
    return f"{text}; on {', '.join(columns) if few else f'{len(columns):,} columns'}"


def _by_reason(skipped: dict[str, str]) -> list[tuple[str, str]]:
    return [
        (", ".join(name for name in skipped if skipped[name] == reason), reason)
        for reason in dict.fromkeys(skipped.values())
    ]


def _menu_sections(model: "Model") -> list[str]:
    from evoensemble.inspection._menu import menu_cells

    headings, points = menu_cells(model)
    if not points:
        return []
    table = aligned([headings, *(cells for _, cells in points)], n_text=2)
    command = f"evoensemble choose MODEL POINT{' DATA' * (model.method != 'blend')} -o NEW"
    return [f"Menu, on held-out rows\n{table}\n  * is this model. For another: {command}"]


def _member_sections(content: dict[str, Any]) -> list[str]:
    rows = [
        [row["learner"], row["variant"], str(row["bags"]), f"{row['share']:.0%}"]
        for row in content["composition"]
    ]
    variant = "variant" * any(row[1] for row in rows)
    table = aligned([["learner", variant, "bags", "share"], *rows], n_text=2)
    sections = [f"Members: {len(content['members'])}\n{table}"]
    if len(content["members"]) > 1:
        measures = aligned(
            [name, *_figures([value], name, numeric=False)]  # they have no unit
            for name, value in content["diversity"].items()
        )
        sections.append(f"Diversity, on rows outside the members' bags\n{measures}")
    return sections


def _leaderboard(entries: list[dict[str, Any]], numeric: bool) -> str:
    hidden = [entry for entry in entries if entry["kind"] == "learner"][_LEARNERS_SHOWN:]
    shown, headings = [entry for entry in entries if entry not in hidden], list(entries[0])
    columns = [[entry[name] for entry in shown] for name in headings]
    columns[2:] = [
        _figures(scores, name, numeric)
        for name, scores in zip(headings[2:], columns[2:], strict=True)
    ]
    table = aligned([headings, *zip(*columns, strict=True)], n_text=2)
    return f"{table}\n  and {len(hidden)} more learners; --json lists all" if hidden else table


def score_table(values: dict[str, float], errors: dict[str, float], numeric: bool) -> str:
    rows = [[name, *_figures([values[name], errors[name]], name, numeric)] for name in values]
    table = aligned([["metric", "value", "std. error"], *rows])
    if numeric and any(map(math.isnan, values.values())):
        return f"{table}\n  A dash marks a metric that is undefined for these values."
    return table


def _figures(values: list[float], metric: str, numeric: bool) -> list[str]:
    from evoensemble.data._words import figure_format

    return list(map(figure_format(values, metric, numeric=numeric), values))
