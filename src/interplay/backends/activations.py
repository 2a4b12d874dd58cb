"""Seeing which activation a model's outputs come from, by watching PyTorch compute them."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from interplay._utils.types import Model
from interplay.backends.torch import is_tensor
from interplay.core.batch_context import using_context
from interplay.core.readout_choice import Activation
from interplay.core.subsets import Floats

# By the name of PyTorch's function. A sigmoid that is written out ends in a reciprocal.
_SIGMOIDS = ("sigmoid", "special_expit", "hardsigmoid", "reciprocal", "rdiv", "rtruediv")
_ACTIVATIONS: dict[str, Activation] = {"softmax": "softmax", **dict.fromkeys(_SIGMOIDS, "sigmoid")}
# The outputs are looked for in this many of the last tensors.
_LAST_TENSORS = 8


def last_activation(model: Model, run: Callable[[], Floats]) -> Activation | None:
    """The activation behind the outputs that `run` gets from a model, or None unless PyTorch is seen to compute them.

    An activation counts until its result meets another tensor, such as a layer's weights. So it lasts through
    slicing, pooling, and the mean of an ensemble.
    """
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    if isinstance(model, torch.jit.ScriptModule):  # It cannot be watched, but lists its operations.
        graph = str(model.inlined_graph)
        return None if any(name in graph for name in _ACTIVATIONS) else "linear"
    from torch.utils.weak import WeakIdKeyDictionary

    activations = WeakIdKeyDictionary()
    recent: deque[tuple[Any, Activation]] = deque(maxlen=_LAST_TENSORS)

    weights: list[object] = []

    def record(function: Callable[..., object], operands: Sequence[object], result: Any) -> None:
        inherited = {activations.get(tensor, "linear") for tensor in _float_tensors(operands)}
        weights.extend(tensor for tensor in _float_tensors(operands) if isinstance(tensor, torch.nn.Parameter))
        name = getattr(function, "__name__", "").partition(".")[0].strip("_")
        activations[result] = _ACTIVATIONS.get(name) or (inherited.pop() if len(inherited) == 1 else "linear")
        recent.append((result, activations[result]))

    class Watch(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, function: Any, types: object, args: Any = (), kwargs: Any = None) -> object:
            result = function(*args, **kwargs or {})
            for tensor in _float_tensors([result]):
                record(function, [*args, kwargs], tensor)
            return result

    can_compile = "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance")
    with torch.compiler.set_stance("force_eager") if can_compile else nullcontext(), Watch(), using_context(None):
        outputs = run()
    sources = (found for tensor, found in reversed(recent) if np.isin(outputs, tensor.detach().cpu().double()).all())
    found = next(sources, None)
    # Without weights in sight, the outputs were computed elsewhere and only passed through a tensor.
    return None if found == "linear" and not weights else found


def _float_tensors(things: Sequence[Any]) -> Iterator[Any]:
    for thing in things:
        if isinstance(thing, list | tuple | Mapping):
            yield from _float_tensors(list(thing.values()) if isinstance(thing, Mapping) else thing)
        elif is_tensor(thing) and thing.is_floating_point():
            yield thing
