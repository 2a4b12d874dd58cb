"""What all plots share: the palette, new figures, and users' words as plain text."""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import regex
from matplotlib import font_manager, rcParams
from matplotlib.colors import LinearSegmentedColormap
from rich.cells import cell_len

from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.rows import Row

# Okabe and Ito's blue and vermilion, which stay apart under every common colour blindness.
PLUS, MINUS, GREY = "#0072b2", "#d55e00", "#777777"
DIVERGING = LinearSegmentedColormap.from_list("interplay", [MINUS, "white", PLUS])
SIZE, LINE = 9, 0.17  # of text in points; of a line of it in inches
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}][\p{Bidi_Class=R}\p{Bidi_Class=AL}\p{M} ]*(?<! )")
_WIDEST = 64  # characters


def colour(value: float) -> str:
    return PLUS if value >= 0 else MINUS


def axes(ax: Any, width: float, height: float) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def literal(text: str) -> str:
    """Matplotlib would read dollars as mathematics, and let a right-to-left name reorder the rest of its line."""
    text = _RIGHT_TO_LEFT.sub("\u200e\\g<0>\u200e", text)
    return text.replace("$", r"\$")


@cache
def _family_with(character: str) -> str | None:
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != "DejaVu Sans", font.name)):
        try:
            if "Last Resort" not in font.name and font_manager.get_font(font.fname).get_char_index(ord(character)):
                return str(font.name)
        except (OSError, RuntimeError):  # a font that FreeType cannot scale
            continue
    return None


def font(texts: Sequence[str], family: str | None = None, size: float = SIZE) -> dict[str, Any]:
    """Text properties with the installed fonts that these texts' other scripts need."""
    needed = {_family_with(character) for character in set("".join(texts)) if not character.isascii()}
    families = ([family] if family else rcParams["font.family"]) + sorted(filter(None, needed))
    return {"fontfamily": families, "fontsize": size, "usetex": False}


def wrapped(text: str, width: int = _WIDEST) -> str:
    return "\n".join(textwrap.wrap(text, max(width * len(text) // max(cell_len(text), 1), 1))) or text


def label(row: Row, names: list[str]) -> str:
    """On one line if it fits, and else with a line for each player. No name is ever cut."""
    if cell_len(text := row.label(names)) <= _WIDEST:
        return text
    if max(cell_len(names[player]) for player in row.members) < _WIDEST // 4:
        return wrapped(text)
    return f"\n{row.joiner} ".join(wrapped(names[player]) for player in row.members)


def listing(ax: Any, labels: list[str], width: float = 5.0) -> tuple[Any, np.ndarray]:
    """Axes with a row for each label, from the top, as tall as its lines. Returns the rows' positions too."""
    heights = np.array([text.count("\n") + 1.7 for text in labels])
    widest = max((cell_len(line) for text in labels for line in text.splitlines()), default=0)
    ax, places = axes(ax, width + 0.085 * widest, 1.6 + LINE * max(heights.sum(), 3)), heights.cumsum() - heights / 2
    ax.set_yticks(places, [literal(text) for text in labels], **font(labels))
    ax.set_ylim(max(heights.sum(), 1), 0)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax, places


def title(ax: Any, result: Any, detail: str = "") -> None:
    headline = formatting.headline(result).replace("    ", ", ") if isinstance(result, Result) else ""
    lines = [formatting.printable(result.facts.target or ""), headline]
    text = "\n".join(wrapped(line, 56) for line in (": ".join(filter(None, lines)), detail) if line)
    ax.set_title(literal(text), **font([text], size=SIZE + 1))


def omitted(left_out: int, noun: str = "term") -> str:
    return f"{formatting.count(left_out, 'smaller ' + noun)} not shown" if left_out else ""


def value_beside(ax: Any, text: str, x: float, y: float) -> None:
    ax.annotate(text, (x, y), (4, 0), textcoords="offset points", va="center", fontsize=SIZE)


def pad_right(ax: Any, values: Sequence[float]) -> None:
    """Room for the values beside the bars."""
    low, span = min(values), max(values) - min(values) or 1
    ax.set_xlim(low - 0.04 * span, low + 1.25 * span)
