"""The spaces that a person would type around a word that is deleted or replaced."""

from functools import cache
from typing import Literal

import regex

from interplay._utils.segmentation import SPACED_LETTER

# The spaces within a line. Line breaks are context, and are never removed.
BLANKS = " \t\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"
_LINE_BREAKS = "\n\r\v\f\x85\u2028\u2029"

_LETTER = regex.compile(rf"(?V1){SPACED_LETTER}")
# Marks that take no space after them, and marks that take none before. Whether a quotation mark opens or closes
# differs by language, so it is in both: the side on which it touched the deleted word decides.
_OPENING = regex.compile(r"[\p{Ps}\p{Quotation_Mark}¿¡—–]")
_CLOSING = regex.compile(r"[\p{Pe}\p{Quotation_Mark}\p{Terminal_Punctuation}…—–]")


@cache
def _is_letter(character: str) -> bool:
    return _LETTER.match(character) is not None


def would_glue(first: str, second: str) -> bool:
    """Whether two characters, side by side, read as parts of one word. The edge of the text is ""."""
    return _is_letter(first) and _is_letter(second)


def space_left(left: str, before: str, after: str, right: str) -> Literal["before", "after", "neither"]:
    """Which of the blanks around some deleted words stay.

    Args:
        left: The character that precedes the blanks, or "" at the start of the text.
        before: The blanks before the words.
        after: The blanks after the words.
        right: The character that follows the blanks, or "" at the end of the text.
    """
    starts_line = left in _LINE_BREAKS
    ends_line = right in _LINE_BREAKS
    if starts_line:
        return "neither" if ends_line else "before"
    if ends_line:
        return "after"
    if before and after:
        # A tab or a double space was put there on purpose.
        return "after" if before == " " else "before"
    if before:
        return "neither" if _CLOSING.match(right) else "before"
    return "neither" if _OPENING.match(left) else "after"
