"""Filling in a template, and delivering the page."""

import html
from functools import cache

import msgspec
import regex
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from interplay._utils.files import write_atomically
from interplay._utils.types import FilePath
from interplay.views import formatting

_RIGHT_TO_LEFT_RUN = regex.compile(r"[\p{bc=R}\p{bc=AL}](?:[\p{bc=R}\p{bc=AL}\p{M} ]*[\p{bc=R}\p{bc=AL}\p{M}])?")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("interplay.views.pages", "templates"),
        autoescape=True,  # Users' words stay text.
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["isolated"] = _isolated
    return environment


def _isolated(sentence: str) -> Markup:
    """A sentence of ours in which a user's right-to-left words cannot reorder the numbers and brackets around them."""
    return Markup(_RIGHT_TO_LEFT_RUN.sub(r"<bdi>\g<0></bdi>", str(escape(sentence))))


def script_json(data: object) -> Markup:
    """JSON for a script element. Without "<", it cannot end that element."""
    return Markup(msgspec.json.encode(data).decode().replace("<", r"\u003c"))


def render(template: str, **variables: object) -> str:
    """Fill in a template. Every template can use the module `formatting`."""
    return _environment().get_template(template).render(formatting=formatting, **variables)


def write_page(page: str, path: FilePath | None) -> str:
    """Write the page if there is a path, and return it."""
    if path is not None:
        write_atomically(path, page.encode(errors="replace"))
    return page


def in_frame(page: str, height: int) -> str:
    """The page for a notebook, in a frame `height` pixels tall that keeps its styles and script to itself."""
    style = f"width:100%;height:{height}px;border:0"
    return f'<iframe title="Explanation" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
