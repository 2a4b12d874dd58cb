"""Where the words and the sentences of a text begin and end, in any script.

Words are ICU's (Unicode Standard Annex 29), which has dictionaries for the scripts that are written without spaces.
Sentences are those of Wikimedia's sentencex, because ICU's own end at "Dr." and run on through lower-case text.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import regex

from interplay._utils.extras import import_extra

_UNSPACED_SCRIPTS = r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=Complex_Context}"
# A letter, digit, combining mark or underscore, in a script that puts spaces between words.
SPACED_LETTER = rf"[[\p{{L}}\p{{N}}_--{_UNSPACED_SCRIPTS}][\p{{M}}--\p{{Line_Break=Complex_Context}}\ufe0f\u20e3]]"

# Punctuation and other symbols are not words, and so stay as context.
_WORD_CHARACTER = regex.compile(r"[\p{L}\p{N}_\p{Extended_Pictographic}\p{Regional_Indicator}\u20e3]")
# ICU cuts well-known, 90's, 12:30 and m², each of which is read as one word.
_JOINER = regex.compile(
    rf"(?V1)(?<={SPACED_LETTER})(?:['’\-\u2010\u2011](?={SPACED_LETTER})|(?<=\d):(?=\d))"
    rf"|(?<={SPACED_LETTER})(?=\p{{No}})(?={SPACED_LETTER})|(?<=\p{{No}})(?<={SPACED_LETTER})(?={SPACED_LETTER})"
)
# ICU reads on through "bad.Really" and "cast:good", where a space was left out.
_SEPARATOR = regex.compile(r";|(?<!\d)[.:]|[.:](?!\d)")

_LINE = regex.compile(r"\S[^\n\r\v\f\x85\u2028\u2029]*")
# sentencex keeps a quotation or a bracket whole, as a part of the sentence around it.
_ENCLOSED = regex.compile(r"[\p{Quotation_Mark}\p{Ps}](.+)[\p{Quotation_Mark}\p{Pe}]")
# Half of a surrogate pair cannot be encoded, as both libraries need.
_SURROGATE = regex.compile(r"\p{Cs}")


def word_ranges(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each word or emoji."""
    breakers = import_extra("icu4py.breakers", "words")
    # ICU's own offsets count UTF-16 units, so the pieces are measured instead.
    pieces = breakers.WordBreaker(_encodable(text), "und")
    cuts = set(accumulate(map(len, pieces), initial=0))
    for separator in _SEPARATOR.finditer(text):
        cuts.update(separator.span())
    for joiner in _JOINER.finditer(text):
        cuts.difference_update(joiner.span())
    return [(start, end) for start, end in pairwise(sorted(cuts)) if _WORD_CHARACTER.search(text, start, end)]


def sentence_ranges(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each sentence, without the space around it. The end of a line ends a sentence."""
    text = _encodable(text)
    ranges = []
    for line in _LINE.finditer(text):
        cuts = [line.start(), *_sentence_cuts(text, *line.span()), line.end()]
        for start, end in pairwise(cuts):
            sentence = text[start:end]
            if not sentence.isspace():
                ranges.append((end - len(sentence.lstrip()), start + len(sentence.rstrip())))
    return ranges


def _sentence_cuts(text: str, start: int, end: int) -> Iterator[int]:
    """The places between `start` and `end` at which a sentence gives way to the next."""
    for first, last in pairwise([start, *_library_cuts(text, start, end), end]):
        if first > start:
            yield first
        enclosed = _ENCLOSED.fullmatch(text[first:last].rstrip())
        if enclosed:
            yield from _library_cuts(text, first + enclosed.start(1), first + enclosed.end(1))


def _library_cuts(text: str, start: int, end: int) -> list[int]:
    sentencex = import_extra("sentencex", "words")
    # The language chooses only the abbreviations. The marks that end a sentence are those of every script.
    sentences = sentencex.get_sentence_boundaries("en", text[start:end])
    cuts = [start + sentence["start_index"] for sentence in sentences[1:]]
    # A full stop with no space after it is inside a name, such as pandas.DataFrame.
    return [cut for cut in cuts if text[cut - 1] != "." or text[cut].isspace()]


def _encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)
