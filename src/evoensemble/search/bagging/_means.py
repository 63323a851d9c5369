"""The score table: each learner's mean outputs, from bags that did not draw the row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evoensemble.data._numeric_target import AnyTarget
from evoensemble.learners._bagged import BagFit
from evoensemble.search.bagging._votes import NO_VOTE

DEPTH = 16  # the most scores kept of one learner for one row


@dataclass(frozen=True, eq=False)
class MeanTable:
    """It knows how many bags gave a mean but not which, so a search cannot pick lucky bags.

    Numbers are standardised.
    """

    names: tuple[str, ...]
    means: np.ndarray  # float32 (learners, DEPTH, rows, classes), over the first 1, 2, ... scores
    depths: np.ndarray  # (learners, rows): how many scores there are
    variances: np.ndarray  # (learners, rows): between bags, summed over the classes
    votes: np.ndarray  # (learners, DEPTH, rows): each score's label, or NO_VOTE; or number, or NaN

    @classmethod
    def of(
        cls,
        fits: Mapping[str, Sequence[BagFit]],
        rows: np.ndarray,
        shares: np.ndarray,
        target: AnyTarget,
    ) -> "MeanTable":
        """`rows` are sorted; one that a learner never scored gets `shares`."""
        shape = len(fits), DEPTH, len(rows)
        means, votes = (
            np.zeros((*shape, len(shares)), np.float32),
            np.full(shape, np.nan, np.float32)
            if target.numeric
            else np.full(shape, NO_VOTE, np.int32),
        )
        depths, variances = np.zeros((len(fits), len(rows)), np.intp), np.zeros(shape[::2])
        for index, learner_fits in enumerate(fits.values()):
            own, depth = means[index], depths[index]
            for fit in learner_fits:
                places = np.searchsorted(rows, fit.rows)
                has_room = depth[places] < DEPTH
                places, scores = places[has_room], target.standardised(fit.scores[has_room])
                own[depth[places], places] = scores
                votes[index, depth[places], places] = (
                    scores[:, 0] if target.numeric else scores.argmax(axis=1)
                )
                depth[places] += 1
            squares = np.einsum("drc,drc->r", own, own)
            np.cumsum(own, axis=0, out=own)
            own /= np.minimum(np.arange(1, DEPTH + 1)[:, None], depth).clip(1)[..., None]
            spread = (squares - depth * (own[-1] ** 2).sum(axis=1)).clip(0)
            variances[index] = np.where(depth > 1, spread / (depth - 1).clip(1), 0)
            own[:, depth == 0] = shares
        return cls(tuple(fits), means, depths, variances, votes)

    def ballots(self, counts: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Those of an ensemble with these counts. Too few scores stand for a larger count."""
        return {
            name: count * own[min(count, DEPTH) - 1, rows]
            for name, own, count in zip(self.names, self.means, counts, strict=True)
            if count
        }

    def votes_of(self, counts: np.ndarray) -> np.ndarray:
        return self.votes[np.arange(DEPTH) < counts[:, None]]
