"""Short labels for long texts. Every view gets its labels here, so that they are the same in all."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from rich.cells import cell_len, chop_cells

from interplay.results.formatting import printable

# Widths are in a terminal's cells, of which a Chinese character takes two.
LABEL_WIDTH = 40
_MAX_WORD_LENGTH = 10  # A cut moves back this far to fall between two words.


def short_labels(texts: Sequence[str], width: int = LABEL_WIDTH) -> list[str]:
    """Make a printable label for each text. Texts that differ get labels that differ.

    Args:
        texts: Names, sentences or passages.
        width: A text that is wider keeps its start. If another starts alike, it also keeps the words where they part,
            and if that does not tell them apart, it gets its number as well.

    Returns:
        One label for each text.

    Example:
        >>> short_labels(["age", "The old mill of the town is in Lyon.", "The old mill of the town is in Oslo."], 24)
        ['age', 'The old…Lyon.', 'The old…Oslo.']
    """
    if all(len(text) <= width and text.isascii() and text.isprintable() for text in texts):
        return list(texts)
    label_of = {text: printable(text) for text in texts}
    lines = {text: printable(" ".join(text.split())) for text, label in label_of.items() if cell_len(label) > width}
    label_of.update({text: _start(line, width) for text, line in lines.items()})

    n_alike = Counter(label_of.values())
    n_shared = _shared_lengths(list(lines.values()))
    for text, line in lines.items():
        if n_alike[label_of[text]] > 1 and cell_len(line) > width:
            label_of[text] = _start_and_difference(line, n_shared[line], width)

    n_alike = Counter(label_of.values())
    for number, text in enumerate(label_of, start=1):
        if text in lines and n_alike[label_of[text]] > 1:
            label_of[text] += f"#{number}"
    return [label_of[text] for text in texts]


def _start(line: str, width: int) -> str:
    if cell_len(line) <= width:
        return line
    start = chop_cells(line, width - 1)[0]
    return line[: _word_start(line, len(start))].rstrip() + "…"


def _word_start(line: str, position: int) -> int:
    """Where the word at this position starts, or the position itself in a long word or a script without spaces."""
    space = line.rfind(" ", max(position - _MAX_WORD_LENGTH, 0), position + 1)
    return space + 1 if space > 0 else position


def _shared_lengths(lines: list[str]) -> dict[str, int]:
    """How many first characters each line shares with the most similar one, which is its neighbour when sorted."""
    n_shared = dict.fromkeys(lines, 0)
    for pair in pairwise(sorted(n_shared)):
        length = len(os.path.commonprefix(pair))  # noqa: RUF071  (These are texts, not paths.)
        for line in pair:
            n_shared[line] = max(n_shared[line], length)
    return n_shared


def _start_and_difference(line: str, n_shared: int, width: int) -> str:
    start = _start(line, width // 2)
    difference = line[max(_word_start(line, min(n_shared, len(line) - 1)), len(start) - 1) :]
    return start + _start(difference.lstrip(), width - cell_len(start))
