"""Calling a tokenizer as its user would, with nothing cut off."""

import inspect
import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from interplay._utils.types import Preprocessor
from interplay._utils.validation import format_names
from interplay.adapters.text import words
from interplay.adapters.text.tokens import Tokens, Vocabulary, replacement_token
from interplay.core.facts import Span

IDS = "input_ids"
Encoding: TypeAlias = dict[str, list[int]]  # Each of the tokenizer's outputs for one text or pair.

# These make the tokenizer read something other than the text, or return several windows of it.
_UNUSABLE_OPTIONS = {
    "text",
    "text_pair",
    "text_target",
    "text_pair_target",
    "is_split_into_words",
    "return_overflowing_tokens",
    "stride",
    "kwargs",
}
_OPTIONS_OUTSIDE_SIGNATURE = {"split_special_tokens"}
_FIXED_OPTIONS = {"truncation": False, "return_tensors": None, "return_length": False, "verbose": False}


class Encoder:
    """A tokenizer with the user's options. A text that they or the model would cut short is refused.

    Args:
        tokenizer: A Hugging Face tokenizer, or a mapping from words to ids.
        options: Passed to the tokenizer.
        limit: The most tokens that the model takes.

    Attributes:
        content: What identifies the tokenizer in stored work.
        has_offsets: Whether the tokenizer tells which characters each token is from.
        filler: The one token of a text that has none, as no model takes that.
    """

    def __init__(self, tokenizer: Preprocessor, options: Mapping[str, object], limit: float = math.inf) -> None:
        if tokenizer is None:
            raise ValueError("The model needs tokenizer=: a Hugging Face tokenizer, or a mapping from words to ids.")
        if isinstance(tokenizer, Mapping):
            if options:
                raise ValueError("tokenizer_options= does not apply to a mapping from words to ids. Leave it out.")
        elif hasattr(tokenizer, "model_input_names") and hasattr(tokenizer, "convert_tokens_to_ids"):
            _check_options(tokenizer, options)
        else:
            raise TypeError(
                "tokenizer= must be a Hugging Face tokenizer or a mapping from words to ids. For another kind, pass a "
                "function from a list of texts to outputs as the model."
            )
        self.tokenizer: Preprocessor = Vocabulary(tokenizer) if isinstance(tokenizer, Mapping) else tokenizer
        self.options = dict(options)
        self.content = (
            tokenizer if isinstance(tokenizer, Mapping) else getattr(tokenizer, "backend_tokenizer", tokenizer)
        )
        self.has_offsets = isinstance(tokenizer, Mapping) or getattr(tokenizer, "is_fast", False)
        self.limit = min(limit, _length_of_cut(tokenizer, options))
        padding, _ = replacement_token(self.tokenizer, None, ["padding", "unknown"])
        self.filler = getattr(tokenizer, "bos_token_id", None) or padding or 0

    def encode_one(self, texts: Sequence[str]) -> Encoding:
        """The tokenizer's outputs for one text or pair."""
        if isinstance(self.tokenizer, Vocabulary):
            return self._checked({IDS: self.tokenizer.split(texts)[0]})
        return self._checked(self._call(*texts))

    def encode(self, inputs: Sequence[Sequence[str]]) -> list[Encoding]:
        """The same for each of many. In a batch, padding would differ, and so would a pair with an empty half."""
        in_batch = [] if self.options.get("padding") else [row for row, texts in enumerate(inputs) if all(texts)]
        encodings = {}
        if in_batch:
            batch = self._call(*map(list, zip(*(inputs[row] for row in in_batch), strict=True)))
            for index, row in enumerate(in_batch):
                encodings[row] = self._checked({name: values[index] for name, values in batch.items()})
        return [encodings.get(row) or self.encode_one(texts) for row, texts in enumerate(inputs)]

    def pieces(self, text: str) -> list[int]:
        """The ids of some characters by themselves."""
        return list(self._call(text, add_special_tokens=False, padding=False, max_length=None)[IDS])

    def tokens(self, texts: Sequence[str], spans: list[Span]) -> Tokens:
        """The tokens, matched to the players. Without offsets, none is known to belong to a player."""
        ids = self.encode_one(texts)[IDS]
        token_spans = self.token_spans(texts) or [None] * len(ids)
        merged_spans, players = words.assign_tokens(spans, token_spans)
        special = np.array([span is None for span in token_spans], bool)
        return Tokens(np.array(ids, np.int64), players, special, merged_spans)

    def token_spans(self, texts: Sequence[str]) -> list[Span | None]:
        """The characters of each token, or None for one that the tokenizer added. Without offsets, this is empty."""
        if isinstance(self.tokenizer, Vocabulary):
            return self.tokenizer.split(texts)[1]
        if not self.has_offsets:
            return []
        encoding = self._call(*texts, return_offsets_mapping=True)
        return [
            None if index is None else Span(index, *offsets)
            for index, offsets in zip(encoding.sequence_ids(), encoding["offset_mapping"], strict=True)
        ]

    def _call(self, *texts: str | list[str], **options: object) -> Preprocessor:
        all_options = self.options | _FIXED_OPTIONS | {"return_offsets_mapping": False} | options
        if all_options.get("padding") != "max_length":  # The length only said where to cut.
            all_options.pop("max_length", None)
        return self.tokenizer(*texts, **all_options)

    def _checked(self, encoding: Mapping[str, list[int]]) -> Encoding:
        n_tokens = len(encoding[IDS])
        if n_tokens > self.limit:
            raise ValueError(
                f"The text has {n_tokens:,} tokens, and the model takes at most {self.limit:,}. Shorten it: a text is "
                "never cut, as the words past the cut would seem to have no effect."
            )
        if n_tokens == 0:
            return {name: [{IDS: self.filler, "attention_mask": 1}.get(name, 0)] for name in encoding}
        return dict(encoding)


def _check_options(tokenizer: Preprocessor, options: Mapping[str, object]) -> None:
    """A tokenizer ignores an option that it does not know."""
    if not options:
        return
    known = set(inspect.signature(tokenizer.__call__).parameters) | _OPTIONS_OUTSIDE_SIGNATURE
    refused = [name for name, value in options.items() if name not in known or (name in _UNUSABLE_OPTIONS and value)]
    if refused:
        raise ValueError(f"The tokenizer's options {format_names(refused)} cannot apply here. Leave them out.")


def _length_of_cut(tokenizer: Preprocessor, options: Mapping[str, object]) -> float:
    """Where the user's own call of the tokenizer would cut a text. A `max_length` alone also makes it cut."""
    truncation = options.get("truncation")
    max_length = options.get("max_length")
    if truncation in (False, "do_not_truncate") or (truncation is None and (not max_length or options.get("padding"))):
        return math.inf
    return max_length if isinstance(max_length, int) else tokenizer.model_max_length
