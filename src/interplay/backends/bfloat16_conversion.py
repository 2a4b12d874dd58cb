"""Making a module's copy in bfloat16."""

from collections import Counter
from collections.abc import Callable
from functools import partial, update_wrapper

import torch
from torch import nn
from torch.nn.modules.batchnorm import _NormBase

from interplay._utils.types import Model
from interplay.backends import devices, kernels
from interplay.backends.graph_optimisation import ExampleInput, optimise_graph
from interplay.backends.torch import placement

# The first and the last layer stay in float32 if they have at most these shares of the weights.
_MAX_STEM_SHARE = 0.01
_MAX_HEAD_SHARE = 0.1
# Packed weights are a second copy, which only a model of up to this many bytes gets.
_MAX_PACKED_BYTES = 2 << 30


def converted(module: Model, example: ExampleInput | None, has_slow_attention: bool) -> Model:
    """A copy in evaluation mode, which takes inputs in float32 too. With an `example` it is also optimised."""
    with torch.inference_mode(False):  # A tensor from that mode would give no slopes.
        copied = _plain_copy(module)
        if example is None:
            return copied
        if has_slow_attention and "forward" not in vars(copied):
            copied.forward = update_wrapper(partial(kernels.with_plain_attention, copied), copied.forward)
        return copied if optimise_graph(copied, module, example) else _plain_copy(module)


def _plain_copy(module: Model) -> Model:
    """Batch norms, small end layers, and buffers such as a rotary embedding's frequencies keep their precision."""
    device = placement(module)["device"]
    n_bytes = devices.weight_bytes(module)
    has_room = n_bytes + n_bytes // 2 <= devices.WEIGHTS_SHARE * devices.total_memory(device)
    stem, head = _small_ends(module)
    precise = [part for part in module.modules() if isinstance(part, _NormBase) or part in (stem, head)]
    linear = [part for part in module.modules() if _is_plain_linear(part) and part not in (stem, head)]
    # Without room for a copy, linear layers share the module's weights and convert them for each call.
    sharing = set(precise if has_room else precise + linear)
    replacements = {id(buffer): buffer for buffer in module.buffers()}
    for part in module.modules():
        for weights in () if part in sharing else part.parameters(recurse=False):
            replacements[id(weights)] = weights.detach().bfloat16()
    copied = devices.copy_with(module, replacements).eval()

    twins = dict(zip(module.modules(), copied.modules(), strict=True))
    packs = device.type == "cpu" and n_bytes <= _MAX_PACKED_BYTES and kernels.can_pack()
    for layer in map(twins.__getitem__, linear):
        if not has_room:
            layer.forward = partial(kernels.converting_linear, layer)
        elif packs:
            layer.forward = kernels.PackedLinear(layer)
    if stem is not None:
        twins[stem].forward = partial(_rounded, twins[stem].forward)
    for part in filter(_is_library_layer, module.modules()):
        dtype = torch.float32 if part in (stem, head) else torch.bfloat16
        twins[part].register_forward_pre_hook(partial(_cast_inputs, dtype))
    return copied


def _is_plain_linear(part: Model) -> bool:
    return type(part) is nn.Linear and "forward" not in vars(part) and "weight" in part._parameters


def _is_library_layer(part: Model) -> bool:
    """Whether this is a layer of PyTorch's with weights. A user's own may read ids or dates from its float input."""
    bases = (base for base in type(part).__mro__ if base is not nn.Module)
    has_weights = next(part.parameters(recurse=False), None) is not None
    is_layer = any(
        base.__module__.startswith("torch.nn.modules.") and "container" not in base.__module__ for base in bases
    )
    return has_weights and is_layer and not isinstance(part, _NormBase)


def _small_ends(module: Model) -> tuple[Model, Model]:
    """The first and the last layer, or None for one that would cost much in float32.

    Pixels and a table's numbers have more digits than bfloat16, and its logits would lie on a grid of 1/32 or coarser.
    """
    layers = [part for part in module.modules() if next(part.parameters(recurse=False), None) is not None]
    n_weights = sum(weights.numel() for weights in module.parameters())
    n_uses = Counter(id(weights) for _, weights in module.named_parameters(remove_duplicate=False))

    def if_small(layer: Model, share: float) -> Model:
        is_untied = isinstance(layer, nn.Linear | nn.Conv2d) and n_uses[id(layer._parameters.get("weight"))] == 1
        return layer if is_untied and layer.weight.numel() <= share * n_weights else None

    head = if_small(layers[-1], _MAX_HEAD_SHARE) if isinstance(layers[-1], nn.Linear) else None
    return if_small(layers[0], _MAX_STEM_SHARE), head


def _rounded(forward: Callable[[torch.Tensor], torch.Tensor], inputs: torch.Tensor) -> torch.Tensor:
    return forward(inputs).bfloat16()


def _cast_inputs(dtype: torch.dtype, module: Model, inputs: tuple[Model, ...]) -> tuple[Model, ...]:
    return tuple(each.to(dtype) if torch.is_tensor(each) and each.is_floating_point() else each for each in inputs)
