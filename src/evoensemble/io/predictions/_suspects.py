"""Signs that scores made elsewhere are not what they are said to be."""

from collections.abc import Mapping

import numpy as np

from evoensemble._errors import listing, notify
from evoensemble.data._score_set import ScoreSet
from evoensemble.io.predictions._model_columns import correlation

_FAR_FEWER = 3  # times fewer mistakes than the next model
_PERFECT = 0.005  # of the mistakes that chance would make
_ENOUGH_TO_ERR = 50
_CLEARLY = 3  # standard errors


def warn_of_suspects(scores: ScoreSet, sources: Mapping[str, str]) -> None:
    """`sources` describes each model that came from a file; the others are known to be sound."""
    if not scores.scored.all():
        scores = scores.take(np.flatnonzero(scores.scored))
    if not sources or not len(scores):
        return
    if scores.numeric_target is not None:
        _warn_of_numbers(scores, sources)
        return
    codes = range(len(scores.classes))
    members = {code: member for code in codes if (member := scores.y == code).any()}
    mistakes = np.array(
        [sum(_mistakes(each[code], members[code]) for code in members) for each in scores.scores]
    )
    chance = sum(member.sum() * (1 - member.mean()) for member in members.values())
    ranked = np.argsort(mistakes, kind="stable")
    n_suspects = _n_too_good(mistakes[ranked], chance)
    for index in ranked[:n_suspects]:
        if (name := scores.names[index]) in sources:
            notify(
                f"{sources[name]} looks in-sample: it ranks {mistakes[index]:,.0f} rows wrongly, "
                f"against {mistakes[ranked[n_suspects]]:,.0f} for "
                f"{scores.names[ranked[n_suspects]]!r}. If its model saw these rows, the formula "
                "and the estimate are wrong"
            )
    flawless = [scores.names[i] for i in ranked[n_suspects:] if mistakes[i] <= _PERFECT * chance]
    if chance >= _ENOUGH_TO_ERR and (flawless := [name for name in flawless if name in sources]):
        notify(
            f"next to no row is ranked wrongly by {listing(flawless)}; unless the task is that "
            "easy, these scores are in-sample, and the formula and the estimate are wrong"
        )
    useless = []
    for name, values in zip(scores.names, scores.scores, strict=True):
        if name not in sources:
            continue
        signs = {c: correlation(values[c], members[c]) * np.sqrt(len(scores)) for c in members}
        if against := [scores.classes[code] for code in signs if signs[code] < -_CLEARLY - 1]:
            notify(
                f"{sources[name]} is worse than chance for {listing(against)}; check which class "
                "each column scores"
            )
        elif max(signs.values(), default=0) < _CLEARLY:
            useless.append(name)
    if useless and chance - mistakes.min() > 2 * _CLEARLY * np.sqrt(chance):
        _warn_of_order(useless)


def _warn_of_numbers(scores: ScoreSet, sources: Mapping[str, str]) -> None:
    y = scores.target.standardised(scores.y)
    errors = np.array([np.sqrt(np.mean((each[0] - y) ** 2)) for each in scores.scores])
    agreements = np.array([correlation(each[0], y) for each in scores.scores])
    clear = agreements * np.sqrt(len(y)) > _CLEARLY
    useless = []
    for index, name in enumerate(scores.names):
        if name not in sources:
            continue
        # A weak model leaves a gap too, so only those that do predict are a yardstick.
        rivals = np.delete(errors, index)[np.delete(clear & (errors < y.std()), index)]
        if len(rivals) and errors[index] * _FAR_FEWER < rivals.min():
            notify(
                f"{sources[name]} looks in-sample: its error is {errors[index] / rivals.min():.0%} "
                "of the next model's. If its model saw these rows, the formula and the estimate "
                "are wrong"
            )
        elif clear[index] and agreements[index] > 0.5 and errors[index] > y.std():
            notify(
                f"{sources[name]} rises with the target, but is further from it than its mean is; "
                "if it predicts a logarithm or another unit, convert it"
            )
        elif not clear[index]:
            useless.append(name)
    if useless and agreements.max() * np.sqrt(len(y)) > 2 * _CLEARLY:
        _warn_of_order(useless)


def _warn_of_order(useless: list[str]) -> None:
    notify(f"no better than chance, so perhaps in another row order: {listing(useless)}")


def _mistakes(values: np.ndarray, member: np.ndarray) -> float:
    """Outsiders among the top rows, taking as many as the class has. Calibration plays no part."""
    size = int(member.sum())
    cut = np.partition(values, -size)[-size]
    above, tied = values > cut, values == cut
    return float((above & ~member).sum() + (size - above.sum()) * (1 - member[tied].mean()))


def _n_too_good(mistakes: np.ndarray, chance: float) -> int:
    """How many of the best models a wide gap parts from the rest. `mistakes` is sorted."""
    for count in range(len(mistakes) - 1, 0, -1):
        best, rest = mistakes[count - 1], mistakes[count]
        if best * _FAR_FEWER > rest or rest - best <= _CLEARLY * np.sqrt(rest + best):
            continue
        perfect, useless = best <= _PERFECT * chance, rest > 0.8 * chance
        # Good models beside a weak one leave a gap too, so a majority needs stronger evidence.
        if 2 * count <= len(mistakes):
            if perfect or not useless:
                return count
        elif perfect and not useless and rest > 0.3 * chance:
            return count
    return 0
