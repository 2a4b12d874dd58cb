"""Which stretches of a text are its players."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import regex

from interplay._utils.validation import (
    check_choice,
    check_int,
    format_names,
    unknown_name_error,
)
from interplay.core.facts import Span
from interplay.core.subsets import Integers

MOST_CHARACTERS = 200_000
_LETTER = r"[\p{L}\p{N}\p{M}_\u200c--\p{Han}\p{Hiragana}\p{Katakana}]"
# Scripts without spaces give single characters (Han) or runs (kana). Punctuation is context, and an emoji a word.
_WORD = regex.compile(
    rf"(?V1)(?=\p{{Extended_Pictographic}}|\p{{Regional_Indicator}}|\p{{Han}})\X|\p{{Hiragana}}+|[\p{{Katakana}}ー]+"
    rf"|{_LETTER}+(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_LETTER}+)*"
)
_SENTENCE = regex.compile(r"\S.*?(?:[.!?…]+[\"'’”)\]]*(?=\s|$)|[。！？]+|(?=\s*\n|\s*$))")  # noqa: RUF001


def as_texts(text: Any) -> tuple[str, ...]:
    texts = (text,) if isinstance(text, str) else tuple(text) if isinstance(text, tuple | list) else ()
    if not 1 <= len(texts) <= 2 or not all(isinstance(part, str) for part in texts):
        raise TypeError("The text must be a string or a pair of strings.")
    if (length := sum(map(len, texts))) > MOST_CHARACTERS:
        raise ValueError(
            f"The text has {length:,} characters, and the limit is {MOST_CHARACTERS:,}. Explain a part of it."
        )
    return texts


def find(texts: Sequence[str], unit: str = "words") -> list[Span]:
    pattern = _WORD if unit == "words" else _SENTENCE
    return [Span(place, *found.span()) for place, text in enumerate(texts) for found in pattern.finditer(text)]


def spell(texts: Sequence[str], spans: Iterable[Span]) -> list[str]:
    return [texts[span.text][span.start : span.end] for span in spans]


def choose(texts: Sequence[str], players: Any) -> list[Span]:
    """The players: "words", "sentences", or a list of words, places among the words, and (start, end) spans."""
    if players is None or isinstance(players, str):
        check_choice("kind of players", players or "words", ["words", "sentences"])
        spans = find(texts, players or "words")
    else:
        words = find(texts)
        spans = sorted(
            {span for pick in players for span in _picked(texts, words, pick)}, key=lambda s: (s.text, s.start)
        )
    if not spans:
        raise ValueError("There are no players: the text has no words, or none were picked.")
    for first, second in zip(spans, spans[1:], strict=False):  # noqa: RUF007
        if first.text == second.text and first.end > second.start:
            raise ValueError(f"The players {format_names(spell(texts, [first, second]))} overlap.")
    return spans


def _picked(texts: Sequence[str], words: list[Span], pick: Any) -> list[Span]:
    if isinstance(pick, Integral):
        return [words[check_int("The place of a word", pick, 0, len(words) - 1)]]
    if isinstance(pick, str):
        spelled = spell(texts, words)
        if pick not in spelled:
            raise unknown_name_error("word", pick, dict.fromkeys(spelled))
        return [span for span, word in zip(words, spelled, strict=True) if word == pick]
    start, end = pick
    start = check_int("The start of a span", start, 0, len(texts[0]) - 1)
    return [Span(0, start, check_int("The end of a span", end, start + 1, len(texts[0])))]


def own_tokens(spans: list[Span], tokens: Sequence[Span | None]) -> tuple[list[Span], Integers]:
    """The player of each token, or −1 for context. Players that share a token cannot be told apart, and merge."""
    texts, starts, ends = np.array([(span.text, span.start, span.end) for span in spans]).T
    joins, first = np.zeros(len(spans), bool), np.full(len(tokens), -1)
    for place, token in enumerate(tokens):
        if token is not None and len(
            met := np.flatnonzero((texts == token.text) & (starts < token.end) & (ends > token.start))
        ):
            first[place], joins[met[1:]] = met[0], True
    merged: list[Span] = []
    for span, joined in zip(spans, joins, strict=True):
        merged.append(Span(span.text, merged.pop().start, span.end) if joined else span)
    return merged, np.where(first < 0, -1, (np.cumsum(~joins) - 1)[first])


def rewrite(texts: Sequence[str], spans: Sequence[Span], replacements: Sequence[str | None]) -> tuple[str, ...]:
    """The texts with each span replaced, or kept for None. A deleted word takes one of its spaces along."""
    ends, tails = list(map(len, texts)), [list[str]() for _ in texts]  # the pieces after each end, the last first
    for span, new in zip(reversed(spans), reversed(replacements), strict=True):
        if new is None:
            continue
        text, tail = texts[span.text], tails[span.text]
        if between := text[span.end : ends[span.text]]:
            tail.append(between)
        ends[span.text] = span.start
        if new:
            tail.append(new)
        elif tail and tail[-1][0] == " ":
            if rest := tail.pop()[1:]:
                tail.append(rest)
        elif text.endswith(" ", 0, span.start):
            ends[span.text] -= 1
    return tuple(text[:end] + "".join(reversed(tail)) for text, end, tail in zip(texts, ends, tails, strict=True))
