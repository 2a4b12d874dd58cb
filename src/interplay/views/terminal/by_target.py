"""Several targets as text."""

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from interplay.results.by_target import Explanations
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.story import Interaction, Story
from interplay.views.story.overview import Column, Overview
from interplay.views.story.targets import sentences_of
from interplay.views.terminal import rendering

_MAX_TARGETS = 8
_MAX_PLAYERS = 16
_MAX_INTERACTIONS = 3  # for each target
_MAX_COLUMNS_WIDTH = 80  # The rest of a line is for the players' labels.


def render_targets(results: Explanations[Result]) -> RenderableType:
    """The sentences, the table of players × targets, each target's strongest interactions, and any notes."""
    overview = _overview_that_fits(results)
    body: list[RenderableType] = [_totals_table(overview)]
    body += [Text(sentence, "italic") for sentence in overview.omissions()]
    body += ["", *_interactions(overview)]
    interactions = [each.term for column in overview.columns for each in _strongest(column.result)]
    body += rendering.in_full(overview.in_full(interactions))
    body.append(Text(" ".join(overview.legend()), "dim"))
    body += rendering.join_phrases(_shared_caption(overview) + overview.cost_and_settings(), "dim")
    body += [Text(note, "yellow") for note in overview.notes()]
    return rendering.under_header(rendering.opening(sentences_of(results)), body)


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
        width += max(map(cell_len, cells)) + rendering.COLUMN_GAP
    return width


def _totals_table(overview: Overview) -> Table:
    table = Table.grid(padding=(0, rendering.COLUMN_GAP))
    table.add_column(overflow="fold")
    for _ in overview.columns:
        table.add_column(justify="right", no_wrap=True)
    table.add_row(Text("total", "dim"), *(Text(column.heading, "bold") for column in overview.columns))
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
    tables = [_interactions_table(column) for column in overview.columns]
    if not any(table.row_count for table in tables):
        legend = [Text(column.title) for column in overview.columns if column.heading != column.name]
        return [*legend, ""] if legend else []
    parts: list[RenderableType] = [Text("acting together", "dim")]
    for column, table in zip(overview.columns, tables, strict=True):
        parts.append(Group(Text(column.title, "bold"), table if table.row_count else Text("  none found", "italic")))
    return [*parts, ""]


def _interactions_table(column: Column) -> Table:
    table = rendering.grid("left", "left")
    for interaction in _strongest(column.result):
        effect = f"{column.signed(interaction.effect)} {formatting.margin(interaction.margin, column.scale)}"
        table.add_row("  " + effect.rstrip(), Text.assemble(interaction.label, (f"  ({interaction.wording})", "dim")))
    for row in column.result.extra_rows():
        if row.kind == "curve":
            table.add_row("  " + formatting.with_interval(row, column.scale), Text(row.title))
    return table


def _strongest(result: Result) -> list[Interaction]:
    return Story.of(result).largest_interactions(_MAX_INTERACTIONS)


def _shared_caption(overview: Overview) -> list[str]:
    """What the numbers are, for results whose quality the table does not give."""
    results = [column.result for column in overview.columns if not column.result.quality_figures()]
    return list(dict.fromkeys(phrase for result in results for phrase in result.caption()))
