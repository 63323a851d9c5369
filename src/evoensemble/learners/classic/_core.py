"""The ten learners without pandas or scikit-learn, for callers that fit thousands of bags.

`CLASSIC[name](prepare(features, y, n_classes), bag, seed)` fits the rows that `bag` lists, as
if they were repeated, and returns a record. Importing this module registers every such record.
"""

from collections.abc import Callable

import numpy as np

from evoensemble.learners._protocol import Predictor
from evoensemble.learners.classic._c45 import fit_c45
from evoensemble.learners.classic._data import Prepared, prepare
from evoensemble.learners.classic._decision_table import fit_decision_table
from evoensemble.learners.classic._ibk import fit_ibk
from evoensemble.learners.classic._naive_bayes import fit_naive_bayes
from evoensemble.learners.classic._one_r import fit_one_r
from evoensemble.learners.classic._part import fit_part
from evoensemble.learners.classic._rbf_network import fit_rbf_network
from evoensemble.learners.classic._rep_tree import fit_rep_tree
from evoensemble.learners.classic._smo import fit_smo
from evoensemble.learners.classic._stump import fit_stump
from evoensemble.learners.classic._text import Names, Readable

__all__ = ["CLASSIC", "UNWEIGHTED", "Fit", "Names", "Prepared", "Readable", "prepare"]

Fit = Callable[[Prepared, np.ndarray, int], Predictor]

CLASSIC: dict[str, Fit] = {
    "NaiveBayes": fit_naive_bayes,
    "RBFNetwork": fit_rbf_network,
    "SMO": fit_smo,
    "C45": fit_c45,
    "DecisionStump": fit_stump,
    "REPTree": fit_rep_tree,
    "IBk": fit_ibk,
    "OneR": fit_one_r,
    "PART": fit_part,
    "DecisionTable": fit_decision_table,
}

# These leave out rows of weight 0, and count all other rows equally.
UNWEIGHTED = frozenset({"RBFNetwork", "OneR"})
