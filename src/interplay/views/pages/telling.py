"""One result's story, with the numbers and the words that a template needs to lay it out."""

import math
from functools import cached_property

import numpy as np

from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.rows import NEGLIGIBLE_SHARE
from interplay.views import formatting
from interplay.views.story import Entry, Piece, Story, scale_meaning

_SHAPLEY_INDICES = ("SV", "SII", "k-SII", "STII", "FSII")
_BANZHAF_INDICES = ("BV", "FBII")


class Telling:
    """A story whose list of totals ends after `max_entries`, with one line for the rest."""

    def __init__(self, result: Result, max_entries: int) -> None:
        self.result = result
        self.story = Story.of(result)
        self.names = formatting.names(result)
        self.labels = formatting.labels(result)
        self.totals = result.player_totals()
        self.entries = self.story.entries[:max_entries]
        self.left_out = self.story.entries[max_entries:]
        self._largest = float(np.abs(self.totals).max()) or 1.0

    def signed(self, value: float) -> str:
        return formatting.signed(value, self.result.effect_scale)

    def margin(self, half_width: float) -> str:
        return formatting.margin(half_width, self.result.effect_scale)

    def sign(self, value: float) -> str:
        """The class that colours a value. One that prints as 0 takes no side."""
        if self.signed(value) == self.signed(0.0):
            return "zero"
        return "plus" if value > 0 else "minus"

    def strength(self, value: float) -> str:
        """A value's size as a share of the largest total."""
        return f"{abs(value) / self._largest:.3f}"

    def is_strong(self, player: int, n_strongest: int) -> bool:
        return self._ranks[player] < n_strongest

    @cached_property
    def _ranks(self) -> dict[int, int]:
        return {entry.player: rank for rank, entry in enumerate(self.story.entries)}

    def pieces(self, entry: Entry) -> list[Piece]:
        """The pieces that do not print as 0, if they say more than the total does."""
        visible = [piece for piece in entry.pieces if self.sign(piece.effect) != "zero"]
        return visible if entry._replace(pieces=tuple(visible)).is_split else []

    @property
    def has_pieces(self) -> bool:
        return any(map(self.pieces, self.entries))

    @cached_property
    def example(self) -> Entry | None:
        """The entry that is open from the start, to show how totals and interactions fit together."""
        with_shares = (entry for entry in self.entries if any(piece.interaction for piece in self.pieces(entry)))
        return next(with_shares, None)

    @cached_property
    def figure_width(self) -> int:
        """The characters that the widest total takes with its margin, so that all bars start on one line."""
        return max(len(f"{self.signed(entry.total)} {self.margin(entry.margin)}") for entry in self.entries)

    def remark(self, entry: Entry) -> str:
        """Why a total should not be read as it stands, if there is a reason."""
        if isinstance(self.result, Explanation) and self.result.is_dummy[entry.player]:
            return "changed no score"
        if self.sign(entry.total) == "zero" and isinstance(self.result, Relevance):
            return "replacing it alone changes nothing"
        return ""

    @property
    def has_margins(self) -> bool:
        margins = [each.margin for each in self.entries] + [each.margin for each in self.story.interactions]
        return any(map(self.margin, margins))

    @property
    def confidence(self) -> str:
        """What the margins are."""
        result = self.result
        if isinstance(result, Attribution) and result.method != "Shapley":
            return "the method's own margin of error"
        level = result.confidence if isinstance(result, Relevance) else 0.95
        return f"a margin of error that holds {100 * level:g} % of the time"

    @property
    def scale(self) -> str:
        """What the numbers are measured in."""
        facts = self.result.facts
        meaning = scale_meaning(facts)
        if meaning:
            return f"Numbers are changes in {formatting.printable(facts.score)}: {meaning}."
        return f"Numbers are changes in the {formatting.printable(facts.score)}, in its own units."

    @property
    def total_meaning(self) -> str:
        result = self.result
        if isinstance(result, Relevance):
            return "A part's total is what the score loses when that part alone is replaced (its PredDiff relevance)."
        index = result.index if isinstance(result, Attribution) else "SV"
        if index in _SHAPLEY_INDICES:
            return "A part's total is its fair share of the score, alone and with other parts (its Shapley value)."
        if index in _BANZHAF_INDICES:
            return "A part's total is what it adds on average, with the others kept at random (its Banzhaf value)."
        return f"A part's total is the number that the method gives it, which it calls “{formatting.printable(index)}”."

    @property
    def adds_up(self) -> bool:
        """Whether the totals lead from the score without any part to the prediction."""
        result = self.result
        if result.masked_score is None:
            return False
        missed = result.prediction - result.masked_score - math.fsum(self.totals)
        return abs(missed) <= NEGLIGIBLE_SHARE * result.effect_scale


def cost_sentence(result: Result) -> str:
    """What was scored, or nothing if the result states no cost."""
    if not result.masks:
        return ""
    combinations = formatting.count(result.masks, "combination")
    rows = f", on {formatting.count(result.calls, 'row')} of model input" if result.calls > result.masks else ""
    return f"{combinations} of kept and removed parts scored{rows}."
