"""The players of a text, as spans of characters: finding them, matching them to tokens, and replacing them.

An input is one text or a pair of texts, so a `Span` also says which of them it lies in.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import TypeAlias

import numpy as np

from interplay._utils.segmentation import sentence_ranges, word_ranges
from interplay._utils.validation import check_choice, check_int, format_names, unknown_name_error
from interplay.adapters.text.rewriting import Rewritten as Rewritten
from interplay.adapters.text.rewriting import rewrite as rewrite
from interplay.adapters.text.rewriting import rewrite_with_positions as rewrite_with_positions
from interplay.core.facts import Span
from interplay.core.subsets import Integers

# A word wherever it occurs, a word's index, the (start, end) of some characters of the first text, or the
# (text index, start, end) of some in either.
PlayerPick: TypeAlias = str | int | Sequence[int]

# Every mask makes a copy of the text, so a longer one is refused.
_MAX_CHARACTERS = 200_000


def as_texts(text: object) -> tuple[str, ...]:
    """Check a user's text or pair of texts, and return it as a tuple."""
    if isinstance(text, Mapping) and "text" in text and set(text) <= {"text", "text_pair"}:  # A pipeline's form.
        text = text["text"] if text.get("text_pair") is None else (text["text"], text["text_pair"])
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
    ranges = word_ranges if unit == "words" else sentence_ranges
    return [Span(index, start, end) for index, text in enumerate(texts) for start, end in ranges(text)]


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
    return [_checked_span(texts, pick)]


def _checked_span(texts: Sequence[str], pick: object) -> Span:
    if isinstance(pick, Span):
        pick = (pick.text, pick.start, pick.end)
    numbers = list(pick) if isinstance(pick, Iterable) else []
    if len(numbers) not in (2, 3):
        raise TypeError(f"A player is a word, its place, (start, end) or (text index, start, end), not {pick!r}.")
    index, start, end = numbers if len(numbers) == 3 else [0, *numbers]
    index = check_int("The text index of a span", index, minimum=0, maximum=len(texts) - 1)
    length = len(texts[index])
    if len(numbers) == 2 and len(texts) == 2 and check_int("The end of a span", end, minimum=1) > length:
        raise ValueError(
            f"The span ({start}, {end}) runs past the first text, which has {length} characters. "
            "Give a span of the second text as (1, start, end)."
        )
    start = check_int("The start of a span", start, minimum=0, maximum=length - 1)
    end = check_int("The end of a span", end, minimum=start + 1, maximum=length)
    return Span(index, start, end)


def locate(texts: Sequence[str], pick: object) -> Span:
    """A place in the last text: whole words that occur once, the second of several as "Paris#2", or (start, end)."""
    index = len(texts) - 1
    if not isinstance(pick, str):
        if not isinstance(pick, tuple | list) or len(pick) != 2:
            raise TypeError(f"A place in the text is some of its words, or their (start, end), not {pick!r}.")
        return trimmed(texts, _checked_span(texts, (index, *pick)))
    places = _occurrences(texts[index], pick.strip())
    numbered = re.fullmatch(r"(.+)#([1-9]\d*)", pick)
    if not places and numbered:
        places = _occurrences(texts[index], numbered[1])[int(numbered[2]) - 1 :][:1]
    if not places:
        raise ValueError(f"{pick!r} is not in the text as whole words. Copy them exactly, or give their (start, end).")
    if len(places) > 1:
        raise ValueError(
            f"{pick!r} is in the text {len(places)} times. Say which, as in '{pick}#2', or give its (start, end)."
        )
    return Span(index, *places[0])


def _occurrences(text: str, phrase: str) -> list[tuple[int, int]]:
    """Those that split no word. "Paris" is not in "Parisian", but it is in "Paris's" and "Paris-based"."""
    inside = {place for start, end in word_ranges(text) for place in range(start + 1, end)}
    inside = {place for place in inside if text[place - 1 : place + 1].isalnum()}
    found = [match.span() for match in re.finditer(re.escape(phrase), text)] if phrase else []
    return [bounds for bounds in found if inside.isdisjoint(bounds)]


def trimmed(texts: Sequence[str], span: Span) -> Span:
    """The span without white space at its ends."""
    [spelled] = span_texts(texts, [span])
    if not spelled.strip():
        raise ValueError(f"The span ({span.start}, {span.end}) holds only white space.")
    start = span.end - len(spelled.lstrip())
    return Span(span.text, start, start + len(spelled.strip()))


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
