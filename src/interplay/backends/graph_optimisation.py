"""Removing needless work from a copy in bfloat16. One traced pass shows what is needless, for any architecture."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, TypeAlias

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from interplay._utils.types import Model, ModelOutput
from interplay.core.outputs import pick_output

# The last block of a transformer and its head have no more linear layers than this.
_LAST_LAYERS = 10
# Optimising may change the outputs through rounding, by this share of the largest.
_TOLERANCE = 0.05


class ExampleInput(NamedTuple):
    """One row of real input.

    Attributes:
        run: Calls a copy on it, with gradients enabled. Pixels require them.
        reads_only_logits: Whether this is a classifier of Transformers, of which nothing but the logits is used.
    """

    run: Callable[[Model], ModelOutput]
    reads_only_logits: bool


Node: TypeAlias = object  # A step in PyTorch's graph of gradients.


class _Call(NamedTuple):
    source: Node  # Made the input.
    is_view: bool  # Whether the input shares its memory with another tensor.
    result: Node


def optimise_graph(copied: Model, own: Model, example: ExampleInput) -> bool:
    """Change the copy of the module `own`. Returns whether it still gives the same; if not, it must be discarded."""
    has_convolutions = any(type(part) in (nn.BatchNorm2d, nn.Conv2d) for part in copied.modules())
    if not has_convolutions and not example.reads_only_logits:
        return True
    try:
        with torch.inference_mode(False), torch.enable_grad():
            calls, probes, returned = _trace(copied, example)
            _use_first_position(probes, returned)
        _merge_neighbours(calls, _count_uses(returned), dict(zip(copied.modules(), own.modules(), strict=True)))
        for part in copied.modules():
            if type(part) is nn.Conv2d:  # Its outputs then have this layout too, which oneDNN and cuDNN prefer.
                part.to(memory_format=torch.channels_last)
        pairs = zip(_float_tensors(returned), _float_tensors(example.run(copied)), strict=True)
        return all((after - before).abs().max() <= _TOLERANCE * before.abs().max() for before, after in pairs)
    except Exception:  # A model may fail in any way on another layout, or on gradients.
        return False


def _float_tensors(returned: ModelOutput) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(returned) if isinstance(leaf, torch.Tensor) and leaf.is_floating_point()]


def _trace(
    copied: Model, example: ExampleInput
) -> tuple[dict[Model, list[_Call]], dict[Model, list[torch.Tensor]], Model]:
    """The calls to the layers that may be merged, a probe on the outputs of the last linear ones, and the outputs."""
    calls: dict[Model, list[_Call]] = defaultdict(list)
    probes: dict[Model, list[torch.Tensor]] = defaultdict(list)

    def record(layer: Model, inputs: tuple[torch.Tensor, ...], outputs: torch.Tensor) -> None:
        calls[layer].append(_Call(inputs[0].grad_fn, inputs[0]._is_view(), outputs.grad_fn))

    def probe(layer: Model, inputs: object, outputs: torch.Tensor) -> torch.Tensor:
        probes[layer].append(torch.zeros_like(outputs, requires_grad=True))
        return outputs + probes[layer][-1]

    # A user's hook may read or replace what a layer gives.
    layers = [part for part in copied.modules() if not part._forward_hooks]
    last_linear = [layer for layer in layers if type(layer) is nn.Linear][-_LAST_LAYERS:]
    with ExitStack() as hooks:
        for layer in layers:
            if type(layer) in (nn.Conv2d, nn.BatchNorm2d, nn.ReLU):
                hooks.enter_context(layer.register_forward_hook(record))
        for layer in last_linear if example.reads_only_logits else ():
            hooks.enter_context(layer.register_forward_hook(probe))
        return calls, probes, example.run(copied)


def _use_first_position(probes: dict[Model, list[torch.Tensor]], returned: ModelOutput) -> None:
    """Most classifiers read one token. After the last attention, the layers need not compute the others."""
    by_layer = {layer: each[0] for layer, each in probes.items() if len(each) == 1 and each[0].ndim == 3}
    if not by_layer:
        return
    logits = pick_output(returned)
    slopes = torch.autograd.grad(logits.square().sum(), list(by_layer.values()), allow_unused=True)
    for layer, slope in zip(by_layer, slopes, strict=True):
        is_one_sequence = slope is not None and len(slope) == 1 and slope.shape[1] > 1
        if is_one_sequence and slope[:, 0].any() and not slope[:, 1:].any():
            layer.forward = partial(_at_first_position, layer.forward)


def _at_first_position(forward: Callable[[torch.Tensor], torch.Tensor], inputs: torch.Tensor) -> torch.Tensor:
    return forward(inputs[:, :1]).repeat(1, inputs.shape[1], 1)


def _count_uses(returned: ModelOutput) -> Counter[Node]:
    """How many later steps, or outputs, use the result of each step."""
    uses: Counter[Node] = Counter()
    waiting: list[Model] = [tensor.grad_fn for tensor in _float_tensors(returned)]
    while waiting:
        node = waiting.pop()
        if node is not None:
            uses[node] += 1
            waiting += [source for source, _ in node.next_functions] if uses[node] == 1 else []
    return uses


def _merge_neighbours(calls: dict[Model, list[_Call]], uses: Counter[Node], own: dict[Model, Model]) -> None:
    """Where nothing else uses a layer's input, a batch norm goes into its convolution and a ReLU works in place."""
    convolutions = {
        each[0].result: layer for layer, each in calls.items() if type(layer) is nn.Conv2d and len(each) == 1
    }
    for layer, each in calls.items():
        if not all(uses[call.source] == 1 and not call.is_view for call in each):
            continue
        if type(layer) is nn.ReLU:
            layer.inplace = True
        elif type(layer) is nn.BatchNorm2d and len(each) == 1 and each[0].source in convolutions:
            convolution = convolutions[each[0].source]
            if layer.running_mean is not None and "weight" in convolution._parameters:
                _fold(convolution, own[convolution], layer)


def _fold(convolution: Model, own: Model, norm: Model) -> None:
    """The float32 weights are scaled, so that they are rounded only once."""
    with torch.no_grad():
        weight, bias = nn.utils.fuse_conv_bn_weights(
            own.weight, own.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
    dtype = convolution.weight.dtype
    convolution.weight = nn.Parameter(weight.detach().to(dtype), requires_grad=False)
    convolution.bias = nn.Parameter(bias.detach().to(dtype), requires_grad=False)
    norm.forward = nn.Identity().forward
