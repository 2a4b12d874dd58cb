"""Matching the columns of one table to those of another, by label."""

import unicodedata
from collections.abc import Hashable, Sequence

from interplay._utils.validation import format_names


def name_key(name: object) -> str:
    """A form of a name that ignores letter case, spaces, underscores and the way that accents are stored."""
    folded = unicodedata.normalize("NFKC", str(name)).casefold()
    return "".join(folded.replace("_", " ").split())


def match_columns(wanted: Sequence[Hashable], present: Sequence[Hashable], what: str) -> list[int]:
    """Find the index in `present` of each wanted name: the exact name, or else the only one with the same `name_key`.

    `what` names the owner of the `present` columns in the error for a name that is not found, or found twice.
    """
    exact: dict[Hashable, list[int]] = {}
    for index, name in enumerate(present):
        exact.setdefault(name, []).append(index)
    # A column that is wanted by its exact name cannot also stand for a similar one.
    taken = set(wanted)
    by_key: dict[str, list[int]] = {}
    for index, name in enumerate(present):
        if name not in taken:
            by_key.setdefault(name_key(name), []).append(index)

    indices = []
    missing = []
    for name in wanted:
        if len(exact.get(name, [])) > 1:
            raise ValueError(f"The {what} has two columns named {name!r}. Drop or rename one.")
        candidates = exact.get(name) or by_key.pop(name_key(name), [])
        if len(candidates) == 1:
            indices.append(candidates[0])
        else:
            missing.append(name)
    if missing:
        raise ValueError(f"The {what} has no column {format_names(missing)}. It has {format_names(present)}.")
    return indices


def are_placeholders(labels: Sequence[Hashable], wanted: Sequence[Hashable]) -> bool:
    """Whether labels are only the 0, 1, 2 that pandas gives unnamed columns, and name none of the wanted ones."""
    if list(labels) != list(range(len(labels))):
        return False
    return set(map(name_key, labels)).isdisjoint(map(name_key, wanted))
