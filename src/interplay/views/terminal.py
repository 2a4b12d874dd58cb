"""A result as text. Users' words are only ever `Text`, which Rich does not read as markup."""

import io
from collections.abc import Sequence

from rich.columns import Columns
from rich.console import Console, Group, JustifyMethod, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.rows import Listing, Row
from interplay.views import formatting

# Widths, in characters.
COLUMN_GAP = 2
_PAGE_WIDTH = 110
_CAPTION_WIDTH = 94
_BAR_WIDTH = 8

_MAX_ROWS = 20
_MAX_ROWS_ASKED_FOR = 100  # A method that was asked for more terms than `_MAX_ROWS` shows up to this many.
_TOTALS_BEFORE_REMAINDER = 16  # With more than `_MAX_ROWS` players, this many are listed and the rest summed.
_PARTIAL_BLOCKS = ["", *"▏▎▍▌▋▊▉"]  # by the eighths of a character that they fill


def plain(renderable: RenderableType) -> str:
    """Render without colours, at a fixed width."""
    page = io.StringIO()
    Console(file=page, width=_PAGE_WIDTH, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def render_explanation(explanation: Explanation) -> RenderableType:
    """The terms beside the players' totals."""
    terms = explanation.summary_rows(_max_terms(explanation)).rows
    n_players = len(explanation.players)
    totals = explanation.bar_rows(n_players).rows
    n_totals = n_players if n_players <= _MAX_ROWS else _TOTALS_BEFORE_REMAINDER
    tables = Columns([_terms_table(explanation, terms), _totals_table(explanation, totals, n_totals)], padding=(1, 5))
    return _with_header_and_footer(explanation, tables, terms + totals[:n_totals])


def render_estimates(result: Result, single_heading: str, set_heading: str) -> RenderableType:
    """The values of single players, and then those of sets."""
    is_single = result.listed.orders == 1
    singles = result.listed.largest(_MAX_ROWS, where=is_single)
    sets = result.listed.largest(_MAX_ROWS, where=~is_single)
    table = grid("right", "left", "left", "left")
    if singles.rows:
        _add_estimates(table, singles, single_heading, "player", formatting.labels(result), result.effect_scale)
    if singles.rows and sets.rows:
        table.add_row()
    if sets.rows:
        _add_estimates(table, sets, set_heading, "set", formatting.names(result), result.effect_scale)
    return _with_header_and_footer(result, table, singles.rows + sets.rows)


def under_header(header: RenderableType, body: Sequence[RenderableType]) -> RenderableType:
    """The header, an empty line, and the body indented."""
    return Group(header, Padding(Group(*body), (1, 0, 0, 2), expand=False))


def join_phrases(phrases: list[str], style: str) -> list[Text]:
    """Join phrases by dots, and break lines only between them."""
    lines = phrases[:1]
    for phrase in phrases[1:]:
        if len(lines[-1]) + len(phrase) < _CAPTION_WIDTH:
            lines[-1] += f" · {phrase}"
        else:
            lines.append(phrase)
    return [Text(line, style) for line in lines]


def grid(*justifications: JustifyMethod) -> Table:
    """A table without borders, in which only the last column wraps."""
    table = Table.grid(padding=(0, COLUMN_GAP))
    for justify in justifications[:-1]:
        table.add_column(justify=justify, no_wrap=True, overflow="fold")
    table.add_column(justify=justifications[-1], overflow="fold")
    return table


def in_full(labels_and_texts: list[tuple[str, str]]) -> list[RenderableType]:
    """The texts that short labels stand for, and an empty line. It is nothing if no label was shortened."""
    if not labels_and_texts:
        return []
    lines: list[RenderableType] = [Text("in full", "dim")]
    for label, text in labels_and_texts:
        # Most labels are just the start of their text, and need no repeating.
        start = label.removesuffix("…")
        is_start = text.startswith(start)
        line = (
            Text.assemble((start, "bold"), text[len(start) :])
            if is_start
            else Text.assemble((label, "bold"), ": ", text)
        )
        bulleted = grid("left", "left")
        bulleted.add_row("·", line)
        lines.append(bulleted)
    return [*lines, ""]


def colour(effect: float) -> str:
    return "blue" if effect > 0 else "dark_orange"


def _with_header_and_footer(result: Result, body: RenderableType, rows: list[Row]) -> RenderableType:
    header = Text()
    if result.facts.target is not None:
        header.append(formatting.target(result) + "   ", "bold")
    header.append(formatting.headline(result, "    "))
    footer = join_phrases(result.caption(), "")
    footer += join_phrases(formatting.cost(result) + formatting.settings(result), "dim")
    footer += [Text(note, "yellow") for note in formatting.notes(result)]
    named = [player for row in rows if row.is_term for player in row.members]
    return under_header(header, [body, "", *in_full(formatting.in_full(result, named)), *footer])


def _bar(effect: float, longest: float) -> Text:
    """A bar of block characters. Any effect but zero gets at least an eighth of one."""
    n_eighths = max(round(8 * _BAR_WIDTH * abs(effect) / longest), 1) if effect else 0
    n_whole, n_left = divmod(n_eighths, 8)
    return Text("█" * n_whole + _PARTIAL_BLOCKS[n_left], colour(effect))


def _add_estimates(table: Table, listing: Listing, heading: str, noun: str, names: list[str], scale: float) -> None:
    interval_heading = "interval" if listing.rows[0].interval else ""
    table.add_row(*(Text(word, "dim") for word in (heading, "", interval_heading, noun)))
    for row in listing.rows:
        interval = " … ".join(formatting.signed(bound, scale) for bound in row.interval)
        table.add_row(formatting.signed(row.effect, scale), _bar(row.effect, scale), interval, Text(row.label(names)))
    if listing.n_left_out:
        table.add_row("", "", "", Text(f"{listing.n_left_out:,} smaller", "italic"))


def _terms_table(explanation: Explanation, rows: list[Row]) -> Table:
    names = formatting.names(explanation)
    scale = explanation.effect_scale
    longest = max((abs(row.effect) for row in rows), default=0)
    cells = [
        (row, [_bar(row.effect, longest), Text(row.label(names), "" if row.is_term else "italic")]) for row in rows
    ]
    heading = f"none: {explanation.why_no_terms}" if explanation.why_no_terms else "term"
    return _effects_table(["effect", "", heading], cells, scale)


def _effects_table(headings: list[str], rows: list[tuple[Row, list[Text]]], scale: float) -> Table:
    """Each row's effect, its margin if any row has one, and its other cells."""
    margins = [formatting.margin(row.half_width, scale) for row, _ in rows]
    lines = [[Text(heading, "dim") for heading in headings]]
    lines += [[Text(formatting.signed(row.effect, scale)), *cells] for row, cells in rows]
    if any(margins):
        for line, margin in zip(lines, ["95 %", *margins], strict=True):
            line.insert(1, Text(margin, "dim"))
    left: JustifyMethod = "left"
    table = grid("right", *[left] * (len(lines[0]) - 1))
    for line in lines:
        table.add_row(*line)
    return table


def _max_terms(explanation: Explanation) -> int:
    n_asked = explanation.options.get("terms")
    if not isinstance(n_asked, int):  # A user's method may mean something else by this option.
        return _MAX_ROWS
    return max(_MAX_ROWS, min(n_asked, _MAX_ROWS_ASKED_FOR))


def _totals_table(explanation: Explanation, rows: list[Row], n_shown: int) -> Table:
    labels = formatting.labels(explanation)
    cells = [(row, [Text(row.label(labels))]) for row in rows[:n_shown]]
    rest = rows[n_shown:]
    if rest:
        summed = Row("smaller", (), sum(row.effect for row in rest))
        cells.append((summed, [Text(formatting.count(len(rest), "more player"), "italic")]))
    return _effects_table(["total", "player"], cells, explanation.effect_scale)
