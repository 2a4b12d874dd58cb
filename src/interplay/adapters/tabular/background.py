"""What the background says about each column, and which columns form a player."""

import copy
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from interplay._utils.validation import (
    unknown_name_error,
)
from interplay.adapters.tabular.columns import Columns, transposed
from interplay.core.subsets import Floats, Integers, Masks

_MOST_STUDIED, _BLOCK = 20_000, 1024  # rows


class Background:
    """`owner[c]` is the player of column c. A column in no group is a player of its own."""

    def __init__(self, columns: Columns, groups: Mapping[Any, Any] | None) -> None:
        self.columns, self.background = columns, columns.background
        group_of = _group_of_columns(columns, groups or {})
        keys = [(None, group_of[c]) if c in group_of else (c, name) for c, name in enumerate(columns.names)]
        players = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        self.players = [str(name) for _, name in players]
        self.owner: Integers = np.array([players[key] for key in keys])
        self._places = [
            part.tolist() for part in np.split(self.owner.argsort(kind="stable"), np.bincount(self.owner).cumsum()[:-1])
        ]

    @cached_property
    def sample(self) -> Floats:
        """The background, or as much of it as statistics need."""
        if len(self.background) <= _MOST_STUDIED:
            return self.background
        return self.background[np.random.default_rng(0).choice(len(self.background), _MOST_STUDIED, replace=False)]

    def shuffled(self, most: int) -> Floats:
        """Up to `most` background rows, in a fixed random order."""
        return self.sample[np.random.default_rng(0).permutation(len(self.sample))[:most]]

    def with_background(self, background: Floats) -> "Background":
        """Other rows, under the same view of the columns."""
        table = copy.copy(self)
        table.background = table.sample = background
        vars(table).pop("counts", None)
        return table

    @cached_property
    def counts(self) -> list[tuple[Floats, Integers]]:
        """Each column's values in the sample, in order and without the missing ones, and how often each occurs."""
        return [np.unique(column[~np.isnan(column)], return_counts=True) for column in transposed(self.sample)]

    @cached_property
    def point_masses(self) -> Floats:
        """For each column, padded with NaN, the values that a tenth of the rows have: facts, not measurements."""
        masses = np.full((10, len(self.owner)), np.nan)
        for place, (values, counts) in enumerate(self.counts):
            common = values[counts >= max(len(self.sample) / 10, 3)]
            masses[: len(common), place] = common
        return masses

    @cached_property
    def distinct(self) -> list[Floats]:
        return [values[np.isfinite(values)] for values, _ in self.counts]

    @cached_property
    def whole(self) -> Masks:
        """Columns of integers, whatever their type. A few rows of floats that happen to be whole prove nothing."""
        typed = np.array([dtype.kind != "f" for dtype in self.columns.dtypes])
        return typed | np.array(
            [(values == values.round()).all() and len(self.sample) >= 10 for values in self.distinct]
        )

    @cached_property
    def discrete(self) -> Masks:
        """Columns of categories: not numbers, or numbers that take few values or count up from 0 or 1."""
        rows, counts = len(self.sample), np.array([len(values) for values in self.distinct])
        few = counts <= max(min(12, rows // 2), min(64, rows // 100))
        counted = [0 < len(v) < rows / 2 and v[0] in (0, 1) and v[-1] <= min(64, 1.5 * len(v)) for v in self.distinct]
        return ~self.columns.numeric | few | (self.whole & np.array(counted))

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each column's finite values."""
        finite, squares = np.isfinite(self.background), np.zeros(len(self.owner))
        counts = finite.sum(0)
        values = self.background if finite.all() else np.where(finite, self.background, 0)
        means = np.divide(values.sum(0), counts, out=np.full(len(counts), np.nan), where=counts > 0)
        for start in range(0, len(values), _BLOCK):
            gaps = (values[start : start + _BLOCK] - np.nan_to_num(means)) * finite[start : start + _BLOCK]
            np.square(gaps, out=gaps)[0] += squares  # row by row to the last bit, since cached draws depend on it
            squares = gaps.sum(0)
        return means, np.sqrt(squares / np.maximum(counts, 1))

    def values(self, row: Floats) -> tuple[str, ...]:
        """Each player's value as text. A one-hot group shows the column that is on."""
        spelled, values = [self.columns.spell(*entry) for entry in enumerate(row.tolist())], []
        for places in self._places:
            on = [place for place in places if spelled[place] not in ("0", "False")]
            if len(places) > 1 and len(on) == 1 and spelled[on[0]] in ("1", "True"):
                values.append(self.columns.names[on[0]])
            else:
                values.append(", ".join([spelled[place] for place in places[:3]] + ["…"] * (len(places) > 3)))
        return tuple(values)


def _group_of_columns(columns: Columns, groups: Mapping[Any, Any]) -> dict[int, Any]:
    if not isinstance(groups, Mapping):
        raise TypeError("groups must map each group's name to its columns, as in {'place': ['lat', 'lon']}.")
    places = {name: place for names in (columns.names, columns.labels) for place, name in enumerate(names)}
    group_of: dict[int, Any] = {}
    for group, members in groups.items():
        members = [members] if isinstance(members, str | Integral) else list(members)
        if not members:
            raise ValueError(f"Group {group!r} is empty.")
        for member in members:
            by_place = isinstance(member, Integral) and 0 <= int(member) < len(columns.names)
            if member not in places and not by_place:
                raise ValueError(f"Group {group!r}: {unknown_name_error('column', member, columns.names)}")
            place = places.get(member, member)
            if group_of.setdefault(place, group) != group:
                raise ValueError(
                    f"Groups {group_of[place]!r} and {group!r} overlap in column {columns.names[place]!r}."
                )
    return group_of


def related_columns(table: Background) -> list[list[str]]:
    """Pairs of players in which one column is a function of the other. They are better explained as one group."""
    rows = table.shuffled(5000)
    firsts, inverses = zip(*(np.unique(column, True, True)[1:] for column in rows.T[:300]), strict=True)
    codes, counts, found = np.array(inverses, np.int16), np.array(list(map(len, firsts))), set()
    for finer, (first, own) in enumerate(zip(firsts, codes, strict=True)):
        if len(first) <= len(rows) / 10:  # values repeat often enough to tell
            related = (codes.take(first[own], 1) == codes).all(1)
        else:  # then only a monotonic function shows
            related = (codes == own).all(1) | (codes + own == len(first) - 1).all(1)
        related &= (counts > 1) & (table.owner[: len(codes)] != table.owner[finer])
        found |= {(min(finer, other), max(finer, other)) for other in np.flatnonzero(related).tolist()}
    return [[table.columns.names[a], table.columns.names[b]] for a, b in sorted(found)]
