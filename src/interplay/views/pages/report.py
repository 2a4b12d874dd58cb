"""The report of one result."""

import base64
from typing import NamedTuple

import msgspec
import numpy as np
from markupsafe import Markup

from interplay.core.subsets import Masks
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.views import formatting, layout
from interplay.views.pages.rendering import in_frame, render

_MAX_LISTED_TERMS = 100
_MAX_COUNTED_TERMS = 8192  # The implied score is computed from this many terms.
_MAX_FULL_OUTLINE = 60  # A longer outline keeps every second point.

# The height of a notebook's frame, in pixels.
_FRAME_BASE_HEIGHT = 460
_FRAME_ROW_HEIGHT = 32
_FRAME_PICTURE_HEIGHT = 250
_FRAME_ANSWER_HEIGHT = 720
_FRAME_MAX_ROWS = 14


class _Picture(NamedTuple):
    source: str  # The PNG in base64.
    height: int
    width: int
    paths: list[str]  # The outline of each player, as an SVG path.


def report_page(result: Result, arithmetic: Markup | None = None) -> str:
    """The input shaded by its totals, beside the largest terms. With `arithmetic`, players can be switched off."""
    scale = result.effect_scale
    totals = result.player_totals()
    rows, n_left_out = result.summary_rows(_MAX_LISTED_TERMS)
    margins = [formatting.margin(half_width, scale) for half_width in result.total_half_widths()]
    return render(
        "report.html",
        result=result,
        signed=lambda value: formatting.signed(value, scale),
        names=formatting.names(result),
        labels=formatting.full_labels(result),
        totals=totals,
        margins=margins,
        has_intervals=any(margins) or any(formatting.margin(row.half_width, scale) for row in rows),
        strengths=np.abs(totals) / (np.abs(totals).max() or 1),
        rows=rows,
        longest=max((abs(row.effect) for row in rows), default=0) or 1,
        left_out=n_left_out,
        uncounted=max(len(result.listed) - _MAX_COUNTED_TERMS, 0),
        pieces=list(layout.text_pieces(result)),
        picture=_picture(result) if result.facts.picture else None,
        arithmetic=arithmetic,
    )


def interactive_page(explanation: Explanation) -> str:
    """The report with the data that its script needs to compute the score of any mask."""
    terms = explanation.listed
    first_step = explanation.first_step
    data = {
        "baseline": explanation.baseline,
        "prediction": explanation.prediction,
        "decimals": formatting.decimals(explanation.effect_scale),
        "terms": [column[:_MAX_COUNTED_TERMS] for column in (terms.indices, terms.kinds, terms.effects)],
        "others": [explanation.others.indices, explanation.others.effects],
        "curve": explanation.curve,
        # What the remainder adds while any player is kept, and what it adds beyond that while all are.
        "steps": None if first_step is None else [first_step, explanation.residual - first_step],
        "scored": explanation.scored,
    }
    # Without "<", the JSON cannot end the script element that holds it.
    arithmetic = msgspec.json.encode(data).decode().replace("<", r"\u003c")
    return report_page(explanation, Markup(arithmetic))


def notebook_frame(result: Result) -> str:
    """The report in a frame that is about as tall as its content."""
    if result.has_citations:
        return in_frame(result.to_html(), _FRAME_ANSWER_HEIGHT)
    n_rows = min(len(result.summary_rows(_FRAME_MAX_ROWS).rows) + 1, _FRAME_MAX_ROWS)
    height = _FRAME_BASE_HEIGHT + _FRAME_ROW_HEIGHT * n_rows
    if result.facts.picture:
        height += _FRAME_PICTURE_HEIGHT
    return in_frame(result.to_html(), height)


def _picture(result: Result) -> _Picture:
    pixels, owners = layout.picture(result)
    return _Picture(
        source=base64.b64encode(result.facts.picture).decode(),
        height=pixels.shape[0],
        width=pixels.shape[1],
        paths=[_svg_path(owners == player) for player in range(len(result.players))],
    )


def _svg_path(region: Masks) -> str:
    loops = []
    for outline in layout.outlines(region):
        points = outline[::2] if len(outline) > _MAX_FULL_OUTLINE else outline
        # SVG puts a pixel's corner, not its centre, at whole numbers.
        loops.append("M" + " ".join(f"{x + 0.5:g},{y + 0.5:g}" for x, y in points) + "Z")
    return "".join(loops)
