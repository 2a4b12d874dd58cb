"""A PyTorch module's copy in bfloat16, and when it pays."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Generic, TypeVar

from interplay._utils.types import Model, ModelOutput, ScoreFunction
from interplay.backends import devices
from interplay.backends.torch import is_compiled, is_module, placement

if TYPE_CHECKING:
    import torch

    from interplay.backends.graph_optimisation import ExampleInput

Built = TypeVar("Built")

# With fewer weights outside its embeddings, a model's time goes into overheads that no precision shortens.
_MIN_WEIGHTS = 2_000_000
# Converting a weight takes about as long as bfloat16 saves on this many of its multiplications.
_USES_PER_CONVERSION = 400
# Measuring the error takes about as long as bfloat16 saves on this many rows.
_TRIAL_ROWS = 16
# Copies that are no longer used are freed once models of this many bytes have been converted.
_MAX_UNCOLLECTED_BYTES = 1 << 29

_converting = threading.Lock()
_uncollected_bytes = 0


def is_fast_at_bfloat16(device: "torch.device") -> bool:
    """Whether the hardware multiplies bfloat16 natively. Elsewhere PyTorch emulates it, more slowly than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8 and torch.cuda.is_bf16_supported()
    if device.type != "cpu" or not torch.backends.mkldnn.is_available() or not torch.backends.mkldnn.enabled:
        return False
    return any(map(_processor_has, ("avx512_bf16", "amx_tile", "bf16")))


def _processor_has(flag: str) -> bool:
    import torch

    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get(flag))
    return bool(getattr(torch.cpu, f"_is_{flag}_supported", bool)())


def gains_from_bfloat16(model: Model, n_rows: int, n_positions: float) -> bool:
    """Whether a copy in bfloat16 saves much time.

    Args:
        n_rows: About how many rows of input it will get.
        n_positions: About how often each weight is used for a row: the number of tokens or patches.
    """
    import torch

    if obstacle(model) is not None or is_compiled(model):  # A copy would be compiled anew.
        return False
    tables = {id(part.weight) for part in model.modules() if isinstance(part, torch.nn.Embedding)}
    n_weights = sum(weights.numel() for weights in model.parameters() if id(weights) not in tables)
    pays = (n_rows - _TRIAL_ROWS) * n_positions >= _USES_PER_CONVERSION
    return pays and n_weights >= _MIN_WEIGHTS and is_fast_at_bfloat16(placement(model)["device"])


def obstacle(model: Model) -> str | None:
    """Why a model can have no copy in bfloat16, if there is a reason."""
    if not is_module(model):
        return "it is no PyTorch module that is run directly"
    import torch

    if any(isinstance(part, torch.jit.ScriptModule | torch.fx.GraphModule) for part in model.modules()):
        return "its graph fixes its precision"
    if any(weights.is_meta for weights in model.parameters()) or devices.is_dispatched(model):
        return "it is spread over devices"
    if {weights.dtype for weights in model.parameters()} != {torch.float32}:
        return "its weights are not all in float32"
    return None


def require_convertible(model: Model) -> None:
    reason = obstacle(model)
    if reason is not None:
        raise ValueError(f"precision='bfloat16' cannot apply to this model, as {reason}. Leave it out.")


def is_in_bfloat16(model: Model) -> bool:
    return is_module(model) and str(placement(model)["dtype"]) == "torch.bfloat16"


class Bfloat16Copy:
    """A module's copy, which is made when it is first asked for, and again if the module has been trained since.

    Get one from `bfloat16_copy`. The copy lives as long as this object, and is left behind when that is pickled.
    """

    def __init__(self, module: Model) -> None:
        self._module = module
        self._copy: Model = None
        self._state: object = None

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        return Bfloat16Copy, (self._module,)

    def get(self, example: "ExampleInput | None" = None) -> Model:
        """A module of the same class in evaluation mode. Its layers take inputs of any float type.

        Args:
            example: Lets the copy be optimised for calls like this one. Its parts must then not be called alone.
        """
        from interplay.backends.bfloat16_conversion import converted

        require_convertible(self._module)
        has_slow_attention = placement(self._module)["device"].type == "cpu" and not _processor_has("amx_tile")
        with _converting:
            state = [_state_of(tensor) for tensor in (*self._module.parameters(), *self._module.buffers())]
            if state != self._state:
                _free_earlier_copies(devices.weight_bytes(self._module))
                self._copy = converted(self._module, example, has_slow_attention)
                self._state = state
            return self._copy


def _free_earlier_copies(n_new_bytes: int) -> None:
    """A copy's layers refer to themselves, so only a full garbage collection frees their weights.

    Python starts one by the number of objects and not by their size. A loop over inputs would run out of memory first.
    """
    global _uncollected_bytes
    if _uncollected_bytes >= _MAX_UNCOLLECTED_BYTES:
        gc.collect()
        _uncollected_bytes = 0
    _uncollected_bytes += n_new_bytes


class BuiltOnCopy(Generic[Built]):
    """Holds what is built on a module's copy in bfloat16, such as a scorer with its prefixes and its checks.

    Perturbed games ask again, and get the same one. Like the copy, it is left behind when it is pickled.

    Attributes:
        latest: It, or None until it is first asked for.
    """

    def __init__(self) -> None:
        self.latest: Built | None = None
        self._copy: Model = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return BuiltOnCopy, ()

    def get(self, copy: Model, build: Callable[[], Built]) -> Built:
        if self.latest is None or copy is not self._copy:
            self.latest = build()
            self._copy = copy
        return self.latest


def _state_of(tensor: "torch.Tensor") -> tuple[int, int]:
    return tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version


_shared: ContextVar[list[Bfloat16Copy] | None] = ContextVar("shared copies", default=None)


@contextmanager
def sharing_copies(copies: list[Bfloat16Copy] | None = None) -> Iterator[None]:
    """Games that are made within this block share their copies: in this list, or in that of an outer block."""
    token = _shared.set(next(each for each in (copies, _shared.get(), []) if each is not None))
    try:
        yield
    finally:
        _shared.reset(token)


def bfloat16_copy(module: Model) -> Bfloat16Copy:
    """Call this while a game is made. It converts nothing yet."""
    copies = _shared.get()
    if copies is None:
        return Bfloat16Copy(module)
    if not any(each._module is module for each in copies):
        copies.append(Bfloat16Copy(module))
    return next(each for each in copies if each._module is module)


def score_in_float32(score: ScoreFunction, outputs: ModelOutput) -> ModelOutput:
    """A user's `score` of what a copy returned, in the float type that it was written for."""
    import torch
    from torch.utils._pytree import tree_map_only

    return score(tree_map_only(torch.Tensor, lambda x: x.float() if x.dtype == torch.bfloat16 else x, outputs))
