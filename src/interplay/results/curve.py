"""Saturation: a rising curve over the sum of the players' weights."""

from itertools import pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from interplay.core.subsets import Floats, Masks, Members
from interplay.results.formatting import printable
from interplay.results.rows import Row


class Curve(Struct, frozen=True):
    """How a model bends the sum of its players. An explanation lists the bend as one row, of the kind "curve".

    The weights are part of the players' single effects. The bend is what the curve adds to their plain sum.

    Attributes:
        name: The shape in plain words: "diminishing returns", "slow start" or "levelling off at both ends".
        weights: What each player adds to the sum, which is its effect where the curve is steepest.
        sums: Some values of the sum, in order. The curve is straight between them, and flat beyond.
        scores: What the curve makes of each. It is 0 at a sum of 0.
        half_width: How far the 95 % interval of `effect` reaches to either side.
        effect: The bend at the input itself.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> curve = ip.explain(ip.Game(lambda masks: 1 - np.exp(-masks.sum(axis=1) / 2), 8)).curve
        >>> curve.name, curve.effect < 0
        ('diminishing returns', True)
    """

    name: str
    weights: tuple[float, ...]
    sums: tuple[float, ...]
    scores: tuple[float, ...]
    half_width: float

    def check(self, n_players: int) -> None:
        """Raise ValueError unless this is a curve over so many players."""
        is_ordered = all(lower <= upper for lower, upper in pairwise(self.sums))
        if len(self.weights) != n_players or not self.sums or len(self.sums) != len(self.scores) or not is_ordered:
            raise ValueError("its curve is not one over its players")
        if not self.members or self.half_width < 0:
            raise ValueError("its curve has no player, or an interval of negative width")

    @property
    def members(self) -> Members:
        """The players that are in the sum."""
        return tuple(np.flatnonzero(self.weights).tolist())

    @property
    def effect(self) -> float:
        return float(self.bend(sum(self.weights)))

    def row(self) -> Row:
        """The bend at the input, as views list it."""
        interval = self.effect - self.half_width, self.effect + self.half_width
        return Row("curve", self.members, self.effect, interval, title=f"curve: {printable(self.name)}")

    def straightened(self) -> Floats:
        """What each player gains if the curve gives way to the straight line from the empty mask to the input."""
        total = sum(self.weights)
        return np.array(self.weights) * (self.effect / total if total else 0.0)

    def bend(self, sums: ArrayLike) -> Floats:
        """What the curve adds to each of these sums."""
        values = np.asarray(sums, float)
        return np.interp(values, self.sums, self.scores) - values

    def predict(self, masks: Masks) -> Floats:
        """The bend under each mask."""
        return self.bend(np.einsum("mn,n->m", masks, self.weights))
