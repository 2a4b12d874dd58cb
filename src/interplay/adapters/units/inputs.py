"""The inputs over which a score is averaged, as the arguments of the model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

MAX_INPUTS = 10_000


@dataclass(frozen=True, eq=False)
class Inputs:
    """Each tensor has one input in each entry of its first axis. Other arguments are passed on as they are."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __len__(self) -> int:
        return len(self.tensors[0])

    @property
    def tensors(self) -> list[torch.Tensor]:
        return [value for value in (*self.args, *self.kwargs.values()) if torch.is_tensor(value)]

    @property
    def is_token(self) -> torch.Tensor | None:
        """Which positions (inputs, tokens) are no padding, if an attention mask says so."""
        mask = self.kwargs.get("attention_mask")
        return mask.bool() if mask is not None and torch.is_tensor(mask) and mask.ndim == 2 else None

    def take(self, rows: slice, n_copies: int = 1) -> "Inputs":
        """Copies of some inputs: all of them, and then all of them again. A model may change its arguments in place."""

        return self._map(lambda tensor: tensor[rows].repeat(n_copies, *[1] * (tensor.ndim - 1)))

    def as_batch(self) -> "Inputs":
        """The whole tensors as one input."""
        return self._map(lambda tensor: tensor[None])

    def _map(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Inputs":
        def changed(value: Any) -> Any:
            return change(value) if torch.is_tensor(value) else value

        return Inputs(tuple(map(changed, self.args)), {name: changed(value) for name, value in self.kwargs.items()})

    def chunks(self, size: int) -> Iterator[slice]:
        return (slice(start, min(start + size, len(self))) for start in range(0, len(self), size))


def read_inputs(inputs: Any, tokenizer: Any, what: str) -> Inputs:
    if isinstance(inputs, str):
        inputs = [inputs]
    if isinstance(inputs, list) and inputs and all(isinstance(text, str) for text in inputs):
        _check_count(len(inputs), what)
        return Inputs((), _tokenised(inputs, tokenizer))
    if isinstance(inputs, Mapping):
        read = Inputs((), {name: _as_tensor(value, what) for name, value in inputs.items()})
    else:
        read = Inputs(
            tuple(_as_tensor(value, what) for value in (inputs if isinstance(inputs, tuple) else [inputs])), {}
        )
    lengths = {len(tensor) if tensor.ndim else 0 for tensor in read.tensors}
    if len(lengths) != 1:
        raise ValueError(
            f"The {what} must be a list of texts, a tensor, a tuple of tensors or a tokenizer's output, and every "
            "tensor must have one entry of its first axis for each input."
        )
    _check_count(len(read), what)
    return read


def _check_count(count: int, what: str) -> None:
    if not 1 <= count <= MAX_INPUTS:
        raise ValueError(f"There must be from 1 to {MAX_INPUTS:,} inputs in the {what}, not {count:,}. Pass a sample.")


def _as_tensor(value: Any, what: str) -> Any:
    if torch.is_tensor(value):
        return value.detach().clone()
    if not isinstance(value, list) and not hasattr(value, "__array__"):
        return value
    try:
        return torch.from_numpy(np.array(value))
    except (TypeError, ValueError):
        raise ValueError(
            f"The {what} must be numbers in a regular shape. Call a tokenizer with padding=True, or pass the texts."
        ) from None


def _tokenised(texts: list[str], tokenizer: Any) -> dict[str, torch.Tensor]:
    """Padding goes on the right, where it changes no position, and needs no padding token."""
    if tokenizer is None:
        raise ValueError("Texts need a tokenizer. Pass tokenizer=, or the model's name or pipeline.")
    encoded = dict(tokenizer(texts))
    lengths = [len(ids) for ids in encoded["input_ids"]]
    limit = getattr(tokenizer, "model_max_length", max(lengths))
    for number, length in enumerate(lengths):
        if not 1 <= length <= limit:
            raise ValueError(f"Text {number} has {length:,} tokens, and the model takes from 1 to {limit:,}.")
    encoded["attention_mask"] = [[1] * length for length in lengths]
    padded = {}
    for name, rows in encoded.items():
        filler = (getattr(tokenizer, "pad_token_id", None) or 0) if name == "input_ids" else 0
        padded[name] = torch.tensor([[*row, *[filler] * (max(lengths) - len(row))] for row in rows])
    return padded
