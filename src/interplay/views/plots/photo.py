"""One picture of a photo's explanation: its regions shaded and numbered, their interactions, and a key."""

from string import ascii_uppercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from interplay.core.subsets import Floats, Integers
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.views import formatting, layout
from interplay.views.plots import canvas
from interplay.views.story import Entry, Interaction, Story

_PICTURE_SIDE = 4.6  # inches
_MIN_PICTURE_WIDTH = 2.5
_MIN_PICTURE_HEIGHT = 3.8  # The key needs this much.
_KEY_WIDTH = 2.6
_MARGIN = 0.15
_TITLE_HEIGHT = 0.6
_KEY_CHARACTERS = 27
_MAX_OPACITY = 0.6
_MAX_NUMBERED = 64  # Of more regions, only those in the key have their numbers.
_MAX_INTERACTIONS = 3
_HALO = withStroke(linewidth=4.5, foreground="white")
_LETTER_SHIFT = 0.12  # Each letter stands this much further along its line, so that two on one line part.

Point = tuple[float, float]


def photo(result: Result, ax: Axes | None, most: int = 6) -> Axes:
    """The key lists the `most` largest totals, and the strongest interactions that have evidence."""
    story = Story.of(result)
    pixels, owners = layout.picture(result)
    height, width = _PICTURE_SIDE * np.array(owners.shape) / max(owners.shape)
    whole_width, whole_height = max(width, _MIN_PICTURE_WIDTH) + _KEY_WIDTH, max(height, _MIN_PICTURE_HEIGHT)
    ax = canvas.axes_or_new(ax, whole_width + _MARGIN, whole_height + _TITLE_HEIGHT)
    totals = result.player_totals()
    _shade(ax, pixels, owners, totals)
    # The key lies within the axes, since a layout cannot make room beside axes of a fixed shape.
    pixels_per_inch = max(owners.shape) / _PICTURE_SIDE
    ax.set(xlim=(-0.5, whole_width * pixels_per_inch - 0.5), ylim=(whole_height * pixels_per_inch - 0.5, -0.5))

    entries = [entry for entry in story.entries[:most] if entry.total]
    interactions = story.interactions[: min(most, _MAX_INTERACTIONS)]
    numbered = {entry.player for entry in entries}.union(*(each.members for each in interactions))
    if len(totals) <= _MAX_NUMBERED:
        numbered = set(range(len(totals)))
    places = {player: place for player in sorted(numbered) if (place := layout.deepest_point(owners == player))}
    numbers = layout.region_numbers(result)
    for position, interaction in enumerate(interactions):
        _link(ax, interaction, position, [places[player] for player in interaction.members if player in places])
    for player, (x, y) in places.items():
        _badge(ax, numbers[player], (x, y), "square" if totals[player] < 0 else "circle", "black")
    title = f"Largest {result.axis_labels.totals}s\n(round +, square −)"
    canvas.key_beside(ax, _key(story, entries, interactions, numbers), title, left=width / whole_width)
    canvas.result_title(ax, result)
    return ax


def _shade(ax: Axes, pixels: np.ndarray, owners: Integers, totals: Floats) -> None:
    """The photo is grey, since its own oranges and blues would read as effects."""
    ax.imshow(pixels.mean(axis=2), cmap="gray", vmin=-25, vmax=235)
    shades = to_rgba_array([*map(canvas.colour, totals), "white"])  # Context has the owner −1.
    shades[:, 3] = np.append(_MAX_OPACITY * np.abs(totals) / (np.abs(totals).max() or 1), 0)
    ax.imshow(shades[owners], interpolation="nearest")
    if len(totals) <= _MAX_NUMBERED:
        borders = [line for player in range(len(totals)) for line in layout.outlines(owners == player)]
        ax.add_collection(LineCollection(borders, color="white", linewidth=0.6, alpha=0.7), autolim=False)
    ax.set_axis_off()
    ax.set_anchor("N")  # If centred in its place, it would hide from the layout how much room the title needs.


def _badge(ax: Axes, text: str, place: Point, shape: str, colour: str, is_filled: bool = False) -> None:
    box = {"boxstyle": f"{shape},pad=0.2", "facecolor": colour if is_filled else "white", "edgecolor": colour}
    style: canvas.Style = {"ha": "center", "va": "center", "color": "white" if is_filled else colour, "zorder": 5}
    font = canvas.font([text], size=canvas.FONT_SIZE - 1)
    ax.text(*place, canvas.literal(text), bbox=box | {"linewidth": 0.5}, in_layout=False, **style, **font)


def _link(ax: Axes, interaction: Interaction, position: int, places: list[Point]) -> None:
    """Lines from each member to one point, which carries the interaction's letter."""
    if not places:
        return
    centre = np.mean(places, axis=0)
    centre += _LETTER_SHIFT * (position - 1) * (np.array(places[0]) - centre)
    for place in places:
        ax.plot(*np.transpose([centre, place]), **_line_style(interaction), path_effects=[_HALO])
    _badge(ax, ascii_uppercase[position], tuple(centre), "round", canvas.colour(interaction.effect), is_filled=True)


def _line_style(interaction: Interaction) -> canvas.Style:
    colour = canvas.colour(interaction.effect)
    return {"color": colour, "linestyle": canvas.line_style(interaction.term), "linewidth": 2}


def _key(story: Story, entries: list[Entry], interactions: list[Interaction], numbers: list[str]) -> list[Line2D]:
    result = story.result
    scale = result.effect_scale
    names = formatting.names(result)

    def figure(effect: float, margin: float) -> str:
        return f"{formatting.signed(effect, scale)} {formatting.margin(margin, scale)}".rstrip()

    def line(text: str, **style: object) -> Line2D:
        wrapped = "\n".join(canvas.wrapped(part, _KEY_CHARACTERS) for part in text.splitlines())
        own: canvas.Style = {"linestyle": "", **style}
        return Line2D([], [], label=canvas.literal(wrapped), **own)

    key = []
    for entry in entries:
        text = f"{figure(entry.total, entry.margin)}  {names[entry.player]}"
        key.append(line(text, marker="s" if entry.total < 0 else "o", color=canvas.colour(entry.total)))
    if interactions:
        key.append(line(" "))
    for letter, interaction in zip(ascii_uppercase, interactions, strict=False):
        text = f"{letter}  {figure(interaction.effect, interaction.margin)}\n"
        key.append(line(f"{text}{interaction.term.label(numbers)}: {interaction.relation}", **_line_style(interaction)))
    if any(each.effect != each.term.effect for each in interactions):
        key.append(line(canvas.REVERSED_NOTE))
    if len(story.interactions) > len(interactions):
        key.append(line("weaker ones are not drawn"))
    if not interactions and (isinstance(result, Explanation) or (result.listed.orders > 1).any()):
        key += [line(" "), line("no interaction has evidence")]
    return key
