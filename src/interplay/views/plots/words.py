"""A text with its interacting words linked.

The text is set in a monospaced font. The unit of x is a character, and that of y is a line.
"""

from dataclasses import dataclass
from itertools import groupby
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import regex
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from rich.cells import cell_len, chop_cells

from interplay.core.subsets import Floats
from interplay.results.result import Result
from interplay.results.rows import Row
from interplay.views import formatting, layout
from interplay.views.plots import canvas
from interplay.views.plots.terms import DrawnTerms

_FONT_FAMILY = "DejaVu Sans Mono"
_CHARACTER_WIDTH = 0.602 * canvas.FONT_SIZE / 72  # inches
_MAX_FONT_GROWTH = 1.3  # On axes that the user gives, the font is scaled to fit.
_MAX_LINES = 30
_MIN_SHARE_UNDERLINED = 0.05  # of the largest total

# Widths, in characters.
_LINE_WIDTH = 84
_MIN_WIDTH = 50
_MIN_MARGIN = 16  # On the left, for the terms' effects.
_BESIDE_EFFECT = 5  # A term's letter, and the spaces.

# Heights, in lines.
_ABOVE_WORDS = 1.2
_ABOVE_TERMS = 0.3
_BELOW_TERMS = 0.2
_TEXT_LINE_HEIGHT = 1.7  # The sum of the three. Each term adds one line.

_TOKENS = regex.compile(r"\n|[^\S\n]+|\S+")  # A newline, other white space, or a word.
_RIGHT_TO_LEFT_LETTER = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_LEFT_TO_RIGHT_LETTER = regex.compile(r"\p{Bidi_Class=L}")


class _Word(NamedTuple):
    text: str
    start: int
    player: int | None

    @property
    def middle(self) -> float:
        return self.start + cell_len(self.text) / 2

    @property
    def end(self) -> int:
        return self.start + cell_len(self.text)


_Line = list[_Word]


def text(result: Result, ax: Axes | None, most: int = 10) -> Axes:
    """Below each line, a row for every term that has words in it. A letter follows a term across lines."""
    largest, n_left_out = result.listed.largest(most)
    drawn = DrawnTerms(result, [term for term in largest if term.effect])  # A link would suggest an effect.
    terms = drawn.rows
    words = {term: relation or term.joiner for term, relation in zip(terms, drawn.relations, strict=True)}
    all_lines = _break_into_lines(result)
    lines = _most_relevant_lines(all_lines, terms)
    width = max(max(line[-1].end for line in lines) + 2, _MIN_WIDTH)
    is_right_to_left = _is_right_to_left("".join(result.facts.texts))
    lines = [_in_visual_order(line, width - 1, bool(is_right_to_left)) for line in lines]
    anchors = _anchors(lines)
    terms_below = [[term for term in terms if any(run.player in term.members for run in runs)] for runs in anchors]
    height = sum(_TEXT_LINE_HEIGHT + len(below) for below in terms_below)
    scale = result.effect_scale or 1.0
    effect_width = max((len(formatting.with_interval(term, scale)) for term in terms), default=0)
    word_width = max(map(len, ["AND", *words.values()]))
    margin = max(effect_width + word_width + _BESIDE_EFFECT, _MIN_MARGIN)
    ax, font_size = _axes_and_font_size(ax, width + margin, height)

    totals = result.player_totals()
    painter = _Painter(
        ax=ax,
        font=canvas.font(result.facts.texts, _FONT_FAMILY, font_size),
        width=width,
        shares=totals / (np.abs(totals).max() or 1),
        scale=scale,
        words={term: word.ljust(word_width) for term, word in words.items()},
        lines_of_term={term: [n for n, below in enumerate(terms_below) if term in below] for term in terms},
    )
    y = 0.0
    for number, (line, below) in enumerate(zip(lines, terms_below, strict=True)):
        y = painter.draw_line(number, line, anchors[number], below, y)
    ax.set(xlim=(-margin, width), ylim=(height + 0.5, 0))
    ax.set_axis_off()

    details = ["underlined by total: solid +, dotted −"]
    if n_left_out:
        details.append(canvas.omitted(n_left_out))
    if len(lines) < len(all_lines):
        details.append(formatting.count(len(all_lines) - len(lines), "line") + " left out")
    canvas.result_title(ax, result, "; ".join(details), *canvas.beside_terms(result), drawn.note)
    return ax


def _break_into_lines(result: Result) -> list[_Line]:
    lines: list[_Line] = [[]]
    column = 0
    for piece, player in layout.text_pieces(result):
        for token in _TOKENS.findall(piece):
            if token.isspace():
                if token == "\n" or column > _LINE_WIDTH:
                    lines.append([])
                    column = 0
                elif column > 0:
                    column += 1
                continue
            for word in chop_cells(formatting.printable(token), _LINE_WIDTH):
                # A single character, such as a comma, may overhang the end of its line.
                overflows = column + cell_len(word) > _LINE_WIDTH and len(word) > 1
                if overflows or column > _LINE_WIDTH:
                    lines.append([])
                    column = 0
                lines[-1].append(_Word(word, column, player))
                column += cell_len(word)
    return [line for line in lines if line]


def _is_right_to_left(text: str) -> bool | None:
    """The direction of most of its letters, or None if it has none."""
    n_backward, n_forward = len(_RIGHT_TO_LEFT_LETTER.findall(text)), len(_LEFT_TO_RIGHT_LETTER.findall(text))
    return n_backward > n_forward if n_backward or n_forward else None


def _in_visual_order(line: _Line, width: int, is_right_to_left: bool) -> _Line:
    """The words from left to right. A phrase in the other direction keeps its own, and Matplotlib shapes each word."""
    if is_right_to_left:
        line = _mirrored(line, 0, width)
    ordered: _Line = []
    for is_other, group in groupby(line, key=lambda word: _is_right_to_left(word.text) == (not is_right_to_left)):
        words = list(group)
        ordered += _mirrored(words, words[0].start, words[-1].end) if is_other else words
    return ordered


def _mirrored(words: _Line, left: int, right: int) -> _Line:
    return [word._replace(start=left + right - word.end) for word in reversed(words)]


def _runs(line: _Line) -> _Line:
    """The neighbouring words of each player as one blank word, so that a sentence gets one band and one marker."""
    runs = [list(words) for _, words in groupby(line, key=lambda word: word.player)]
    return [_Word(" " * (run[-1].end - run[0].start), run[0].start, run[0].player) for run in runs]


def _anchors(lines: list[_Line]) -> list[_Line]:
    """For each line, the runs that a term may mark. A sentence that goes on over several lines is marked once."""
    anchors: list[_Line] = []
    previous = None
    for line in lines:
        anchors.append([])
        for run in _runs(line):
            if run.player not in (None, previous):
                anchors[-1].append(run)
                previous = run.player
    return anchors


def _most_relevant_lines(lines: list[_Line], terms: list[Row]) -> list[_Line]:
    """The lines that fit, in order. Those with a term's words are chosen first, and those of context alone last."""
    in_terms = {player for term in terms for player in term.members}

    def priority(number: int) -> int:
        players = {word.player for word in lines[number] if word.player is not None}
        if players & in_terms:
            return 0
        return 1 if players else 2

    chosen = sorted(range(len(lines)), key=priority)[:_MAX_LINES]
    return [lines[number] for number in sorted(chosen)]


def _axes_and_font_size(ax: Axes | None, width: int, height: float) -> tuple[Axes, float]:
    """A new figure is made to fit the text. On the user's axes, the font is made to fit."""
    if ax is None:
        figure_width = width * _CHARACTER_WIDTH + 0.15
        figure_height = 1.15 * canvas.LINE_HEIGHT * height + 1.1  # The title takes about an inch.
        return canvas.axes_or_new(None, figure_width, figure_height), canvas.FONT_SIZE
    box = ax.get_window_extent()
    to_fit_width = box.width / ax.figure.dpi / width / _CHARACTER_WIDTH
    to_fit_height = box.height / ax.figure.dpi / height / canvas.LINE_HEIGHT
    return ax, canvas.FONT_SIZE * min(to_fit_width, to_fit_height, _MAX_FONT_GROWTH)


@dataclass(frozen=True)
class _Painter:
    """Draws the lines of one plot.

    Attributes:
        ax: The axes.
        font: The font of words and effects.
        width: The width of the text.
        shares: Each player's total as a share of the largest.
        scale: The size of the largest effect.
        words: For each term, its kind or its relation.
        lines_of_term: For each term, largest first, the numbers of the lines that have its words.
    """

    ax: Axes
    font: canvas.Font
    width: int
    shares: Floats
    scale: float
    words: dict[Row, str]
    lines_of_term: dict[Row, list[int]]

    def draw_line(self, number: int, line: _Line, anchors: _Line, terms: list[Row], y: float) -> float:
        """Draw a line and its terms below `y`, and return where they end."""
        y += _ABOVE_WORDS
        for word in line:
            literal = canvas.literal(word.text)
            self.ax.text(word.middle, y, literal, ha="center", va="center_baseline", in_layout=False, **self.font)
        for run in _runs(line):
            self._shade(run, y)
        below_words = y + 0.6
        y += _ABOVE_TERMS
        for term in terms:
            y += 1
            xs = [run.middle for run in anchors if run.player in term.members]
            self.ax.vlines(xs, below_words, y, color="#dddddd", linewidth=0.6, zorder=0)
            self._draw_term(term, number, xs, y)
        return y + _BELOW_TERMS

    def _shade(self, word: _Word, y: float) -> None:
        """A player's words are shaded and underlined by its total."""
        ax = self.ax
        if word.player is None:
            return
        share = self.shares[word.player]
        shade = canvas.DIVERGING(0.5 + share / 4)  # The pale half of the colours keeps the text legible.
        ax.add_patch(Rectangle((word.start - 0.1, y - 0.5), word.end - word.start + 0.2, 1, color=shade, linewidth=0))
        if abs(share) > _MIN_SHARE_UNDERLINED:
            style = "-" if share > 0 else ":"
            ax.plot([word.start, word.end], [y + 0.5] * 2, style, color=canvas.colour(share), linewidth=1.3)

    def _draw_term(self, term: Row, line_number: int, xs: list[float], y: float) -> None:
        """Link a term's words. The link runs to the edge where the term goes on in another line."""
        line_numbers = self.lines_of_term[term]
        left = min(xs) if line_number == line_numbers[0] else 0
        right = max(xs) if line_number == line_numbers[-1] else self.width
        colour = canvas.colour(term.effect)
        marker_size = self.font["fontsize"] / canvas.FONT_SIZE * (3 + 4 * abs(term.effect) / self.scale)
        self.ax.plot([left, right], [y, y], canvas.line_style(term), color=colour, linewidth=1.2)
        self.ax.plot(xs, [y] * len(xs), canvas.marker(term), color=colour, markersize=marker_size)
        label = f"{self._letter(term)} {formatting.with_interval(term, self.scale)} {self.words[term]}"
        self.ax.text(-1, y, label, ha="right", va="center", in_layout=False, **self.font)

    def _letter(self, term: Row) -> str:
        """The letter of a term that spans several lines, or a space."""
        spanning = [other for other, line_numbers in self.lines_of_term.items() if len(line_numbers) > 1]
        if term not in spanning:
            return " "
        return ascii_uppercase[spanning.index(term) % len(ascii_uppercase)]
