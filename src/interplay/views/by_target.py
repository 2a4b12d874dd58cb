"""Several targets as text."""

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from interplay.results.by_target import Explanations
from interplay.results.result import Result
from interplay.results.rows import Row
from interplay.views import formatting, terminal
from interplay.views.overview import Overview

_MAX_TARGETS = 8
_MAX_PLAYERS = 16
_MAX_INTERACTIONS = 3  # for each target
_MAX_COLUMNS_WIDTH = 80  # The rest of a line is for the players' labels.


def render_targets(results: Explanations[Result]) -> RenderableType:
    """The table of players × targets, each target's strongest interactions, and any notes."""
    overview = _overview_that_fits(results)
    body: list[RenderableType] = [_totals_table(overview)]
    body += [Text(sentence, "italic") for sentence in overview.omissions()]
    body += ["", *_interactions(overview)]
    interactions = [row for column in overview.columns for row in _strongest_rows(column.result)]
    body += terminal.in_full(overview.in_full(interactions))
    body += terminal.join_phrases(_shared_caption(overview), "")
    body += terminal.join_phrases(overview.cost_and_settings(), "dim")
    body += [Text(note, "yellow") for note in overview.notes()]
    return terminal.under_header(Text(overview.title, "bold"), body)


def _overview_that_fits(results: Explanations[Result]) -> Overview:
    """The overview with as many targets as a line has room for."""
    overview = Overview(results, _MAX_TARGETS, _MAX_PLAYERS)
    while len(overview.columns) > 1 and _columns_width(overview) > _MAX_COLUMNS_WIDTH:
        overview = Overview(results, len(overview.columns) - 1, _MAX_PLAYERS)
    return overview


def _columns_width(overview: Overview) -> int:
    figures = [cells for _, cells in overview.figure_rows()]
    width = 0
    for position, column in enumerate(overview.columns):
        cells = [column.heading, column.signed(column.scale), *(row[position] for row in figures)]
        width += max(map(cell_len, cells)) + terminal.COLUMN_GAP
    return width


def _totals_table(overview: Overview) -> Table:
    table = Table.grid(padding=(0, terminal.COLUMN_GAP))
    table.add_column(overflow="fold")
    for _ in overview.columns:
        table.add_column(justify="right", no_wrap=True)
    table.add_row(Text("player", "dim"), *(Text(column.heading, "bold") for column in overview.columns))
    for player in overview.players:
        cells = [column.signed(column.totals[player]) for column in overview.columns]
        table.add_row(Text(overview.player_labels[player]), *cells)
    if len(overview.other_players):
        label, cells = overview.other_players_row()
        table.add_row(Text(label, "italic"), *cells)
    table.add_row()
    for label, cells in overview.figure_rows():
        table.add_row(Text(label, "dim"), *cells)
    return table


def _interactions(overview: Overview) -> list[RenderableType]:
    """Each target's strongest interactions. Without any, only the names that the numbered columns stand for."""
    interactions = [_strongest_rows(column.result) for column in overview.columns]
    if not any(interactions):
        legend = [Text(column.title) for column in overview.columns if column.heading != column.name]
        return [*legend, ""] if legend else []
    has_curve = any(row.kind == "curve" for rows in interactions for row in rows)
    parts: list[RenderableType] = [Text("strongest interactions" + (", and curves" if has_curve else ""), "dim")]
    for column, rows in zip(overview.columns, interactions, strict=True):
        table = terminal.grid("left", "left")
        for row in rows:
            table.add_row("  " + formatting.with_interval(row, column.scale), Text(row.label(overview.player_names)))
        parts.append(Group(Text(column.title, "bold"), table if rows else Text("  none listed", "italic")))
    return [*parts, ""]


def _strongest_rows(result: Result) -> list[Row]:
    curves = [row for row in result.extra_rows() if row.kind == "curve"]
    return result.listed.largest_interactions(_MAX_INTERACTIONS) + curves


def _shared_caption(overview: Overview) -> list[str]:
    """What the numbers are, for results whose quality the table does not give."""
    results = [column.result for column in overview.columns if not column.result.quality_figures()]
    return list(dict.fromkeys(phrase for result in results for phrase in result.caption()))
