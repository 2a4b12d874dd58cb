"""The plot of a run of answers."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from interplay.batch.run import Run
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.plots.runs import strengths
from interplay.views.plots.runs.rows import BAR_HEIGHT
from interplay.views.plots.runs.subject import Subject
from interplay.views.runs import answers as answer_runs

_TOGETHER_COLOUR = "#e69f00"  # Okabe and Ito's orange, which is warm like the other sources.


def parts(run: Run, ax: Axes | None, most: int) -> Axes:
    """For answers: how often each part and each pair is a source or works against, of the answers that have it."""
    found = run.summary()
    if found.source.isna().all():  # The method gives no citations.
        return strengths.summary(run, ax, most)
    pairs = run.cited_pairs()
    n_pairs = min(len(pairs), max(most // 3, most - len(found)))
    shown = found.dropna(subset="source").head(most - n_pairs)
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
            ax.barh(centres, widths, BAR_HEIGHT, left, label=label, **style)
    n_for = counts.source + counts.either + counts.together
    for y, n_source, n_against, n_present in zip(centres, n_for, counts.against, rows.present, strict=True):
        against = f", {n_against:,} against" if n_against else ""
        canvas.value_beside(ax, f"{n_source:,} of {n_present:,}{against}", n_source / n_present, y)
    ax.axvline(0, color="black", linewidth=0.8)
    ticks = np.arange(-np.ceil(4 * shares.against.max()), 5) / 4
    ax.set(xticks=ticks[ticks % 0.5 == 0], xlim=(ticks[0] - 0.02, 1.3), xlabel="share of the answers whose chat has it")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: formatting.rounded_percent(abs(share))))
    n_left_out = len(found) + len(pairs) - len(rows)
    lines = [answer_runs.verdict_line(run), f"{n_left_out:,} more not shown" if n_left_out else ""]
    fidelity = Subject.of(run).fidelity_warning
    canvas.set_title(ax, "\n".join(filter(None, [*lines, fidelity])))
    if counts.to_numpy().any():
        canvas.legend_below(ax, len(bars))
    return ax
