"""Trying the background's rare values in each member of a set, to see what the draws may have missed."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from interplay.core.rare_values import ProbeRows, RareValues
from interplay.core.subsets import Floats, Integers, Members, all_masks


def probe_counts(rare: RareValues, n_players: int) -> Integers:
    return np.bincount(rare.players, minlength=n_players)


def probe_rows(counts: Integers, sets: Sequence[Members]) -> int:
    """The rows of model input that these sets take. A member is in half of its set's subsets."""
    count_of = counts.tolist()
    return sum(2 ** (len(members) - 1) * sum(count_of[player] for player in members) for members in sets)


def set_probes(rare: RareValues, members: Integers, n_players: int) -> "SetProbes":
    """Those of all single players are the same for every input of a data set, and are made once."""
    if members.shape != (n_players, 1):
        return SetProbes(rare, members, n_players)
    if SetProbes not in rare.memo:
        rare.memo[SetProbes] = SetProbes(rare, members, n_players)
    return cast(SetProbes, rare.memo[SetProbes])


class SetProbes:
    """Each member's probes under each subset that replaces it, for some sets of one size.

    Args:
        rare: The probes of all players.
        members: Shape (sets, size).
        n_players: The players of the game.

    Attributes:
        rows: What the model is to be run on.
        weights: Shape (sets, 1, probes): the shares of the background that a set's probes stand for. All members are
            padded to the same number, with probes that change nothing.
    """

    def __init__(self, rare: RareValues, members: Integers, n_players: int) -> None:
        counts = probe_counts(rare, n_players)
        starts = (counts.cumsum() - counts)[members, None]
        places = np.arange(counts[members].max())
        exists = places < counts[members, None]
        probes = np.where(exists, starts + places, 0)  # (sets, size, places)
        self.weights = np.where(exists, rare.weights[probes], 0).reshape(len(members), 1, -1)

        subsets = all_masks(members.shape[1])[1:]
        self._is_run = exists[:, None] & subsets[:, :, None]  # (sets, subsets, size, places)
        set_of_row, subset_of_row, member_of_row, place_of_row = np.nonzero(self._is_run)
        kept = ~(subsets @ (members[..., None] == np.arange(n_players)))
        self.rows = ProbeRows(rare, kept[set_of_row, subset_of_row], probes[set_of_row, member_of_row, place_of_row])

    def changes(self, values: Floats) -> Floats:
        """Each probe's values less its twin's, in shape (sets, subsets, probes, width), from those of the rows."""
        rare, _, probes = self.rows
        # A member's probes are consecutive rows, as they are consecutive among all probes.
        twin_rows = np.arange(len(values)) + rare.twins[probes] - probes
        changes = np.zeros((*self._is_run.shape, values.shape[1]))
        changes[self._is_run] = values - values[twin_rows]
        return changes.reshape(*self._is_run.shape[:2], -1, values.shape[1])
