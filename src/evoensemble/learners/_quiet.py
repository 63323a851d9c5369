"""Silencing scikit-learn's solvers, on threads that may outlive their fit."""

from contextlib import AbstractContextManager

from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from evoensemble._compat import OLD_SOLVER_OPTIONS
from evoensemble._warning_filters import ignoring

SOLVER_WARNINGS = (
    ConvergenceWarning,
    LinAlgWarning,
    "The number of unique classes is greater",
    OLD_SOLVER_OPTIONS,
)


def quiet_solvers() -> AbstractContextManager[None]:
    """Iterations are capped on purpose, and a user could do nothing about these warnings."""
    return ignoring(*SOLVER_WARNINGS)
