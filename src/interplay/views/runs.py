"""A whole run as text, as plots and as a report."""

from functools import cache
from os import PathLike
from typing import Any

import numpy as np
from rich.console import Group
from rich.text import Text

from interplay._utils.files import write_atomically
from interplay._utils.validation import (
    check_choice,
)
from interplay.results.rows import Row
from interplay.views import formatting, summaries, terminal

_MOST_SETS, _MOST_INPUTS = 20, 8


def _name(players: tuple[str, ...]) -> str:
    return formatting.printable(" × ".join(players))


def _facts(run: Any) -> list[str]:
    inputs, total = run.inputs, run.description["count"]
    failed = int(inputs.error.notna().sum())
    parts = [
        f"{len(inputs) - failed:,} of {formatting.count(total, 'input')} explained by {run.description['method'][0]}"
    ]
    parts += [f"{failed:,} failed"] * bool(failed)
    if inputs.fidelity.notna().any():
        parts.append(f"median fidelity {formatting.percent(inputs.fidelity.median())}")
    if inputs.churn.notna().any():
        parts.append(f"mean churn {100 * inputs.churn.mean():.0f} %")
    groups = [f"Consider grouping {a} and {b}: one is a function of the other." for a, b in run.suggested_groups[:10]]
    return [formatting.printable(line) for line in (" · ".join(parts), *groups)]


def as_text(run: Any) -> str:
    top = run.summary().head(_MOST_SETS)
    cells = [[f"{row.strength:.3g}", f"{row.low:.3g} … {row.high:.3g}", _name(row.players)] for row in top.itertuples()]
    return terminal.plain(
        Group(*map(Text, _facts(run)), "", summaries.table(["strength", "95 % interval", "players"], cells, 1))
    )


def to_html(run: Any, path: str | PathLike[str] | None) -> str:
    from interplay.views.pages.rendering import render

    @cache  # an input may lead several sets, and each takes reading its chunk
    def described(number: int) -> str:
        result = run[number]
        shown = result.listed.largest(3)[0]
        terms = ", ".join(
            f"{row.label(formatting.names(result))} {formatting.signed(row.effect, (result.effect_scale or 1.0))}"
            for row in shown
        )
        subject = formatting.printable(" ".join(result.facts.texts)[:200] or result.facts.target or "")
        return f"{subject}: {terms}" if subject else terms

    top = run.summary().head(_MOST_SETS)
    inputs = [frame.head(_MOST_INPUTS) for frame in run.effects_of(list(top.players))]
    page = render(
        "run.html",
        facts=_facts(run),
        sets=list(zip(top.itertuples(), inputs, strict=True)),
        worst=run.worst(_MOST_INPUTS),
        errors=run.errors.head(_MOST_INPUTS),
        name=_name,
        described=described,
    )
    if path is not None:
        write_atomically(path, page.encode(errors="replace"))
    return str(page)


def plot(run: Any, kind: str, of: Any, ax: Any, most: int) -> Any:
    from interplay.views.plots import canvas

    check_choice("plot of a run called", kind, ["summary", "orders", "dependence", "versus"])
    if kind in ("dependence", "versus") and of is None:
        raise ValueError(
            f"The {kind} plot needs a second argument: {'players' if kind == 'dependence' else 'a run or inputs'}."
        )
    if kind == "dependence":
        return _dependence(run.effects(of), canvas.axes_or_new(ax, 7, 4.5), canvas)
    if kind == "orders":
        ax, strengths = canvas.axes_or_new(ax, 6, 3.8), run.by_order()
        ax.bar(strengths.index, strengths, color=canvas.PLUS)
        ax.set(xlabel="players in a set", ylabel="summed strength", xticks=strengths.index)
        return ax
    top, sides = (run.summary(), [""]) if kind == "summary" else (run.versus(of), ["_a", "_b"])
    top = top.head(most)
    labels = [
        canvas.row_label(Row("joint", tuple(range(len(players))), 0), list(map(formatting.printable, players)))
        for players in top.players
    ]
    ax, places = canvas.labelled_rows(ax, labels)
    titles = ("this run", "the other") if hasattr(of, "summary") else ("these inputs", "the rest")
    for at, side in enumerate(sides):
        strength, height = top[f"strength{side}"], 1.2 / len(sides)
        style = {"color": canvas.GREY, "hatch": "////", "edgecolor": "white"} if at else {"color": canvas.PLUS}
        errors = [strength - top[f"low{side}"], top[f"high{side}"] - strength]
        ax.barh(places + height * (at - (len(sides) - 1) / 2), strength, height, xerr=errors, label=titles[at], **style)
    if len(sides) > 1:
        ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    ax.set_xlabel("strength: mean |effect|, with its 95 % interval")
    return ax


def _dependence(frame: Any, ax: Any, canvas: Any) -> Any:
    """The effect against the first player's value, coloured by the second's."""
    if frame.shape[1] < 2:
        raise ValueError("These players have no values to plot an effect against.")

    def coded(column: Any) -> tuple[Any, list[str]]:
        if column.dtype.kind in "if":
            return column, []
        codes, levels = column.factorize(sort=True)
        return codes, [canvas.literal(canvas.wrapped(formatting.printable(level), 30)) for level in levels[:30]]

    frame = frame.iloc[::-1]  # the largest effects are drawn last
    (along, levels), names = (
        coded(frame.iloc[:, 1]),
        [canvas.literal(canvas.wrapped(formatting.printable(name), 45)) for name in frame.columns],
    )
    along = along + np.random.default_rng(0).uniform(-0.25, 0.25, len(frame)) * bool(levels)
    shades, shade_levels = coded(frame.iloc[:, 2]) if frame.shape[1] > 2 else (canvas.PLUS, [])
    points = ax.scatter(along, frame.iloc[:, 0], 10, shades, **({"cmap": "cividis"} if frame.shape[1] > 2 else {}))
    if levels:
        ax.set_xticks(range(len(levels)), levels, rotation=90, **canvas.font(levels))
    if frame.shape[1] > 2:
        bar = ax.figure.colorbar(points, ax=ax)
        bar.set_label(names[2], **canvas.font(names))
        if shade_levels:
            bar.set_ticks(range(len(shade_levels)), labels=shade_levels, **canvas.font(shade_levels))
    ax.set_xlabel(names[1], **canvas.font(names))
    ax.set_ylabel("effect")
    return ax
