"""Plots with a row for each term or player."""

from typing import Any

import numpy as np
from matplotlib.patches import Patch

from interplay.results.explanation import Explanation
from interplay.views import formatting, rows
from interplay.views.plots import canvas

_OR: dict[str, Any] = {"hatch": "////", "edgecolor": "white", "linewidth": 0}


def waterfall(result: Explanation, ax: Any, most: int = 12) -> Any:
    ends = {"all masked": result.baseline, "prediction": result.prediction}
    return steps(result, ax, rows.term_rows(result, most), formatting.labels(result), ends)


def steps(result: Any, ax: Any, listed: list[rows.Row], names: list[str], ends: dict[str, float]) -> Any:
    """A bar for each row, from the first of the `ends` to the second."""
    (first, origin), (last, goal) = ends.items()
    ax, places = canvas.listing(ax, [first, *(canvas.label(row, names) for row in listed), last])
    levels, scale = origin + np.cumsum([0, *(row.effect for row in listed)]), formatting.scale(result)
    for row, start, place in zip(listed, levels, places[1:], strict=False):
        style = _OR if row.kind == "or" else {}
        ax.barh(place, row.effect, 1.1, start, color=canvas.colour(row.effect) if row.is_term else canvas.GREY, **style)
        canvas.value_beside(ax, formatting.signed(row.effect, scale), max(start, start + row.effect), place)
    ax.vlines(levels, places[:-1], places[1:], color=canvas.GREY, linewidth=0.7, zorder=0)
    for value, place in (origin, places[0]), (goal, places[-1]):
        ax.plot(value, place, "D", color="black", markersize=4)
        canvas.value_beside(ax, " " + formatting.signed(value, scale), value, place)
    canvas.pad_right(ax, [*levels, goal])
    ax.set_xlabel(canvas.literal(formatting.printable(result.facts.score)))
    keys = [Patch(facecolor="#444444", label="AND, or one player"), Patch(facecolor="#444444", label="OR", **_OR)]
    ax.legend(
        handles=keys,
        ncols=2,
        frameon=False,
        fontsize=canvas.SIZE,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=3.6,
    )
    canvas.title(ax, result)
    return ax


def bars(result: Any, ax: Any, most: int = 15) -> Any:
    """Estimates with their intervals, or an AND-OR explanation's totals."""
    if isinstance(result, Explanation):
        ranked = np.argsort(-np.abs(result.shapley), kind="stable").tolist()
        listed, what = [rows.Row("and", (player,), result.shapley[player]) for player in ranked[:most]], "total"
        left_out = len(ranked) - len(listed)
    else:
        (listed, left_out), what = rows.largest(result, most), meaning(result)
    ax, places = canvas.listing(ax, [canvas.label(row, formatting.labels(result)) for row in listed])
    ax.barh(places, [row.effect for row in listed], 1.1, color=[canvas.colour(row.effect) for row in listed])
    for row, place in zip(listed, places, strict=True):
        ax.plot(row.interval, [place] * len(row.interval), "|-", color="black", linewidth=1, markersize=5)
        canvas.value_beside(
            ax, formatting.signed(row.effect, formatting.scale(result)), max(0, row.effect, *row.interval), place
        )
    ax.axvline(0, color="black", linewidth=0.7)
    canvas.pad_right(ax, [0, *(value for row in listed for value in (row.effect, *row.interval))])
    ax.set_xlabel(canvas.literal(what))
    canvas.title(ax, result, canvas.omitted(left_out, "player" if what == "total" else "effect"))
    return ax


def meaning(result: Any) -> str:
    """What the numbers of a result without AND and OR are."""
    if hasattr(result, "index"):
        return formatting.printable(result.index) + " (a pair is positive for synergy)" * (
            result.options.get("order") != 1
        )
    return "relevance" + " or joint effect (negative for synergy)" * bool(len(result.sets))


def graph(result: Any, ax: Any, most: int = 10) -> Any:
    """Players on the left, and each term as a node that is linked to its players."""
    (listed, left_out), labels, scale = rows.largest(result, most), formatting.labels(result), formatting.scale(result)
    players = sorted({player for row in listed for player in row.members})
    padding = [""] * max(len(listed) - len(players), 0)
    ax, places = canvas.listing(ax, [canvas.wrapped(labels[player]) for player in players] + padding)
    height, at = ax.get_ylim()[0], dict(zip(players, places, strict=False))
    listed.sort(key=lambda row: float(np.mean([at[player] for player in row.members])))  # fewer links cross
    along = np.linspace(0, 1, 30)
    for row, y in zip(listed, (np.arange(len(listed)) + 0.5) * height / max(len(listed), 1), strict=True):
        size, colour = abs(row.effect) / scale, canvas.colour(row.effect)
        for player in row.members:
            curve = at[player] + (y - at[player]) * (1 - np.cos(np.pi * along)) / 2
            ax.plot(along, curve, "--" if row.kind == "or" else "-", color=colour, linewidth=0.6 + 3 * size, alpha=0.75)
        ax.plot(1, y, "o" if row.kind == "or" else "s", color=colour, markersize=4 + 7 * size)
        canvas.value_beside(ax, f"  {formatting.signed(row.effect, scale)} {row.joiner}", 1, y)
    ax.plot(np.zeros(len(at)), list(at.values()), "o", color="black", markersize=4)
    ax.set(xlim=(-0.03, 1.4), xticks=[])
    ax.spines["bottom"].set_visible(False)
    canvas.title(ax, result, canvas.omitted(left_out))
    return ax


def pairs(result: Any, ax: Any, most: int = 10) -> Any:
    """Totals on the diagonal. AND-OR terms give each pair its Shapley interaction index."""
    totals, listed = result.player_totals(), result.listed
    shown = {player: None for members in listed.indices[: 2 * most] if len(members) > 1 for player in members}
    players = sorted(list(shown | dict.fromkeys(np.argsort(-np.abs(totals), kind="stable").tolist()))[:most])
    place, matrix = {player: at for at, player in enumerate(players)}, np.full((len(players),) * 2, np.nan)
    if isinstance(result, Explanation):
        holds = np.zeros((len(listed), len(result.players)), bool)
        holds[np.repeat(np.arange(len(listed)), listed.orders), listed.members] = True
        shares = np.where(listed.is_or, -1, 1) * np.array(listed.effects) / np.maximum(listed.orders - 1, 1)
        matrix, what = holds[:, players].T * shares @ holds[:, players], "Shapley interaction (positive for synergy)"
    else:
        what = meaning(result)
        for index in np.flatnonzero(listed.orders == 2):
            if all(player in place for player in listed.indices[index]):
                first, second = (place[player] for player in listed.indices[index])
                matrix[second, first] = listed.effects[index]
    np.fill_diagonal(matrix, totals[players])
    matrix[np.triu_indices(len(players), 1)] = np.nan
    labels, scale = formatting.labels(result), float(np.nanmax(np.abs(matrix))) or 1.0
    texts = [canvas.wrapped(f"{labels[player]}  [{at + 1}]", 70) for at, player in enumerate(players)]
    ax, places = canvas.listing(
        ax, texts, width=max(1 + 0.085 * (len(formatting.signed(scale, scale)) + 1) * len(players), 4.6)
    )
    edges = [0.0]
    for centre in places:
        edges.append(2 * centre - edges[-1])
    ax.pcolormesh(
        np.arange(len(players) + 1) + 0.5,
        edges,
        matrix,
        cmap=canvas.DIVERGING,
        vmin=-1.5 * scale,
        vmax=1.5 * scale,
        edgecolors="white",
    )
    for (row, column), value in np.ndenumerate(matrix):
        if not np.isnan(value):
            ax.text(
                column + 1,
                places[row],
                formatting.signed(value, scale) if value else "·",
                ha="center",
                va="center",
                fontsize=canvas.SIZE - 1,
            )
    ax.set_xticks(range(1, len(players) + 1), [f"[{at + 1}]" for at in range(len(players))], fontsize=canvas.SIZE)
    ax.set_xlabel(canvas.literal(f"diagonal: totals; below it:\n{what}"))
    canvas.title(ax, result, canvas.omitted(len(totals) - len(players), "player"))
    return ax
