"""A new model on one screen, in a newcomer's words. Every score is of held-out rows."""

import shlex
from collections import Counter, defaultdict

from evoensemble._printable import printable
from evoensemble.cli._text import aligned, paragraph
from evoensemble.cli._threshold_text import chosen_threshold
from evoensemble.data._words import counted
from evoensemble.inspection._cautions import cautions
from evoensemble.inspection._drivers import clear_drivers, importance, table_schema
from evoensemble.inspection._facts import made_features
from evoensemble.inspection._glass import glass_of
from evoensemble.inspection._quality import GUESSING, rival_cells, subject, verdict
from evoensemble.learners._cost import is_our_own
from evoensemble.model._model import Model

_LINES = 24
_MOST_DRIVERS, _LEAST_DRIVERS, _MOST_FEATURES, _MOST_CAUTIONS, _MOST_METRICS = 6, 3, 2, 2, 3
_BAR, _LONGEST_NAME = 24, 40
# By a built-in learner's name, up to any underscore.
_KINDS = {
    **dict.fromkeys(("lgbm", "catboost", "xgboost"), "boosted trees"),
    **dict.fromkeys(("rf", "et"), "a forest"),
    **dict.fromkeys(("logit", "linear", "ridge"), "a linear model"),
    **dict.fromkeys(("svm", "krr", "rbf", "klogistic", "kridge", "gkridge"), "a kernel model"),
    **dict.fromkeys(("knn", "knn1", "knn3"), "nearest rows"),
    **dict.fromkeys(("mlp", "net"), "a neural network"),
    "gam": "a curve for each column",
    "glass": "curves and tables",
    "nb": "naive Bayes",
    "rda": "discriminant analysis",
}


def screen(model: Model, path: str | None, rows: int | None) -> str:
    """`path` is where it was saved. The list of columns takes what room the rest leaves."""
    top = [_subject(model, rows), _quality(model)]
    rest = [_combiner(model), _cautions(model), _next_commands(model, path)]
    taken = sum(part.count("\n") + 2 for part in (*top, *rest) if part)
    return "\n\n".join(filter(None, [*top, _drivers(model, _LINES - taken), *rest]))


def _subject(model: Model, rows: int | None) -> str:
    columns = counted(len(table_schema(model).used_columns), "column")
    learnt = f" and {counted(rows, 'row')}" if rows else ""
    kind = "a number: " * (model.target.numeric and "target" in model.roles)
    return paragraph(f"Predicts {kind}{subject(model)}. Learnt from {columns}{learnt}.", most=2)


def _quality(model: Model) -> str:
    if not (n_rows := model.summary.estimate_rows):
        return "How good it is cannot be said: no rows could be held out."
    headings, rows = rival_cells(model)
    whose = model.summary.whose_rows
    heading = f"How good it is, on {n_rows:,} held-out rows{whose} (± is the standard error)"
    remarks = [*(each for each in verdict(model) if GUESSING in each), chosen_threshold(model)]
    table = aligned(row[: 1 + _MOST_METRICS] for row in (headings, *rows))
    return "\n".join(filter(None, [heading, table, *(paragraph(each, "  ") for each in remarks)]))


def _drivers(model: Model, room: int) -> str:
    if model.summary.found_nothing:
        return ""
    features, lines = made_features(model)["feature"].tolist(), []
    if features:
        more = f"; and {len(features) - _MOST_FEATURES} more" * (len(features) > _MOST_FEATURES)
        made = "; ".join(features[:_MOST_FEATURES]) + more
        lines = paragraph(f"Made from the columns: {made}", "  ", most=2).split("\n")
    if model.summary.importance is None:
        return "\n".join(["What drives it was not measured.", *lines])
    if (clear := clear_drivers(model)["importance"]).empty:
        return "\n".join(["What drives it: no one column stands out.", *lines])
    count = min(max(room - len(lines) - 1, _LEAST_DRIVERS), _MOST_DRIVERS)
    shares = clear / importance(model)["importance"].clip(lower=0).sum()
    shares = shares[shares >= min(0.01, shares.max())].iloc[:count]
    rows = [
        (_short(str(name)), "#" * max(round(_BAR * share / shares.max()), 1), f"{share:.0%}")
        for name, share in shares.items()
    ]
    heading = "What drives it: how much it relies on each column, on held-out rows"
    return "\n".join([heading, aligned(rows, n_text=2), *lines])


def _combiner(model: Model) -> str:
    """The note ends it, as that may hold a caution."""
    summary = model.summary
    note = summary.note.replace("the class shares", GUESSING)
    if summary.found_nothing:
        return paragraph(note)
    if model.formula is None:
        counts = Counter(member.family for member in model.members).most_common()
        heading = (
            f"The model: {counted(len(model.members), 'member')}, each fitted to a random sample"
        )
        lines = [", ".join(f"{count} {name}" for name, count in counts)]
        # Its first sentence says how the members were found, which is left to `show`.
        note = note.partition(". ")[2] if summary.outcome == "evolved" else note
    elif (glass := glass_of(model)) is not None:
        heading, lines = f"The model: {counted(len(glass.box.shapes), 'term')}, added up", []
    else:
        heading, lines = "The formula", [str(model.formula).partition("\n")[0], _legend(model)]
    parts = [paragraph(line, "  ", most=2) for line in lines] + [paragraph(note, "  ")]
    return "\n".join(filter(None, [heading, *parts]))


def _legend(model: Model) -> str:
    kinds = defaultdict(list)
    for name, predictor, _ in model.members:
        if (kind := _KINDS.get(name.partition("_")[0])) and is_our_own(predictor):
            kinds[kind].append(name)
    entries = [f"{', '.join(names)}: {kind}" for kind, names in kinds.items()]
    assert model.formula is not None
    return "; ".join(entries + ["' means calibrated"] * bool(model.formula._parts.calibrations))


def _cautions(model: Model) -> str:
    if not (found := cautions(model)):
        return ""
    # The fit's own notices lead, and the gravest, a leak and repeated rows, are the last of them.
    n_notices = len(model.profile.notices) if model.profile else 0
    shown = [*reversed(found[:n_notices]), *found[n_notices:]][:_MOST_CAUTIONS]
    heading = "Cautions" + f" (show has {len(found) - len(shown)} more)" * (len(found) > len(shown))
    return "\n".join([heading, *(paragraph(f"- {each}", "  ") for each in shown)])


def _next_commands(model: Model, path: str | None) -> str:
    if path is None:
        return "Next: fit again with -o model.evo, to keep the model and predict with it."
    has_reasons = model.background is not None and not model.summary.found_nothing
    name, reasons = shlex.quote(path), " --reasons 3" * has_reasons
    whole = "every term" if glass_of(model) else "the details"
    lines = [f"Next: evoensemble predict {name} NEW_DATA{reasons}"]
    return "\n".join(map(printable, [*lines, f"      evoensemble show {name}    # {whole}"]))


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."
