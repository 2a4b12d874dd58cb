"""What a tokenizer returns for the masked copies of a text.

The plain route writes each masked text out and tokenises it. Putting stand-ins into the original's token ids is faster,
and is used only where it gives the same tokens.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from interplay._utils.types import Preprocessor
from interplay.adapters.text import words
from interplay.adapters.text.encoding import IDS, Encoder, Encoding
from interplay.adapters.text.text_model import MaskedTexts, Replacements
from interplay.adapters.text.tokens import TokenBatch, Vocabulary, replacement_token
from interplay.core.facts import Span
from interplay.core.subsets import Integers, Masks

# The shifts of this cycle keep and remove each player in every combination with its two neighbours.
_PROBE_CYCLE = np.array([0, 0, 0, 1, 0, 1, 1, 1], bool)
_NO_TOKEN = -1


class Group(NamedTuple):
    """Inputs of equal length, which need no padding.

    Attributes:
        rows: The masks that they belong to.
        inputs: The tokenizer's outputs, each of shape (rows, length).
        places: Each token's position in the original. It is negative for a token that is not from there.
    """

    rows: Integers
    inputs: Mapping[str, Integers]
    places: Integers


class MaskedTokens:
    """One text or pair, and the tokens of its masked copies.

    Args:
        encoder: The tokenizer, with its options and the model's limit.
        texts: One text, or a pair.
        spans: The players. Those that share a token merge.
        masking: The user's choice, if any.
        default_maskings: The special tokens to try otherwise, before deletion.

    Attributes:
        masking: The name of what stands in for a removed word.
        as_text: The masked texts, written out.
        stand_in_ids: For each token, the one that replaces it, or −1 if none does.
        is_vocabulary: Whether the tokenizer is a mapping from words to ids.
        edits_ids: Whether masks are applied to the original's token ids.
    """

    def __init__(
        self,
        encoder: Encoder,
        texts: tuple[str, ...],
        spans: list[Span],
        masking: str | None,
        default_maskings: Sequence[str],
    ) -> None:
        self.encoder = encoder
        self.tokens = encoder.tokens(texts, spans)
        self.original = encoder.encode_one(texts)
        self.spans = self.tokens.spans
        tokenizer = encoder.tokenizer
        stand_ins = _choose_stand_ins(tokenizer, self.spans, masking, default_maskings)
        self.masking = " and ".join(dict.fromkeys(name for _, name in stand_ins))
        self.deletes = stand_ins[0][0] is None
        by_player = [stand_ins[span.text] for span in self.spans]
        player_ids = [_NO_TOKEN if token is None else token for token, _ in by_player]
        self.stand_in_ids = np.array([*player_ids, _NO_TOKEN])[self.tokens.players]
        self.is_vocabulary = isinstance(tokenizer, Vocabulary)
        if self.deletes or self.is_vocabulary:
            self.as_text = MaskedTexts(texts, self.spans, [""] * len(self.spans))
            self.edits_ids = self.is_vocabulary
        else:
            self.as_text = self._spelled(texts, [name for _, name in by_player])
            self.edits_ids = encoder.has_offsets and self._editing_ids_is_right()

    def groups(self, kept: Masks, replacements: Replacements | None, with_places: bool) -> list[Group]:
        """The masked inputs. Their `places` are filled in only on request."""
        if self.is_vocabulary:
            return [Group(rows, {IDS: ids}, places) for rows, ids, places in self._of_words(kept, replacements)]
        if self.edits_ids and replacements is None:
            return [self._with_stand_ins(kept)]
        encodings = self._encode(kept, replacements)
        rows_by_length = defaultdict(list)
        for row, encoding in enumerate(encodings):
            rows_by_length[len(encoding[IDS])].append(row)
        groups = []
        for rows in rows_by_length.values():
            inputs = {name: np.array([encodings[row][name] for row in rows], np.int64) for name in self.original}
            places = np.full_like(inputs[IDS], -1)
            if with_places:
                for index, row in enumerate(rows):
                    places[index] = self._places(kept[row], encodings[row][IDS], replacements is not None)
            groups.append(Group(np.array(rows), inputs, places))
        return groups

    def _encode(self, kept: Masks, replacements: Replacements | None) -> list[Encoding]:
        return self.encoder.encode(self.as_text(kept, replacements))

    def _with_stand_ins(self, kept: Masks) -> Group:
        is_kept = self.tokens.kept(kept)
        inputs = {name: np.tile(np.array(values, np.int64), (len(kept), 1)) for name, values in self.original.items()}
        inputs[IDS] = np.where(is_kept, self.tokens.ids, self.stand_in_ids)
        return Group(np.arange(len(kept)), inputs, np.where(is_kept, np.arange(is_kept.shape[1]), -1))

    def _editing_ids_is_right(self) -> bool:
        """Whether it gives the tokens of the masked texts. A stand-in can change only the tokens next to it."""
        shifts = np.arange(len(_PROBE_CYCLE))[:, None] + np.arange(len(self.spans))
        probes = np.vstack([_PROBE_CYCLE[shifts % len(_PROBE_CYCLE)], np.zeros(len(self.spans), bool)])
        edited = self._with_stand_ins(probes).inputs
        expected = self.encoder.encode(self.as_text(probes, None))
        return all(edited[name][row].tolist() == each[name] for row, each in enumerate(expected) for name in edited)

    def _spelled(self, texts: tuple[str, ...], tokens: list[str]) -> MaskedTexts:
        """A removed player is written as one stand-in for each of its tokens."""
        if self.encoder.has_offsets:
            counts = np.bincount(self.tokens.players + 1, minlength=len(self.spans) + 1)[1:].tolist()
        else:
            counts = [len(self.encoder.pieces(word)) for word in words.span_texts(texts, self.spans)]
        for token in set(tokens):
            if self.encoder.tokenizer.convert_tokens_to_ids(token) not in self.encoder.pieces(token):
                raise ValueError(f"The tokenizer does not read {token} as one token. Use masking='deletion'.")
        # Where a word's token holds the space before it, that space must not become a token of its own.
        takes_space = {
            token: len(self.encoder.pieces(f"a {token}")) > len(self.encoder.pieces(f"a{token}"))
            for token in set(tokens)
        }
        ends = {(span.text, span.end) for span in self.spans}
        covered = []
        for span, token, count in zip(self.spans, tokens, counts, strict=True):
            has_free_space = texts[span.text].endswith(" ", 0, span.start) and (span.text, span.start) not in ends
            is_wider = count and has_free_space and takes_space[token]
            covered.append(Span(span.text, span.start - 1, span.end) if is_wider else span)
        stand_ins = [token * count for token, count in zip(tokens, counts, strict=True)]
        return MaskedTexts(texts, self.spans, stand_ins, covered)

    def _places(self, kept: Masks, ids: list[int], is_imputed: bool) -> Integers:
        """Align the tokens of a masked text with the original's. A word that is spelled anew keeps its place."""
        is_kept = self.tokens.kept(kept[None])[0]
        old_places = np.where(is_kept, np.arange(len(is_kept)), -1)
        old_ids = np.where(is_kept, self.tokens.ids, _NO_TOKEN if is_imputed else self.stand_in_ids)
        if self.deletes and not is_imputed:
            old_places = old_places[is_kept]
            old_ids = old_ids[is_kept]
        if old_ids.tolist() == ids:
            return old_places
        places = np.full(len(ids), -1)
        for _, old, old_end, new, new_end in SequenceMatcher(None, old_ids.tolist(), ids, False).get_opcodes():
            length = min(old_end - old, new_end - new)
            places[new : new + length] = old_places[old : old + length]
        return places

    def _of_words(self, kept: Masks, replacements: Replacements | None) -> list[TokenBatch]:
        """A vocabulary's tokens are whole words, which no neighbour changes."""
        if replacements is not None:
            id_of = self.encoder.tokenizer.id_of
            new_ids = [
                {player: [id_of(row[player].strip())] for player in np.flatnonzero(~mask).tolist()}
                for mask, row in zip(kept, replacements, strict=True)
            ]
            return list(self.tokens.rewritten(new_ids))
        if self.deletes:
            return list(self.tokens.deleted(kept, self.encoder.filler))
        rows, inputs, places = self._with_stand_ins(kept)
        return [(rows, inputs[IDS], places)]


def as_batch(encoding: Encoding) -> dict[str, Integers]:
    return {name: np.array([values], np.int64) for name, values in encoding.items()}


def _choose_stand_ins(
    tokenizer: Preprocessor, spans: list[Span], masking: str | None, defaults: Sequence[str]
) -> list[tuple[int | None, str]]:
    """The id and the name of the stand-in in each half of a pair.

    A model of pairs looks for what the halves share, and equal stand-ins would be such a match.
    """
    first = replacement_token(tokenizer, masking, defaults)
    if masking is not None or first[0] is None or len({span.text for span in spans}) == 1:
        return [first, first]
    second = replacement_token(tokenizer, None, ["unknown"])
    if second[0] in (None, first[0]):
        return [replacement_token(tokenizer, "deletion", ())] * 2
    return [first, second]
