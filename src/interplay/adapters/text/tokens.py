"""A text as tokens that know their players, and the tokens of its masked copies."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_choice,
)
from interplay.adapters.text import words
from interplay.core.facts import Span
from interplay.core.subsets import Integers, Masks

_SPECIAL = {"mask": "mask", "padding": "pad", "unknown": "unk"}
Group = tuple[Integers, Integers, Integers]
MASKINGS = (*_SPECIAL, "deletion")


class Vocabulary:
    """A tokenizer from a mapping of words to ids. It splits as players are split, and keeps known punctuation."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = ids
        for short in _SPECIAL.values():
            spellings = (f"<{short}>", f"[{short.upper()}]", f"<{short.upper()}>")
            token = next((spelling for spelling in spellings if spelling in ids), None)
            setattr(self, f"{short}_token", token)
            setattr(self, f"{short}_token_id", None if token is None else ids[token])

    def split(self, texts: Sequence[str]) -> tuple[list[int], list[Span | None]]:
        spans = words.find(texts)
        inside = {(span.text, place) for span in spans for place in range(span.start, span.end)}
        marks = ((t, i) for t, text in enumerate(texts) for i, char in enumerate(text) if char in self._ids)
        spans += [Span(t, i, i + 1) for t, i in marks if (t, i) not in inside and not texts[t][i].isspace()]
        spans.sort(key=lambda span: (span.text, span.start))
        return [self.id_of(word) for word in words.spell(texts, spans)], list(spans)

    def id_of(self, word: str) -> int:
        found = self._ids.get(word, self._ids.get(word.lower(), getattr(self, "unk_token_id", None)))
        if found is None:
            raise ValueError(f"The vocabulary has no {word!r}, and no '<unk>' to stand in for it.")
        return found


@dataclass(frozen=True)
class Tokens:
    ids: Integers
    owner: Integers  # the player of each token, or −1
    special: Masks  # added by the tokenizer, and not from the text
    types: Integers | None  # which sentence of a pair, for models that are told
    spans: list[Span]  # of the players

    def masked(self, masks: Masks, stand_in: int | None, empty: int) -> Iterator[Group]:
        """Groups of masks whose inputs are equally long, so that nothing is padded.

        A group is its rows of `masks`, their token ids, and each token's place in the text. A stand-in has its
        place less the text's length, a negative number. A text deleted whole becomes the token `empty`.
        """
        kept, places = np.pad(masks, ((0, 0), (0, 1)), constant_values=True)[:, self.owner], np.arange(len(self.ids))
        if stand_in is not None:
            yield (
                np.arange(len(masks)),
                np.where(kept, self.ids, stand_in),
                np.where(kept, places, places - len(places)),
            )
            return
        lengths = kept.sum(1)
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            left = np.nonzero(kept[rows])[1].reshape(len(rows), length)
            yield (
                (rows, self.ids[left], left)
                if length
                else (rows, np.full((len(rows), 1), empty), np.full((len(rows), 1), -1))
            )

    def rewritten(self, replacements: Sequence[Mapping[int, Sequence[int]]]) -> Iterator[Group]:
        """Like `masked`, with the given token ids in the place of each player listed."""
        groups, length = dict[int, list[Any]](), len(self.ids)
        for row, replaced in enumerate(replacements):
            tokens, last = [], -1
            for place, (token, player) in enumerate(zip(self.ids.tolist(), self.owner.tolist(), strict=True)):
                if player not in replaced:
                    tokens.append((token, place))
                elif player != last:
                    tokens += [(new, place - length) for new in replaced[player]]
                last = player
            groups.setdefault(len(tokens), []).append((row, *zip(*tokens, strict=True)))
        for members in groups.values():
            rows, ids, places = map(np.array, zip(*members, strict=True))
            yield rows, ids, places


def token_ids(tokenizer: Any, pieces: Collection[str]) -> dict[str, list[int]]:
    if isinstance(tokenizer, Vocabulary):
        return {piece: [tokenizer.id_of(piece.strip())] for piece in pieces}
    ids = tokenizer(list(pieces), add_special_tokens=False)["input_ids"] if pieces else []
    return dict(zip(pieces, ids, strict=True))


def tokenize(tokenizer: Any, texts: Sequence[str], spans: list[Span], limit: float, **options: Any) -> Tokens:
    types = None
    if isinstance(tokenizer, Vocabulary):
        ids, places = tokenizer.split(texts)
    elif getattr(tokenizer, "is_fast", False):
        found = tokenizer(
            *texts, **{**options, "truncation": False, "padding": False}, return_offsets_mapping=True, verbose=False
        )
        ids, types = found["input_ids"], found.get("token_type_ids")
        places = [
            None if t is None else Span(t, *at)
            for t, at in zip(found.sequence_ids(), found["offset_mapping"], strict=True)
        ]
    else:
        raise TypeError(
            "tokenizer= must be a Hugging Face tokenizer that gives offsets, or a mapping from words to ids."
        )
    if len(ids) > limit:
        raise ValueError(f"The text has {len(ids):,} tokens, and the model takes at most {limit:,}. Shorten it.")
    spans, owner = words.own_tokens(spans, places)
    special = np.array([place is None for place in places], bool)
    return Tokens(np.array(ids, np.int64), owner, special, None if types is None else np.array(types, np.int64), spans)


def stand_in(tokenizer: Any, masking: str | None, defaults: Sequence[str]) -> tuple[int | None, str]:
    """The token that replaces a removed one, or None for deletion, and its name."""
    if masking is not None:
        check_choice("masking", masking, MASKINGS)
    for choice in defaults if masking is None else [masking]:
        if choice in _SPECIAL and (token := getattr(tokenizer, f"{_SPECIAL[choice]}_token_id", None)) is not None:
            return token, str(getattr(tokenizer, f"{_SPECIAL[choice]}_token"))
    if masking not in (None, "deletion"):
        raise ValueError(f"The tokenizer has no {masking} token. Use masking='deletion'.")
    return None, "deletion"
