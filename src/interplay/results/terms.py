"""Lists of effects on sets of players."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import chain, islice
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from interplay.core.subsets import (
    Floats,
    Integers,
    Masks,
    Members,
    meeting_sums,
    player_count,
    subset_sums,
    to_keys,
    to_members,
)
from interplay.results.formatting import count
from interplay.results.rows import Listing, Row

if TYPE_CHECKING:
    import pandas as pd

_MAX_TABLE_PLAYERS = 24  # Beyond this, a table of all subsets takes too much memory.
_BLOCK_EFFECTS = 1 << 16  # Sums go through this many effects at a time, which bounds their memory.


class Effects(Struct, frozen=True, dict=True, omit_defaults=True):
    """Effects in order of size, largest first. Every field is a column with one entry for each effect.

    Attributes:
        indices: The players of each effect.
        effects: Their values.
    """

    indices: tuple[Members, ...]
    effects: tuple[float, ...]

    def __post_init__(self) -> None:
        for column in astuple(self):
            if column is not None and len(column) != len(self.indices):
                raise ValueError("the columns of a list of effects differ in length")

    def __len__(self) -> int:
        return len(self.indices)

    def check(self, n_players: int) -> None:
        """Raise ValueError unless every effect belongs to players who exist."""
        named = set(chain.from_iterable(self.indices))
        if not all(self.indices) or not named <= set(range(n_players)):
            raise ValueError("a term names no player, or one that does not exist")

    @classmethod
    def ranked(
        cls, indices: Sequence[Members], effects: Sequence[float] | Floats, **columns: Sequence[object] | Floats
    ) -> Self:
        """Build the list from columns in any order."""
        ranking = np.argsort(-np.abs(effects), kind="stable")
        unsorted = {"effects": effects, **columns}
        sorted_columns = {name: tuple(np.asarray(column)[ranking].tolist()) for name, column in unsorted.items()}
        sorted_indices = tuple(indices[position] for position in ranking.tolist())
        return cls(sorted_indices, **sorted_columns)

    @cached_property
    def values(self) -> Floats:
        """The `effects` as an array, which must not be written to."""
        return np.fromiter(self.effects, float, len(self))

    @cached_property
    def orders(self) -> Integers:
        """The number of players in each effect."""
        return np.fromiter(map(len, self.indices), np.int64, len(self))

    @cached_property
    def members(self) -> Integers:
        """The players of all effects, one effect after another."""
        return np.fromiter(chain.from_iterable(self.indices), np.int64, self.orders.sum())

    @cached_property
    def is_or(self) -> Masks:
        """Which effects are OR terms."""
        return np.zeros(len(self), bool)

    @property
    def largest_size(self) -> float:
        return abs(self.effects[0]) if self.effects else 0.0

    def singles(self, n_players: int) -> Floats:
        """Each player's effect alone, or 0 if it has none."""
        positions = np.flatnonzero(self.orders == 1)
        effects = [self.effects[position] for position in positions.tolist()]
        return np.bincount(self.members_of(positions), effects, n_players).astype(float)

    def shares(self, n_players: int) -> Floats:
        """Each player's total when every effect is split evenly among its players."""
        return self.player_sums(self.values / self.orders, n_players)

    def members_of(self, positions: Integers) -> Integers:
        """The players of some effects, one effect after another."""
        return np.fromiter(chain.from_iterable(self.indices[position] for position in positions.tolist()), np.int64)

    def player_sums(self, values: Floats, n_players: int) -> Floats:
        """For each player, the sum of `values` over the effects that it is in."""
        sums = np.zeros(n_players)
        first_member = 0
        for start in range(0, len(self), _BLOCK_EFFECTS):
            block = slice(start, start + _BLOCK_EFFECTS)
            weights = np.repeat(values[block], self.orders[block])
            sums += np.bincount(self.members[first_member : first_member + len(weights)], weights, n_players)
            first_member += len(weights)
        return sums

    def player_counts(self, where: Masks, n_players: int) -> Integers:
        """How many of the effects `where` a mask is true each player is in. It is quick if that is nearly all."""
        left_out = self.members_of(np.flatnonzero(~where))
        return np.bincount(self.members, minlength=n_players) - np.bincount(left_out, minlength=n_players)

    def frame(self, players: tuple[str, ...]) -> "pd.DataFrame":
        """One row an effect, with the names of its `players`."""
        import pandas as pd

        names = [tuple([players[index] for index in members]) for members in self.indices]
        return pd.DataFrame(
            {
                "players": pd.Series(names, dtype=object),
                "indices": pd.Series(self.indices, dtype=object),
                "order": self.orders,
                "effect": np.array(self.effects, float),
            }
        )

    def row(self, position: int) -> Row:
        return Row("joint", self.indices[position], self.effects[position])

    def largest(self, limit: int, where: Masks | None = None) -> Listing:
        """The largest effects, of all or of those `where` a mask is true."""
        positions = range(len(self)) if where is None else np.flatnonzero(where)
        rows = [self.row(position) for position in positions[:limit]]
        return Listing(rows, len(positions) - len(rows))

    def largest_interactions(self, limit: int) -> list[Row]:
        """The largest effects of two or more players. It reads no further than it must."""
        positions = (position for position, members in enumerate(self.indices) if len(members) > 1)
        return [self.row(position) for position in islice(positions, limit)]

    def remainder(self, n_listed: int, noun: str) -> Row:
        """One row for all effects after the first `n_listed`."""
        total = sum(islice(self.effects, n_listed, None))
        return Row("smaller", (), total, title=count(len(self) - n_listed, f"smaller {noun}"))


class Terms(Effects, frozen=True, dict=True, omit_defaults=True):
    """AND and OR terms. A single player's term counts as AND. `low` and `high` bound their 95 % intervals."""

    kinds: tuple[Literal["and", "or"], ...]
    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None

    def check(self, n_players: int) -> None:
        super().check(n_players)
        if (self.low is None) != (self.high is None):
            raise ValueError("its intervals have one bound only")
        bounded = zip(self.low or (), self.effects, self.high or (), strict=False)
        if not all(low <= effect <= high for low, effect, high in bounded):
            raise ValueError("a term lies outside its interval")

    @classmethod
    def from_tables(cls, effects: Floats) -> "Terms":
        """The non-zero entries of a table of AND effects stacked on one of OR effects."""
        flat = effects.ravel()
        positions = np.flatnonzero(flat)
        positions = positions[np.argsort(-np.abs(flat[positions]), kind="stable")]
        is_or, codes = np.divmod(positions, effects.shape[1])
        kinds = np.array(["and", "or"], object)[is_or].tolist()
        return cls(to_members(codes, player_count(effects)), tuple(flat[positions].tolist()), tuple(kinds))

    @cached_property
    def is_or(self) -> Masks:
        return np.array(self.kinds, object) == "or"

    def as_dict(self) -> dict[tuple[str, Members], float]:
        """Each effect under its kind and its players."""
        keys = zip(self.kinds, self.indices, strict=True)
        return dict(zip(keys, self.effects, strict=True))

    def frame(self, players: tuple[str, ...]) -> "pd.DataFrame":
        import pandas as pd

        frame = super().frame(players).assign(kind=pd.Series(self.kinds, dtype=str))
        return frame if self.low is None else frame.assign(low=np.array(self.low), high=np.array(self.high))

    def row(self, position: int) -> Row:
        interval = tuple(bounds[position] for bounds in (self.low, self.high) if bounds is not None)
        return Row(self.kinds[position], self.indices[position], self.effects[position], interval)

    def take(self, positions: Sequence[int]) -> "Terms":
        """Some of the terms, without their intervals."""
        return Terms(
            tuple(self.indices[position] for position in positions),
            tuple(self.effects[position] for position in positions),
            tuple(self.kinds[position] for position in positions),
        )

    def sums(self, masks: Masks) -> Floats:
        """For each mask, the sum of the effects that it switches on."""
        n_masks, n_players = masks.shape
        if n_players <= _MAX_TABLE_PLAYERS and 2**n_players < len(self) * n_masks:
            return self._table_of_sums(n_players)[to_keys(masks)]
        return self._sums_term_by_term(masks)

    def _table_of_sums(self, n_players: int) -> Floats:
        term_of_member = np.repeat(np.arange(len(self)), self.orders)
        codes = np.bincount(term_of_member, 1 << self.members).astype(np.int64)
        # The table of OR effects follows the table of AND effects.
        size = 2**n_players
        positions = codes + np.where(self.is_or, size, 0)
        and_table, or_table = np.bincount(positions, self.values, 2 * size).reshape(2, size)
        return subset_sums(and_table) + meeting_sums(or_table)

    def _sums_term_by_term(self, masks: Masks) -> Floats:
        # Copies make each player's column contiguous, and so quicker to combine.
        is_kept = {player: masks[:, player].copy() for player in set(self.members.tolist())}
        sums = np.zeros(len(masks))
        for members, is_or, effect in zip(self.indices, self.is_or, self.values, strict=True):
            combine = np.logical_or if is_or else np.logical_and
            is_on = reduce(combine, map(is_kept.__getitem__, members))
            sums += effect * is_on
        return sums
