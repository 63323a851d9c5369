"""Each method's options, under the names of the estimators' parameters, and their checks."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state

from evoensemble._errors import InputError, listing
from evoensemble._progress import Progress
from evoensemble.crossfit._cores import worker_count
from evoensemble.data._dataset import Dataset
from evoensemble.data._given_scores import GivenScores
from evoensemble.data._numeric_target import AnyTarget
from evoensemble.data._splits import is_random
from evoensemble.metrics._metric import (
    ACCURACY,
    LOG_LOSS,
    RMSE,
    Metric,
    check_direction,
    cost_metric,
    resolve_metric,
)
from evoensemble.metrics._numeric import require_domain
from evoensemble.search.fusion._settings import Settings, preset_settings


@dataclass(frozen=True)
class Options:
    """As the user gave them. Each is checked where it is first used."""

    preset: str = "default"
    cv: Any = None
    time_limit: Any = None
    class_weight: Any = None
    cost_matrix: Any = None
    n_jobs: int | None = None
    random_state: Any = None

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{f.name: settings[f.name] for f in fields(cls) if f.name in settings})

    @property
    def weighing(self) -> dict[str, Any]:
        return {"class_weight": self.class_weight, "cost_matrix": self.cost_matrix}

    def draw_seed(self) -> int:
        state = self.random_state
        if state is None or isinstance(state, np.random.RandomState):
            return int(check_random_state(state).randint(2**31 - 1))
        if isinstance(state, np.random.Generator):
            return int(state.integers(2**31 - 1))
        return whole_number("random_state", state, 0) % 2**32


@dataclass(frozen=True)
class BlendOptions(Options):
    metric: Any = None
    max_learners: int | None = None
    population_size: int | None = None
    generations: int | None = None

    def settings(self, given: Dataset | GivenScores, progress: Progress) -> Settings:
        """The preset's, with these options in their place."""
        rows, costs = given if isinstance(given, Dataset) else given.scores, given.costs
        seed, preset = self.draw_seed(), preset_settings(self.preset, has_table=rows is given)
        metric = default_metric(rows.target, costs, as_published=preset.as_published)
        if self.metric is not None:
            weighted, numeric = rows.weights is not None, rows.target.numeric
            metric = resolve_metric(self.metric, weighted=weighted, numeric=numeric)
            require_domain(metric.name, rows.y)
        if callable(self.metric):
            check_direction(metric, rows.y, rows.weights, rows.target.n_outputs)
        least = {"max_learners": 1, "population_size": 2, "generations": 0}
        own: dict[str, Any] = {
            name: whole_number(name, getattr(self, name), least[name])
            for name in least
            if getattr(self, name) is not None
        }
        own |= {"n_threads": worker_count(self.n_jobs), "progress": progress}
        own["random_folds"] = not preset.as_published and is_random(self.cv)
        own["class_weights"] = given.target.class_weights
        return replace(preset, metric=metric, costs=costs, seed=seed, **own)


@dataclass(frozen=True)
class FusionOptions(BlendOptions):
    estimators: Any = None
    max_latency: Any = None
    prefit: bool = False
    memory: Any = None
    features: Any = "auto"
    text: Any = None
    monotone: Any = None
    sample_rows: Any = None

    def checked_features(self) -> Any:
        """The published presets and fitted estimators take the columns as they are."""
        value = "none" if self.features is None else self.features
        listed = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
        if not listed and not (isinstance(value, str) and value in ("auto", "none")):
            raise InputError(
                f'features must be "auto", "none" or a list of formulas, not {value!r}'
            )
        if not (self.prefit or str(self.preset).startswith("paper")):
            return value
        if listed and value:
            raise InputError("features cannot be added with prefit, or under a paper preset")
        return "none"

    def text_columns(self) -> Any:
        """For `Schema.infer`. A text's score is a feature, so without those there is none."""
        if self.checked_features() != "none":
            return () if self.text is None else self.text
        if self.text:
            raise InputError("text is read as a feature, and this fit makes none")
        return None

    @property
    def pool(self) -> Any:
        if self.preset == "glass" and (self.prefit or self.estimators is not None):
            raise InputError('the preset "glass" is one model of its own, so it takes no others')
        return self.preset.partition("-")[0] if self.estimators is None else self.estimators

    def checked_latency(self) -> float | None:
        if (value := self.max_latency) is None:
            return None
        if not _is_number(value) or not float(value) > 0:
            raise InputError(f"max_latency must be a positive number of ms, not {value!r}")
        return float(value) if np.isfinite(float(value)) else None


class BaggingSettings(NamedTuple):
    n_bags: int
    size_weight: float
    folds: int
    as_published: bool


_BAGGING_PRESETS = {
    "default": BaggingSettings(100, 0.001, 5, as_published=False),
    "paper": BaggingSettings(10, 0.01, 10, as_published=True),
}


@dataclass(frozen=True)
class BaggingOptions(Options):
    estimators: Any = None
    n_bags: int | None = None
    size_weight: Any = None
    monotone: Any = None
    memory: Any = None

    def settings(self) -> BaggingSettings:
        """The preset's, with these options in their place."""
        if not isinstance(self.preset, str) or self.preset not in _BAGGING_PRESETS:
            choices = listing(_BAGGING_PRESETS)
            raise InputError(f"bagging has no preset {self.preset!r}; choose {choices}")
        settings, weight = _BAGGING_PRESETS[self.preset], self.size_weight
        if self.n_bags is not None:
            settings = settings._replace(n_bags=whole_number("n_bags", self.n_bags, 1))
        if weight is None:
            return settings
        if not _is_number(weight) or not 0 <= weight <= 1:
            raise InputError(f"size_weight must be a number from 0 to 1, not {weight!r}")
        return settings._replace(size_weight=float(weight))


def default_metric(target: AnyTarget, costs: np.ndarray | None, *, as_published: bool) -> Metric:
    if target.numeric:
        return RMSE
    if costs is not None:
        return cost_metric(costs)
    return ACCURACY if as_published else LOG_LOSS


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
