"""The features that `Concise` fits."""

from typing import NamedTuple

from interplay.core.subsets import Integers, Members


class Term(NamedTuple):
    """A feature of a mask: 1 if all `members` are kept (AND), or if any is (OR). A single player counts as AND."""

    is_or: bool
    members: Members


TermEffects = dict[Term, float]


def renumbered(effects: TermEffects, players: Integers) -> TermEffects:
    """Terms over some `players`, which a fit has numbered from 0, as terms over all."""
    return {Term(is_or, tuple(players[list(members)].tolist())): effect for (is_or, members), effect in effects.items()}
