"""Fit a pool of learners, then evolve a formula over their out-of-fold scores."""

from typing import Any, Self

import numpy as np
import pandas as pd

from evoensemble._progress import progress_bars
from evoensemble.data._score_set import ScoreSet
from evoensemble.estimators._base import FormulaEnsemble, TableEnsemble
from evoensemble.estimators._tasks import ClassifyingEnsemble, RegressingEnsemble
from evoensemble.inspection._facts import evolved_learners, made_features
from evoensemble.partitioned._table import fits_in_partitions, require_in_memory


class GPEnsemble(FormulaEnsemble, TableEnsemble):
    """What the classifier and the regressor share."""

    _method = "fusion"
    _scores: ScoreSet | None = None
    features: Any = "auto"  # for pickles from before these settings
    text: Any = None
    sample_rows: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the pool out of fold, evolve a formula, and refit the learners that it uses.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Numbers, categories, dates and gaps need no preparation. A folder of Parquet files or
            a Dask frame may be larger than memory. The other arguments then name its columns, or
            are Dask series beside it.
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
        from evoensemble.partitioned._fit import fit_table
        from evoensemble.training._fusion import fit_fusion
        from evoensemble.training._options import FusionOptions

        with self._fitting() as (budget, progress):
            options = self._options(FusionOptions)
            if fits_in_partitions(X, y):
                model, self._scores = fit_table(
                    (X, y, sample_weight, groups), options, budget, progress, numeric=self._numeric
                )
                self._hold(model)
                return self
            reading = {"tidy": not options.prefit, "text": options.text_columns()}
            dataset = Dataset.from_arrays(
                X, y, sample_weight, groups, **reading, numeric=self._numeric, **options.weighing
            )
            model, self._scores = fit_fusion(dataset, options, budget, progress)
            self._hold(model)
        return self

    def choose(
        self, point: int | str, X: Any = None, y: Any = None, sample_weight: Any = None
    ) -> Self:
        """Become another point of `menu_`, with no new search.

        `formula_`, `estimate_`, `note_` and the rest then describe that point. Learners that the
        model lacks are fitted, with the seeds of the first fit, and those left unused are dropped.

        Parameters
        ----------
        point : int or "glass"
            A label of `menu_`'s index, from 1; or the glass box, wherever it stands.
        X : as for `fit`, optional
            The training rows, which are needed if the point has new learners. Other rows with the
            same columns and classes are accepted, with a warning.
        y : array of shape (n_samples,), optional
            Their labels.
        sample_weight : array of shape (n_samples,), optional
            Their weights, if `fit` had any.

        Returns
        -------
        self
        """
        from evoensemble.training._choosing import choose
        from evoensemble.training._options import FusionOptions

        require_in_memory(X, y, "choose")
        options = self._options(FusionOptions)
        with progress_bars() as progress:
            self._hold(choose(self._fitted_model(), point, options, X, y, sample_weight, progress))
        return self

    @property
    def features_(self) -> pd.DataFrame:
        """The features that the learners read, best first."""
        return made_features(self._fitted_model())

    @property
    def evolved_(self) -> dict[str, dict[str, Any]]:
        """The kind, settings and any subset of columns of each learner that "best" evolved."""
        return evolved_learners(self._fitted_model())

    @property
    def oof_scores_(self) -> dict[str, np.ndarray]:
        """Each learner's out-of-fold scores."""
        if (scores := self._scores) is None:
            raise AttributeError("oof_scores_ exists after fit; files and refit do not keep it")
        masked = np.where(scores.scored, scores.in_own_units(), np.nan)
        return {
            name: values[0] if self._numeric else values.T
            for name, values in zip(scores.names, masked, strict=True)
        }


class GPEnsembleClassifier(ClassifyingEnsemble, GPEnsemble):
    """A short, readable formula over the scores of different classifiers.

    Parameters
    ----------
    estimators : str or list of (name, estimator), optional
        A pool's name ("default", "fast", "paper", "classic", "homogeneous:rf", ...) or your own
        classifiers. By default, the pool that goes with the preset.
    preset : str, default="default"
        "default", "fast", "best", or "paper" and its variants "paper-add", "paper-average" (each
        of the three also with "-top5") and "paper-single". "best" also evolves the pool.
        "glass" fits one additive model, which `report.glass_box` prints whole.
    features : "auto", "none" or list of str, default="auto"
        Evolve features from the columns, and keep those that help on held-out rows; make none;
        or compute these formulas, such as "debt / income". The paper's presets make none.
    text : list of str, optional
        Columns to read as free text, besides those that look like it.
    metric : str or callable, optional
        "log_loss", "accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "mcc", "brier",
        "average_precision", or a function of (class indices, probabilities) for which higher is
        better. By default log-loss; accuracy for the paper's presets; the mean cost if there is
        a cost matrix.
    cv : int, splitter or list of splits, optional
        By default 5 stratified folds, or the paper's 10; the preset's own pool is raced on the
        first, and a very large table gets only as many as it needs. A number of folds keeps
        groups whole.
    time_limit : float, optional
        Seconds. Learners that would overrun it are abandoned, so the result may vary.
    max_learners : int, optional
        The most learners that the formula may use.
    max_latency : float, optional
        The most milliseconds that those learners may take together for one row, as worked out
        from their sizes. It rules out your own estimators, whose cost is unknown.
    population_size : int, optional
        The formulas in each generation, in place of the preset's number.
    generations : int, optional
        The most generations, in place of the preset's number. With 0, the default is a blend.
    class_weight : "balanced" or dict, optional
        Multiplies the row weights.
    cost_matrix : array of shape (n_classes, n_classes), optional
        The cost of predicting the column's class when the truth is the row's.
    prefit : bool, default=False
        Whether `estimators` are fitted already. `fit` then takes rows that they have not seen.
    monotone : dict, optional
        1 under each column of numbers with which the second of two classes may only grow likelier,
        or -1 for less likely. Learners that cannot promise that are left out; see `skipped_`.
    sample_rows : int, optional
        For a folder or a Dask frame: the rows that the search runs on. By default 200,000, or
        fewer of more than 50 columns.
    memory : str, Path or joblib.Memory, optional
        A folder that keeps finished fits, so that a later or interrupted run repeats none.
    n_jobs : int, optional
        None means one core, unless `joblib.parallel_config` says otherwise, and -1 all. The model
        does not depend on it.
    random_state : int, RandomState or Generator, optional
        The same seed gives the same model, unless a time limit cuts the fit short.

    Attributes
    ----------
    formula_ : Formula
        Everything between the learners' scores and the probabilities.
    features_ : DataFrame
        The features that the learners read, best first: each `feature` in the columns' names,
        and its `gain`. It has no rows if none is kept.
    menu_ : DataFrame
        Formulas that trade score against size and cost; see `choose`.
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
    evolved_ : dict
        The kind, settings and any subset of columns of each learner that "best" evolved.
    oof_scores_ : dict of str to ndarray of shape (n_samples, n_classes)
        Each learner's out-of-fold scores; NaN for rows that no split scored. Model files do not
        keep them.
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

    See Also
    --------
    FormulaFusion : The same search, over scores that you already have.

    References
    ----------
    .. [1] Acosta-Mendoza, Morales-Reyes, Escalante and Gago-Alonso, "Learning to assemble
       classifiers via genetic programming", 2014.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from evoensemble import GPEnsembleClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleClassifier(["logit", "knn"], random_state=0).fit(X, y)
    >>> model.formula_.expression.startswith("softmax(")
    True
    >>> model.estimate_["accuracy"] > 0.95
    True
    >>> model.predict(X[:2]).tolist()
    [0, 0]
    """

    def __init__(
        self,
        estimators: Any = None,
        *,
        preset: str = "default",
        features: Any = "auto",
        text: Any = None,
        metric: Any = None,
        cv: Any = None,
        time_limit: float | None = None,
        max_learners: int | None = None,
        max_latency: float | None = None,
        population_size: int | None = None,
        generations: int | None = None,
        class_weight: Any = None,
        cost_matrix: Any = None,
        prefit: bool = False,
        monotone: Any = None,
        sample_rows: int | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.preset = preset
        self.features = features
        self.text = text
        self.metric = metric
        self.cv = cv
        self.time_limit = time_limit
        self.max_learners = max_learners
        self.max_latency = max_latency
        self.population_size = population_size
        self.generations = generations
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.prefit = prefit
        self.monotone = monotone
        self.sample_rows = sample_rows
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state


class GPEnsembleRegressor(RegressingEnsemble, GPEnsemble):
    """A short, readable formula over the predictions of different regressors.

    Parameters
    ----------
    estimators : str or list of (name, estimator), optional
        A pool's name ("default", "fast", "best") or your own regressors. By default, the pool that
        goes with the preset, with learners that suit the target's shape and the metric.
    preset : str, default="default"
        "default", "fast", "best", or "paper" and its variants "paper-add", "paper-average" (each
        of the three also with "-top5") and "paper-single". "best" also evolves the pool.
        "glass" fits one additive model, which `report.glass_box` prints whole.
    features : "auto", "none" or list of str, default="auto"
        Evolve features from the columns, and keep those that help on held-out rows; make none;
        or compute these formulas, such as "debt / income". The paper's presets make none.
    text : list of str, optional
        Columns to read as free text, besides those that look like it.
    metric : str or callable, optional
        "rmse" (the default), "mae", "r2", "rmsle", "mape", "poisson_deviance", or a function of
        (true, predicted) for which higher is better. The formula is fitted for it.
    cv : int, splitter or list of splits, optional
        By default 5 shuffled folds, or the paper's 10; the preset's own pool is raced on the
        first, and a very large table gets only as many as it needs. A number of folds keeps
        groups whole.
    time_limit : float, optional
        Seconds. Learners that would overrun it are abandoned, so the result may vary.
    max_learners : int, optional
        The most learners that the formula may use.
    max_latency : float, optional
        The most milliseconds that those learners may take together for one row, as worked out
        from their sizes. It rules out your own estimators, whose cost is unknown.
    population_size : int, optional
        The formulas in each generation, in place of the preset's number.
    generations : int, optional
        The most generations, in place of the preset's number. With 0, the default is a blend.
    prefit : bool, default=False
        Whether `estimators` are fitted already. `fit` then takes rows that they have not seen.
    monotone : dict, optional
        1 under each column of numbers with which the prediction may only rise,
        or -1 for fall. Learners that cannot promise that are left out; see `skipped_`.
    sample_rows : int, optional
        For a folder or a Dask frame: the rows that the search runs on. By default 200,000, or
        fewer of more than 50 columns.
    memory : str, Path or joblib.Memory, optional
        A folder that keeps finished fits, so that a later or interrupted run repeats none.
    n_jobs : int, optional
        None means one core, unless `joblib.parallel_config` says otherwise, and -1 all. The model
        does not depend on it.
    random_state : int, RandomState or Generator, optional
        The same seed gives the same model, unless a time limit cuts the fit short.

    Attributes
    ----------
    formula_ : Formula
        Everything between the learners' predictions and the model's, in the target's own units.
    features_ : DataFrame
        The features that the learners read, best first: each `feature` in the columns' names,
        and its `gain`. It has no rows if none is kept.
    menu_ : DataFrame
        Formulas that trade score against size and cost; see `choose`.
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
    evolved_ : dict
        The kind, settings and any subset of columns of each learner that "best" evolved.
    oof_scores_ : dict of str to ndarray of shape (n_samples,)
        Each learner's out-of-fold predictions; NaN for rows that no split scored. Model files do
        not keep them.
    skipped_ : dict of str to str
        Why each learner that gave no scores was left out.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    See Also
    --------
    FormulaFusionRegressor : The same search, over scores that you already have.

    References
    ----------
    .. [1] Acosta-Mendoza, Morales-Reyes, Escalante and Gago-Alonso, "Learning to assemble
       classifiers via genetic programming", 2014.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from evoensemble import GPEnsembleRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = GPEnsembleRegressor(["linear", "knn"], random_state=0).fit(X, y)
    >>> model.estimate_["r2"] > 0.4
    True
    >>> model.predict_interval(X[:3], coverage=0.9).shape
    (3, 2)
    """

    def __init__(
        self,
        estimators: Any = None,
        *,
        preset: str = "default",
        features: Any = "auto",
        text: Any = None,
        metric: Any = None,
        cv: Any = None,
        time_limit: float | None = None,
        max_learners: int | None = None,
        max_latency: float | None = None,
        population_size: int | None = None,
        generations: int | None = None,
        prefit: bool = False,
        monotone: Any = None,
        sample_rows: int | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.preset = preset
        self.features = features
        self.text = text
        self.metric = metric
        self.cv = cv
        self.time_limit = time_limit
        self.max_learners = max_learners
        self.max_latency = max_latency
        self.population_size = population_size
        self.generations = generations
        self.prefit = prefit
        self.monotone = monotone
        self.sample_rows = sample_rows
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
