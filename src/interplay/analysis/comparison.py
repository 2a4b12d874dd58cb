"""What changed between two explanations."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from interplay._utils.validation import format_names
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.core.subsets import Floats, Integers, Members
from interplay.results.analyses import Changes, Comparison
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.terms import Terms

TermKey: TypeAlias = tuple[str, Members]  # A term's kind and its players.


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


def require_alike(a: Game | Result, b: Game | Result) -> None:
    """Refuse to set two games or results side by side unless they have the same players and the same score."""
    if a.players != b.players or a.facts.places != b.facts.places:
        raise ValueError(
            f"The players differ: {format_names(a.players)} against {format_names(b.players)}. Give both the same."
        )
    score_a = _score_name(a.facts)
    score_b = _score_name(b.facts)
    if score_a != score_b:
        raise ValueError(
            f"The scores differ: {score_a} against {score_b}. Give both games the same target= and output=."
        )


def _score_name(facts: Facts) -> str:
    return f"{facts.score} of {facts.target}" if facts.target else facts.score


def _all_terms(explanation: Explanation) -> Terms:
    """The listed terms, followed by the single effects that the row for the other players sums up."""
    listed = explanation.listed
    others = explanation.others
    other_kinds: tuple[Literal["and"], ...] = tuple("and" for _ in others.indices)
    return Terms(listed.indices + others.indices, listed.effects + others.effects, listed.kinds + other_kinds)


def compare(a: Explanation, b: Explanation) -> Comparison:
    """Split the change in score from one explanation to another into changes of terms.

    Args:
        a: The result of an AND-OR method, such as that for a clean input.
        b: Another over the same players and the same score, such as that for an adversarial input.

    Returns:
        Each term's effect before and after, largest change first. With the changes in the baseline and in the
        residual, these changes sum exactly to the change in score.

    Example:
        >>> import interplay as ip
        >>> a = ip.explain(ip.Game.from_table([0, 1, 2, 3]), ip.Harsanyi())
        >>> b = ip.explain(ip.Game.from_table([0, 1, 2, 7]), ip.Harsanyi())
        >>> largest = ip.compare(a, b).terms.iloc[0]
        >>> print(largest.players, largest.kind, round(largest.change, 2))
        ('x0', 'x1') and 4.0
    """
    if not isinstance(a, Explanation) or not isinstance(b, Explanation):
        raise TypeError("compare takes two results of AND-OR methods.")
    require_alike(a, b)
    aligned = align_terms([_all_terms(a), _all_terms(b)])
    before, after = aligned.effects
    kinds = [kind for kind, _ in aligned.keys]
    indices = [members for _, members in aligned.keys]
    return Comparison(
        players=a.players,
        facts=a.facts,
        predictions=(a.prediction, b.prediction),
        baseline_change=b.baseline - a.baseline,
        listed=Changes.ranked(indices, after - before, kinds=kinds, before=before, after=after),
    )
