"""Metrics by name, users' own metrics, and the predictions that they score."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from evoensemble._errors import InputError, notify
from evoensemble.metrics import _confusion
from evoensemble.metrics._numeric import ROW_LOSSES

_LEAST_OF_A_CLASS = 5  # in a fold that is scored alone
_PROBABILITY_FLOOR = 1e-15
_ROUNDING = 2  # rows of a class by which stratified folds may differ


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a model said about some rows, beside the truth.

    For a numeric target, `y` and `chosen` are float64 numbers, and the one column holds `chosen`.
    """

    y: np.ndarray  # int32 class indices
    weights: np.ndarray  # float64
    probabilities: np.ndarray  # float64, (rows, classes)
    chosen: np.ndarray  # int64 class indices; not always the most probable
    fold_sizes: tuple[int, ...] = ()  # if the rows were joined from several folds

    @staticmethod
    def of_numbers(y: np.ndarray, weights: np.ndarray, predicted: np.ndarray) -> "Predictions":
        return Predictions(y, weights, predicted[:, None], predicted)

    @property
    def numeric(self) -> bool:
        return self.y.dtype.kind == "f"

    @staticmethod
    def joined(pieces: Sequence["Predictions"]) -> "Predictions":
        columns = [(piece.y, piece.weights, piece.probabilities, piece.chosen) for piece in pieces]
        y, weights, probabilities, chosen = map(np.concatenate, zip(*columns, strict=True))
        return Predictions(y, weights, probabilities, chosen, tuple(len(each.y) for each in pieces))

    @cached_property
    def unlike_folds(self) -> list["Predictions"]:
        """The folds, if they differ in their class shares and each can be scored alone.

        Each one's model leans away from the classes that were held out. A metric of all the rows
        together would read those leanings as skill, or as the lack of it.
        """
        spans = pairwise(np.cumsum([0, *self.fold_sizes]))
        folds = [self.take(slice(start, end)) for start, end in spans]
        if len(folds) < 2 or self.numeric:
            return []
        counts = np.array([np.bincount(each.y, minlength=self.y.max() + 1) for each in folds])
        counts = counts[:, counts.any(axis=0)]
        unlike = np.ptp(counts, axis=0).max() > _ROUNDING
        return folds if unlike and counts.min() >= _LEAST_OF_A_CLASS else []

    def take(self, rows: slice | np.ndarray) -> "Predictions":
        return Predictions(
            self.y[rows], self.weights[rows], self.probabilities[rows], self.chosen[rows]
        )

    def confusion(self) -> np.ndarray:
        n_classes = self.probabilities.shape[1]
        cells = self.y.astype(np.intp) * n_classes + self.chosen
        return np.bincount(cells, self.weights, n_classes**2).reshape(n_classes, n_classes)


@dataclass(frozen=True, eq=False)
class Metric:
    """A way to score predictions, with the shortcuts that searches can take for it."""

    name: str
    sign: int  # 1 if higher is better, else -1
    of_predictions: Callable[[Predictions], float] | None = None
    of_confusions: Callable[[np.ndarray], np.ndarray] | None = None
    of_rows: Callable[[Predictions], np.ndarray] | None = None  # the metric is their weighted mean
    # Given each row's block and their number: the metric with each block left out in turn.
    without_blocks: Callable[[Predictions, np.ndarray, int], np.ndarray] | None = None
    root: bool = False  # whether it is the square root of that mean
    fitted_by: str = "log_loss"  # the metric whose loss a search minimises for it

    @property
    def numeric(self) -> bool:
        return self.fitted_by != "log_loss"

    @property
    def loss(self) -> "Metric":
        return ALL_METRICS[self.fitted_by]

    def value(self, predictions: Predictions) -> float:
        if self.of_rows is not None:
            mean = float(np.average(self.of_rows(predictions), weights=predictions.weights))
            return float(np.sqrt(mean)) if self.root else mean
        if folds := predictions.unlike_folds:
            values, weights = map(self.value, folds), [each.weights.sum() for each in folds]
            return float(np.average(list(values), weights=weights))
        if self.of_confusions is not None:
            return float(self.of_confusions(predictions.confusion()))
        assert self.of_predictions is not None
        return self.of_predictions(predictions)

    def merit(self, predictions: Predictions) -> float:
        """The value, turned so that higher is better; the worst possible where it is undefined."""
        value = self.value(predictions)
        return -np.inf if np.isnan(value) else self.sign * value


def _roc_auc(predictions: Predictions) -> float:
    return float(_roc_areas(predictions, np.zeros(len(predictions.y), np.intp), [1])[0])


def _roc_auc_without(predictions: Predictions, blocks: np.ndarray, n_blocks: int) -> np.ndarray:
    return _roc_areas(predictions, blocks, range(n_blocks))


def _roc_areas(predictions: Predictions, blocks: np.ndarray, left_out: Sequence[int]) -> np.ndarray:
    """The weighted share of pairs ranked rightly, ties counting half, without each block in turn.

    For more than two classes, the mean of one against the rest over the classes present.
    """
    n_classes = predictions.probabilities.shape[1]
    classes = [1] if n_classes == 2 else range(n_classes)
    areas = np.full((len(classes), len(left_out)), np.nan)
    for own, k in zip(areas, classes, strict=True):
        order = np.argsort(predictions.probabilities[:, k])
        is_positive = predictions.y[order] == k
        yes, no = order[is_positive], order[~is_positive]
        scores, others = predictions.probabilities[yes, k], predictions.probabilities[no, k]
        under, up_to = others.searchsorted(scores, "left"), others.searchsorted(scores, "right")
        sides = [(predictions.weights[rows], blocks[rows]) for rows in (yes, no)]
        for place, block in enumerate(left_out):
            positives, negatives = (weights * (among != block) for weights, among in sides)
            below = np.append(0, negatives.cumsum())
            if (total := positives.sum()) > 0 and below[-1] > 0:
                shares = (below[under] + below[up_to]) / (2 * below[-1])
                own[place] = (positives * shares).sum() / total
    return _mean_of_defined(areas)


def _average_precision(predictions: Predictions) -> float:
    return float(_average_precisions(predictions, np.zeros(len(predictions.y), np.intp), [1])[0])


def _average_precision_without(
    predictions: Predictions, blocks: np.ndarray, n_blocks: int
) -> np.ndarray:
    return _average_precisions(predictions, blocks, range(n_blocks))


def _average_precisions(
    predictions: Predictions, blocks: np.ndarray, left_out: Sequence[int]
) -> np.ndarray:
    """Of the second class, or the mean of each against the rest; without each block in turn."""
    n_classes, areas = predictions.probabilities.shape[1], []
    for k in [1] if n_classes == 2 else range(n_classes):
        order = np.argsort(-predictions.probabilities[:, k])
        ends = np.flatnonzero(np.diff(predictions.probabilities[order, k], append=-np.inf))
        weights, positive, own = (
            predictions.weights[order],
            predictions.y[order] == k,
            blocks[order],
        )
        for kept in (weights * (own != block) for block in left_out):
            hits, flagged = np.cumsum(kept * positive)[ends], np.cumsum(kept)[ends]
            area = np.diff(hits, prepend=0) @ (hits / flagged.clip(1e-300))
            areas.append(area / hits[-1] if hits[-1] else np.nan)
    return _mean_of_defined(np.reshape(areas, (-1, len(left_out))))


def _mean_of_defined(areas: Any) -> np.ndarray:
    counts = np.isfinite(areas).sum(axis=0)
    return np.nansum(areas, axis=0) / np.where(counts, counts, np.nan)


def _log_losses(predictions: Predictions) -> np.ndarray:
    true = predictions.probabilities[np.arange(len(predictions.y)), predictions.y]
    return -np.log(np.maximum(true, _PROBABILITY_FLOOR, dtype=np.float64))


def _brier_losses(predictions: Predictions) -> np.ndarray:
    """Squared error summed over the classes; halved for two classes, as scikit-learn does."""
    errors = predictions.probabilities.astype(np.float64)
    errors[np.arange(len(errors)), predictions.y] -= 1
    return np.einsum("nk,nk->n", errors, errors) * (0.5 if errors.shape[1] == 2 else 1.0)


def _hits(predictions: Predictions) -> np.ndarray:
    return (predictions.y == predictions.chosen).astype(np.float64)


def _row_costs(costs: np.ndarray, predictions: Predictions) -> np.ndarray:
    return costs[predictions.y, predictions.chosen]


def _row_losses(name: str, predictions: Predictions) -> np.ndarray:
    return ROW_LOSSES[name](predictions.y, predictions.chosen)


def _r2(predictions: Predictions) -> float:
    y, weights = predictions.y, predictions.weights
    spread = weights @ (y - np.average(y, weights=weights)) ** 2 if weights.any() else 0
    return float(1 - weights @ (y - predictions.chosen) ** 2 / spread) if spread else np.nan


def _numeric(name: str, *, root: bool = False) -> Metric:
    return Metric(name, -1, of_rows=partial(_row_losses, name), root=root, fitted_by=name)


LOG_LOSS = Metric("log_loss", -1, of_rows=_log_losses)
ACCURACY = Metric("accuracy", 1, of_confusions=_confusion.accuracy, of_rows=_hits)
METRICS = {
    metric.name: metric
    for metric in (
        LOG_LOSS,
        ACCURACY,
        Metric("balanced_accuracy", 1, of_confusions=_confusion.balanced_accuracy),
        Metric("macro_f1", 1, of_confusions=_confusion.macro_f1),
        Metric("roc_auc", 1, of_predictions=_roc_auc, without_blocks=_roc_auc_without),
        Metric("mcc", 1, of_confusions=_confusion.matthews),
        Metric("brier", -1, of_rows=_brier_losses),
        Metric(
            "average_precision",
            1,
            of_predictions=_average_precision,
            without_blocks=_average_precision_without,
        ),
    )
}
RMSE = _numeric("rmse", root=True)
NUMERIC_METRICS = {
    metric.name: metric
    for metric in (
        RMSE,
        _numeric("mae"),
        Metric("r2", 1, of_predictions=_r2, fitted_by="rmse"),
        _numeric("rmsle", root=True),
        _numeric("mape"),
        _numeric("poisson_deviance"),
    )
}
ALL_METRICS = METRICS | NUMERIC_METRICS
_OTHER_SPELLINGS = {
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "r2_score": "r2",
    "root_mean_squared_log_error": "rmsle",
    "mean_absolute_percentage_error": "mape",
    "mean_poisson_deviance": "poisson_deviance",
    "poisson": "poisson_deviance",
    "logloss": "log_loss",
    "f1_macro": "macro_f1",
    "auc": "roc_auc",
    "pr_auc": "average_precision",
    "average_precision_score": "average_precision",
    "roc_auc_ovr": "roc_auc",
    "matthews_corrcoef": "mcc",
    "brier_score": "brier",
}


def cost_metric(costs: np.ndarray) -> Metric:
    of_confusions = partial(_confusion.mean_cost, costs)
    return Metric("cost", -1, of_confusions=of_confusions, of_rows=partial(_row_costs, costs))


def metrics_for(numeric: bool) -> dict[str, Metric]:
    return NUMERIC_METRICS if numeric else METRICS


def headline_metrics(numeric: bool) -> tuple[str, ...]:
    """Those that tables show beside the chosen one; the first is for a newcomer."""
    return ("r2", "rmse", "mae") if numeric else ("accuracy", "log_loss")


def metric_named(text: Any) -> Metric | None:
    """Of either task, in our spelling or scikit-learn's."""
    name = str(text).strip().lower().replace("-", "_").replace(" ", "_").removeprefix("neg_")
    return ALL_METRICS.get(_OTHER_SPELLINGS.get(name, name))


def resolve_metric(metric: Any, *, weighted: bool = False, numeric: bool = False) -> Metric:
    if callable(metric):
        return _users_metric(metric, weighted, numeric)
    found, choices = metric_named(metric), ", ".join(metrics_for(numeric))
    if found is None:
        raise InputError(f"Unknown metric {metric!r}. Choose from {choices}.")
    if found.numeric != numeric:
        task = "regression" if found.numeric else "classification"
        raise InputError(f"The metric {metric!r} is for {task}. Choose from {choices}.")
    return found


def _users_metric(function: Callable[..., float], weighted: bool, numeric: bool) -> Metric:
    try:
        takes_weights = weighted and "sample_weight" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # some compiled functions have no signature
        takes_weights = False
    if weighted and not takes_weights:
        notify("The metric has no `sample_weight` parameter, so it sees every row as equal.")

    def call(predictions: Predictions) -> float:
        options = {"sample_weight": predictions.weights.copy()} if takes_weights else {}
        said = predictions.chosen if numeric else predictions.probabilities
        result = function(predictions.y.copy(), said.copy(), **options)
        if np.ndim(result) or np.asarray(result).dtype.kind not in "biuf":
            raise InputError(f"The metric must return one number, not {type(result).__name__}.")
        return float(result)

    return Metric("custom", 1, of_predictions=call, fitted_by="rmse" if numeric else "log_loss")


def check_direction(
    metric: Metric, y: np.ndarray, weights: np.ndarray | None, n_classes: int
) -> None:
    """Try a user's metric before any fit, on confident answers, right and wrong."""
    weights = np.ones(len(y)) if weights is None else weights
    try:
        right, wrong = (metric.value(each) for each in _right_and_wrong(y, weights, n_classes))
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        arguments = "class indices, probabilities with a column for each class"
        raise InputError(
            f"The metric must take ({'true, predicted' if metric.numeric else arguments}), "
            f"or be one of {', '.join(metrics_for(metric.numeric))}. It failed with: {error}"
        ) from error
    if right < wrong:
        raise InputError(
            "The metric rates wrong answers higher, but higher must be better. Negate it."
        )


def _right_and_wrong(y: np.ndarray, weights: np.ndarray, n_classes: int) -> Iterator[Predictions]:
    if n_classes == 1:
        for said in (y, y.min() + y.max() - y):
            yield Predictions.of_numbers(y, weights, said + 0.1 * (y.mean() - said))
        return
    for chosen in (y.astype(np.int64), (y.astype(np.int64) + 1) % n_classes):
        probabilities = np.full((len(y), n_classes), 0.1 / n_classes)
        probabilities[np.arange(len(y)), chosen] += 0.9
        yield Predictions(y, weights, probabilities, chosen)
