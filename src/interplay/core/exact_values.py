"""Shapley values of many rows at once, from a model whose structure gives them without masks."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers


class ExactValues(NamedTuple):
    """The values of some rows, for some targets.

    Attributes:
        totals: The Shapley values, in shape (rows, targets, players).
        baselines: For each target, the score with all players removed. With the totals it adds up to the prediction.
        outputs: The model's own output vectors, to which the values were held.
        pairs: The Shapley interaction indices, in shape (rows, targets, pairs), if they were asked for.
        pair_players: The two players of each pair, in rising order. It is the same for all rows of a model, and
            any pair that it lacks is exactly 0.
    """

    totals: Floats
    baselines: Floats
    outputs: Floats
    pairs: Floats | None = None
    pair_players: Integers | None = None


class SupportsExactValues(Protocol):
    """A model with its background, such as a tree ensemble or a linear model."""

    def exact_values(self, rows: Floats, readouts: Sequence[Readout], with_pairs: bool) -> ExactValues | None:
        """The values of encoded rows, held to the model's own predictions. None if they take masks after all."""
