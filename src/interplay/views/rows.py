"""The rows that a view lists: the largest terms, and what is left out."""

import math
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from interplay.core.subsets import Members
from interplay.results.analyses import Comparison
from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.terms import Terms
from interplay.views import formatting

_JOINERS = {"and": "AND", "or": "OR", "joint": "×"}


class Row(NamedTuple):
    kind: str  # "and", "or", "joint"; or a remainder: "smaller", "others", "residual"
    members: Members
    effect: float
    interval: tuple[float, ...] = ()
    title: str = ""  # of a remainder

    @property
    def is_term(self) -> bool:
        return self.kind in _JOINERS

    @property
    def joiner(self) -> str:
        return _JOINERS[self.kind] if self.is_term and len(self.members) > 1 else ""

    def label(self, names: list[str]) -> str:
        return self.title or f" {self.joiner} ".join(names[player] for player in self.members)


def _first(terms: Terms, most: int, noun: str) -> tuple[list[Row], Row]:
    """The largest terms, and one row for all after them."""
    rows = [Row(*term) for term in islice(zip(terms.kinds, terms.indices, terms.effects, strict=True), most)]
    title = formatting.count(len(terms) - most, f"smaller {noun}")
    return rows, Row("smaller", (), sum(islice(terms.effects, most, None)), title=title)


def term_rows(explanation: Explanation, most: int) -> list[Row]:
    """Rows that add up from the baseline to the prediction."""
    (rows, smaller), others = _first(explanation.listed, most, "term"), explanation.others
    if len(explanation.listed) > most:
        rows.append(smaller)
    if len(others):
        title = formatting.count(len(others), "other player")
        rows.append(Row("others", tuple(others.members.tolist()), math.fsum(others.effects), title=title))
    residual = explanation.prediction - explanation.baseline - math.fsum(row.effect for row in rows)
    return (
        [*rows, Row("residual", (), residual, title="residual")]
        if abs(residual) > 5e-4 * formatting.scale(explanation)
        else rows
    )


def estimate_rows(result: Attribution | Relevance, most: int, joint: bool | None = None) -> tuple[list[Row], int]:
    """The largest sets, or single players, or both; and how many of them are left out."""
    listed = result.listed
    places = np.arange(len(listed)) if joint is None else np.flatnonzero((listed.orders > 1) == joint)
    sides = [side for side in (listed.low, listed.high) if side is not None]
    rows = [Row("joint", listed.indices[p], listed.effects[p], tuple(side[p] for side in sides)) for p in places[:most]]
    return rows, len(places) - len(rows)


def largest(result: Any, most: int) -> tuple[list[Row], int]:
    """The largest terms of any result, and how many are left out."""
    if isinstance(result, Explanation):
        return [row for row in term_rows(result, most) if row.is_term], max(len(result.listed) - most, 0)
    return estimate_rows(result, most)


def change_rows(comparison: Comparison, most: int) -> list[Row]:
    """Rows that add up from one prediction to the other."""
    rows, smaller = _first(comparison.listed, most, "change")
    rest = [
        smaller,
        Row("residual", (), comparison.baseline_change, title="all masked"),
        Row("residual", (), comparison.residual_change, title="residual"),
    ]
    scale = max(abs(row.effect) for row in rows + rest)
    return rows + [row for row in rest if abs(row.effect) > 5e-4 * scale]
