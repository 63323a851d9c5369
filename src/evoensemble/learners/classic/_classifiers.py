"""The ten classic learners as scikit-learn classifiers."""

import numpy as np
from sklearn.utils import Tags

from evoensemble.learners.classic._base import (
    ClassicClassifier,
    HasLeaves,
    HasRules,
    UnweightedClassifier,
)

RandomState = int | np.random.RandomState | None


class NaiveBayes(ClassicClassifier):
    """Naive Bayes for numeric and categorical columns, as Weka's `NaiveBayes`.

    Categories get Laplace's estimate. Numbers are rounded to their column's resolution and get
    a normal distribution for each class. Missing values are skipped.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import NaiveBayes
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = NaiveBayes().fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "NaiveBayes"


class RBFNetwork(UnweightedClassifier):
    """A normalised Gaussian basis network: k-means in each class, then logistic regression.

    Parameters
    ----------
    n_clusters : int, default=2
        Basis functions for each class.
    random_state : int, RandomState or None, default=None
        Picks the rows that k-means starts from.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import RBFNetwork
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = RBFNetwork(random_state=0).fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "RBFNetwork"

    def __init__(self, *, n_clusters: int = 2, random_state: RandomState = None) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state


class SMO(ClassicClassifier):
    """Linear support vector machines, one for each pair of classes, as Weka's `SMO`.

    Missing values are filled and columns scaled to [0, 1]. The probabilities are shares of the
    pairs' votes, and are not calibrated.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin violation, times the row's weight.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import SMO
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = SMO().fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "SMO"

    def __init__(self, *, C: float = 1.0) -> None:
        self.C = C


class C45(HasLeaves):
    """Quinlan's C4.5 release 8, as Weka's `J48`.

    Parameters
    ----------
    confidence : float in (0, 0.5], default=0.25
        Smaller values prune more.
    min_samples_leaf : float, default=2
        The weight that at least two branches of each test must have.

    Attributes
    ----------
    n_leaves_ : int
        Leaves that no training row reaches are counted too.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import C45
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = C45().fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "C45"

    def __init__(self, *, confidence: float = 0.25, min_samples_leaf: float = 2) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf


class DecisionStump(HasLeaves):
    """The one test of least entropy, with branches for yes, no and missing.

    Attributes
    ----------
    n_leaves_ : int
        3, or 1 if no column can be tested.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import DecisionStump
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = DecisionStump().fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "DecisionStump"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class REPTree(HasLeaves):
    """An information-gain tree with reduced-error pruning, as Weka's `REPTree`.

    Parameters
    ----------
    min_samples_leaf : float, default=2
        The weight that at least two branches of each test must have.
    n_folds : int, default=3
        One row in this many is held out for pruning.
    random_state : int, RandomState or None, default=None
        Picks the held-out rows.

    Attributes
    ----------
    n_leaves_ : int
        Leaves that no training row reaches are counted too.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import REPTree
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = REPTree(random_state=0).fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "REPTree"

    def __init__(
        self, *, min_samples_leaf: float = 2, n_folds: int = 3, random_state: RandomState = None
    ) -> None:
        self.min_samples_leaf = min_samples_leaf
        self.n_folds = n_folds
        self.random_state = random_state


class IBk(ClassicClassifier):
    """Nearest neighbours for numeric and categorical columns with missing values.

    Numbers are scaled by their training range, and unequal categories are 1 apart.

    Parameters
    ----------
    n_neighbors : int, default=1
        Rows that tie with the last neighbour vote too.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import IBk
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = IBk().fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "IBk"

    def __init__(self, *, n_neighbors: int = 1) -> None:
        self.n_neighbors = n_neighbors


class OneR(HasRules, UnweightedClassifier):
    """Holte's 1R: a class for each value or interval of the single best column.

    Parameters
    ----------
    min_bucket_size : int, default=6
        The rows of its majority class that an interval needs before it can end.

    Attributes
    ----------
    n_rules_ : int
        The rule for missing values is counted too.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import OneR
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = OneR().fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "OneR"

    def __init__(self, *, min_bucket_size: int = 6) -> None:
        self.min_bucket_size = min_bucket_size

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class PART(HasRules):
    """Frank and Witten's rule list, each rule the heaviest leaf of a partial C4.5 tree.

    Parameters
    ----------
    confidence : float in (0, 0.5], default=0.25
        Smaller values give shorter rules.
    min_samples_leaf : float, default=2
        The weight that at least two branches of each test must have.

    Attributes
    ----------
    n_rules_ : int
        The final, unconditional rule is counted too.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import PART
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = PART().fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "PART"

    def __init__(self, *, confidence: float = 0.25, min_samples_leaf: float = 2) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf


class DecisionTable(HasRules):
    """Kohavi's decision table, over the columns that give the best leave-one-out accuracy.

    Parameters
    ----------
    skip_first_row : bool, default=False
        Do not count the first training row of each cell. This reproduces Weka, and makes the
        table depend on the order of the rows.

    Attributes
    ----------
    n_rules_ : int
        The number of cells.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from evoensemble.learners import DecisionTable
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = DecisionTable().fit(X, y)
    >>> model.predict(X.iloc[[0, 60]]).tolist()
    [0, 1]
    """

    _algorithm = "DecisionTable"

    def __init__(self, *, skip_first_row: bool = False) -> None:
        self.skip_first_row = skip_first_row
