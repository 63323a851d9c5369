"""A column of free text as the score of a linear model on its n-grams."""

import numpy as np
from scipy import optimize, sparse

from evoensemble.features._frozen import TextScore
from evoensemble.features._ngrams import N_BUCKETS, alphabet_of, hashed_ngrams, letter_table
from evoensemble.features._objective import Folds, Objective

_MOST_NGRAMS = 40_000
_MOST_CHARACTERS = 20_000_000  # over all the rows that it is fitted on
_PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
_N_FOLDS, _STEPS = 5, 25


def fit_text(texts: np.ndarray, objective: Objective, folds: Folds) -> tuple[TextScore, np.ndarray]:
    """The frozen model, and the rows' scores from models of the other or the earlier folds."""
    share = _MOST_CHARACTERS / max(sum(map(len, texts)), 1)
    used = np.flatnonzero(np.random.default_rng(0).random(len(texts)) < share)
    alphabet = alphabet_of(texts[used])
    buckets, rarities, X = _vectors(texts[used], alphabet)
    coarse, taught = folds.coarse(_N_FOLDS), objective.take(used)
    start = np.vstack([np.zeros((len(buckets), len(objective.mean))), objective.baseline()])
    scores, models, penalty = np.tile(start[-1], (len(texts), 1)), [], None
    for fold in np.unique(coarse)[::-1]:
        held = coarse[used] == fold
        train = coarse[used] < fold if folds.ordered else ~held
        if not train.any() or not len(buckets):
            continue
        known = X[train], taught.take(train)
        if penalty is None:
            penalty = _best_penalty(*known, X[held], taught.take(held), start)
        models.append(_fit(*known, penalty, start))
        scores[used[held]] = X[held] @ models[-1][:-1] + models[-1][-1]
    # The mean of the folds' models costs no further fit. In time order, the latest knows the most.
    values = np.mean((models[:1] if folds.ordered else models) or [start], axis=0)
    frozen = TextScore(alphabet, buckets, rarities, values.astype(np.float16).astype(np.float32))
    if len(unused := np.setdiff1d(np.arange(len(texts)), used)):
        scores[unused] = frozen.look_up(texts[unused])
    return frozen, scores


def _vectors(
    texts: np.ndarray, alphabet: np.ndarray
) -> tuple[np.ndarray, np.ndarray, sparse.csr_matrix]:
    """The n-grams that two texts or more have, how rare each is, and the texts as rows."""
    found, starts = hashed_ngrams(texts.tolist(), letter_table(alphabet))
    counts = np.bincount(found, minlength=N_BUCKETS)
    repeated = np.flatnonzero(counts > 1)
    buckets = np.sort(repeated[np.argsort(-counts[repeated], kind="stable")[:_MOST_NGRAMS]])
    rarities = (1 + np.log(len(texts) / counts[buckets])).astype(np.float16).astype(np.float32)
    X = sparse.csr_matrix((np.ones(len(found), np.float32), found, starts), (len(texts), N_BUCKETS))
    X = X[:, buckets]
    X.data *= rarities[X.indices]
    X.data /= np.sqrt(X.power(2) @ np.ones(X.shape[1], np.float32)).repeat(np.diff(X.indptr))
    return buckets.astype(np.int32), rarities, X


def _best_penalty(
    X: sparse.csr_matrix,
    known: Objective,
    X_held: sparse.csr_matrix,
    held: Objective,
    at: np.ndarray,
) -> float:
    best, least = _PENALTIES[0], np.inf
    for penalty in _PENALTIES:
        at = _fit(X, known, penalty, at, _STEPS // 2)
        if not (loss := held.losses(X_held @ at[:-1] + at[-1]).sum()) < least:
            break
        best, least = penalty, loss
    return best


def _fit(
    X: sparse.csr_matrix,
    objective: Objective,
    penalty: float,
    start: np.ndarray,
    steps: int = _STEPS,
) -> np.ndarray:
    """Ridge-penalised weights, and the bias as their last row."""
    centre = np.asarray(X.mean(axis=0, dtype=np.float64)).ravel()
    # With centred rows and a bias on their scale, the problem is far better conditioned.
    scale = 0.1

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = (values := flat.reshape(start.shape))[:-1], values[-1]
        raw = X @ weights.astype(np.float32) + (scale * bias - centre @ weights)
        residuals = objective.derivatives(raw)[0]
        total = residuals.sum(axis=0)
        slopes = penalty * weights - X.T @ residuals.astype(np.float32) + np.outer(centre, total)
        loss = objective.losses(raw).sum() + penalty * np.sum(weights**2) / 2
        return float(loss), np.vstack([slopes, -scale * total]).ravel()

    first = np.vstack([start[:-1], (start[-1] + centre @ start[:-1]) / scale]).ravel()
    options = {"maxiter": steps, "maxcor": 5, "ftol": 1e-5}
    found = optimize.minimize(
        loss_and_gradient, first, jac=True, method="L-BFGS-B", options=options
    )
    values = found.x.reshape(start.shape)
    return np.vstack([values[:-1], scale * values[-1] - centre @ values[:-1]])
