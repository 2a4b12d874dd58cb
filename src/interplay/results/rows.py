"""What a result hands to a view: rows to list, and labels for its numbers."""

from collections.abc import Sequence
from typing import NamedTuple

from interplay.core.subsets import Members

# A remainder under this share of the largest effect prints as zero, and gets no row.
NEGLIGIBLE_SHARE = 5e-4
REMAINDER_TITLE = "unexplained remainder"

_JOINERS = {"and": "AND", "or": "OR", "joint": "×"}


class Row(NamedTuple):
    """A term, the curve, or a row that stands for what is not listed.

    Attributes:
        kind: "and", "or" or "joint" for a term; "curve"; or "smaller", "others" or "residual" for the rest.
        members: The indices of its players.
        effect: Its value.
        interval: The low and the high bound, if the effect has them.
        title: The label of a row that is not a term.
    """

    kind: str
    members: Members
    effect: float
    interval: tuple[float, ...] = ()
    title: str = ""

    @property
    def is_term(self) -> bool:
        return self.kind in _JOINERS

    @property
    def half_width(self) -> float:
        """How far its interval reaches from the effect, or 0 if it has none."""
        return max((abs(bound - self.effect) for bound in self.interval), default=0.0)

    @property
    def joiner(self) -> str:
        """The word between its players' names, or nothing for a single player."""
        return _JOINERS[self.kind] if self.is_term and len(self.members) > 1 else ""

    def label(self, names: Sequence[str]) -> str:
        """Its title, or its players' `names` joined, as in "not AND bad"."""
        return self.title or f" {self.joiner} ".join(names[player] for player in self.members)


class Listing(NamedTuple):
    """The largest rows, and how many smaller ones are left out."""

    rows: list[Row]
    n_left_out: int


class AxisLabels(NamedTuple):
    """What a result's numbers are called.

    Attributes:
        bars: The values of `bar_rows`.
        bar_noun: What one of those rows is.
        totals: The players' totals.
        pairs: The values of `pair_matrix`.
    """

    bars: str
    bar_noun: str
    totals: str
    pairs: str
