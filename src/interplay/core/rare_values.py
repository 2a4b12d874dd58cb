"""Probes of the values that a hundred samples are likely to miss: rare categories, and the far ends of a column.

No variance over the samples can show what none of them holds. But the background says how frequent such a value is,
and two rows of model input say what it does: one with the value, and a twin with the nearest common one.
"""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from interplay.core.masker import Masker
from interplay.core.subsets import Floats, Integers, Masks

# What the probes show is multiplied by this, since they see each value beside only one or two rows.
MARGIN = 1.5
# Values count as rare if a set of samples is expected to hold at most this many of them. Then 2 % of the sets hold
# none. No more than that is taken to be missed, or the samples would have plenty of other values like them.
RARE_COUNT = 4


@dataclass(frozen=True, eq=False)
class RareValues:
    """Extra samples, which are called probes. They enter intervals, and never a score.

    Attributes:
        masker: Turns the probes into stand-ins.
        samples: One row for each probe.
        players: The player whose value each probe is about. They are in ascending order.
        values: A number for that value. Probes share it if they try one value beside different rows.
        twins: For each probe, the one that differs from it only in that player.
        weights: The share of the background that each probe stands for. It is 0 for a common value.
        shares: The share that has the value itself. It exceeds the weight where samples have many values like it.
        outliers: Probes that are whole rows, the most unusual first. They are about no player, and have no twins.
        random_rows: Probes like the outliers, but drawn at random. Together they stand for the whole background.
        memo: What a method has worked out from the probes alone, for the next input to use.
    """

    masker: Masker
    samples: Floats
    players: Integers
    values: Integers
    twins: Integers
    weights: Floats
    shares: Floats
    outliers: "RareValues | None" = None
    random_rows: "RareValues | None" = None
    memo: dict[object, object] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.players)

    def take(self, probes: Integers) -> "RareValues":
        """Some of the probes, in this order. One whose twin is not among them becomes its own."""
        places = np.full(len(self), -1)
        places[probes] = np.arange(len(probes))
        twins = places[self.twins[probes]]
        twins = np.where(twins < 0, np.arange(len(probes)), twins)
        columns = self.samples[probes], self.players[probes], self.values[probes]
        whole_rows = self.outliers, self.random_rows
        return RareValues(self.masker, *columns, twins, self.weights[probes], self.shares[probes], *whole_rows)

    def regrouped(self, owners: Integers, n_players: int) -> "RareValues":
        """The probes of new players, given each old player's new index. One beyond the last is never removed."""
        players = owners[self.players]
        order = np.argsort(players, kind="stable")
        return replace(self, players=players).take(order[players[order] < n_players])


class ProbeRows(NamedTuple):
    """Rows of model input, each a mask under one of the probes."""

    rare: RareValues
    masks: Masks
    probes: Integers


class BackgroundMasker(Masker):
    """A masker that can say how some of its samples differ from the whole background."""

    def balance(self, samples: Floats) -> Floats | None:
        """Features (samples, features) whose mean over the background is 0, if a game's samples were matched to it."""
        return None

    def rare_values_beside(self, samples: Floats) -> RareValues | None:
        """Probes of what a game's samples may lack."""
        return self.rare_values_among(len(samples))

    @abstractmethod
    def rare_values_among(self, n_draws: int) -> RareValues:
        """Probes of what this many independent draws may lack."""
