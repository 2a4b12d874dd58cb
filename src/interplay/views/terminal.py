"""A result as text. Users' words are only ever `Text`, which Rich does not read as markup."""

import io

import numpy as np
from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import Record, Result
from interplay.views import formatting
from interplay.views.rows import estimate_rows, term_rows

_MOST_ROWS, _MOST_TOTALS, _BAR = 20, 16, 8


def as_text(result: Record) -> str:
    return plain(render(result))


def plain(renderable: RenderableType) -> str:
    page = io.StringIO()
    Console(file=page, width=110, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def render(result: Record) -> RenderableType:
    if not isinstance(result, Result):
        from interplay.views.summaries import render as render_analysis

        return render_analysis(result)
    scale, header = formatting.scale(result), Text()
    if result.facts.target is not None:
        header.append(formatting.printable(result.facts.target) + "   ", "bold")
    header.append(formatting.headline(result))
    body: RenderableType
    if isinstance(result, Explanation):
        body = Columns([_terms(result, scale), _totals(result, scale)], padding=(1, 5))
    else:
        assert isinstance(result, Attribution | Relevance)
        body = _estimates(result, scale)
    footer = _lines(formatting.reading(result), "") + _lines(
        formatting.cost(result) + formatting.settings(result), "dim"
    )
    footer += [Text(note, "yellow") for note in formatting.notes(result)]
    return Group(header, Padding(Group(body, "", *footer), (1, 0, 0, 2), expand=False))


def _bar(effect: float, longest: float) -> Text:
    whole, eighths = divmod(max(round(8 * _BAR * abs(effect) / longest), 1) if effect else 0, 8)
    return Text("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), "blue" if effect > 0 else "dark_orange")


def _estimates(result: Attribution | Relevance, scale: float) -> Table:
    """Single players, and then sets."""
    names, labels = formatting.names(result), formatting.labels(result)
    grid, preddiff = _grid("right", "left", "left", "left"), isinstance(result, Relevance)
    for joint, title in enumerate(("relevance", "joint") if preddiff else ("value", "value")):
        rows, left_out = estimate_rows(result, _MOST_ROWS, bool(joint))
        if joint and rows:
            grid.add_row()
        if rows:
            grid.add_row(
                *(
                    Text(word, "dim")
                    for word in (title, "", "interval" * bool(rows[0].interval), "set" if joint else "player")
                )
            )
        for row in rows:
            bounds = " … ".join(formatting.signed(side, scale) for side in row.interval)
            grid.add_row(
                formatting.signed(row.effect, scale),
                _bar(row.effect, scale),
                bounds,
                Text(row.label(names if joint else labels)),
            )
        if left_out:
            grid.add_row("", "", "", Text(f"{left_out:,} smaller", "italic"))
    return grid


def _lines(parts: list[str], style: str) -> list[Text]:
    """Parts joined by dots, with lines broken between parts."""
    lines = parts[:1]
    for part in parts[1:]:
        lines[-1:] = [f"{lines[-1]} · {part}"] if len(lines[-1]) + len(part) < 94 else [lines[-1], part]
    return [Text(line, style) for line in lines]


def _grid(*justifications: str) -> Table:
    grid = Table.grid(padding=(0, 2))
    for last, justify in enumerate(justifications, 1 - len(justifications)):
        grid.add_column(justify="right" if justify == "right" else "left", no_wrap=bool(last), overflow="fold")
    return grid


def _terms(explanation: Explanation, scale: float) -> Table:
    names, most = formatting.names(explanation), max(_MOST_ROWS, min(explanation.options.get("terms") or 0, 100))
    rows = [
        (row.effect, Text(row.label(names), "" if row.is_term else "italic")) for row in term_rows(explanation, most)
    ]
    grid, longest = _grid("right", "left", "left"), max((abs(effect) for effect, _ in rows), default=0)
    grid.add_row(
        Text("effect", "dim"), "", Text("term" if rows else "none: the score does not depend on the players", "dim")
    )
    for effect, label in rows:
        grid.add_row(formatting.signed(effect, scale), _bar(effect, longest), label)
    return grid


def _totals(explanation: Explanation, scale: float) -> Table:
    totals, labels = np.array(explanation.shapley), formatting.labels(explanation)
    ranked = np.argsort(-np.abs(totals), kind="stable")
    grid = _grid("right", "left")
    grid.add_row(Text("total", "dim"), Text("player", "dim"))
    shown = len(ranked) if len(ranked) <= _MOST_TOTALS + 4 else _MOST_TOTALS
    for player in ranked[:shown]:
        grid.add_row(formatting.signed(totals[player], scale), Text(labels[player]))
    if len(rest := ranked[shown:]):
        grid.add_row(
            formatting.signed(totals[rest].sum(), scale), Text(formatting.count(len(rest), "more player"), "italic")
        )
    return grid
