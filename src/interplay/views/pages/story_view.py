"""One result's story, with the numbers and the words that a template needs to lay it out."""

from functools import cached_property

import numpy as np

from interplay.results.estimates import Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.story import Entry, Piece, Signs, Story
from interplay.views.story.legend import legend_of, scale_sentence
from interplay.views.story.signs import quantity_of


class StoryView:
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
            return "replacing it alone changed nothing"
        return ""

    @property
    def signs(self) -> Signs:
        """On a page each sign also stands alone, where "lowers it" would not say what."""
        if not self.story.has_known_signs:
            return Signs("positive", "negative")
        signs = self.story.signs
        return signs._replace(minus=f"lowers {quantity_of(self.result.facts)}") if signs.minus == "lowers it" else signs

    @property
    def scale(self) -> str:
        """What the numbers are measured in. It stands under the opening sentences, where they first appear."""
        return f"The numbers in brackets are effects on the model's score. {scale_sentence(self.result)}".rstrip()

    @property
    def legend(self) -> str:
        """What the totals and their margins are."""
        return " ".join(sentence for sentence in legend_of(self.result) if sentence != scale_sentence(self.result))
