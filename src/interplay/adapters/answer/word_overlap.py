"""How much of an answer, or of any span of it, is found again in another reply."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex

from interplay._utils.segmentation import word_ranges
from interplay.adapters.answer.spans import Range, SpanReadout, sentences_of, sentences_of_answer
from interplay.core.facts import WORD_OVERLAP_SCALE
from interplay.core.subsets import Floats, Integers, Masks

_CONTRAST_SCALE = f"difference in {WORD_OVERLAP_SCALE}"
# Signs and units that belong to the number beside them, as in -5, $5 and 5%.
_SIGNS_BEFORE = regex.compile(r"(?r)(?<![\p{L}\p{N}])[\-\p{Sm}\p{Sc}]+\Z")
_SIGNS_AFTER = regex.compile(r"[%‰\p{Sc}]+")
# Symbols bear meaning where punctuation does not, as in x > 3 and C#.
_SYMBOL = regex.compile(r"[\p{Sm}\p{Sc}#]")
# How much a word counts if the reply has it, but with something else beside it.
_QUALIFIED = 0.5


class _Word(NamedTuple):
    text: str
    symbols: list[str]  # Those between it and the next word.
    is_first: bool  # In its sentence.
    is_last: bool


class Words:
    """The words of a text, without regard to case or punctuation. A sentence that has none counts as one word.

    Attributes:
        ranges: The characters of each word.
        sentences: The words of each sentence.
    """

    def __init__(self, text: str) -> None:
        self.ranges: list[Range] = []
        self.sentences: list[list[str]] = []
        self._words_by_sentence: list[list[_Word]] = []
        for start, end in sentences_of(text).values():
            own = [(start + first, start + last) for first, last in _signed_words(text[start:end])] or [(start, end)]
            self.ranges += own
            words = list(_words_of(text, own, end))
            self._words_by_sentence.append(words)
            self.sentences.append([word.text for word in words])

    def found_in(self, reply: "Words") -> Floats:
        """For each word, how far the reply has it in its place; and then how many words the reply adds before each."""
        words = [word for sentence in self._words_by_sentence for word in sentence]
        # The order of the sentences does not matter, so the reply's take the order of those that they resemble.
        other = [word for sentence in sorted(reply._words_by_sentence, key=self._most_similar) for word in sentence]
        matcher = SequenceMatcher(None, [word.text for word in words], [word.text for word in other], autojunk=False)
        is_found, n_added = np.zeros((2, len(words)))
        for change, start, end, other_start, other_end in matcher.get_opcodes():
            if change == "equal":
                is_found[start:end] = _weights_of_run(words[start:end], other[other_start:other_end])
            elif change == "insert" and start < len(words):
                n_added[start] = other_end - other_start
        return np.append(is_found, n_added)

    def _most_similar(self, sentence: list[_Word]) -> int:
        """The sentence with the largest share of the words that either has."""
        words = {word.text for word in sentence}
        n_shared = np.zeros(len(self.sentences))
        for word in words & self._sentences_with.keys():
            n_shared[self._sentences_with[word]] += 1
        return int(np.argmax(n_shared / (len(words) + self._n_distinct_words - n_shared)))

    @cached_property
    def _sentences_with(self) -> dict[str, Integers]:
        numbers = defaultdict(list)
        for number, sentence in enumerate(self.sentences):
            for word in set(sentence):
                numbers[word].append(number)
        return {word: np.array(of_word) for word, of_word in numbers.items()}

    @cached_property
    def _n_distinct_words(self) -> Integers:
        return np.array([len(set(sentence)) for sentence in self.sentences])


def _words_of(text: str, ranges: list[Range], sentence_end: int) -> Iterator[_Word]:
    next_starts = [start for start, _ in ranges[1:]] + [sentence_end]
    for place, ((start, end), next_start) in enumerate(zip(ranges, next_starts, strict=True)):
        word = unicodedata.normalize("NFKC", text[start:end]).casefold()
        yield _Word(word, _SYMBOL.findall(text, end, next_start), place == 0, place == len(ranges) - 1)


def _weights_of_run(own: list[_Word], other: list[_Word]) -> Floats:
    """How much each of some consecutive words counts, which a reply has as `other`."""
    is_qualified = np.array([first.symbols != second.symbols for first, second in zip(own, other, strict=True)])
    # Words at either end of a sentence can turn it round, as in "Not approved" and "safe only for adults".
    is_qualified[0] |= own[0].is_first and not other[0].is_first
    is_qualified[-1] |= own[-1].is_last and not other[-1].is_last
    return np.where(is_qualified, _QUALIFIED, 1.0)


def _signed_words(sentence: str) -> Iterator[Range]:
    for start, end in word_ranges(sentence):
        before = _SIGNS_BEFORE.match(sentence, 0, start) if sentence[start].isdigit() else None
        after = _SIGNS_AFTER.match(sentence, end) if sentence[end - 1].isdigit() else None
        yield before.start() if before else start, after.end() if after else end


@dataclass(frozen=True)
class WordOverlapReadout(SpanReadout):
    """The share of a span's words that a reply has too. Words that the reply adds among them count as changed.

    So do words that it adds just before a span in the middle of a sentence, as a "not" would be. A word counts half
    if the reply has other symbols after it, or further words at its end of the sentence.

    Attributes:
        rival_ranges: For a contrast, the words of the answer up to the end of the alternative.
    """

    rival_ranges: tuple[Range, ...] = ()

    def contrasted(self, span: Range, alternative: str) -> SpanReadout:
        readout = replace(super().contrasted(span, alternative), scale=_CONTRAST_SCALE)
        if not readout.is_read.any() or not self._rival_from(span[0]).any():
            raise ValueError(f"Replies are compared by their words, and a side of {readout.name!r} has none.")
        return readout

    def __call__(self, outputs: Floats) -> Floats:
        own, rival = np.hsplit(outputs, [2 * len(self.ranges)])
        share = _share_unchanged(own, self.is_read, self._opens_sentence)
        if self.alternative is None or self.span is None:
            return share
        return share - _share_unchanged(rival, self._rival_from(self.span[0]), self._opens_sentence)

    @cached_property
    def _opens_sentence(self) -> bool:
        first = int(self.is_read.argmax())
        starts = (start for start, _ in sentences_of_answer(self.text).values())
        return first == 0 or any(self.ranges[first - 1][0] < start <= self.ranges[first][0] for start in starts)

    def _rival_from(self, start: int) -> Masks:
        return np.array([end > start for _, end in self.rival_ranges])


def _share_unchanged(outputs: Floats, is_read: Masks, opens_sentence: bool) -> Floats:
    is_found, n_added = (half[:, is_read] for half in np.hsplit(outputs, 2))
    return is_found.sum(1) / (is_read.sum() + n_added[:, 1 if opens_sentence else 0 :].sum(1))
