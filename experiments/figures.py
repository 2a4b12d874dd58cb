"""The on-manifold paper's figures.

The library keeps vermilion and blue for positive and negative effects, so what has no sign gets other colours here.
"""

import math
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from experiments.adversarial_change import MAIN_WAYS, OPTIMUM, STUDIED_CLOSELY, Estimate
from experiments.lab import Lab
from experiments.stability import PAPERS_METHODS, Column
from interplay.views.plots.canvas import GREEN, GREY, MINUS, PLUS

PURPLE = "#aa4499"
MOST_PANELS_ACROSS = 4
FIRST = {"color": GREY, "marker": "s", "linestyle": "--", "markersize": 4}
SECOND = {"color": GREEN, "marker": "o", "linestyle": "-", "markersize": 4}
THIRD = {"color": PURPLE, "marker": "^", "linestyle": "-.", "markersize": 4}
METHOD_STYLES = dict(zip(PAPERS_METHODS, [FIRST, SECOND], strict=True))
WAY_STYLES = dict(zip(MAIN_WAYS, [SECOND, FIRST, THIRD], strict=True))


def _panels(lab: Lab, name: str, titles: Collection[str], draw: Callable[[Axes, str], None], **settings) -> None:
    """Save a figure with a panel for each title. `settings` are those of all axes, such as their labels."""

    def draw_all(axes: np.ndarray) -> None:
        for ax, title in zip(axes.flat, titles, strict=True):
            draw(ax, title)
            ax.set(title=title, **settings)
            ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        handles, _ = axes[0, 0].get_legend_handles_labels()
        if handles:
            axes[0, 0].legend()

    n_rows = math.ceil(len(titles) / MOST_PANELS_ACROSS)
    lab.figure(name, n_rows, min(len(titles), MOST_PANELS_ACROSS), draw_all)


def noisy_picture(lab: Lab, effects: dict[str, np.ndarray]) -> None:
    """Figure 2."""

    def draw(ax: Axes, method: str) -> None:
        original, noisy = effects[method]
        ax.axline((0, 0), slope=1, color="lightgrey", zorder=0)
        ax.scatter(original, noisy, s=3, color=np.where(original > 0, PLUS, MINUS))

    _panels(lab, "figure_2", effects, draw, xlabel="effect on the picture", ylabel="on a noisy copy")


def ranks(lab: Lab, tracks: dict[str, dict[int, tuple]]) -> None:
    """Figure 3. A line breaks off where its term is absent."""

    def draw(ax: Axes, method: str) -> None:
        for rank, track in tracks[method].items():
            ax.plot(np.array([rank, *track], float), **METHOD_STYLES[method])

    _panels(lab, "figure_3", tracks, draw, xlabel="perturbed input (0: original)", ylabel="rank", ylim=(1500, -50))


def by_order(lab: Lab, name: str, columns: dict[str, Column], quantity: str) -> None:
    """Figure 4 for the quantity "similarity", and Figure 5 for "consistency"."""

    def draw(ax: Axes, model: str) -> None:
        for method, style in METHOD_STYLES.items():
            ax.plot(columns[model].by_order(method)[quantity], label=method, **style)

    _panels(lab, name, columns, draw, xlabel="order", ylabel=quantity, ylim=(0, 1.05))


def _line_with_band(ax: Axes, estimate: Estimate, label: str, style: dict) -> None:
    orders = np.arange(1, len(estimate.value) + 1)
    ax.plot(orders, estimate.value, label=label, **style)
    ax.fill_between(orders, estimate.low, estimate.high, color=style["color"], alpha=0.15, linewidth=0)
    ax.set_xlabel("order")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def adversarial_change(lab: Lab, changes: dict[str, dict]) -> None:
    """Figure 6: a row for the paper's quantity, one for the relative change, and one for the control."""

    def draw_ways(ax: Axes, name: str, quantity: str) -> None:
        for way, style in WAY_STYLES.items():
            _line_with_band(ax, changes[name][way]["attack"][quantity], way, style)

    def draw_control(ax: Axes, way: str) -> None:
        found = changes[STUDIED_CLOSELY][way]
        _line_with_band(ax, found["attack"]["mean"], "attacked", SECOND if way == OPTIMUM else THIRD)
        no_attack = {"color": "black", "linestyle": ":", "marker": "."}
        _line_with_band(ax, found["no attack"]["mean"], "same input, other noisy copies", no_attack)
        ax.set_title(f"{STUDIED_CLOSELY}\n{way}", fontsize="medium")
        ax.legend(fontsize="small", loc="upper left")

    def draw(axes: np.ndarray) -> None:
        for mean_ax, relative_ax, name in zip(axes[0], axes[1], changes, strict=True):
            draw_ways(mean_ax, name, "mean")
            mean_ax.set(title=name, ylabel="mean change", yscale="log")
            draw_ways(relative_ax, name, "relative")
            relative_ax.set(title=name, ylabel="change / size of effect", ylim=(0, 2.1))
        axes[1, 0].legend(fontsize="small")
        controlled = ["descent, 2,000 steps", "descent, 20,000 steps", "descent, 2,000 steps, small rate", OPTIMUM]
        for ax, way in zip(axes[2], controlled, strict=True):
            draw_control(ax, way)
            ax.set(ylabel="mean change", ylim=(0, 0.6))

    lab.figure("figure_6", 3, len(changes), draw)


def variances(lab: Lab, columns: dict[str, Column], robust: dict[str, pd.Series]) -> None:
    """Figure 7."""

    def draw(ax: Axes, name: str) -> None:
        ax.semilogy(columns[name].by_order("OnManifold").variance, label="normal training", **SECOND)
        ax.semilogy(robust[name], label="adversarial training", **THIRD)

    _panels(lab, "figure_7", robust, draw, xlabel="order", ylabel="variance")


def redundancy(lab: Lab, sizes: dict[str, dict[str, list[float]]]) -> None:
    """Figure 8."""

    def draw(ax: Axes, setting: str) -> None:
        for kind, style in {"and": SECOND, "or": THIRD}.items():
            found = sizes[setting][kind]
            ax.semilogy(np.arange(1, len(found) + 1), found, label=kind.upper(), **style)

    _panels(lab, "figure_8", sizes, draw, xlabel="rank", ylabel="size of effect", xlim=(0, 32), ylim=(1e-4, 10))


def sparsity(lab: Lab, columns: dict[str, Column]) -> None:
    """Figure 9."""

    def draw(ax: Axes, model: str) -> None:
        for method, style in METHOD_STYLES.items():
            sizes = np.concatenate([measured.sizes for measured in columns[model].of(method)])
            ax.semilogy(np.sort(sizes)[::-1], label=method, color=style["color"], linestyle=style["linestyle"])

    _panels(lab, "figure_9", columns, draw, xlabel="rank over all inputs", ylabel="size of effect")
