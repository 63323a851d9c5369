"""Bagging in which a genetic algorithm chooses the learners."""

from dataclasses import replace
from typing import Any, Self

import pandas as pd

from evoensemble.estimators._base import TableEnsemble
from evoensemble.estimators._tasks import ClassifyingEnsemble, RegressingEnsemble
from evoensemble.inspection._facts import composition, front
from evoensemble.partitioned._table import require_in_memory


class HeterogeneousBagging(TableEnsemble):
    """What the classifier and the regressor share."""

    _method = "bagging"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit every learner to every bag once, and evolve an ensemble from their stored votes.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Numbers, categories, dates and gaps need no preparation.
        y : array of shape (n_samples,)
            The labels: text, whole numbers or booleans. For a regressor, numbers.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts, in the fits and in the scores.
        groups : array of shape (n_samples,), optional
            Rows of one group stay on one side of every split.

        Returns
        -------
        self
            Fitted. After one Ctrl-C it is fitted with what had finished, before
            KeyboardInterrupt is raised.
        """
        from evoensemble.data._dataset import Dataset
        from evoensemble.training._bagging import fit_bagging
        from evoensemble.training._options import BaggingOptions

        require_in_memory(X, y, "bagging")
        with self._fitting() as (budget, progress):
            options = self._options(BaggingOptions)
            dataset = Dataset.from_arrays(
                X, y, sample_weight, groups, numeric=self._numeric, **options.weighing
            )
            self._hold(fit_bagging(dataset, options, budget, progress))
        return self

    @property
    def members_(self) -> list[str]:
        """A learner's name for each kept bag."""
        return [member.family for member in self._fitted_model().members]

    @property
    def composition_(self) -> pd.DataFrame:
        """The bags of each learner and variant, and their share of the vote."""
        return composition(self._fitted_model())

    @property
    def front_(self) -> pd.DataFrame:
        """For several size weights, the mean size found and its error on held-out rows."""
        return front(self._fitted_model())

    @property
    def diversity_(self) -> dict[str, float]:
        """Measures of how differently the members err, on rows outside their bags."""
        return self._fitted_model().diversity

    @diversity_.setter
    def diversity_(self, diversity: dict[str, float]) -> None:
        self._model = replace(self._fitted_model(), diversity=diversity)


class HeterogeneousBaggingClassifier(ClassifyingEnsemble, HeterogeneousBagging):
    """Bagging with different learners on different bags, chosen by a genetic algorithm.

    Parameters
    ----------
    estimators : str or list of (name, estimator), optional
        A pool's name, or your own classifiers. By default the ten classic learners, to which the
        default preset adds variants of five.
    preset : {"default", "paper"}, default="default"
        "default" evolves how many bags each learner gets, and calibrates their mean probability.
        "paper" is Coelho and Nascimento's (2010): a learner or none for each bag, and a majority
        vote in which a tie goes to the commoner class, then to the first in `classes_`.
    n_bags : int, optional
        The most members. By default 100, or 10 for "paper".
    size_weight : float from 0 to 1, optional
        The weight of size against error in the fitness. By default 0.001, or 0.01 for "paper".
    cv : int, splitter or list of splits, optional
        By default out-of-bag scores, or 5 folds if there are groups; 10 folds for "paper".
    time_limit : float, optional
        Seconds. Learners that would overrun it are abandoned, so the result may vary.
    class_weight : "balanced" or dict, optional
        Multiplies the row weights.
    cost_matrix : array of shape (n_classes, n_classes), optional
        The cost of predicting the column's class when the truth is the row's.
    monotone : dict, optional
        1 under each column of numbers with which the second of two classes may only grow likelier,
        or -1 for less likely. Learners that cannot promise that are left out; see `skipped_`.
    memory : str, Path or joblib.Memory, optional
        A folder that keeps finished fits, so that a later or interrupted run repeats none.
    n_jobs : int, optional
        None means one core, unless `joblib.parallel_config` says otherwise, and -1 all. The model
        does not depend on it.
    random_state : int, RandomState or Generator, optional
        The same seed gives the same model, unless a time limit cuts the fit short.

    Attributes
    ----------
    members_ : list of str
        A learner's name for each kept bag.
    composition_ : DataFrame
        The bags of each learner and variant, and their share of the vote.
    front_ : DataFrame
        For several size weights, the mean size found and its error on held-out rows.
    diversity_ : dict of str to float
        Six measures of how differently the members err, on rows outside their bags.
    estimate_ : dict of str to float
        Each metric, on rows that the search did not see.
    estimate_se_ : dict of str to float
        The standard error of each.
    leaderboard_ : DataFrame
        This model, plain rivals and each learner, all scored on those rows.
    history_ : DataFrame
        A row for each generation. Its fitness was optimised, so it is no estimate of quality.
    note_ : str
        What the search found, in a sentence.
    skipped_ : dict of str to str
        Why each learner that gave no scores was left out.
    thresholds_ : DataFrame
        For two classes, what each threshold flags on held-out rows; see `set_threshold`.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    .. [1] Coelho and Nascimento, "On the evolutionary design of heterogeneous Bagging models",
       2010.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import HeterogeneousBaggingClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = HeterogeneousBaggingClassifier("classic", n_bags=12, random_state=0).fit(X, y)
    >>> 0 < len(model.members_) <= 12
    True
    >>> model.predict(X[:2]).tolist()
    [0, 0]
    """

    def __init__(
        self,
        estimators: Any = None,
        *,
        preset: str = "default",
        n_bags: int | None = None,
        size_weight: float | None = None,
        cv: Any = None,
        time_limit: float | None = None,
        class_weight: Any = None,
        cost_matrix: Any = None,
        monotone: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.preset = preset
        self.n_bags = n_bags
        self.size_weight = size_weight
        self.cv = cv
        self.time_limit = time_limit
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.monotone = monotone
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state


class HeterogeneousBaggingRegressor(RegressingEnsemble, HeterogeneousBagging):
    """Bagging with different regressors on different bags, chosen by a genetic algorithm.

    Parameters
    ----------
    estimators : str or list of (name, estimator), optional
        A pool's name, or your own regressors. By default three kinds of tree, quick boosting, a
        linear and an additive model, neighbours and a kernel machine.
    preset : {"default", "paper"}, default="default"
        "default" evolves how many bags each learner gets, and weighs their means. "paper" is
        Coelho and Nascimento's (2010) search, a learner or none for each bag, with a plain mean.
    n_bags : int, optional
        The most members. By default 100, or 10 for "paper".
    size_weight : float from 0 to 1, optional
        The weight of size against error in the fitness. By default 0.001, or 0.01 for "paper".
    cv : int, splitter or list of splits, optional
        By default out-of-bag scores, or 5 folds if there are groups; 10 folds for "paper".
    time_limit : float, optional
        Seconds. Learners that would overrun it are abandoned, so the result may vary.
    monotone : dict, optional
        1 under each column of numbers with which the prediction may only rise,
        or -1 for fall. Learners that cannot promise that are left out; see `skipped_`.
    memory : str, Path or joblib.Memory, optional
        A folder that keeps finished fits, so that a later or interrupted run repeats none.
    n_jobs : int, optional
        None means one core, unless `joblib.parallel_config` says otherwise, and -1 all. The model
        does not depend on it.
    random_state : int, RandomState or Generator, optional
        The same seed gives the same model, unless a time limit cuts the fit short.

    Attributes
    ----------
    members_ : list of str
        A learner's name for each kept bag.
    composition_ : DataFrame
        The bags of each learner and variant, and their share of the vote.
    front_ : DataFrame
        For several size weights, the mean size found and its RMSE on held-out rows.
    diversity_ : dict of str to float
        The members' `error_correlation` and `ambiguity`, on rows outside their bags.
    estimate_ : dict of str to float
        Each metric, on rows that the search did not see.
    estimate_se_ : dict of str to float
        The standard error of each.
    leaderboard_ : DataFrame
        This model, plain rivals and each learner, all scored on those rows.
    history_ : DataFrame
        A row for each generation. Its fitness was optimised, so it is no estimate of quality.
    note_ : str
        What the search found, in a sentence.
    skipped_ : dict of str to str
        Why each learner that gave no scores was left out.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    .. [1] Coelho and Nascimento, "On the evolutionary design of heterogeneous Bagging models",
       2010.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from evoensemble import HeterogeneousBaggingRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = HeterogeneousBaggingRegressor(["tree", "linear"], n_bags=12, random_state=0)
    >>> 0 < len(model.fit(X, y).members_) <= 12
    True
    >>> model.estimate_["r2"] > 0.4
    True
    """

    def __init__(
        self,
        estimators: Any = None,
        *,
        preset: str = "default",
        n_bags: int | None = None,
        size_weight: float | None = None,
        cv: Any = None,
        time_limit: float | None = None,
        monotone: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.preset = preset
        self.n_bags = n_bags
        self.size_weight = size_weight
        self.cv = cv
        self.time_limit = time_limit
        self.monotone = monotone
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
