"""What changed between two explanations."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from interplay._utils.validation import (
    format_names,
)
from interplay.core.subsets import Floats, Integers, Members
from interplay.results.analyses import Changes, Comparison
from interplay.results.explanation import Explanation
from interplay.results.terms import Terms


def aligned(lists: Sequence[Terms]) -> tuple[list[tuple[str, Members]], Integers, Floats]:
    """Every term of any list, in order of first appearance; its order; and its effect in each list."""
    places: dict[tuple[str, Members], int] = defaultdict(count().__next__)
    found = [
        np.fromiter(map(places.__getitem__, zip(terms.kinds, terms.indices, strict=True)), np.intp) for terms in lists
    ]
    effects = np.zeros((len(lists), len(places)))
    for row, columns, terms in zip(effects, found, lists, strict=True):
        row[columns] = terms.effects
    return list(places), np.array([len(members) for _, members in places], np.int64), effects


def require_alike(a: Any, b: Any) -> None:
    """Games or results can be set side by side only over the same players and the same score."""
    if (a.players, a.facts.places) != (b.players, b.facts.places):
        raise ValueError(
            f"The players differ: {format_names(a.players)} against {format_names(b.players)}. Give both the same."
        )
    first, second = (
        f"{side.facts.score} of {side.facts.target}" if side.facts.target else side.facts.score for side in (a, b)
    )
    if first != second:
        raise ValueError(f"The scores differ: {first} against {second}. Give both games the same target= and output=.")


def _with_others(explanation: Explanation) -> Terms:
    listed, others = explanation.listed, explanation.others
    kinds: Any = listed.kinds + tuple[Any, ...](["and"] * len(others))
    return Terms(listed.indices + others.indices, listed.effects + others.effects, kinds)


def compare(a: Explanation, b: Explanation) -> Comparison:
    """The change in score from `a` to `b`, split exactly into changes of terms."""
    if not isinstance(a, Explanation) or not isinstance(b, Explanation):
        raise TypeError("compare takes two results of AND-OR methods.")
    require_alike(a, b)
    keys, _, (before, after) = aligned([_with_others(a), _with_others(b)])
    changes = Changes.ranked(
        [members for _, members in keys], after - before, kinds=[kind for kind, _ in keys], before=before, after=after
    )
    return Comparison(
        players=a.players,
        facts=a.facts,
        predictions=(a.prediction, b.prediction),
        baseline_change=b.baseline - a.baseline,
        listed=changes,
    )
