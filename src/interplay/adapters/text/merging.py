"""The tokens of several texts in one pass.

A processor gets rows of equal length only, so that it does no more work than for each text alone. An accelerator is
idle below many thousand tokens, so there a model of Transformers also gets rows that are padded on the right.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from interplay._utils.types import Model
from interplay.adapters.text.encoding import IDS
from interplay.core.subsets import Integers

# On a processor, a transformer's pass of this many tokens costs as little for each as a larger one.
CPU_FILLING_TOKENS = 512
_ATTENTION = "attention_mask"
_PADDABLE = {IDS, _ATTENTION, "token_type_ids"}
_SHORTEST_PADDED = 16


class Tokens(NamedTuple):
    """A tokenizer's outputs (rows, length), and the noise (rows, length, width) on their embeddings or None."""

    inputs: Mapping[str, Integers]
    noise: Model


def padding_id(runner: Model, inputs: Mapping[str, Integers]) -> int | None:
    """The token to pad with, or None if these inputs are not to be padded."""
    takes_mask = runner.keeps_rows_apart and _ATTENTION in runner.arguments
    if runner.is_on_cpu or not takes_mask or not inputs.keys() <= _PADDABLE:
        return None
    return getattr(runner.config, "pad_token_id", None)


def padded_length(length: int) -> int:
    """Rows with the same result share passes, so padding at most doubles a long one."""
    return max(1 << (length - 1).bit_length(), _SHORTEST_PADDED)


def joined(pieces: Sequence[Tokens], pad_id: int | None) -> Tokens:
    """All rows, at the length of the longest."""
    longest = max(piece.inputs[IDS].shape[1] for piece in pieces)
    if pad_id is not None:
        pieces = [_padded(piece, longest, pad_id) for piece in pieces]
    inputs = {name: np.concatenate([piece.inputs[name] for piece in pieces]) for name in pieces[0].inputs}
    if pieces[0].noise is None:
        return Tokens(inputs, None)
    import torch

    return Tokens(inputs, torch.cat([piece.noise for piece in pieces]))


def _padded(tokens: Tokens, length: int, pad_id: int) -> Tokens:
    import torch

    n_added = length - tokens.inputs[IDS].shape[1]
    inputs = {_ATTENTION: np.ones_like(tokens.inputs[IDS]), **tokens.inputs}
    padded = {
        name: np.pad(values, ((0, 0), (0, n_added)), constant_values=pad_id if name == IDS else 0)
        for name, values in inputs.items()
    }
    return Tokens(padded, None if tokens.noise is None else torch.nn.functional.pad(tokens.noise, (0, 0, 0, n_added)))
