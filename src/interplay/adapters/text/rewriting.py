"""Deleting and replacing spans of a text, to give the text that a person would have typed."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import regex

from interplay._utils.segmentation import SPACED_LETTER
from interplay.adapters.text.spacing import BLANKS, space_left, would_glue
from interplay.core.facts import Span
from interplay.core.subsets import Integers

# The characters from a start to an end give way to a string.
_Edit: TypeAlias = tuple[int, int, str]

_WORD = rf"{SPACED_LETTER}+(?:['’\-]{SPACED_LETTER}+)*+"
_PLAIN_TEXT = regex.compile(rf"(?V1){_WORD}[,;:.!?]*+(?: {_WORD}[,;:.!?]*+)*+")


def rewrite(texts: Sequence[str], spans: Sequence[Span], replacements: Sequence[str | None]) -> tuple[str, ...]:
    """The texts with each span replaced by its string, deleted for an empty string, or kept for None.

    The spans are in order. The spaces come out as a person would have typed them. Punctuation, line breaks and
    indentation stay.
    """
    edits = _edits(texts, spans, replacements)
    return tuple(map(_edited, texts, edits))


def rewrites_as_in_format_1(texts: Sequence[str], spans: Sequence[Span]) -> bool:
    """Whether every mask gives the text that it gave when caches had format 1, which only dropped one space.

    That is sure for whole words with single spaces between them, and punctuation only after them.
    """
    if not all(map(_PLAIN_TEXT.fullmatch, texts)):
        return False
    for span in spans:
        text = texts[span.text]
        before = text[span.start - 1] if span.start else " "
        after = text[span.end : span.end + 1]
        if before != " " or not text[span.start].isalnum() or text[span.end - 1] == " " or after not in " ,;:.!?":
            return False
    return True


class Rewritten(NamedTuple):
    """What `rewrite` returns, and where everything went.

    Attributes:
        texts: The new texts.
        spans: Each span, or its replacement, in the new texts. It is None for one that was deleted.
        positions: For each old text, the new index of each character, or −1 for one that is gone.
        origins: For each new text, the old index of each character, or −1 for one that was put in.
    """

    texts: tuple[str, ...]
    spans: list[Span | None]
    positions: tuple[Integers, ...]
    origins: tuple[Integers, ...]


def rewrite_with_positions(
    texts: Sequence[str], spans: Sequence[Span], replacements: Sequence[str | None]
) -> Rewritten:
    """Rewrite as `rewrite` does, and follow the characters and the spans into the new texts."""
    edits = _edits(texts, spans, replacements)
    new_texts = tuple(map(_edited, texts, edits))
    positions = []
    origins = []
    new_starts = {}
    for index, text in enumerate(texts):
        moved = np.arange(len(text))
        shifts = np.zeros(len(text) + 1, int)
        is_kept = np.ones(len(text), bool)
        shift = 0
        for start, end, new in edits[index]:
            new_starts[index, start] = start + shift
            is_kept[start:end] = False
            growth = len(new) - (end - start)
            shifts[end] += growth
            shift += growth
        moved += np.cumsum(shifts[:-1])
        origin = np.full(len(new_texts[index]), -1)
        origin[moved[is_kept]] = np.flatnonzero(is_kept)
        positions.append(np.where(is_kept, moved, -1))
        origins.append(origin)

    new_spans: list[Span | None] = []
    for span, replacement in zip(spans, replacements, strict=True):
        if replacement is None:
            new_spans.append(_moved_span(span, positions[span.text]))
        elif replacement:
            # A space may have been put before the replacement.
            start = new_texts[span.text].index(replacement, new_starts[span.text, span.start])
            new_spans.append(Span(span.text, start, start + len(replacement)))
        else:
            new_spans.append(None)
    return Rewritten(new_texts, new_spans, tuple(positions), tuple(origins))


def _moved_span(span: Span, positions: Integers) -> Span | None:
    first = positions[span.start]
    last = positions[span.end - 1]
    if first < 0 or last < 0:
        # The span begins or ends with a blank, which went with a deleted neighbour.
        inside = positions[span.start : span.end]
        kept = inside[inside >= 0]
        if len(kept) == 0:
            return None
        first, last = kept[0], kept[-1]
    return Span(span.text, int(first), int(last) + 1)


def _edited(text: str, edits: list[_Edit]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, new in edits:
        pieces += (text[position:start], new)
        position = end
    pieces.append(text[position:])
    return "".join(pieces)


def _edits(texts: Sequence[str], spans: Sequence[Span], replacements: Sequence[str | None]) -> list[list[_Edit]]:
    """The edits of each text, in order. Deleted spans with only blanks between them are one edit."""
    edits: list[list[_Edit]] = [[] for _ in texts]
    for span, replacement in zip(spans, replacements, strict=True):
        if replacement is None:
            continue
        so_far = edits[span.text]
        start = span.start
        if so_far and not replacement:
            last_start, last_end, last_replacement = so_far[-1]
            if not last_replacement and not texts[span.text][last_end:start].strip(BLANKS):
                start = last_start
                so_far.pop()
        so_far.append((start, span.end, replacement))
    return list(map(_with_spacing, texts, edits))


def _with_spacing(text: str, edits: list[_Edit]) -> list[_Edit]:
    """Widen each deletion over the blanks that go with it, and keep apart the words that an edit would glue."""
    spaced: list[_Edit] = []
    last_end = 0
    # The last character of the new text so far.
    left = ""
    following = [*edits[1:], (len(text), len(text), "")]
    for (start, end, new), (next_start, _, next_new) in zip(edits, following, strict=False):
        head = text[last_end:start]
        tail = text[end:next_start]
        if new:
            left = head[-1:] or left
            new = _kept_apart(text, start, end, left, new, tail[:1])
        else:
            head = head.rstrip(BLANKS)
            tail = tail.lstrip(BLANKS)
            left = head[-1:] or left
            right = (tail or next_new)[:1]
            start, end, new = _deletion(text, last_end + len(head), next_start - len(tail), left, right)
        spaced.append((start, end, new))
        left = new[-1:] or text[last_end:start][-1:] or left
        last_end = end
    return spaced


def _deletion(text: str, start: int, end: int, left: str, right: str) -> _Edit:
    """Delete the words from `start` to `end`, a range that takes in the blanks on both sides of them."""
    hole = text[start:end]
    words = hole.strip(BLANKS)
    if not words:
        # The player is itself a space.
        return start, end, ""
    before, _, after = hole.partition(words)
    stays = space_left(left, before, after, right)
    if stays == "before" and before:
        return start + len(before), end, ""
    if stays == "after" and after:
        return start, end - len(after), ""
    was_inside_word = _cuts_word(text, start) and _cuts_word(text, end) and " " not in hole
    return start, end, " " if would_glue(left, right) and not was_inside_word else ""


def _kept_apart(text: str, start: int, end: int, left: str, new: str, right: str) -> str:
    """A replacement, with a space on each side where it would run into a word that the old characters did not."""
    if would_glue(left, new[0]) and not _cuts_word(text, start):
        new = " " + new
    if would_glue(new[-1], right) and not _cuts_word(text, end):
        new += " "
    return new


def _cuts_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and would_glue(text[position - 1], text[position])
