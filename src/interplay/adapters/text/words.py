"""The players of a text, as spans of characters: finding them, matching them to tokens, and replacing them.

An input is one text or a pair of texts, so a `Span` also says which of them it lies in.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Integral
from typing import TypeAlias, cast

import numpy as np
import regex

from interplay._utils.validation import check_choice, check_int, format_names, unknown_name_error
from interplay.core.facts import Span
from interplay.core.subsets import Integers

# A word wherever it occurs, a word's index, or the (start, end) of some characters of the first text.
PlayerPick: TypeAlias = str | int | Sequence[int]

# Every mask makes a copy of the text, so a longer one is refused.
_MAX_CHARACTERS = 200_000

# A letter, digit, combining mark, underscore or zero-width non-joiner, in a script that puts spaces between words.
_LETTER = r"[\p{L}\p{N}\p{M}_\u200c--\p{Han}\p{Hiragana}\p{Katakana}]"
# Punctuation is not matched, and so stays as context.
_WORD = regex.compile(
    # An emoji, a flag or a Han character is a word by itself.
    r"(?V1)(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|\p{Han})\X"
    # So is a run of one kind of kana.
    r"|\p{Hiragana}+|[\p{Katakana}ー]+"
    # Letters hold together across an apostrophe or hyphen, and digits across the marks in 1,000.5 or 12:30.
    rf"|{_LETTER}+(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_LETTER}+)*"
)
_SENTENCE = regex.compile(
    r"\S.*?(?:"
    # A sentence ends with its marks and any closing quotes or brackets, if a space follows,
    r"[.!?…]+[\"'’”)\]]*(?=\s|$)"
    # or with full-width marks, which no space follows,
    r"|[。！？]+"  # noqa: RUF001
    # or at the end of its line.
    r"|(?=\s*\n|\s*$))"
)


def as_texts(text: object) -> tuple[str, ...]:
    """Check a user's text or pair of texts, and return it as a tuple."""
    texts = tuple(text) if isinstance(text, tuple | list) else (text,)
    if not 1 <= len(texts) <= 2 or not all(isinstance(part, str) for part in texts):
        raise TypeError("The text must be a string or a pair of strings.")
    length = sum(map(len, texts))
    if length > _MAX_CHARACTERS:
        raise ValueError(
            f"The text has {length:,} characters, and the limit is {_MAX_CHARACTERS:,}. Explain a part of it."
        )
    return texts


def find(texts: Sequence[str], unit: str = "words") -> list[Span]:
    """The spans of all "words" or all "sentences", in order."""
    pattern = _WORD if unit == "words" else _SENTENCE
    return [Span(index, *match.span()) for index, text in enumerate(texts) for match in pattern.finditer(text)]


def span_texts(texts: Sequence[str], spans: Iterable[Span]) -> list[str]:
    """The characters in each span."""
    return [texts[span.text][span.start : span.end] for span in spans]


def choose_players(texts: Sequence[str], players: str | Iterable[PlayerPick] | None) -> list[Span]:
    """The spans that a user's `players=` asks for, in order: "words" (the default), "sentences", or a list of picks."""
    if players is None or isinstance(players, str):
        unit = players or "words"
        check_choice("kind of players", unit, ["words", "sentences"])
        spans = find(texts, unit)
    else:
        words = find(texts)
        picked = {span for pick in players for span in _spans_of_pick(texts, words, pick)}
        spans = sorted(picked, key=reading_order)
    if not spans:
        raise ValueError("There are no players: the text has no words, or none were picked.")
    for first, second in pairwise(spans):
        if first.text == second.text and first.end > second.start:
            raise ValueError(f"The players {format_names(span_texts(texts, [first, second]))} overlap.")
    return spans


def reading_order(span: Span) -> tuple[int, int]:
    """The key that sorts spans as they are read."""
    return span.text, span.start


def _spans_of_pick(texts: Sequence[str], words: list[Span], pick: PlayerPick) -> list[Span]:
    if isinstance(pick, Integral):
        index = check_int("The place of a word", pick, minimum=0, maximum=len(words) - 1)
        return [words[index]]
    if isinstance(pick, str):
        spelled = span_texts(texts, words)
        if pick not in spelled:
            raise unknown_name_error("word", pick, dict.fromkeys(spelled))
        return [span for span, word in zip(words, spelled, strict=True) if word == pick]
    start, end = cast(Sequence[int], pick)
    start = check_int("The start of a span", start, minimum=0, maximum=len(texts[0]) - 1)
    end = check_int("The end of a span", end, minimum=start + 1, maximum=len(texts[0]))
    return [Span(0, start, end)]


def assign_tokens(spans: list[Span], tokens: Sequence[Span | None]) -> tuple[list[Span], Integers]:
    """Match tokens to the players that they overlap. Players that share a token cannot be told apart, and merge.

    Args:
        spans: The players, in order.
        tokens: Each token's span, or None for one that the tokenizer added.

    Returns:
        The players after merging, and the index among them of each token's player, or −1 for context.
    """
    texts, starts, ends = np.array([(span.text, span.start, span.end) for span in spans]).T
    joins_previous = np.zeros(len(spans), bool)
    first_player = np.full(len(tokens), -1)
    for position, token in enumerate(tokens):
        if token is None:
            continue
        overlapped = np.flatnonzero((texts == token.text) & (starts < token.end) & (ends > token.start))
        if len(overlapped) > 0:
            first_player[position] = overlapped[0]
            joins_previous[overlapped[1:]] = True

    merged: list[Span] = []
    for span, joins in zip(spans, joins_previous, strict=True):
        if joins:
            merged[-1] = Span(span.text, merged[-1].start, span.end)
        else:
            merged.append(span)
    index_after_merging = np.cumsum(~joins_previous) - 1
    return merged, np.where(first_player < 0, -1, index_after_merging[first_player])


def rewrite(texts: Sequence[str], spans: Sequence[Span], replacements: Sequence[str | None]) -> tuple[str, ...]:
    """The texts with each span replaced by its string, or kept for None.

    An empty string deletes the span, and one space with it: the one after it, or else the one before.
    """
    # The texts are rewritten from the back. Each is its untouched head, followed by its finished pieces in reverse.
    head_ends = list(map(len, texts))
    tails: list[list[str]] = [[] for _ in texts]
    for span, replacement in zip(reversed(spans), reversed(replacements), strict=True):
        if replacement is None:
            continue
        text = texts[span.text]
        tail = tails[span.text]
        after_span = text[span.end : head_ends[span.text]]
        if after_span:
            tail.append(after_span)
        head_ends[span.text] = span.start
        if replacement:
            tail.append(replacement)
        elif tail and tail[-1][0] == " ":
            after_space = tail.pop()[1:]
            if after_space:
                tail.append(after_space)
        elif text.endswith(" ", 0, span.start):
            head_ends[span.text] -= 1
    return tuple(text[:end] + "".join(reversed(tail)) for text, end, tail in zip(texts, head_ends, tails, strict=True))
