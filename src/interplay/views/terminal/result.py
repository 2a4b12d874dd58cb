"""One result as text."""

import math
from collections.abc import Iterable

import numpy as np
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from interplay.results.estimates import Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.rows import NEGLIGIBLE_SHARE
from interplay.views import formatting
from interplay.views.story import Entry, Piece, Story
from interplay.views.story.entries import margin_of_sum
from interplay.views.story.legend import legend_of
from interplay.views.terminal.rendering import colour, grid, in_full, join_phrases, opening, under_header

# Widths, in characters.
_PIECES_WIDTH = 80
_BAR_WIDTH = 8

_MAX_TOTALS = 8
_MAX_OPENED = 5  # The totals that open into their pieces,
_MIN_OPENED_SHARE = 0.05  # if a piece other than "alone" has this share of the largest effect.
_MAX_SHARES = 3  # for each total, beside "alone" and the rest
_MAX_INTERACTIONS = 4
_DEFAULT_TERMS = 10
_MAX_ROWS_ASKED_FOR = 100  # A method that was asked for more terms than the default shows up to this many.
_PARTIAL_BLOCKS = ["", *"▏▎▍▌▋▊▉"]  # by the eighths of a character that they fill


def render_result(result: Result) -> RenderableType:
    """The sentences, the totals with their pieces, the interactions, and what the numbers mean."""
    story = Story.of(result)
    shown = _shown_entries(story)
    rows = _TableOfEffects(result.effect_scale)
    _add_totals(rows, story, shown)
    _add_interactions(rows, story)
    body = [rows.table(), "", *in_full(formatting.in_full(result, [entry.player for entry in shown]))]
    body.append(Text(" ".join([*legend_of(result), *story.trust.details]), "dim"))
    caption = [] if isinstance(result, Explanation) else result.caption()
    if isinstance(result, Explanation) and result.certificate is not None:
        caption.append(f"certified gap {result.certificate.gap:.1g}")
    body += join_phrases(caption + formatting.cost(result) + formatting.settings(result), "dim")
    body += [Text(note, "yellow") for note in formatting.notes(result)]
    return under_header(opening(story.sentences), body)


class _TableOfEffects:
    """Rows of an effect, its margin if any row has one, its bar, and a label. All bars have one scale."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self._rows: list[tuple[Text, Text, Text, RenderableType]] = []

    def add_text(self, text: RenderableType, heading: str = "") -> None:
        self._rows.append((Text(heading, "dim"), Text(), Text(), text))

    def add_gap(self) -> None:
        if self._rows:
            self.add_text("")

    def add_effect(self, effect: float, half_width: float, label: Text, has_bar: bool = True) -> None:
        margin = Text(formatting.margin(half_width, self.scale), "dim")
        bar = self._bar(effect) if has_bar else Text()
        self._rows.append((Text(formatting.signed(effect, self.scale)), margin, bar, label))

    def is_zero(self, effect: float) -> bool:
        return formatting.signed(effect, self.scale) == formatting.signed(0, self.scale)

    def _bar(self, effect: float) -> Text:
        """A bar of block characters. Any effect that does not print as zero gets at least an eighth of one."""
        if self.is_zero(effect):
            return Text()
        n_eighths = max(round(8 * _BAR_WIDTH * min(abs(effect) / (self.scale or 1), 1)), 1)
        n_whole, n_left = divmod(n_eighths, 8)
        return Text("█" * n_whole + _PARTIAL_BLOCKS[n_left], colour(effect))

    def table(self) -> Table:
        has_margins = any(margin for _, margin, _, _ in self._rows)
        table = grid("right", "left", "left", "left") if has_margins else grid("right", "left", "left")
        for effect, margin, bar, label in self._rows:
            table.add_row(*((effect, margin, bar, label) if has_margins else (effect, bar, label)))
        return table


def _largest_piece(pieces: Iterable[Piece]) -> float:
    return max((abs(piece.effect) for piece in pieces), default=0.0)


def _limit(result: Result, usual: int) -> int:
    n_asked = result.options.get("terms")
    if not isinstance(n_asked, int) or n_asked <= _DEFAULT_TERMS:  # A user's method may mean something else by it.
        return usual
    return min(n_asked, _MAX_ROWS_ASKED_FOR)


def _shown_entries(story: Story) -> list[Entry]:
    """The largest, by their total or by one of their pieces, since those may cancel. They stay in their order."""
    entries = story.entries
    if not story.has_known_signs:  # A user's method may give no value for a player, which is not a value of 0.
        valued = {members[0] for members in story.result.listed.indices if len(members) == 1}
        entries = [entry for entry in entries if entry.player in valued]
    limit = _limit(story.result, _MAX_TOTALS)
    if len(entries) <= limit + 1:  # One more takes no more room than a line that says so.
        return entries
    by_size = sorted(entries, key=lambda entry: -max(abs(entry.total), _largest_piece(entry.pieces)))
    players = {entry.player for entry in by_size[:limit]}
    return [entry for entry in entries if entry.player in players]


def _add_totals(rows: _TableOfEffects, story: Story, shown: list[Entry]) -> None:
    signs = f"+ {story.signs.plus}, − {story.signs.minus}" if story.has_known_signs else "the method's own values"
    if not shown:
        return
    rows.add_text(Text(signs, "dim"), heading="total")
    shared = {entry.player: _largest_piece(_shares(entry)) for entry in shown}
    # Pieces that differ by rounding alone keep the order of the totals.
    largest = sorted(shared, key=lambda player: -np.float32(shared[player]))[: _limit(story.result, _MAX_OPENED)]
    opened = {player for player in largest if shared[player] > _MIN_OPENED_SHARE * rows.scale}
    for entry in shown:
        rows.add_effect(entry.total, entry.margin, Text(entry.label))
        if entry.player in opened:
            rows.add_text(Padding(Group(*_piece_lines(entry, rows)), (0, 0, 0, 2), expand=False))
    hidden = [entry for entry in story.entries if entry.player not in shared]
    if hidden and (story.has_known_signs or any(entry.total for entry in hidden)):
        _add_sum(rows, story.result, hidden)


def _add_sum(rows: _TableOfEffects, result: Result, entries: list[Entry]) -> None:
    total = math.fsum(entry.total for entry in entries)
    margin = margin_of_sum(result, [entry.player for entry in entries])
    label = f"{len(entries):,} more parts, in sum"
    # Where the totals have no margins, that of the baseline can still show that the sign is open.
    if math.isnan(margin) and abs(total) < (result.masked_half_width or 0):
        label += " (the sign is not known)"
    rows.add_effect(total, margin, Text(label, "italic"), has_bar=False)


def _shares(entry: Entry) -> list[Piece]:
    """The pieces that are shares of one interaction or of the curve, the largest first."""
    shares = [piece for piece in entry.pieces if piece.term is not None and piece.kind != "alone"]
    return sorted(shares, key=lambda piece: -abs(piece.effect))


def _piece_lines(entry: Entry, rows: _TableOfEffects) -> list[Text]:
    """As many shares as fit on one line, and at least one."""
    for n_shares in range(_MAX_SHARES, 0, -1):
        lines = join_phrases(_piece_phrases(entry, n_shares, rows), "dim", _PIECES_WIDTH)
        if len(lines) == 1:
            break
    return lines


def _piece_phrases(entry: Entry, n_shares: int, rows: _TableOfEffects) -> list[str]:
    """The largest pieces and the rest, which takes up their rounding so that the printed numbers add up."""
    pieces = [piece for piece in entry.pieces if piece.kind == "alone"] + _shares(entry)[:n_shares]
    pieces = [piece for piece in pieces if not rows.is_zero(piece.effect)]
    phrases = [f"{formatting.signed(piece.effect, rows.scale)} {piece.label}" for piece in pieces]
    rest = entry.total - math.fsum(piece.effect for piece in pieces)
    places = formatting.decimals(rows.scale)
    if places is not None:
        rest = round(entry.total, places) - math.fsum(round(piece.effect, places) for piece in pieces)
    elif not formatting.margin(abs(rest), rows.scale):
        rest = 0.0
    return phrases if rows.is_zero(rest) else [*phrases, f"{formatting.signed(rest, rows.scale)} the rest"]


def _add_interactions(rows: _TableOfEffects, story: Story) -> None:
    result = story.result
    interactions = story.largest_interactions(_limit(result, _MAX_INTERACTIONS))
    curves = [row for row in result.extra_rows() if row.kind == "curve"]
    if not interactions and not curves:
        return
    heading = "acting together"
    if any(entry.is_split for entry in story.entries):
        heading += ", of which the totals above hold shares"
    if isinstance(result, Relevance):
        heading += " (in .terms, a pair has the opposite sign)"
    rows.add_gap()
    rows.add_text(Text(heading, "dim"), heading="effect")
    for interaction in interactions:
        label = Text.assemble((interaction.label, "bold"), (f"  ({interaction.wording})", "dim"))
        rows.add_effect(interaction.effect, interaction.margin, label)
    for row in curves:
        rows.add_effect(row.effect, row.half_width, Text(row.title))
    is_notable = np.abs(result.listed.values) > NEGLIGIBLE_SHARE * rows.scale
    n_more = np.count_nonzero(is_notable & (result.listed.orders > 1)) - len(interactions)
    if n_more:
        rows.add_text(Text(f"{n_more:,} more in .terms", "italic"))
