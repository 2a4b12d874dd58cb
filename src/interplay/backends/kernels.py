"""Faster ways to the same sums, for the layers of a copy in bfloat16. None of them touches a user's module."""

import functools
from collections.abc import Callable
from typing import Any

import torch

# Longer inputs would take too much memory for their attention weights.
_MAX_ATTENDED_POSITIONS = 1024
# oneDNN chooses the layout of packed weights for about this many rows, and it serves any number.
_TYPICAL_ROWS = 1024


class PackedLinear:
    """A linear layer's `forward` on a processor, with weights that oneDNN arranges once and not for every call."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        self._layer = layer
        self._packed: torch.Tensor | None = None

    def __reduce__(self) -> tuple[type, tuple[torch.nn.Linear]]:
        return PackedLinear, (self._layer,)

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        layer = self._layer
        if inputs.requires_grad or inputs.is_nested or inputs.ndim < 2 or not inputs.numel():
            return torch.nn.functional.linear(inputs, layer.weight, layer.bias)
        if self._packed is None:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _TYPICAL_ROWS)
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self._packed, layer.bias, "none", [], "")
        return outputs


@functools.cache
def can_pack() -> bool:
    """Whether this build of PyTorch has the packed kernel, which is not public, and it gives the public one's sums."""
    if not torch.backends.mkldnn.is_available():
        return False
    layer = torch.nn.Linear(16, 16, device="meta")
    numbers = (torch.arange(16 * 16, device="cpu") % 7).bfloat16().reshape(16, 16)
    layer.weight = torch.nn.Parameter(numbers, requires_grad=False)
    layer.bias = torch.nn.Parameter(numbers[0], requires_grad=False)
    inputs = numbers.reshape(2, 8, 16)[:, ::2] - 3
    try:
        return torch.allclose(PackedLinear(layer)(inputs), layer(inputs), rtol=0.01)
    except (AttributeError, RuntimeError):
        return False


def converting_linear(layer: torch.nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    """A linear layer's `forward` in bfloat16, from weights that are converted for this call alone."""
    bias = None if layer.bias is None else layer.bias.bfloat16()
    return torch.nn.functional.linear(inputs, layer.weight.bfloat16(), bias)


class PlainAttention(torch.overrides.TorchFunctionMode):
    """Attention without a mask as two products. Without AMX, a processor's fused kernel takes 1.7 times as long."""

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is not torch.nn.functional.scaled_dot_product_attention or not _is_plain(args, kwargs):
            return function(*args, **kwargs)
        query, key, value = args
        scale = query.shape[-1] ** -0.5 if kwargs.get("scale") is None else kwargs["scale"]
        weights = ((query * scale).contiguous() @ key.mT.contiguous()).softmax(-1)
        return weights @ value.contiguous()


def _is_plain(args: tuple[torch.Tensor, ...], kwargs: dict[str, object]) -> bool:
    options = (value for name, value in kwargs.items() if name != "scale")
    if len(args) != 3 or any(isinstance(value, torch.Tensor) or value for value in options):
        return False
    return all(each.dtype == torch.bfloat16 and each.shape[-2] <= _MAX_ATTENDED_POSITIONS for each in args)


def with_plain_attention(module: torch.nn.Module, *args: object, **kwargs: object) -> object:
    with PlainAttention():
        return type(module).forward(module, *args, **kwargs)
