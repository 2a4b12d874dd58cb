"""A result as one HTML file."""

import base64
import html
from functools import cache
from os import PathLike
from typing import Any

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from interplay._utils.files import write_atomically
from interplay.results.explanation import Explanation
from interplay.views import formatting, layout, rows

_MOST_LISTED, _MOST_COUNTED = 100, 8192  # terms shown, and terms behind the implied score


@cache
def template(name: str) -> Any:
    loader = PackageLoader("interplay.views", "templates")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(name)


def _arithmetic(explanation: Explanation) -> Markup:
    """What the page needs to switch players off, as JSON that cannot end its script element."""
    terms, others = explanation.listed, explanation.others
    data = {
        "baseline": explanation.baseline,
        "prediction": explanation.prediction,
        "decimals": formatting.decimals(formatting.scale(explanation)),
        "terms": [column[:_MOST_COUNTED] for column in (terms.indices, terms.kinds, terms.effects)],
        "others": [others.indices, others.effects],
        "scored": explanation.scored,
    }
    return Markup(msgspec.json.encode(data).decode().replace("<", r"\u003c"))


def _picture(result: Any) -> dict[str, Any]:
    pixels, owners = layout.picture(result)

    def path(player: int) -> str:
        return "".join(
            "M" + " ".join(f"{x + 0.5:g},{y + 0.5:g}" for x, y in line[:: 1 + (len(line) > 60)]) + "Z"
            for line in layout.outlines(owners == player)
        )

    source = base64.b64encode(result.facts.picture).decode()
    return {
        "source": source,
        "height": len(pixels),
        "width": pixels.shape[1],
        "paths": list(map(path, range(len(result.players)))),
    }


def to_html(result: Any, path: str | PathLike[str] | None) -> str:
    scale, totals, switches = formatting.scale(result), result.player_totals(), isinstance(result, Explanation)
    listed, left_out = (rows.term_rows(result, _MOST_LISTED), 0) if switches else rows.largest(result, _MOST_LISTED)
    page = template("report.html").render(
        result=result,
        formatting=formatting,
        signed=lambda value: formatting.signed(value, scale),
        names=formatting.names(result),
        labels=formatting.labels(result),
        totals=totals,
        strengths=np.abs(totals) / (np.abs(totals).max() or 1),
        rows=listed,
        longest=max((abs(row.effect) for row in listed), default=0) or 1,
        left_out=left_out,
        uncounted=max(len(result.listed) - _MOST_COUNTED, 0),
        pieces=list(layout.pieces(result)),
        picture=_picture(result) if result.facts.picture else None,
        arithmetic=_arithmetic(result) if switches else None,
    )
    if path is not None:
        write_atomically(path, page.encode(errors="replace"))
    return page


def framed(result: Any) -> str:
    """The report for a notebook, in a frame that keeps its styles and script to itself."""
    height = 460 + 32 * min(len(result.listed) + 2, 14) + 250 * bool(result.facts.picture)
    source = html.escape(to_html(result, None))
    style = f"width:100%;height:{height}px;border:0"
    return f'<iframe title="Explanation" sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'
