"""Checks of arguments, with errors that name the cause."""

import difflib
import importlib
import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from types import ModuleType


def whole(name: str, value: object, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def number(name: str, value: object, least: float, most: float = math.inf) -> float:
    if not isinstance(value, Real) or not math.isfinite(value) or not least <= float(value) <= most:
        span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise ValueError(f"{name} must be a finite number {span}, not {value!r}.")
    return float(value)


def listing(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def unknown(kind: str, name: object, known: Iterable[object]) -> ValueError:
    """The error for a name that is not among the `known` ones."""
    known = list(known)
    close = difflib.get_close_matches(str(name), [str(option) for option in known], n=1, cutoff=0.75)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return ValueError(f"There is no {kind} {name!r}.{hint} Choose from {listing(known)}.")


def one_of(kind: str, name: object, known: Iterable[object]) -> None:
    if name not in (known := list(known)):
        raise unknown(kind, name, known)


def extra(module: str, name: str) -> ModuleType:
    """Import a module that comes with one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {error.name}, which comes with the extra '{name}': in a clone, pip install \".[{name}]\"."
        ) from error


def place_of_class(target: object, labels: Sequence[object]) -> int:
    """A class by its label, by its label as text (all that a command line gives), or by its place among names."""
    for spelled in (lambda label: label, lambda label: str(label).casefold()):
        matches = [place for place, label in enumerate(labels) if spelled(label) == spelled(target)]
        if len(matches) == 1:
            return matches[0]
    if (
        isinstance(target, Integral)
        and all(isinstance(label, str) for label in labels)
        and 0 <= int(target) < len(labels)
    ):
        return int(target)
    raise unknown("class", target, labels)


def place_of_player(player: object, players: Sequence[str]) -> int:
    """A player by its place or, unless that repeats, by its name."""
    if isinstance(player, Integral):
        return whole("The place of a player", player, 0, len(players) - 1)
    places = [place for place, name in enumerate(players) if name == player]
    if len(places) > 1:
        raise ValueError(f"{player!r} names the players {listing(places)}. Give one of these places instead.")
    if not places:
        raise unknown("player", player, players)
    return places[0]
