"""What all printed views share. Users' words are only ever `Text`, which Rich does not read as markup."""

import io
import re
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console, Group, JustifyMethod, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

# Widths, in characters.
COLUMN_GAP = 2
_PAGE_WIDTH = 110
_CAPTION_WIDTH = 108

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_BEFORE_NUMBER = re.compile(r"(?= (?:· |\()[+−]\d)")
_LEFT_TO_RIGHT_MARK = "\u200e"


def plain(renderable: RenderableType) -> str:
    """Render without colours, at a fixed width."""
    page = io.StringIO()
    Console(file=page, width=_PAGE_WIDTH, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def opening(sentences: Sequence[str], first_style: str = "bold") -> RenderableType:
    """One sentence a line."""
    first, *others = map(_keep_numbers_apart, sentences)
    return Group(Text(first, first_style), *map(Text, others))


def under_header(header: RenderableType, body: Sequence[RenderableType]) -> RenderableType:
    """The header, an empty line, and the body indented."""
    return Group(header, Padding(Group(*body), (1, 0, 0, 2), expand=False))


def join_phrases(phrases: list[str], style: str, width: int = _CAPTION_WIDTH) -> list[Text]:
    """Join phrases by dots, and break lines only between them."""
    lines = phrases[:1]
    for phrase in phrases[1:]:
        if cell_len(f"{lines[-1]} · {phrase}") <= width:
            lines[-1] += f" · {phrase}"
        else:
            lines.append(phrase)
    return [Text(_keep_numbers_apart(line), style) for line in lines]


def grid(*justifications: JustifyMethod) -> Table:
    """A table without borders, in which only the last column wraps."""
    table = Table.grid(padding=(0, COLUMN_GAP))
    for justify in justifications[:-1]:
        table.add_column(justify=justify, no_wrap=True, overflow="fold")
    table.add_column(justify=justifications[-1], overflow="fold")
    return table


def in_full(labels_and_texts: list[tuple[str, str]]) -> list[RenderableType]:
    """The texts that short labels stand for, and an empty line. It is nothing if no label was shortened."""
    if not labels_and_texts:
        return []
    lines: list[RenderableType] = [Text("in full", "dim")]
    for label, text in labels_and_texts:
        # Most labels are just the start of their text, and need no repeating.
        start = label.removesuffix("…")
        is_start = text.startswith(start)
        line = (
            Text.assemble((start, "bold"), text[len(start) :])
            if is_start
            else Text.assemble((label, "bold"), ": ", text)
        )
        bulleted = grid("left", "left")
        bulleted.add_row("·", line)
        lines.append(bulleted)
    return [*lines, ""]


def colour(effect: float) -> str:
    return "dark_orange" if effect > 0 else "dodger_blue2"


def _keep_numbers_apart(line: str) -> str:
    """A number after Arabic or Hebrew words would join their direction, and stand on their far side."""
    return _BEFORE_NUMBER.sub(_LEFT_TO_RIGHT_MARK, line) if _RIGHT_TO_LEFT.search(line) else line
