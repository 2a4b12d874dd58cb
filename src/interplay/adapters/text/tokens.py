"""A text as tokens that know their players, and the token ids of its masked copies.

The text is tokenised once, and masking then edits the ids. So a token that is kept is the same under every mask.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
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
        types: Which text of a pair each token is in, for the models that take this.
        spans: Each player's characters.
    """

    ids: Integers
    players: Integers
    special: Masks
    types: Integers | None
    spans: list[Span]

    def kept(self, masks: Masks) -> Masks:
        """Whether each token is kept under each mask."""
        # Context has the player −1, and so reads the added last column, which is always kept.
        return np.pad(masks, ((0, 0), (0, 1)), constant_values=True)[:, self.players]

    def masked(self, masks: Masks, stand_in: int | None, empty: int) -> Iterator[TokenBatch]:
        """The inputs under some masks, grouped by length.

        Args:
            masks: Shape (m, players).
            stand_in: The token that replaces each token of a removed player, or None to delete them.
            empty: The one token of an input that is deleted whole.
        """
        kept = self.kept(masks)
        if stand_in is None:
            yield from self._with_deletions(kept, empty)
        else:
            yield self._with_stand_ins(kept, stand_in)

    def _with_stand_ins(self, kept: Masks, stand_in: int) -> TokenBatch:
        n_masks, n_tokens = kept.shape
        positions = np.arange(n_tokens)
        return np.arange(n_masks), np.where(kept, self.ids, stand_in), np.where(kept, positions, positions - n_tokens)

    def _with_deletions(self, kept: Masks, empty: int) -> Iterator[TokenBatch]:
        lengths = kept.sum(axis=1)
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            if length == 0:
                yield rows, np.full((len(rows), 1), empty), np.full((len(rows), 1), -1)
            else:
                positions = np.nonzero(kept[rows])[1].reshape(len(rows), length)
                yield rows, self.ids[positions], positions

    def rewritten(self, replacements: Sequence[Mapping[int, Sequence[int]]]) -> Iterator[TokenBatch]:
        """Like `masked`, but each input maps its removed players to the token ids that replace them."""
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


def token_ids(tokenizer: Preprocessor, pieces: Collection[str]) -> dict[str, list[int]]:
    """The ids of each piece of text by itself, with no special tokens around it."""
    if isinstance(tokenizer, Vocabulary):
        return {piece: [tokenizer.id_of(piece.strip())] for piece in pieces}
    if not pieces:
        return {}
    ids = tokenizer(list(pieces), add_special_tokens=False)["input_ids"]
    return dict(zip(pieces, ids, strict=True))


def tokenize(
    tokenizer: Preprocessor, texts: Sequence[str], spans: list[Span], limit: float, **options: object
) -> Tokens:
    """Tokenise the texts, and match the tokens to the players' `spans`.

    More than `limit` tokens are refused, and never cut off. `options` go to a Hugging Face tokenizer.
    """
    types = None
    if isinstance(tokenizer, Vocabulary):
        ids, token_spans = tokenizer.split(texts)
    elif getattr(tokenizer, "is_fast", False):
        options = {**options, "truncation": False, "padding": False}
        encoding = tokenizer(*texts, **options, return_offsets_mapping=True, verbose=False)
        ids = encoding["input_ids"]
        types = encoding.get("token_type_ids")
        token_spans = [
            None if text_index is None else Span(text_index, *offsets)
            for text_index, offsets in zip(encoding.sequence_ids(), encoding["offset_mapping"], strict=True)
        ]
    else:
        raise TypeError(
            "tokenizer= must be a Hugging Face tokenizer that gives offsets, or a mapping from words to ids."
        )
    if len(ids) > limit:
        raise ValueError(f"The text has {len(ids):,} tokens, and the model takes at most {limit:,}. Shorten it.")
    merged_spans, players = words.assign_tokens(spans, token_spans)
    return Tokens(
        ids=np.array(ids, np.int64),
        players=players,
        special=np.array([span is None for span in token_spans], bool),
        types=None if types is None else np.array(types, np.int64),
        spans=merged_spans,
    )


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
