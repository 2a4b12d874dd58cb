"""Plots of a whole run."""

from collections.abc import Iterable, Sequence
from typing import cast

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from interplay._utils.validation import check_choice
from interplay.adapters.tabular.display import format_level
from interplay.batch.run import Run
from interplay.core.subsets import Floats
from interplay.results.formatting import NOT_LISTED
from interplay.results.quality import Fidelity
from interplay.results.rows import Row
from interplay.views import answer_runs, formatting, run_formatting
from interplay.views.plots import canvas
from interplay.views.shortening import short_labels

_BAR_HEIGHT = 1.2  # lines
_STRENGTH_LABEL = "strength: mean |effect|, with its 95 % interval"
_FIRST_STYLE: canvas.Style = {"color": canvas.PLUS}
_SECOND_STYLE: canvas.Style = {"color": canvas.GREY, "hatch": "////", "edgecolor": "white"}
_TOGETHER_COLOUR = "#56b4e9"  # Okabe and Ito's sky blue.

_POINT_AREA = 10  # square points
_JITTER = 0.25  # Points of one category are spread this far to each side.
_MAX_NAMED_CATEGORIES = 30
_CATEGORY_WIDTH = 30  # characters
_MISSING_GAP = 0.15  # Missing values are drawn this share of the numbers' range to their left.


def plot_run(run: Run, kind: str, of: Run | Iterable[object] | None, ax: Axes | None, most: int) -> Axes:
    check_choice("plot of a run called", kind, ["summary", "orders", "dependence", "versus"])
    ax = _draw(run, kind, of, ax, most)
    fidelity = Fidelity(run.figures(["fidelity"]).fidelity.median())
    if fidelity.is_low:
        ax.set_xlabel(f"{ax.get_xlabel()}\nlow fidelity: the median is {fidelity.figure}")
    return ax


def _draw(run: Run, kind: str, of: Run | Iterable[object] | None, ax: Axes | None, most: int) -> Axes:
    if kind == "summary":
        return _parts(run, ax, most) if run.has_answers else _summary(run, ax, most)
    if kind == "orders":
        return _orders(run, ax)
    if of is None:
        needed = "players" if kind == "dependence" else "a run or inputs"
        raise ValueError(f"The {kind} plot needs a second argument: {needed}.")
    if kind == "dependence":
        return _dependence(run, cast(Sequence[str], of), ax)
    titles = ("this run", "the other") if isinstance(of, Run) else ("these inputs", "the rest")
    return _versus(run.versus(of).head(most), titles, ax)


def _summary(run: Run, ax: Axes | None, most: int) -> Axes:
    summary = run.summary()
    groups, note = ([("", summary.head(most))], "") if run.has_answers else run_formatting.strongest(summary, most)
    sets = pd.concat([sets for _, sets in groups])
    ax, centres = _rows_of_sets(ax, sets)
    _draw_strengths(ax, sets, "", centres, _BAR_HEIGHT, _FIRST_STYLE)
    if note:
        canvas.set_title(ax, note)
    return ax


def _parts(run: Run, ax: Axes | None, most: int) -> Axes:
    """For answers: how often each part and each pair is a source or works against, of the answers that have it."""
    parts = run.summary()
    if parts.source.isna().all():  # The method gives no citations.
        return _summary(run, ax, most)
    pairs = run.cited_pairs()
    n_pairs = min(len(pairs), max(most // 3, most - len(parts)))
    shown = parts.dropna(subset="source").head(most - n_pairs)
    rows = pd.concat([shown, pairs.head(n_pairs)], ignore_index=True)
    counts = rows[["source", "either", "together", "against"]].fillna(0).astype(int)
    shares = counts.div(rows.present, axis=0)
    ax, centres = canvas.labelled_rows(ax, list(map(answer_runs.name, rows.players)), extra_height=0.6)
    bars: list[tuple[str, pd.Series, pd.Series | float, canvas.Style]] = [
        ("source", shares.source, 0, {"color": canvas.PLUS}),
        ("either of", shares.either, 0, {"color": canvas.PLUS, **canvas.OR_HATCHING}),
        ("only together", shares.together, shares.either, {"color": _TOGETHER_COLOUR}),
        ("against", -shares.against, 0, {"color": canvas.MINUS}),
    ]
    for label, widths, left, style in bars:
        if widths.any():
            ax.barh(centres, widths, _BAR_HEIGHT, left, label=label, **style)
    n_for = counts.source + counts.either + counts.together
    for y, n_source, n_against, n_present in zip(centres, n_for, counts.against, rows.present, strict=True):
        against = f", {n_against:,} against" if n_against else ""
        canvas.value_beside(ax, f"{n_source:,} of {n_present:,}{against}", n_source / n_present, y)
    ax.axvline(0, color="black", linewidth=0.8)
    ticks = np.arange(-np.ceil(4 * shares.against.max()), 5) / 4
    ax.set(xticks=ticks[ticks % 0.5 == 0], xlim=(ticks[0] - 0.02, 1.3), xlabel="share of the answers whose chat has it")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: formatting.rounded_percent(abs(share))))
    n_left_out = len(parts) + len(pairs) - len(rows)
    lines = [answer_runs.verdict_line(run), f"{n_left_out:,} more not shown" if n_left_out else ""]
    canvas.set_title(ax, "\n".join(filter(None, lines)))
    if counts.to_numpy().any():
        canvas.legend_below(ax, len(bars))
    return ax


def _versus(sets: pd.DataFrame, titles: tuple[str, str], ax: Axes | None) -> Axes:
    """Two bars for each set, one above the other. Paired runs get a third, since equal strengths may hide a change."""
    ax, centres = _rows_of_sets(ax, sets)
    n_bars = 3 if "distance" in sets else 2
    height = _BAR_HEIGHT / n_bars
    tops = centres - height * (n_bars - 1) / 2
    _draw_strengths(ax, sets, "_a", tops, height, {"label": titles[0], **_FIRST_STYLE})
    _draw_strengths(ax, sets, "_b", tops + height, height, {"label": titles[1], **_SECOND_STYLE})
    if "distance" in sets:
        ax.barh(tops + 2 * height, sets.distance, height, label="row-by-row change", color=canvas.MINUS)
        for y in tops[sets.distance.isna().to_numpy()]:
            canvas.value_beside(ax, NOT_LISTED, 0, y + 2 * height)
    ax.legend(frameon=False, ncols=n_bars, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def _rows_of_sets(ax: Axes | None, sets: pd.DataFrame) -> tuple[Axes, Floats]:
    labels = [
        canvas.row_label(Row("joint", tuple(range(len(names))), 0), names)
        for names in run_formatting.short_names(sets.players)
    ]
    if "target" in sets and sets.target.nunique(dropna=False) > 1:
        targets = run_formatting.target_names(sets.target)
        labels = [f"{label} (target {target})" for label, target in zip(labels, targets, strict=True)]
    ax, centres = canvas.labelled_rows(ax, labels)
    has_unlisted = sets.filter(like="unlisted").to_numpy().any()
    ax.set_xlabel(f"{_STRENGTH_LABEL}\n{run_formatting.UNLISTED_NOTE}" if has_unlisted else _STRENGTH_LABEL)
    return ax, centres


def _draw_strengths(ax: Axes, sets: pd.DataFrame, suffix: str, ys: Floats, height: float, style: canvas.Style) -> None:
    """Draw the columns with this suffix. An interval without an upper bound is drawn up to the strength."""
    strengths = sets[f"strength{suffix}"]
    highs = sets[f"high{suffix}"]
    highs = highs.where(np.isfinite(highs), strengths)
    ax.barh(ys, strengths, height, xerr=[strengths - sets[f"low{suffix}"], highs - strengths], **style)
    for y, high, n_unlisted in zip(ys, highs, sets[f"unlisted{suffix}"], strict=True):
        if np.isnan(high):
            canvas.value_beside(ax, NOT_LISTED, 0, y)
        elif n_unlisted:
            canvas.value_beside(ax, "≥", high, y)


def _orders(run: Run, ax: Axes | None) -> Axes:
    ax = canvas.axes_or_new(ax, width=6, height=3.8)
    run, title = _of_one_target(run)
    strengths = run.by_order()
    if title:
        canvas.set_title(ax, title)
    ax.bar(strengths.index, strengths, color=canvas.PLUS)
    ax.set(xlabel="players in a set", ylabel="summed strength", xticks=strengths.index)
    return ax


def _of_one_target(run: Run) -> tuple[Run, str]:
    """For a plot that has room for one target: the one with the most inputs, and a title that says so."""
    if len(run.targets) <= 1:
        return run, ""
    target = max(run.targets, key=lambda target: len(run.for_target(target)))
    own = run.for_target(target)
    [name] = run_formatting.target_names([target])
    return own, f"target {name} only, {len(own):,} of {len(run):,} inputs: see for_target()"


def _dependence(run: Run, players: Sequence[str], ax: Axes | None) -> Axes:
    """The effect against the first player's value, and coloured by the second's."""
    run, title = _of_one_target(run)
    frame = run.effects(players)
    n_players = frame.shape[1] - 1
    if n_players == 0:
        raise ValueError("These players have no values to plot an effect against.")
    is_listed = frame.iloc[:, 0].notna()
    if not is_listed.any():
        raise ValueError(
            "No input lists this set, so its effect is not known. Pairs are always measured by Shapley('SII')."
        )
    ax = canvas.axes_or_new(ax, width=7, height=4.5)
    notes = [title]
    if not is_listed.all():
        notes.append(f"{NOT_LISTED}, and not drawn: {(~is_listed).sum():,} of {len(frame):,} inputs")
    frame = frame[is_listed].iloc[::-1]  # The largest effects are drawn last, on top.
    effects = frame.iloc[:, 0]
    names = list(map(canvas.literal, short_labels(list(frame.columns))))

    xs, categories = _as_numbers(frame.iloc[:, 1])
    if categories:
        xs = xs + np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(frame))
    is_finite = np.isfinite(xs)
    if not is_finite.all():
        xs = _beside_the_numbers(ax, xs, "missing" if np.isnan(xs[~is_finite]).all() else "missing or\ninfinite")
    if n_players == 1:
        ax.scatter(xs, effects, _POINT_AREA, canvas.PLUS)
    else:
        shades, shade_categories = _as_numbers(frame.iloc[:, 2])
        colours = matplotlib.colormaps["cividis"].with_extremes(bad=canvas.MINUS)
        points = ax.scatter(xs, effects, _POINT_AREA, shades, cmap=colours, plotnonfinite=True)
        if not np.isfinite(shades).all():
            ax.scatter([], [], _POINT_AREA, canvas.MINUS, label="the colour's value is missing")
            ax.legend(framealpha=0.9)
        colour_bar = ax.figure.colorbar(points, ax=ax)
        colour_bar.set_label(names[2], **canvas.font(names))
        if shade_categories:
            colour_bar.set_ticks(range(len(shade_categories)), labels=shade_categories, **canvas.font(shade_categories))
    if categories:
        ax.set_xticks(range(len(categories)), categories, rotation=90, **canvas.font(categories))
    ax.set_xlabel(names[1], **canvas.font(names))
    ax.set_ylabel("effect")
    if any(notes):
        canvas.set_title(ax, "\n".join(filter(None, notes)))
    return ax


def _beside_the_numbers(ax: Axes, xs: Floats, label: str) -> Floats:
    """Give the values that have no place on the axis a strip of their own, with its tick."""
    numbers = xs[np.isfinite(xs)]
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0.0, 0.0)
    gap = _MISSING_GAP * ((high - low) or 1)
    ticks = [tick for tick in MaxNLocator(6).tick_values(low, high) if low <= tick <= high and len(numbers)]
    ticks = ticks if low < high else list(numbers[:1])
    ax.set_xticks([low - gap, *ticks], [label, *(f"{tick:g}" for tick in ticks)])
    ax.axvline(low - gap / 2, color=canvas.GREY, linewidth=0.8)
    jitter = np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(xs))
    return np.where(np.isfinite(xs), xs, low - gap + gap * jitter)


def _as_numbers(values: pd.Series) -> tuple[Floats, list[str]]:
    """Numbers as they are, or categories as codes along with their labels. A missing category is one more."""
    if values.dtype.kind in "iuf":
        return values.to_numpy(float, na_value=np.nan), []
    sortable = values.map(str, na_action="ignore") if values.dtype == object else values
    codes, categories = sortable.factorize(sort=True, use_na_sentinel=False)
    texts = list(map(format_level, categories[:_MAX_NAMED_CATEGORIES]))
    return codes.astype(float), list(map(canvas.literal, short_labels(texts, _CATEGORY_WIDTH)))
