"""The pieces of text that captions are built from."""

import math
import unicodedata

NOT_MEASURED = "not measured"
NOT_LISTED = "not listed"

# Control characters, lone surrogates, and the separators of lines and paragraphs.
_UNPRINTABLE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_DIRECTION_CONTROLS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_PERCENT_ROUNDING = 1e-4  # A share that misses a whole percent only by rounding error still reaches it.


def printable(text: str, spared: str = "") -> str:
    """Spell out control characters, other than the `spared` ones, so that none steers a terminal or reorders a line."""
    if text.isprintable():
        return text
    return "".join(character if character in spared else _escape_if_control(character) for character in text)


def _escape_if_control(character: str) -> str:
    if unicodedata.category(character) in _UNPRINTABLE_CATEGORIES or character in _DIRECTION_CONTROLS:
        return character.encode("unicode_escape").decode()
    return character


def count(number: int, noun: str) -> str:
    """A number with its noun, as in "1 term" or "1,024 terms"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(share: float) -> str:
    """A share of the variation that is explained. It is rounded down, so that 100 % means all of it."""
    if share >= 0:
        return f"{math.floor(100 * share + _PERCENT_ROUNDING)} %"
    return "below 0"


def rounded_percent(share: float) -> str:
    """A share to the nearest whole percent."""
    return f"{100 * share:.0f} %"
