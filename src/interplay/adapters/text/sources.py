"""The tokens of an encoder-decoder model: those of a source, and those of an output."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, takewhile

import numpy as np

from interplay._utils.types import Model, ModelInput, Preprocessor
from interplay.adapters.text.continuations import require_spelled
from interplay.adapters.text.prompts import Encoded, PromptFormat

_NAME_THE_LANGUAGE = (
    "The model writes several languages, and none is chosen. Load its tokenizer with src_lang= and tgt_lang=, and "
    "pass it as tokenizer=."
)


@dataclass(frozen=True)
class SourceFormat(PromptFormat):
    """A source is complete, so it keeps the token that closes it."""

    def _open_part(self, ids: list[int], is_added: list[int]) -> slice:
        return slice(None)


def source_format(tokenizer: Preprocessor, is_chat: bool) -> SourceFormat:
    return SourceFormat(tokenizer, tokenizer.eos_token_id or tokenizer.pad_token_id or 0, is_chat)


def decoder_start(model: Model, tokenizer: Preprocessor) -> tuple[int, ...]:
    """The tokens that the decoder is given before an output's first. They are context, and are not scored.

    They are a start token, and in BART and most multilingual models one more. The settings for generation name them.
    Where those do not, they are what the model gets in training, from the tokenizer's labels.
    """
    import torch

    generation = model.generation_config
    starts = generation.decoder_start_token_id, getattr(model.config, "decoder_start_token_id", None)
    start = next((token for token in starts if token is not None), None)
    forced = generation.forced_bos_token_id
    labels = _as_labels(tokenizer, "a", return_special_tokens_mask=True)
    n_opening = len(list(takewhile(bool, labels["special_tokens_mask"])))
    opening = labels["input_ids"][:n_opening] if forced is None else [forced]
    is_from_labels = start is None or (forced is None and n_opening > 0)
    if is_from_labels and getattr(tokenizer, "tgt_lang", "") is None:
        raise ValueError(_NAME_THE_LANGUAGE)
    if start is None and hasattr(model, "prepare_decoder_input_ids_from_labels"):
        start = int(model.prepare_decoder_input_ids_from_labels(torch.tensor([labels["input_ids"]]))[0, 0])
    if start is None:
        start = generation.bos_token_id
    if start is None:
        raise ValueError("The model does not say how its output starts. Set generation_config.decoder_start_token_id.")
    # Where the start token is the tokenizer's own first, as in BERT-to-BERT models, it does not come twice.
    return (start,) if forced is None and opening == [start] else (start, *opening)


def encode_output(tokenizer: Preprocessor, text: str) -> Encoded:
    """The tokens of an output, without those that open and close it, and the characters of each."""
    options = {"return_offsets_mapping": True} if tokenizer.is_fast else {}
    encoding = _as_labels(tokenizer, text, add_special_tokens=False, **options)
    ids = encoding["input_ids"]
    require_spelled(tokenizer, ids, text)
    return Encoded(ids, encoding["offset_mapping"] if tokenizer.is_fast else _offsets_by_decoding(tokenizer, ids, text))


def _as_labels(tokenizer: Preprocessor, text: str, **options: bool) -> ModelInput:
    try:
        return tokenizer(text_target=text, truncation=False, verbose=False, **options)
    except KeyError as error:
        if getattr(tokenizer, "tgt_lang", "") is None:
            raise ValueError(_NAME_THE_LANGUAGE) from error
        raise


def _offsets_by_decoding(tokenizer: Preprocessor, ids: list[int], text: str) -> list[tuple[int, int]]:
    """For a tokenizer without offsets, such as Marian's. A token has the characters that it adds in decoding."""
    decoded = tokenizer.decode(ids)
    bounds = np.maximum.accumulate([len(tokenizer.decode(ids[:n_tokens])) for n_tokens in range(len(ids) + 1)])
    # Decoding may normalise the text.
    blocks = SequenceMatcher(None, decoded, text, autojunk=False).get_opcodes()
    in_text = np.interp(bounds, [0, *(block[2] for block in blocks)], [0, *(block[4] for block in blocks)])
    # A token that adds nothing, such as a character's first byte, belongs to the next character.
    return [(start, max(end, start + 1)) for start, end in pairwise(np.rint(in_text).astype(int).tolist())]
