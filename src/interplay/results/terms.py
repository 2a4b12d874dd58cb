"""A list of effects on sets of players."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import chain
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from msgspec import Struct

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

if TYPE_CHECKING:
    import pandas as pd


class Effects(Struct, frozen=True, dict=True, omit_defaults=True):
    """Effects in order of size, largest first."""

    indices: tuple[Members, ...]
    effects: tuple[float, ...]

    def __post_init__(self) -> None:
        columns = (getattr(self, field) for field in self.__struct_fields__)
        if any(column is not None and len(column) != len(self.indices) for column in columns):
            raise ValueError("the columns of a list of effects differ in length")

    def __len__(self) -> int:
        return len(self.indices)

    def check(self, n: int) -> None:
        if not all(self.indices) or not set(chain.from_iterable(self.indices)) <= set(range(n)):
            raise ValueError("a term names no player, or one that does not exist")

    @classmethod
    def ranked(
        cls, indices: Sequence[Members], effects: Sequence[float] | Floats, **columns: Sequence[object] | Floats
    ) -> Self:
        order = np.argsort(-np.abs(effects), kind="stable")
        sorted_columns = {
            name: tuple(np.asarray(column)[order].tolist()) for name, column in {"effects": effects, **columns}.items()
        }
        return cls(tuple(indices[place] for place in order.tolist()), **sorted_columns)

    @cached_property
    def orders(self) -> Integers:
        return np.fromiter(map(len, self.indices), np.int64, len(self))

    @cached_property
    def members(self) -> Integers:
        """The players of all terms, one term after another."""
        return np.fromiter(chain.from_iterable(self.indices), np.int64, self.orders.sum())

    def singles(self, n: int) -> Floats:
        single = self.orders == 1
        return np.bincount(self.members[(self.orders.cumsum() - 1)[single]], np.array(self.effects)[single], n).astype(
            float
        )

    def shares(self, n: int) -> Floats:
        """Each player's total when every effect is split evenly among its players."""
        return np.bincount(self.members, np.repeat(self.effects / self.orders, self.orders), n).astype(float)

    def frame(self, players: tuple[str, ...]) -> "pd.DataFrame":
        import pandas as pd

        names = [tuple([players[index] for index in members]) for members in self.indices]
        sets = {"players": pd.Series(names, dtype=object), "indices": pd.Series(self.indices, dtype=object)}
        return pd.DataFrame({**sets, "order": self.orders, "effect": np.array(self.effects, float)})


class Terms(Effects, frozen=True, dict=True):
    """AND and OR terms. A single player's term counts as AND."""

    kinds: tuple[Literal["and", "or"], ...]

    @classmethod
    def from_tables(cls, effects: Floats) -> "Terms":
        """The non-zero entries of a table of AND effects stacked on one of OR effects."""
        flat = effects.ravel()
        places = np.flatnonzero(flat)
        places = places[np.argsort(-np.abs(flat[places]), kind="stable")]
        is_or, codes = np.divmod(places, effects.shape[1])
        kinds = np.array(["and", "or"], object)[is_or]
        return cls(to_members(codes, player_count(effects)), tuple(flat[places].tolist()), tuple(kinds))

    @cached_property
    def is_or(self) -> Masks:
        return np.array(self.kinds, object) == "or"

    def as_dict(self) -> dict[tuple[str, Members], float]:
        return dict(zip(zip(self.kinds, self.indices, strict=True), self.effects, strict=True))

    def frame(self, players: tuple[str, ...]) -> "pd.DataFrame":
        return super().frame(players).assign(kind=list(self.kinds))

    def sums(self, masks: Masks) -> Floats:
        """For each mask, the sum of the effects that it switches on."""
        n, effects = masks.shape[1], np.array(self.effects, float)
        if n <= 24 and 1 << n < len(self) * len(masks):
            codes = np.bincount(np.repeat(np.arange(len(self)), self.orders), 2.0**self.members).astype(np.int64)
            table = np.bincount(codes + (self.is_or << n), effects, 2 << n).reshape(2, -1)
            return (subset_sums(table[0]) + meeting_sums(table[1]))[to_keys(masks)]
        kept, total = {player: masks[:, player].copy() for player in set(self.members.tolist())}, np.zeros(len(masks))
        for members, is_or, effect in zip(self.indices, self.is_or, effects, strict=True):
            total += effect * reduce(np.logical_or if is_or else np.logical_and, map(kept.__getitem__, members))
        return total
