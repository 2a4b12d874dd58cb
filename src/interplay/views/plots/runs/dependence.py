"""A player's or a set's effect against a column's values, coloured by another's."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from interplay._utils.validation import unknown_name_error
from interplay.batch.run import Run
from interplay.core.subsets import Floats
from interplay.results.formatting import NOT_LISTED
from interplay.results.rows import NEGLIGIBLE_SHARE
from interplay.views.plots import canvas
from interplay.views.plots.runs import partner_estimate, points
from interplay.views.plots.runs.columns import Column
from interplay.views.plots.runs.subject import Subject
from interplay.views.runs import formatting as run_formatting

_MAX_LEVELS_ON_AXIS = 20
_MAX_COLOURS = 6
_MAX_CANDIDATES = 200  # The strongest players are tried as partners.
_CLEAR_SHARE = 0.05  # A pair weaker than this share of the player's own effect would not show in the colours.
_KEY_TITLE_WIDTH = 24  # characters


def dependence(subject: Subject, players: list[str], colour: str | bool | None, ax: Axes | None) -> Axes:
    """The colour is the named column, or else a set's second player, or else a single player's strongest partner."""
    subject = subject.sampled()
    run = subject.run.by_number()
    frame, note = measured_effects(run, players)
    effects = subject.sign(len(players)) * frame.iloc[:, 0].to_numpy()
    column = Column.of(frame.iloc[:, 1])
    shades, reason = None, ""
    if isinstance(colour, str):
        shades = _named_column(run, colour).loc[frame.index]
    elif colour is not False and len(players) > 1:
        shades = frame.iloc[:, 2] if frame.shape[1] > 2 else None
    elif colour is not False:
        shades, reason = _strongest_partner(run, players[0], column, effects, frame.index)

    ax = canvas.axes_or_new(ax, width=8, height=5.4)
    if column.kind == "categories":
        column = column.sorted_by(effects).most_common(_MAX_LEVELS_ON_AXIS)
    xs = column.place_on_x_axis(ax)
    if shades is None:
        points.draw_plain(ax, xs, effects, effects)
    else:
        shade_column = Column.of(shades)
        key = points.draw(ax, xs, effects, shade_column, _MAX_COLOURS, np.ones(len(xs)))
        title = "\n".join(canvas.wrapped(line, _KEY_TITLE_WIDTH) for line in (shade_column.name, reason) if line)
        canvas.key_beside(ax, key, title)
    ax.axhline(0, color=canvas.GREY, linewidth=0.7, zorder=0)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_ylabel(canvas.literal(subject.effect_label(len(players))), **canvas.font([subject.score]))
    [name] = run_formatting.set_names([tuple(players)])
    subject.set_title(ax, f"The effect of {name}", note, reason if shades is None else "")
    return ax


def measured_effects(run: Run, players: list[str]) -> tuple[pd.DataFrame, str]:
    """The set's effect beside its players' values, where it is known, and a note on the other inputs."""
    frame = run.effects(players)
    if frame.shape[1] == 1 or run.has_answers:
        raise ValueError("These players have no values to plot an effect against.")
    is_listed = frame.iloc[:, 0].notna()
    if not is_listed.any():
        raise ValueError(
            "No input lists this set, so its effect is not known. Pairs are always measured by Shapley('SII')."
        )
    note = "" if is_listed.all() else f"{NOT_LISTED}, and not drawn: {(~is_listed).sum():,} of {len(frame):,} inputs"
    return frame[is_listed.to_numpy()], note


def _named_column(run: Run, name: str) -> pd.Series:
    data = run.data
    if name in data:
        return data[name]
    players = run.description.get("players") or []
    if name not in players:
        raise unknown_name_error("column", name, list(dict.fromkeys([*data.columns, *players])))
    return run.values_of([name])[name]


def _strongest_partner(
    run: Run, player: str, column: Column, totals: Floats, inputs: pd.Index
) -> tuple[pd.Series | None, str]:
    """Its values on these inputs, or None, and how it was chosen."""
    summary = run.summary()
    pairs = summary[(summary.order == 2) & summary.players.map(lambda names: player in names)]
    if (pairs.strength > 0).any():
        least = max(_CLEAR_SHARE * np.abs(totals).mean(), NEGLIGIBLE_SHARE * summary.strength.max())
        clear = {name for names in pairs.players[pairs.strength > least] for name in names}
        partner = next((name for name in run.partners(player).partner if name in clear), None)
        if partner is None:
            return None, "no pair with it has a clear effect"
        return run.values_of([partner]).get(partner, pd.Series()).reindex(inputs), "(strongest measured partner)"
    others = [names[0] for names in summary.players[summary.order == 1] if names != (player,)][:_MAX_CANDIDATES]
    if not others:
        return None, ""
    if not run.effects([player, others[0]]).iloc[:, 0].isna().any():
        return None, "no pair with it has a clear effect"
    values = run.values_of(others).loc[inputs]
    partner = partner_estimate.likeliest(column, totals, values)
    if partner is None:
        return None, "pairs were not measured, and the totals suggest no partner"
    return values[partner], "(partner estimated from the totals, not measured)"
