"""Matching the terms of several explanations by their kind and their players."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from interplay.core.subsets import Floats, Integers, Members
from interplay.results.explanation import Explanation
from interplay.results.terms import Terms

TermKey: TypeAlias = tuple[str, Members]  # A term's kind and its players.
CURVE: TermKey = ("curve", ())  # An explanation has at most one, so its players do not tell it from another.


class AlignedTerms(NamedTuple):
    """Several lists of terms as one table, with a column for each term in order of first appearance."""

    keys: list[TermKey]
    orders: Integers  # The number of players in each term.
    effects: Floats  # Shape (lists, terms), with 0 where a list lacks the term.


def align_terms(term_lists: Sequence[Terms]) -> AlignedTerms:
    """Match the terms of several lists by their kind and their players."""
    column_of: dict[TermKey, int] = {}
    columns_of_lists = []
    for terms in term_lists:
        keys = zip(terms.kinds, terms.indices, strict=True)
        columns_of_lists.append([column_of.setdefault(key, len(column_of)) for key in keys])

    effects = np.zeros((len(term_lists), len(column_of)))
    for row, terms in enumerate(term_lists):
        effects[row, columns_of_lists[row]] = terms.effects
    orders = np.array([len(members) for _, members in column_of], np.int64)
    return AlignedTerms(list(column_of), orders, effects)


class Estimate(NamedTuple):
    """An effect, and how far its 95 % interval reaches to either side, if that is known."""

    effect: float
    half_width: float | None


def estimates_of(explanation: Explanation) -> dict[TermKey, Estimate]:
    """All that an explanation states: its terms, each of its small single effects, and its curve."""
    listed = explanation.listed
    half_widths: list[float | None] = [None] * len(listed)
    if listed.low is not None:
        half_widths = [listed.row(position).half_width for position in range(len(listed))]
    estimates = dict(zip(listed.as_dict(), map(Estimate, listed.effects, half_widths), strict=True))
    return estimates | pooled_estimates(explanation)


def pooled_estimates(explanation: Explanation) -> dict[TermKey, Estimate]:
    """Each of an explanation's small single effects, and its curve."""
    estimates: dict[TermKey, Estimate] = {}
    for members, effect in zip(explanation.others.indices, explanation.others.effects, strict=True):
        estimates["and", members] = Estimate(effect, None)
    if explanation.curve is not None:
        estimates[CURVE] = Estimate(explanation.curve.effect, explanation.curve.half_width)
    return estimates
