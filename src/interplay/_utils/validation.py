"""Checks of arguments, with errors that name the cause."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import TypeVar

_CLOSE_ENOUGH_TO_SUGGEST = 0.75  # difflib's similarity of two names

Name = TypeVar("Name")


def check_int(name: str, value: object, minimum: int, maximum: float = math.inf) -> int:
    """Return `value` as an int, if it is a whole number within the bounds."""
    if isinstance(value, Integral) and not isinstance(value, bool) and minimum <= int(value) <= maximum:
        return int(value)
    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
    raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}.")


def check_float(name: str, value: object, minimum: float, maximum: float = math.inf) -> float:
    """Return `value` as a float, if it is a finite number within the bounds."""
    if isinstance(value, Real) and math.isfinite(value) and minimum <= float(value) <= maximum:
        return float(value)
    bounds = f"of at least {minimum:g}" if maximum == math.inf else f"from {minimum:g} to {maximum:g}"
    raise ValueError(f"{name} must be a finite number {bounds}, not {value!r}.")


def check_choice(kind: str, name: object, known: Iterable[object]) -> None:
    """Refuse a name that is not among the `known` ones."""
    known = list(known)
    if name not in known:
        raise unknown_name_error(kind, name, known)


def format_names(names: Iterable[object], limit: int = 12) -> str:
    """The first names in quotes, and a count of the rest."""
    quoted = [repr(name) for name in names]
    text = ", ".join(quoted[:limit])
    if len(quoted) > limit:
        text += f" and {len(quoted) - limit:,} more"
    return text


def unknown_name_error(kind: str, name: object, known: Iterable[object]) -> ValueError:
    """The error for a name that is not among the `known` ones, with the closest as a suggestion."""
    known = list(known)
    close = difflib.get_close_matches(str(name), map(str, known), n=1, cutoff=_CLOSE_ENOUGH_TO_SUGGEST)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return ValueError(f"There is no {kind} {name!r}.{hint} Choose from {format_names(known)}.")


def class_index(target: object, labels: Sequence[object]) -> int:
    """Find a class by its label, by its label as text (all that a command line gives), or by its index among names."""
    if labels.count(target) == 1:
        return labels.index(target)
    text = str(target).casefold()
    equal_as_text = [index for index, label in enumerate(labels) if str(label).casefold() == text]
    if len(equal_as_text) == 1:
        return equal_as_text[0]
    labels_are_names = all(isinstance(label, str) for label in labels)
    if labels_are_names and isinstance(target, Integral) and 0 <= int(target) < len(labels):
        return int(target)
    raise unknown_name_error("class", target, labels)


def player_index(player: object, players: Sequence[str]) -> int:
    """Find a player by its index or, unless that repeats, by its name."""
    if isinstance(player, Integral):
        return check_int("The place of a player", player, 0, len(players) - 1)
    indices = [index for index, name in enumerate(players) if name == player]
    if len(indices) > 1:
        raise ValueError(f"{player!r} names the players {format_names(indices)}. Give one of these places instead.")
    if not indices:
        raise unknown_name_error("player", player, players)
    return indices[0]


def check_groups(
    groups: Mapping[Name, object], index_of: Callable[[object], int], names: Sequence[str]
) -> dict[Name, list[int]]:
    """Turn groups of columns or players into groups of their indices, and refuse empty or overlapping ones.

    Args:
        groups: Each group's name, and its members or its one member.
        index_of: Finds a member's index, and raises ValueError for an unknown one.
        names: The name at each index, for error messages.
    """
    if not isinstance(groups, Mapping):
        raise TypeError("groups must map each group's name to its members, as in {'place': ['lat', 'lon']}.")
    checked: dict[Name, list[int]] = {}
    group_of: dict[int, Name] = {}
    for group, members in groups.items():
        if isinstance(members, str) or not isinstance(members, Iterable):
            members = [members]
        try:
            indices = sorted({index_of(member) for member in members})
        except ValueError as error:
            raise ValueError(f"Group {group!r}: {error}") from None
        if not indices:
            raise ValueError(f"Group {group!r} is empty.")
        for index in indices:
            if index in group_of:
                raise ValueError(f"Groups {group_of[index]!r} and {group!r} overlap in {names[index]!r}.")
            group_of[index] = group
        checked[group] = indices
    return checked
