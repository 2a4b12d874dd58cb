"""What an explanation holds beside its terms: a solver's bounds, and some of the model's own scores."""

import math

import numpy as np
from msgspec import Struct

from interplay.core.subsets import Floats, Masks, influences, to_keys

_ROUNDING_SHARE = 1e-9  # A score that changes by less than this share of itself has not changed.


class Certificate(Struct, frozen=True):
    """Proof of how close a solver came: the optimum of its linear program lies between two bounds.

    Attributes:
        objective: The value of the solution that was found.
        lower_bound: No solution has a lower value.
        converged: Whether the gap that was asked for was reached.
        iterations: The iterations that the solver took.
        gap: The distance between the bounds, as a share of `objective`.

    Example:
        >>> import interplay as ip
        >>> certificate = ip.Certificate(objective=8.0, lower_bound=7.9, converged=True, iterations=40)
        >>> round(certificate.gap, 4)
        0.0125
    """

    objective: float
    lower_bound: float
    converged: bool
    iterations: int

    @property
    def gap(self) -> float:
        return 1 - self.lower_bound / self.objective if self.objective else 0.0


class Scored(Struct, frozen=True):
    """Some of the model's own scores.

    Attributes:
        packed: A row of bits for each mask, with player i as bit i.
        scores: The score of each mask.
        uniform: This many masks, at the start, are all that there are, or a uniform sample.
    """

    packed: bytes = b""
    scores: tuple[float, ...] = ()
    uniform: int = 0

    @classmethod
    def from_masks(cls, masks: Masks, scores: Floats, uniform: int) -> "Scored":
        packed = np.packbits(masks, axis=1, bitorder="little").tobytes()
        return cls(packed, tuple(scores.tolist()), uniform)

    def masks(self, n_players: int) -> Masks:
        bytes_per_mask = math.ceil(n_players / 8)
        rows = np.frombuffer(self.packed, np.uint8).reshape(len(self.scores), bytes_per_mask)
        return np.unpackbits(rows, axis=1, count=n_players, bitorder="little").view(np.bool_)

    def check(self, n_players: int) -> None:
        """Raise ValueError unless there is one mask of so many players for each score."""
        n_bytes = len(self.scores) * math.ceil(n_players / 8)
        if len(self.packed) != n_bytes or not 0 <= self.uniform <= len(self.scores):
            raise ValueError("its stored masks do not match their scores")

    def changes_nothing(self, n_players: int, prediction: float) -> Masks:
        """The players whose removal is not seen to change a score: of any mask if all are here, or of the input."""
        masks = self.masks(n_players)
        scores = np.array(self.scores)
        if len(scores) == 2**n_players:
            return influences(scores[np.argsort(to_keys(masks))]) == 0
        lacks_one = masks.sum(axis=1) == n_players - 1
        has_changed = ~np.isclose(scores, prediction, rtol=_ROUNDING_SHARE, atol=0)
        return masks[lacks_one & has_changed].all(axis=0)
