"""What files hold, in full: each record and fitted attribute, under the name that they give it.

Format 2 added made features, the profile, numeric targets, the glass box, thresholds, importance,
the background, an encoding's `bounds`, and the fields of a schema and a rule from `notated` on.
Released files depend on all that is here. The keys in a summary's `menu` and `refit` are those of
`MenuPoint` and `RefitFacts`. Pickles of the ensembles hold the same attributes.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from evoensemble._records import record, require
from evoensemble.data._numeric_target import NumericTarget
from evoensemble.data._schema import Schema
from evoensemble.data._score_schema import ScoreSchema
from evoensemble.data._target import Target
from evoensemble.learners._protocol import Predictor
from evoensemble.model._checks import check_model
from evoensemble.model._holders import OWN_ESTIMATORS, lone_learner
from evoensemble.model._model import ESTIMATOR_NAMES, Member, Model
from evoensemble.model._votes import VoteRule

_FROZEN, _CLASSIC = "learners._frozen", "learners.classic"
# A record's tag, where its class is, and its fields. No other class is imported on a file's word.
RECORDS = {
    "schema": ("data._schema.Schema", "columns named rules decimal notated numbered"),
    "column_rule": (
        "data._rule.ColumnRule",
        "kind categories parts order lenient notated unit zone first_year dtype decimal",
    ),
    "profile": ("model._profile.Profile", "n_rows edges shares limits rates use outputs notices"),
    "score_set": (
        "data._score_set.ScoreSet",
        "scores names kinds classes y weights folds groups ordered fit_seconds predict_seconds "
        "costs chose_pool numeric_target taken",
    ),
    "summary": (
        "metrics._summary.Summary",
        "metric outcome note estimate standard_errors estimate_rows leaderboard history "
        "diagnostics reliance member_pairs menu point refit residuals thresholds importance",
    ),
    "diagnostics": ("metrics._diagnostics.Diagnostics", "confusion class_rows reliability"),
    "numeric_target": (
        "data._numeric_target.NumericTarget",
        "centre scale least skewed many_zeros unit fitted_for",
    ),
    "numeric_diagnostics": ("metrics._diagnostics.NumericDiagnostics", "bands histogram coverage"),
    "residual_table": ("metrics._intervals.ResidualTable", "edges quantiles below n_rows"),
    "spread": ("model._spread.Spread", "predictor reads_columns"),
    "threshold": ("metrics._thresholds.Threshold", "position value"),
    "threshold_table": ("metrics._thresholds.ThresholdTable", "spans below"),
    "axis": ("features._shapes.Axis", "column kind points"),
    "shape": ("features._shapes.Shape", "axes values"),
    "glass_box": (f"{_FROZEN}._glass.GlassBox", "n_inputs shapes bias n_classes"),
    "mean_vote": ("model._votes.MeanVote", "centre shift weights floor"),
    "unsaved": ("storage._format.Unsaved", "description"),
    "committee": ("storage._format.Committee", "members learners variants rule"),
    "majority_vote": ("model._votes.MajorityVote", "shares"),
    "soft_vote": ("model._votes.SoftVote", "sharpness weights floor bias costs"),
    "feature_map": ("features._frozen.FeatureMap", "n_inputs terms gains tables"),
    "group_table": ("features._frozen.GroupTable", "levels keys values"),
    "text_score": ("features._frozen.TextScore", "alphabet buckets rarities values"),
    "extended_predictor": ("learners._extended.ExtendedPredictor", "map member"),
    "bagged_predictor": ("learners._bagged.BaggedPredictor", "members"),
    "bag_view": ("learners._variants.View", "n_categories kept groups centre axes"),
    "viewed_predictor": ("learners._variants.ViewedPredictor", "view member"),
    "frozen_model": (f"{_FROZEN}._model.FrozenModel", "encoding stages link seen n_classes"),
    "user_predictor": (
        f"{_FROZEN}._user.UserPredictor",
        "estimator method encoding seen n_classes",
    ),
    "category_values": (f"{_FROZEN}._categories.CategoryValues", "n_kept starts values"),
    "dense_encoding": (
        f"{_FROZEN}._encoding.DenseEncoding",
        "n_columns numeric centre spread flagged categorical slots slot_starts one_hot shift scale "
        "bounds",
    ),
    "sparse_encoding": (f"{_FROZEN}._encoding.SparseEncoding", "n_columns numeric spread"),
    "dense_layer": (f"{_FROZEN}._layers.DenseLayer", "weights bias activation"),
    "kernel_table": (f"{_FROZEN}._layers.KernelTable", "centres stretch shape gamma"),
    "pairwise_margins": (f"{_FROZEN}._layers.PairwiseMargins", "coefficients starts bias slope"),
    "gaussians": (f"{_FROZEN}._layers.Gaussians", "means whiteners offsets"),
    "neighbour_table": (
        f"{_FROZEN}._neighbours.NeighbourTable",
        "rows labels weights stretch k tapered n_outputs",
    ),
    "trees": (
        f"{_FROZEN}._trees.Trees",
        "roots children columns thresholds rules sets leaf_starts leaf_outputs leaf_values "
        "n_inputs n_outputs",
    ),
    "classic_declared_classes": ("learners._declared_classes.DeclaredClasses", "names positions"),
    "classic_tree": (
        f"{_CLASSIC}._tree.Tree",
        "n_categories attribute threshold share counts strict",
    ),
    "classic_decision_table": (
        f"{_CLASSIC}._decision_table.Table",
        "n_categories attributes cuts starts keys counts overall",
    ),
    "classic_neighbours": (
        f"{_CLASSIC}._ibk.Neighbours",
        "n_categories n_classes n_neighbors columns labels copies weights",
    ),
    "classic_naive_bayes": (
        f"{_CLASSIC}._naive_bayes.Bayes",
        "n_categories prior frequencies resolution mean deviation",
    ),
    "classic_one_rule": (
        f"{_CLASSIC}._one_r.OneRule",
        "n_categories n_classes attribute cuts labels",
    ),
    "classic_rule_list": (
        f"{_CLASSIC}._part.RuleList",
        "n_categories starts attribute branch threshold share counts",
    ),
    "classic_basis_network": (
        f"{_CLASSIC}._rbf_network.BasisNetwork",
        "n_categories n_classes classes fill mean precision log_frequencies log_weight "
        "coefficients",
    ),
    "classic_pairwise_svm": (
        f"{_CLASSIC}._smo.PairwiseMachines",
        "n_categories n_classes classes fill low scale coefficients intercepts",
    ),
    "classic_stump": (f"{_CLASSIC}._stump.Stump", "n_categories attribute point counts"),
}
_TAGS = {f"evoensemble.{home}": tag for tag, (home, _) in RECORDS.items()}

# Each method's fitted attributes. Those that users added end in an underscore, and follow them.
# A regressor has `_target` and `_spread` in place of `classes_`.
_FITTED = {
    "fusion": "classes_ n_features_in_ _schema _roles feature_names_in_ formula_ _summary "
    "_predictors skipped_ _profile _threshold _background",
    "bagging": "classes_ n_features_in_ _schema _roles feature_names_in_ diversity_ skipped_ "
    "_committee _front _summary _profile _threshold _background",
    "blend": "classes_ n_features_in_ formula_ _names _summary feature_names_in_ _threshold",
    "classic": "model_ schema_ declared_classes_ classes_ n_features_in_ feature_names_in_",
}
_IF_ANY = ("profile", "threshold", "background")  # of a model's fields, those that may be absent


@record
class Unsaved:
    """Stands in a loaded model for a setting that was an object, such as a splitter."""

    description: str

    def __repr__(self) -> str:
        return f"<not saved: {self.description}>"


@record
class Committee:
    """A bagging model's members. `learners` names each one's family, and `variants` itself."""

    members: tuple[Predictor, ...]
    learners: tuple[str, ...]
    variants: tuple[str, ...]
    rule: VoteRule

    def check(self) -> None:
        require(isinstance(self.members, tuple), "members has the wrong type")
        require(isinstance(self.rule, VoteRule), "rule has the wrong type")
        for names in (self.learners, self.variants):
            require(isinstance(names, tuple) and len(names) == len(self.members), "bad names")
            require(all(isinstance(name, str) for name in names), "a name is not text")


def tag_of(value: object) -> str | None:
    """None for anything but a record."""
    return _TAGS.get(f"{type(value).__module__}.{type(value).__qualname__}")


def fields_of(tag: str) -> list[str]:
    return RECORDS[tag][1].split()


def record_class(tag: str) -> type:
    require(tag in RECORDS, f"it holds a {tag!r}, which this release does not know")
    module, _, name = RECORDS[tag][0].rpartition(".")
    return getattr(import_module(f"evoensemble.{module}"), name)


def fitted_names(estimator_name: str) -> list[str]:
    method, task = _kind_of(estimator_name)
    names = _FITTED[method]
    return (names.replace("classes_", "_target _spread") if task == "regression" else names).split()


def _kind_of(estimator_name: str) -> tuple[str, str]:
    """Its method and its task."""
    known = estimator_name in OWN_ESTIMATORS
    require(known, f"it holds a {estimator_name!r}, which this release does not know")
    kinds = {name: kind for kind, name in ESTIMATOR_NAMES.items()}
    return kinds.get(estimator_name, ("classic", "classification"))


def fitted_attributes(model: Model) -> dict[str, Any]:
    schema, combiner, members = model.schema, model.combiner, model.members
    values: dict[str, Any] = {"classes_": model.target.classes, "_summary": model.summary}
    values |= {"n_features_in_": len(schema.columns), "_roles": model.roles}
    values |= {"skipped_": model.skipped, "diversity_": model.diversity, "_front": model.front}
    values |= {"_target": model.target, "_spread": model.spread}
    values |= {f"_{name}": own for name in _IF_ANY if (own := getattr(model, name)) is not None}
    if schema.named:
        values["feature_names_in_"] = np.array(schema.columns, object)
    if model.formula is not None:
        values |= {"_schema": schema, "_names": schema.columns}
        values |= {"formula_": combiner, "_predictors": model.predictors}
    elif isinstance(combiner, VoteRule):
        names, predictors, families = zip(*members, strict=True) if members else ((), (), ())
        committee = Committee(predictors, families, names, combiner)
        values |= {"_schema": schema, "_committee": committee}
    else:
        values |= {"model_": members[0].predictor, "schema_": schema, "declared_classes_": combiner}
    return {name: values[name] for name in fitted_names(model.estimator_name) if name in values}


def model_from(estimator_name: str, fitted: Mapping[str, Any]) -> Model:
    """The reverse of `fitted_attributes`."""
    method, task = _kind_of(estimator_name)
    if method == "classic":
        return lone_learner(estimator_name, fitted)
    target = fitted["_target"] if task == "regression" else Target(fitted["classes_"])
    require(isinstance(target, Target | NumericTarget) and target.task == task, "bad target")
    summary = fitted["_summary"]
    rest: Any = {name: fitted.get(f"_{name}") for name in ("spread", *_IF_ANY)}
    if method == "blend":
        names = ScoreSchema(fitted["_names"], "feature_names_in_" in fitted)
        return Model(names, target, (), fitted["formula_"], summary, **rest)
    schema, facts = fitted["_schema"], (summary, fitted["_roles"], fitted.get("skipped_", {}))
    require(isinstance(schema, Schema), "the schema has the wrong type")
    if method == "fusion":
        members = tuple(Member(*pair) for pair in fitted["_predictors"].items())
        return Model(schema, target, members, fitted["formula_"], *facts, **rest)
    stored = fitted["_committee"]
    require(isinstance(stored, Committee), "the members have the wrong type")
    members = tuple(map(Member, stored.variants, stored.members, stored.learners))
    return Model(
        schema, target, members, stored.rule, *facts, fitted["diversity_"], fitted["_front"], **rest
    )


def check_fitted(estimator_name: str, fitted: Mapping[str, Any]) -> None:
    """Refuse attributes that do not make a sound model of this kind."""
    known = fitted_names(estimator_name)
    for name in fitted:
        is_users = name.endswith("_") and not name.endswith("__")
        require(name in known or is_users, f"{name!r} is not a fitted attribute")
    needed = set(known) - {"n_features_in_", "feature_names_in_", "skipped_"}
    needed -= {f"_{name}" for name in _IF_ANY}
    require(needed <= fitted.keys(), "a fitted attribute is missing")
    model = model_from(estimator_name, fitted)
    require(model.method == _kind_of(estimator_name)[0], "its combiner has the wrong type")
    check_model(model)
