"""Checks of the numbers and the sets of players that a user's method builds its result from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.validation import player_index
from interplay.core.subsets import Members

Player = int | str  # an index or a name
PlayerSet = Player | Iterable[Player]
Values = ArrayLike | Mapping[tuple[Player, ...], float]


def check_number(name: str, value: object) -> float:
    """Return `value` as a float, if it is one finite number."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be one finite number, not {value!r}.")
    return float(value)


def check_members(members: object, players: Sequence[str]) -> Members:
    """Turn one player or several, each an index or a name, into sorted indices."""
    given = list(members) if isinstance(members, Iterable) and not isinstance(members, str) else [members]
    if not given:
        raise ValueError("A set needs at least one player. Give the score of the empty set as baseline=.")
    for player in given:
        if isinstance(player, bool) or not isinstance(player, str | Integral):
            raise ValueError(f"A player is an index or a name, but {members!r} holds {player!r}.")
    indices = sorted(player_index(player, players) for player in given)
    if len(set(indices)) < len(indices):
        raise ValueError(f"{members!r} names a player twice.")
    return tuple(indices)


def check_values(name: str, values: Values, players: Sequence[str]) -> dict[Members, float]:
    """Turn one number for each player, or a mapping from sets of players to numbers, into a dict by sorted indices."""
    if not isinstance(values, Mapping):
        return _check_vector(name, values, players)
    if not values:
        raise ValueError(f"{name} is empty. Give one number for each player, or for at least one set of players.")
    checked: dict[Members, float] = {}
    for key, value in values.items():
        members = check_members(key, players)
        if members in checked:
            raise ValueError(f"{name} holds the set {key!r} twice. The order of its players does not matter.")
        checked[members] = check_number(f"{name}[{key!r}]", value)
    return checked


def _check_vector(name: str, values: ArrayLike, players: Sequence[str]) -> dict[Members, float]:
    vector = np.asarray(values, dtype=object)
    if vector.shape != (len(players),):
        raise ValueError(
            f"{name} must have shape ({len(players)},), one number for each player, but its shape is {vector.shape}. "
            "For sets of players, give a mapping such as {('a', 'b'): 0.5}."
        )
    # A pandas Series that is labelled by the players may hold them in another order.
    labels = list(values.keys()) if hasattr(values, "keys") else []
    if labels != list(players) and set(labels) == set(players):
        return check_values(name, dict(zip(labels, vector, strict=True)), players)
    return {(player,): check_number(f"{name}[{player}]", value) for player, value in enumerate(vector)}


def check_terms(
    terms: Mapping[tuple[str, PlayerSet], float], players: Sequence[str]
) -> dict[tuple[str, Members], float]:
    """Turn a mapping from kinds and players to effects into a dict by sorted indices, without the zeros."""
    if not isinstance(terms, Mapping):
        raise TypeError(f"terms must be a mapping such as {{('and', ('a', 'b')): 0.5}}, not {type(terms).__name__}.")
    seen: set[tuple[str, Members]] = set()
    effects: dict[tuple[str, Members], float] = {}
    for key, value in terms.items():
        if not isinstance(key, tuple) or len(key) != 2 or key[0] not in ("and", "or"):
            raise ValueError(f"A term's key is 'and' or 'or' and its players, as in ('and', ('a', 'b')), not {key!r}.")
        kind = str(key[0])
        members = check_members(key[1], players)
        if (kind, members) in seen:
            raise ValueError(f"terms holds {key!r} twice. The order of its players does not matter.")
        seen.add((kind, members))
        if len(members) == 1:
            kind = "and"  # For a single player, AND and OR are the same term.
        effects[kind, members] = effects.get((kind, members), 0.0) + check_number(f"terms[{key!r}]", value)
    return {term: effect for term, effect in effects.items() if effect != 0}
