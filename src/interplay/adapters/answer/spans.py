"""Reading the score of any span of an answer from the scores of its tokens."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np

from interplay._utils.segmentation import sentence_ranges
from interplay._utils.types import Label, Target
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Masks

Range: TypeAlias = tuple[int, int]

SCALES = ("log-probability", "log-odds", "probability")
# Keeps log(1 − p) finite where p rounds to 1.
_MAX_LOG_PROBABILITY = -1e-300


@dataclass(frozen=True)
class SpanReadout(Readout):
    """Adds up the log-probabilities of the tokens that overlap a span. Its labels are the answer's sentences.

    Attributes:
        text: The answer.
        ranges: The characters of the answer that each output is about.
        span: The characters that are explained, or None for all.
        label: The target that chose the span.
        alternative: What the span is contrasted with. The outputs after those of `ranges` are then the tokens of
            the answer up to that alternative, and count against it.
    """

    text: str = ""
    ranges: tuple[Range, ...] = ()
    span: Range | None = None
    label: Label = None
    alternative: str | None = None

    @classmethod
    def of(cls, text: str, ranges: list[Range], scale: str) -> "SpanReadout":
        """The readout of a whole answer."""
        return cls("values", scale, tuple(sentences_of(text)), name=text.strip(), text=text, ranges=tuple(ranges))

    @property
    def target(self) -> Label:
        return self.label

    def with_target(self, target: Target) -> "SpanReadout":
        if target is None:
            return replace(self, span=None, label=None, name=self.text.strip())
        if not self.labels:
            raise ValueError("This game has one score for the whole answer, so it has no sentences or spans.")
        start, end = find_span(self.text, target)
        label = target if isinstance(target, str) else (start, end)
        readout = replace(self, span=(start, end), label=label, name=self.text[start:end])
        if not readout.is_read.any():
            raise ValueError(f"The span {target!r} holds no token of the answer.")
        return readout

    def contrasted(self, span: Range, alternative: str) -> "SpanReadout":
        """The readout of a span that ends the scored text, against another ending."""
        name = f"{self.text[slice(*span)]} vs {alternative}"
        return replace(self, scale="log-odds", labels=(), span=span, name=name, alternative=alternative)

    @cached_property
    def is_read(self) -> Masks:
        """Which of the `ranges` overlap the span."""
        starts, ends = np.array(self.ranges).T
        if self.span is None:
            return np.ones(len(starts), bool)
        return (starts < self.span[1]) & (ends > self.span[0])

    def __call__(self, outputs: Floats) -> Floats:
        own, rival = np.hsplit(outputs, [len(self.ranges)])
        if self.alternative is not None:
            return own.sum(1) - rival.sum(1)  # The tokens before the span are in both, and cancel.
        log_probability = own[:, self.is_read].sum(1)
        if self.scale == "probability":
            return np.exp(log_probability)
        if self.scale == "log-odds":
            return log_probability - np.log(-np.expm1(np.minimum(log_probability, _MAX_LOG_PROBABILITY)))
        return log_probability


def sentences_of(text: str) -> dict[str, Range]:
    """Each sentence's range, by its text. One that comes again gets a number."""
    sentences = {}
    n_seen: Counter[str] = Counter()
    for start, end in _with_list_marks_joined(text, sentence_ranges(text)):
        sentence = text[start:end]
        n_seen[sentence] += 1
        sentences[sentence if n_seen[sentence] == 1 else f"{sentence} ({n_seen[sentence]})"] = start, end
    return sentences


@lru_cache(1)
def sentences_of_answer(text: str) -> Mapping[str, Range]:
    """`sentences_of`, for the text that the game of each of its sentences asks about."""
    return sentences_of(text)


def _with_list_marks_joined(text: str, ranges: list[Range]) -> list[Range]:
    """A piece without a letter, such as the "1." of a list, belongs to the sentence after it on its line."""
    joined: list[Range] = []
    for start, end in ranges:
        if joined and _is_list_mark(text[joined[-1][0] : start]):
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _is_list_mark(text: str) -> bool:
    return "\n" not in text and not any(map(str.isalpha, text))


def find_span(text: str, target: Target) -> Range:
    """The range of a sentence, of words that occur once in the answer, or a (start, end) as it is."""
    if isinstance(target, str):
        return sentences_of_answer(text).get(target) or _only_occurrence(text, target)
    places = target if isinstance(target, tuple | list) else []
    numbers = [int(place) for place in places if isinstance(place, int | np.integer)]
    if not len(numbers) == len(places) == 2:
        raise ValueError(
            f"A span is some words of the answer, or their (start, end), not {target!r}. To contrast a span with "
            "other words, use game.span(words, against=other)."
        )
    start, end = numbers
    if not 0 <= start < end <= len(text):
        raise ValueError(f"The span {(start, end)} does not lie in the answer, which has {len(text):,} characters.")
    return start, end


def _only_occurrence(text: str, words: str) -> Range:
    start = text.find(words)
    if start < 0 or not words.strip():
        raise ValueError(f"{words!r} is not in the answer, which is {text!r}.")
    if text.find(words, start + 1) >= 0:
        raise ValueError(
            f"{words!r} is in the answer more than once. Give more words, or its place: {(start, start + len(words))} "
            "is the first."
        )
    return start, start + len(words)
