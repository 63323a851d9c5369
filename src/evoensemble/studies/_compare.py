"""Comparing methods on a user's own tables."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
import pandas as pd

from evoensemble._errors import InputError, blamed_on, listing
from evoensemble.data._numeric_target import AnyTarget
from evoensemble.data._task import is_regression
from evoensemble.learners._pools import named_entries, resolve_pool
from evoensemble.learners._user import unfitted_copy
from evoensemble.metrics._metric import RMSE, resolve_metric
from evoensemble.metrics._numeric import require_domain
from evoensemble.search.fusion._settings import PRESETS
from evoensemble.studies._bags import BAGGING_METHODS
from evoensemble.studies._compare_report import method_tests, report
from evoensemble.studies._ledger import METHOD
from evoensemble.studies._plain_fusers import LEARNER, PLAIN_FUSERS
from evoensemble.studies._rivals import RIVALS, rivals_for
from evoensemble.studies._runner import Workplace, open_ledger, run_methods
from evoensemble.studies._table import StudyTable
from evoensemble.studies._trial import Method, Protocol, measures_for
from evoensemble.training._options import default_metric, whole_number

# "best" evolves a pool of its own, so it cannot fuse the scores that the methods share.
_SEARCHES = tuple(name for name in PRESETS if name != "best")
METHODS = (*_SEARCHES, *PLAIN_FUSERS, *RIVALS, *BAGGING_METHODS)
USUAL_METHODS = ("default", "paper", *PLAIN_FUSERS, *RIVALS, *BAGGING_METHODS)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. Printing it gives the report.

    Attributes
    ----------
    results : DataFrame
        A row for each data set, run and method.
    tests : DataFrame
        For each data set, measure and method: the first method's mean figure less this one's, with
        the p-values of the paired t-test and of the corrected resampled t-test.
    """

    results: pd.DataFrame
    tests: pd.DataFrame
    _text: str

    def __repr__(self) -> str:
        return self._text


def compare(
    data: Any,
    y: Any = None,
    *,
    groups: Any = None,
    methods: Sequence[Any] | None = None,
    pool: str = "default",
    metric: str | None = None,
    task: str | None = None,
    n_runs: int = 10,
    test_size: float = 0.3,
    output: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Comparison:
    """Score several methods on the same repeated splits, and test the differences.

    Parameters
    ----------
    data : table, path, list of paths, or dict
        A table goes with `y`. A dict names its data sets, each a path, (X, y) or (X, y, groups).
    y : array of shape (n_samples,), optional
        The labels or numbers of a table.
    groups : array of shape (n_samples,), optional
        Rows of one group stay on one side of every split. Without groups, classes are stratified.
    methods : list, optional
        Names, such as "default", "stacking" or "random-forest", and (name, estimator) pairs of
        your own. The first is tested against each of the others.
    pool : str, default="default"
        The learners whose scores are computed once a split, and shared by every fuser.
    metric : str, optional
        What the searches aim at and the report tests: "accuracy", "macro_f1", "roc_auc" or
        "log_loss", or for a number "rmse", "mae", "r2", "rmsle", "mape" or "poisson_deviance".
        By default each preset keeps its own aim, and the report tests accuracy or RMSE.
    task : {"classification", "regression"}, optional
        Of all the data sets. By default the metric implies it, or else a target is classes
        wherever it can be.
    n_runs : int, default=10
        The number of splits of each data set.
    test_size : float, default=0.3
        The share of the rows that each split holds out.
    output : path, optional
        A folder for results.csv and the report. A second call computes only what it lacks.
    n_jobs : int, optional
        None means one core, unless `joblib.parallel_config` says otherwise, and -1 all.
        Only the times depend on it.
    random_state : int, default=0
        Seeds the splits, the learners and the searches.

    Returns
    -------
    Comparison
        With the frames `results` and `tests`. Print it for the report.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import compare
    >>> X, y = load_wine(return_X_y=True)
    >>> comparison = compare(X, y, methods=["average", "best-single"], pool="fast", n_runs=2)
    >>> comparison.results["method"].tolist()
    ['average', 'best-single', 'average', 'best-single']
    """
    folder = None if output is None else Path(output)
    return run_comparison(
        _datasets(data, y, groups),
        Workplace(folder, None if folder is None else folder / "scores", n_jobs),
        methods=methods,
        pool=pool,
        metric=metric,
        task=task,
        n_runs=n_runs,
        test_size=test_size,
        seed=random_state,
        python=True,
    )


def run_comparison(
    datasets: Sequence[StudyTable],
    place: Workplace,
    *,
    methods: Sequence[Any] | None,
    pool: str,
    metric: str | None,
    n_runs: int,
    test_size: float,
    seed: int,
    task: str | None = None,
    python: bool = False,
) -> Comparison:
    """With `python`, messages spell an option as a keyword and not as a flag."""
    if not isinstance(test_size, Real) or not 0 < test_size < 1:
        raise InputError(f"test_size must lie between 0 and 1, not {test_size!r}")
    if not isinstance(pool, str):
        raise InputError("pool must be a pool's name; give your own estimators as methods")
    measures = measures_for(numeric := _are_numeric(datasets, task, metric, python))
    if (
        metric is not None
        and (metric := resolve_metric(metric, numeric=numeric).name) not in measures
    ):
        raise InputError(f"a comparison's metric is one of {listing(measures, 6)}")
    if numeric:
        fitted_for = resolve_metric(metric or RMSE.name, numeric=True).fitted_by
        datasets = [replace(each, fitted_for=fitted_for) for each in datasets]
    targets = [_checked_target(each, metric) for each in datasets]
    n_runs, seed = whole_number("n_runs", n_runs, 1), whole_number("random_state", seed, 0)
    entries = _entries(
        _for_task(USUAL_METHODS, numeric) if methods is None else methods, targets[0]
    )
    own = {name: entry for name, entry in entries if not isinstance(entry, str)}
    wanted = [
        Method(name) if name in own else _method(name, pool, metric, targets) for name, _ in entries
    ]
    protocol = Protocol(float(test_size), seed, own_estimators=own)
    facts = {"pool": pool, "metric": metric or "each preset's own"}
    facts |= {METHOD + name: _digest(estimator) for name, estimator in own.items()}
    ledger = open_ledger("compare", datasets, protocol, place, facts)
    results = run_methods(ledger, dict.fromkeys(datasets, wanted), n_runs, protocol, place)
    tests = method_tests(results, measures, protocol.test_size)
    document = report(results, tests, metric or measures[0], protocol.test_size)
    if place.folder is not None:
        document.write(place.folder)
    return Comparison(results, tests, document.text())


def _are_numeric(datasets: Sequence[StudyTable], task: Any, metric: Any, python: bool) -> bool:
    names = {
        is_regression(each.labels, task, metric, python=python): each.name for each in datasets
    }
    if len(names) > 1:
        option = 'task="regression"' if python else "--task regression"
        raise InputError(
            f"the target of {names[True]!r} is a number, but that of {names[False]!r} is taken as "
            f"classes; compare them apart, or pass {option}"
        )
    return True in names


def _checked_target(dataset: StudyTable, metric: str | None) -> AnyTarget:
    with blamed_on(dataset.name):
        require_domain(metric or "", dataset.y)
        return dataset.target_of(np.arange(len(dataset.y)))


def _datasets(data: Any, y: Any, groups: Any) -> list[StudyTable]:
    if y is not None:
        return [StudyTable.of("data", data, y, groups)]
    if groups is not None:
        raise InputError("groups go with a table and y; in a dict, give (X, y, groups)")
    if isinstance(data, Mapping) and data:
        return [_named(str(name), source) for name, source in data.items()]
    paths = data if isinstance(data, list | tuple) else [data]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("compare needs a table and y, one or more paths, or a dict of data sets")
    return [StudyTable.read(Path(path)) for path in paths]


def _named(name: str, source: Any) -> StudyTable:
    if isinstance(source, str | os.PathLike):
        return StudyTable.read(Path(source), name)
    if not isinstance(source, tuple | list) or len(source) not in (2, 3):
        raise InputError(f"data set {name!r} must be a path, (X, y) or (X, y, groups)")
    return StudyTable.of(name, *source)


def _entries(methods: Any, target: AnyTarget) -> list[tuple[str, Any]]:
    methods = [methods] if isinstance(methods, str) else methods
    try:
        entries = named_entries(methods)
    except InputError as error:
        raise InputError(str(error).replace("estimators", "methods")) from None
    for name, entry in entries:
        if isinstance(entry, str) and entry != name:
            raise InputError(f"the method {entry!r} cannot be renamed {name!r}")
        if not isinstance(entry, str):
            if name in _for_task(METHODS, target.numeric) or name != " ".join(name.split()):
                raise InputError(f"{name!r} cannot name a method of your own; choose another name")
            resolve_pool([(name, entry)], target=target)  # refuses an estimator of another task
    return entries


def _for_task(methods: Sequence[str], numeric: bool) -> list[str]:
    """Each task has its own rivals, which take the same places."""
    rivals = dict(zip(RIVALS, rivals_for(numeric), strict=True))
    return [rivals.get(name, name) for name in methods]


def _method(name: str, pool: str, metric: str | None, targets: Sequence[AnyTarget]) -> Method:
    numeric = targets[0].numeric
    alone = (
        LEARNER + each.name for target in targets for each in resolve_pool(pool, target=target)
    )
    if name not in (*(known := _for_task(METHODS, numeric)), *alone):
        raise InputError(
            f"unknown method {name!r} for {targets[0].task}; choose from {', '.join(known)}, or "
            f"{LEARNER}NAME for one learner of the pool"
        )
    if name in rivals_for(numeric) or name in BAGGING_METHODS:
        return Method(name)
    if name not in PRESETS and name != "best-single":
        return Method(name, "", pool)
    guarded = name in PRESETS and PRESETS[name].method == "guarded"
    return Method(
        name, metric or default_metric(targets[0], None, as_published=not guarded).name, pool
    )


def _digest(estimator: Any) -> str:
    try:
        return str(joblib.hash(unfitted_copy(estimator)))[:12]
    except PicklingError:  # it holds a lambda, say
        return " ".join(repr(estimator).split())
