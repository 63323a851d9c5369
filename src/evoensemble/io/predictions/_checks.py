"""Refusing columns that are not the scores that they are taken for."""

import numpy as np

from evoensemble._errors import InputError, listing, notify
from evoensemble.io.predictions._model_columns import ModelColumns
from evoensemble.io.predictions._sheets import Sheet

_ROWS_TO_JUDGE = 30


def check_filled(sheet: Sheet, model: ModelColumns, scores: np.ndarray) -> None:
    """A row of zeros among probabilities is one that a loop over folds never reached."""
    empty = ~scores.any(axis=0)
    if empty.any() and not empty.all() and np.allclose(scores.sum(axis=0)[~empty], 1, atol=0.02):
        raise sheet.fault(
            int(empty.argmax()),
            f"{listing(model.columns)} are all zero, while other rows add up to 1",
        )


def check_alike(
    sheet: Sheet, model: ModelColumns, test: np.ndarray, path: str, known: np.ndarray
) -> None:
    """Compare a model's test scores with its out-of-fold ones, which are in `path`."""
    if of_classes := len(known) > 1:
        _check_kind(sheet, model, test, path, known)
    if test.shape[1] < _ROWS_TO_JUDGE:
        return
    where = f"{sheet.name}: {listing(model.columns)}"
    spread, known_spread = _spread(test), _spread(known)
    if not np.ptp(test, axis=1).any() and np.ptp(known, axis=1).any():
        raise InputError(f"{where} is the same in every row, unlike {path}; is it a template?")
    if of_classes and (test == test.round()).all() and np.mean(known == known.round()) < 0.5:
        raise InputError(f"{where} holds labels, but {path} holds scores")
    if not known_spread / 3 <= spread <= known_spread * 3:
        notify(f"{where} varies by {spread:.2g}, but by {known_spread:.2g} in {path}; check it")


def _spread(scores: np.ndarray) -> float:
    return max(float(row.std(dtype=np.float64)) for row in scores)


def _check_kind(
    sheet: Sheet, model: ModelColumns, test: np.ndarray, path: str, known: np.ndarray
) -> None:
    """Refuse probabilities for a formula that learnt from margins, and the reverse."""
    test, known = (
        each[model.side or 0][None] if len(model.columns) == 1 else each for each in (test, known)
    )
    test_out, known_out = ((np.abs(each - 0.5) > 0.6).any(axis=0) for each in (test, known))
    if test_out.any() and known.min() >= 0 and known.max() <= 1:
        raise sheet.fault(
            int(test_out.argmax()),
            f"{listing(model.columns)} holds margins or percentages, but {path} holds "
            "probabilities",
        )
    if test.min() >= 0 and test.max() <= 1 and (1 - known_out.mean()) ** len(test_out) < 1e-6:
        raise InputError(
            f"{sheet.name}: {listing(model.columns)} holds probabilities, but {path} holds margins "
            "or percentages"
        )
