"""Evolve a formula over scores that were made elsewhere."""

from typing import Any, Self

from sklearn.utils import Tags

from evoensemble.estimators._base import FormulaEnsemble
from evoensemble.estimators._tasks import ClassifyingEnsemble, RegressingEnsemble


class ScoreBlend(FormulaEnsemble):
    """What the classifier and the regressor share."""

    _method = "blend"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the formula. The scores must come from models that did not see these rows.

        Parameters
        ----------
        X : mapping, frame or array
            Each learner's name, and its probabilities or margins of shape (n_samples, n_classes)
            with the classes in sorted order; for two classes, (n_samples,) scores the second. An
            array of shape (n_samples, n_learners, n_classes) works too, and for two classes a
            frame or array with one column a learner. An array's learners are named m0, m1, ...
            A regressor takes one number a row from each learner, in any of these forms.
        y : array of shape (n_samples,)
            The labels: text, whole numbers or booleans. For a regressor, numbers.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts, in the search and in the scores.
        groups : array of shape (n_samples,), optional
            Rows of one group stay on one side of every split.

        Returns
        -------
        self
            Fitted. After one Ctrl-C it is fitted with what had finished, before
            KeyboardInterrupt is raised.
        """
        from evoensemble.data._given_scores import GivenScores
        from evoensemble.training._fusion import fit_blend
        from evoensemble.training._options import BlendOptions

        with self._fitting() as (budget, progress):
            options = self._options(BlendOptions)
            given = GivenScores.from_arrays(
                X, y, sample_weight, groups, numeric=self._numeric, **options.weighing
            )
            self._hold(fit_blend(given, options, budget, progress))
        return self

    def choose(self, point: int) -> Self:
        """Become another point of `menu_`, with no new search.

        Parameters
        ----------
        point : int
            A label of `menu_`'s index, from 1.

        Returns
        -------
        self
        """
        self._hold(self._fitted_model().at_point(point, {}))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class FormulaFusion(ClassifyingEnsemble, ScoreBlend):
    """A short, readable formula over out-of-fold scores that you already have.

    Parameters
    ----------
    preset : str, default="default"
        "default", "fast", "best", or "paper" and its variants "paper-add", "paper-average" (each
        of the three also with "-top5") and "paper-single".
    metric : str or callable, optional
        "log_loss", "accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "mcc", "brier",
        "average_precision", or a function of (class indices, probabilities) for which higher is
        better. By default log-loss; accuracy for the paper's presets; the mean cost if there is
        a cost matrix.
    max_learners : int, optional
        The most learners that the formula may use.
    population_size : int, optional
        The formulas in each generation, in place of the preset's number.
    generations : int, optional
        The most generations, in place of the preset's number. With 0, the default is a blend.
    cv : int, splitter or list of splits, optional
        The folds that the guard and the estimate move whole; rows that it never tests are not
        used. By default, ten stratified folds that keep groups whole.
    class_weight : "balanced" or dict, optional
        Multiplies the row weights.
    cost_matrix : array of shape (n_classes, n_classes), optional
        The cost of predicting the column's class when the truth is the row's.
    time_limit : float, optional
        Seconds for the search and its estimate, which are cut short, so the result may vary.
    n_jobs : int, optional
        Threads for the search. The formula does not depend on it.
    random_state : int, RandomState or Generator, optional
        The same seed gives the same model, unless a time limit cuts the fit short.

    Attributes
    ----------
    formula_ : Formula
        Everything between the learners' scores and the probabilities.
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
    thresholds_ : DataFrame
        For two classes, what each threshold flags on held-out rows; see `set_threshold`.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of learners.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were the columns of a frame.

    See Also
    --------
    GPEnsembleClassifier : Fits the learners too.

    Examples
    --------
    >>> import numpy as np
    >>> from evoensemble import FormulaFusion
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=400)
    >>> scores = {"good": 2 * y - 1 + rng.normal(size=400), "noise": rng.normal(size=400)}
    >>> blend = FormulaFusion(random_state=0).fit(scores, y)
    >>> blend.formula_.learners
    ('good',)
    >>> blend.predict({"good": [-2.0, 2.0]}).tolist()
    [0, 1]
    """

    def __init__(
        self,
        *,
        preset: str = "default",
        metric: Any = None,
        max_learners: int | None = None,
        population_size: int | None = None,
        generations: int | None = None,
        cv: Any = None,
        class_weight: Any = None,
        cost_matrix: Any = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.preset = preset
        self.metric = metric
        self.max_learners = max_learners
        self.population_size = population_size
        self.generations = generations
        self.cv = cv
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The tag describes two-dimensional input, which has room for two classes only.
        tags.classifier_tags.multi_class = False
        return tags


class FormulaFusionRegressor(RegressingEnsemble, ScoreBlend):
    """A short, readable formula over out-of-fold predictions of a number that you already have.

    Parameters
    ----------
    preset : str, default="default"
        "default", "fast", "best", or "paper" and its variants "paper-add", "paper-average" (each
        of the three also with "-top5") and "paper-single".
    metric : str or callable, optional
        "rmse" (the default), "mae", "r2", "rmsle", "mape", "poisson_deviance", or a function of
        (true, predicted) for which higher is better. The formula is fitted for it.
    max_learners : int, optional
        The most learners that the formula may use.
    population_size : int, optional
        The formulas in each generation, in place of the preset's number.
    generations : int, optional
        The most generations, in place of the preset's number. With 0, the default is a blend.
    cv : int, splitter or list of splits, optional
        The folds that the guard and the estimate move whole; rows that it never tests are not
        used. By default, ten shuffled folds that keep groups whole.
    time_limit : float, optional
        Seconds for the search and its estimate, which are cut short, so the result may vary.
    n_jobs : int, optional
        Threads for the search. The formula does not depend on it.
    random_state : int, RandomState or Generator, optional
        The same seed gives the same model, unless a time limit cuts the fit short.

    Attributes
    ----------
    formula_ : Formula
        Everything between the learners' predictions and the blend's, in the target's own units.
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
    n_features_in_ : int
        The number of learners.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were the columns of a frame.

    See Also
    --------
    GPEnsembleRegressor : Fits the learners too.

    Examples
    --------
    >>> import numpy as np
    >>> from evoensemble import FormulaFusionRegressor
    >>> rng = np.random.default_rng(0)
    >>> y = rng.normal(size=400)
    >>> scores = {"good": y + rng.normal(0, 0.1, size=400), "noise": rng.normal(size=400)}
    >>> blend = FormulaFusionRegressor(random_state=0).fit(scores, y)
    >>> blend.formula_.learners
    ('good',)
    >>> blend.predict({"good": [-2.0, 2.0]}).round().tolist()
    [-2.0, 2.0]
    """

    def __init__(
        self,
        *,
        preset: str = "default",
        metric: Any = None,
        max_learners: int | None = None,
        population_size: int | None = None,
        generations: int | None = None,
        cv: Any = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.preset = preset
        self.metric = metric
        self.max_learners = max_learners
        self.population_size = population_size
        self.generations = generations
        self.cv = cv
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
