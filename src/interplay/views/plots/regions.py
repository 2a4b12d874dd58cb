"""Plots on the picture that was explained."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from interplay.core.subsets import Floats
from interplay.results.estimates import Relevance
from interplay.views import formatting, layout
from interplay.views.plots import canvas

_HALO = [withStroke(linewidth=2, foreground="white")]


def _outline(ax: Any, inside: np.ndarray, **style: Any) -> None:
    ax.add_collection(LineCollection(layout.outlines(inside), **style), autolim=False)


def _write_in(ax: Any, inside: np.ndarray, text: str) -> None:
    """At the point that lies deepest in the region."""
    from scipy.ndimage import distance_transform_edt

    if inside.any():
        y, x = np.unravel_index(distance_transform_edt(np.pad(inside, 1)).argmax(), np.add(inside.shape, 2))
        ax.text(
            x - 1,
            y - 1,
            text,
            ha="center",
            va="center",
            fontsize=canvas.FONT_SIZE - 1,
            path_effects=_HALO,
            in_layout=False,
        )


def image(result: Any, ax: Any, most: int = 8) -> Any:
    """A small copy of the picture for each term, with its regions outlined and the rest faded."""
    (listed, left_out), (pixels, owners) = result.listed.largest(most), layout.picture(result)
    across = min(max(len(listed), 1), 4)
    down, aspect = max(-(-len(listed) // across), 1), min(len(pixels) / pixels.shape[1], 2)
    ax = canvas.axes_or_new(ax, max(2.2 * across, 5), 0.8 + down * (2.1 * aspect + 0.4))
    ax.set_axis_off()
    room = 2.1 * aspect / (2.1 * aspect + 0.4)
    for at, row in enumerate(listed):
        panel = ax.inset_axes(
            [(at % across + 0.02) / across, 1 - (at // across + 1) / down, 0.96 / across, room / down]
        )
        panel.imshow(np.where(np.isin(owners, row.members)[..., None], pixels, pixels // 3 + 170))
        for player in row.members:
            _outline(
                panel,
                owners == player,
                color=canvas.colour(row.effect),
                linewidth=1.6,
                linestyle="--" if row.kind == "or" else "-",
            )
        which = f" {row.joiner} ".join(str(result.places[player][0]) for player in row.members)
        which = f"region {which}" if len(which) <= 14 else f"{row.joiner} of {len(row.members)} regions"
        panel.set_title(
            f"{formatting.signed(row.effect, (result.effect_scale or 1.0))}   {which}", fontsize=canvas.FONT_SIZE, pad=3
        )
        panel.set_axis_off()
    canvas.result_title(ax, result, canvas.omitted(left_out))
    return ax


def _heat(result: Any, ax: Any, values: Floats, most: int, what: str) -> tuple[Any, np.ndarray]:
    pixels, owners = layout.picture(result)
    ax, scale = (
        canvas.axes_or_new(ax, 6.4, 1 + 5 * min(len(pixels) / pixels.shape[1], 1.5)),
        float(np.abs(values).max()) or 1.0,
    )
    ax.imshow(pixels.mean(2), cmap="gray", vmin=-100, vmax=255)
    heat = ax.imshow(
        np.append(values, np.nan)[owners],
        cmap=canvas.DIVERGING,
        vmin=-scale,
        vmax=scale,
        alpha=0.65,
        interpolation="nearest",
    )
    areas = np.bincount(owners.ravel() + 1, minlength=len(values) + 1)[1:] / owners.size
    for player in np.argsort(-np.abs(values))[:most]:
        if abs(values[player]) > 0.05 * scale:  # a small region has room for the sign alone
            text = formatting.signed(values[player], scale)
            _write_in(ax, owners == player, text if areas[player] > 0.012 else text[0])
    ax.figure.colorbar(heat, cax=ax.inset_axes([1.03, 0, 0.04, 1]), label=what)
    ax.set_axis_off()
    canvas.result_title(ax, result)
    return ax, owners


def heatmap(result: Any, ax: Any, most: int = 60) -> Any:
    return _heat(result, ax, result.player_totals(), most, "relevance" if isinstance(result, Relevance) else "total")[0]


def reference(result: Relevance, ax: Any, most: int = 60) -> Any:
    """Each region's joint effect with the outlined one."""
    values = np.zeros(len(result.players))
    for members, effect in zip(result.listed.indices, result.listed.effects, strict=True):
        if len(members) == 2 and result.reference in members:
            values[sum(members) - (result.reference or 0)] = effect
    ax, owners = _heat(result, ax, values, most, "joint effect with the outlined region\n(negative for synergy)")
    _outline(ax, owners == result.reference, color="black", linewidth=2)
    return ax
