"""A text as tokens that know their players, and a tokenizer made from a mapping of words to ids."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from interplay._utils.types import Preprocessor
from interplay._utils.validation import check_choice
from interplay.adapters.text import words
from interplay.core.facts import Span
from interplay.core.subsets import Integers, Masks

# Masked inputs of equal length, which need no padding: (rows, ids, positions). `rows` says which masks they belong to.
# The other two have shape (rows, length), and hold each token's id and its position in the original. A token that
# replaces another has that one's position less the original's length: a negative index of the same token.
TokenBatch: TypeAlias = tuple[Integers, Integers, Integers]

# For each masking by a special token, how Hugging Face's attributes name that token, as in `pad_token_id`.
_SPECIAL_TOKENS = {"mask": "mask", "padding": "pad", "unknown": "unk"}
MASKINGS = (*_SPECIAL_TOKENS, "deletion")


class Vocabulary:
    """A tokenizer made from a mapping of words to ids.

    Its tokens are the words, split as players are, and the punctuation that the mapping knows. It has its special
    tokens under the same names as a Hugging Face tokenizer.
    """

    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = ids
        self.mask_token, self.mask_token_id = self._find_special_token("mask")
        self.pad_token, self.pad_token_id = self._find_special_token("pad")
        self.unk_token, self.unk_token_id = self._find_special_token("unk")

    def _find_special_token(self, name: str) -> tuple[str | None, int | None]:
        for spelling in f"<{name}>", f"[{name.upper()}]", f"<{name.upper()}>":
            if spelling in self._ids:
                return spelling, self._ids[spelling]
        return None, None

    def split(self, texts: Sequence[str]) -> tuple[list[int], list[Span | None]]:
        """The id and the span of each token."""
        spans = words.find(texts)
        in_words = {(span.text, offset) for span in spans for offset in range(span.start, span.end)}
        for index, text in enumerate(texts):
            for offset, character in enumerate(text):
                if character in self._ids and (index, offset) not in in_words and not character.isspace():
                    spans.append(Span(index, offset, offset + 1))
        spans.sort(key=words.reading_order)
        return [self.id_of(word) for word in words.span_texts(texts, spans)], list(spans)

    def id_of(self, word: str) -> int:
        """The id of the word, or else of its lower case, or else of the unknown token."""
        fallback = self._ids.get(word.lower(), self.unk_token_id)
        token_id = self._ids.get(word, fallback)
        if token_id is None:
            raise ValueError(f"The vocabulary has no {word!r}, and no '<unk>' to stand in for it.")
        return token_id


@dataclass(frozen=True)
class Tokens:
    """A tokenised text or pair of texts.

    Attributes:
        ids: Each token's id.
        players: Each token's player, or −1 for context.
        special: Whether each token was added by the tokenizer, and is not from the text.
        spans: Each player's characters.
    """

    ids: Integers
    players: Integers
    special: Masks
    spans: list[Span]

    def kept(self, masks: Masks) -> Masks:
        """Whether each token is kept under each mask."""
        # Context has the player −1, and so reads the added last column, which is always kept.
        return np.pad(masks, ((0, 0), (0, 1)), constant_values=True)[:, self.players]

    def deleted(self, masks: Masks, empty: int) -> Iterator[TokenBatch]:
        """The inputs without their removed players, grouped by length. One that is deleted whole is `empty` alone."""
        kept = self.kept(masks)
        lengths = kept.sum(axis=1)
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            if length == 0:
                yield rows, np.full((len(rows), 1), empty), np.full((len(rows), 1), -1)
            else:
                positions = np.nonzero(kept[rows])[1].reshape(len(rows), length)
                yield rows, self.ids[positions], positions

    def rewritten(self, replacements: Sequence[Mapping[int, Sequence[int]]]) -> Iterator[TokenBatch]:
        """Like `deleted`, but each input maps its removed players to the token ids that replace them."""
        inputs_by_length = defaultdict(list)
        for row, replacement in enumerate(replacements):
            ids, positions = self._with_replacement(replacement)
            inputs_by_length[len(ids)].append((row, ids, positions))
        for inputs in inputs_by_length.values():
            rows, group_ids, group_positions = zip(*inputs, strict=True)
            yield np.array(rows), np.array(group_ids), np.array(group_positions)

    def _with_replacement(self, replacement: Mapping[int, Sequence[int]]) -> tuple[list[int], list[int]]:
        """The ids and positions of one input."""
        ids: list[int] = []
        positions: list[int] = []
        previous_player = -1
        for position, (token_id, player) in enumerate(zip(self.ids.tolist(), self.players.tolist(), strict=True)):
            if player not in replacement:
                ids.append(token_id)
                positions.append(position)
            elif player != previous_player:  # The new tokens go where the player's first one was.
                ids.extend(replacement[player])
                positions.extend([position - len(self.ids)] * len(replacement[player]))
            previous_player = player
        return ids, positions


def replacement_token(tokenizer: Preprocessor, masking: str | None, defaults: Sequence[str]) -> tuple[int | None, str]:
    """The id of the token that replaces a removed one, or None for deletion, and a name for it.

    Without a `masking`, it is the first of the `defaults` that the tokenizer has a token for, or else deletion.
    """
    if masking is not None:
        check_choice("masking", masking, MASKINGS)
    candidates = defaults if masking is None else [masking]
    for candidate in candidates:
        if candidate not in _SPECIAL_TOKENS:
            continue
        attribute = f"{_SPECIAL_TOKENS[candidate]}_token"
        token_id = getattr(tokenizer, f"{attribute}_id", None)
        if token_id is not None:
            return token_id, str(getattr(tokenizer, attribute))
    if masking not in (None, "deletion"):
        raise ValueError(f"The tokenizer has no {masking} token. Use masking='deletion'.")
    return None, "deletion"
