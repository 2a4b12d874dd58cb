"""The public way for an adapter to call any model."""

import copy
import sys
from collections.abc import Sequence
from functools import partial
from types import MethodType
from typing import TYPE_CHECKING, Self

import numpy as np

from interplay._utils.types import Label, Model, ModelInput, ModelOutput, Preprocessor, ScoreFunction, Target
from interplay.backends import devices, huggingface
from interplay.backends.bfloat16 import bfloat16_copy, gains_from_bfloat16, score_in_float32
from interplay.backends.estimators import make_predictor, own_predictor
from interplay.backends.graphs import as_graph
from interplay.backends.modules import ModuleCall, as_module
from interplay.backends.predictor import Predictor
from interplay.backends.torch import evaluating, is_tensor, placement
from interplay.core.adapter import BaseBackend
from interplay.core.game import DEFAULT_BUDGET
from interplay.core.outputs import as_real_array, pick_output
from interplay.core.precision import check_precision
from interplay.core.readout import Readout, Returns
from interplay.core.readout_choice import choose_readout
from interplay.core.subsets import Floats

if TYPE_CHECKING:
    import torch

# One core does about this many multiplications in a second, and a network is large from this many for each row.
_AFFORDABLE_MULTIPLICATIONS = 2e10
_LARGE_MULTIPLICATIONS = 1e7
# What a position is taken to cost at the least, and in a model whose weights cannot be counted.
_MIN_MULTIPLICATIONS = 100
_TASKS = (huggingface.TEXT_CLASSIFICATION, huggingface.CAUSAL_LM)


class Backend(BaseBackend):
    """Calls a model the way that its library documents. Keep one as the `model` of an `Adapter`.

    A PyTorch module runs in evaluation mode and without gradients, and is left as it was found. Arrays reach it as
    tensors on its device, and floats in its own type.

    Args:
        model: A PyTorch module, a Keras model, an ONNX session, an estimator or a function; or the Hugging Face name
            or pipeline of a text classifier or a causal language model.
        examples: A batch of inputs that begins with the one to explain. An estimator is tried on it, to find the call
            that gives its margins.
        tokenizer: A tokenizer or its name; by default that of the name or the pipeline.
        score: Turns what the model returns into the numbers to explain.
        output: The scale that the user has asked for, which may decide how an estimator is called.
        device: Where a PyTorch model runs. A module that is elsewhere is copied.
        precision: "float32" or "bfloat16". By default `Concise` takes bfloat16 where that is fast and close.

    Attributes:
        model: The model, loaded and on its device.
        module: The same if it is a PyTorch module, and else None.
        returns: What the outputs are, if the model's library says so.
        classes: Their names, likewise.

    Example:
        >>> import numpy as np, torch
        >>> import interplay as ip
        >>> backend = ip.Backend(torch.nn.Sequential(torch.nn.Dropout(0.9), torch.nn.ReLU()))
        >>> backend(np.array([[-1.0, 2.0]]))
        array([[0., 2.]])
    """

    def __init__(
        self,
        model: Model,
        examples: ModelInput = None,
        *,
        tokenizer: Preprocessor = None,
        score: ScoreFunction | None = None,
        output: str | None = None,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        check_precision(precision)
        if score is not None and not callable(score):
            raise TypeError("score must be a function from the model's outputs to one number for each input.")
        loaded, self.tokenizer = _load(model, tokenizer, device, precision)
        self.model: Model = loaded
        self.score: ScoreFunction | None = score
        self.precision = precision
        self.module: Model = None if as_graph(loaded) else as_module(loaded)
        self.returns: Returns | None = None
        self.classes: Sequence[Label] | None = None
        self._predictor: Predictor | None = None
        self._input = None if examples is None else examples[:1]
        if self.module is None:
            is_own_call = score is not None or (examples is None and not as_graph(loaded))
            self._predictor = (
                own_predictor(loaded, examples) if is_own_call else make_predictor(loaded, examples, output)
            )
            self.returns = self._predictor.returns
            self.classes = self._predictor.classes
        else:
            self._placement = placement(self.module)
            self._copy = bfloat16_copy(self.module)
            self._n_weights = _count_weights(self.module)
            if type(huggingface.unwrap(self.module)).__name__.endswith("Classification"):
                self.returns, self.classes = huggingface.describe_outputs(self.module, None, None)
        if score is not None:
            self.returns = "values"
            self.classes = None
        self._is_lowered = False

    def __call__(self, *args: ModelInput, **kwargs: ModelInput) -> Floats:
        """The model's outputs for a batch as an array: `score`'s if there is one, or else its logits or only output."""
        returned = self.run(*args, **kwargs)
        if self.score is not None:
            returned = score_in_float32(self.score, returned) if self._is_lowered else self.score(returned)
        outputs = pick_output(returned)
        try:
            return as_real_array(outputs)
        except (TypeError, ValueError):
            raise ValueError(f"The model must return numbers, not {str(outputs)[:80]!r}.") from None

    def run(self, *args: ModelInput, **kwargs: ModelInput) -> ModelOutput:
        """What the model itself returns. Only a PyTorch module takes more than one argument.

        Args:
            *args: The batch of inputs.
            **kwargs: Further inputs of a PyTorch module.

        Returns:
            The output before `score`, which calling the backend turns into an array.
        """
        if self._predictor is not None:
            if not any(map(is_tensor, args)):
                return self._predictor(*args, **kwargs)
            with sys.modules["torch"].no_grad():
                return self._predictor(*args, **kwargs)
        args = tuple(map(self._placed, args))
        if len(args) == 1 and not kwargs and is_tensor(args[0]):  # It also serves a graph with a fixed batch size.
            return ModuleCall(self.module, args[0].dtype)(args[0])
        with evaluating(self.module):
            return self.module(*args, **{name: self._placed(value) for name, value in kwargs.items()})

    def _placed(self, value: ModelInput) -> ModelInput:
        if isinstance(value, np.ndarray):
            value = sys.modules["torch"].from_numpy(np.require(value, requirements=["C_CONTIGUOUS", "WRITEABLE"]))
        if not is_tensor(value):
            return value
        return value.to(**self._placement) if value.is_floating_point() else value.to(self._placement["device"])

    @property
    def is_language_model(self) -> bool:
        """Whether this is a causal language model of Transformers, whose logits are about the next token."""
        return self.module is not None and huggingface.is_for(self.module, huggingface.CAUSAL_LM)

    def fork(self) -> Self:
        """A backend whose `module` is a throw-away copy that shares all weights with this one's.

        Hook its parts or replace them freely: neither the user's model nor another thread sees that.

        Returns:
            The new backend.
        """
        if self.module is None:
            raise TypeError(f"This takes a PyTorch module, not {type(self.model).__name__}.")
        forked = copy.copy(self)
        forked.module = _shallow_copy(self.module, {})
        return forked

    def readout(self, examples: Floats, target: Target, output: str | None, classes: Sequence[Label] | None) -> Readout:
        """How scores are read from the outputs, with all that the model's library says about them."""
        classes = self.classes if classes is None else classes
        known = self._predictor
        if known is None or self.score is not None:
            return choose_readout(examples, target, output, self.returns, classes)
        decide = None if known.decide is None else partial(known.decide, self._input)
        target = known.target if target is None else target
        return choose_readout(
            examples, target, output or known.scale, self.returns, classes, known.floor, decide=decide
        )

    def _multiplications(self, n_positions: float) -> float:
        n_weights = 0 if self.module is None else self._n_weights
        if as_graph(self.model) and hasattr(self.model, "count_params"):
            n_weights = self.model.count_params()
        return max(n_weights, _MIN_MULTIPLICATIONS) * n_positions

    def is_large(self, n_positions: float) -> bool:
        return self.module is not None and self._multiplications(n_positions) >= _LARGE_MULTIPLICATIONS

    def affordable_rows(self, n_positions: float) -> float:
        return min(_AFFORDABLE_MULTIPLICATIONS // self._multiplications(n_positions), DEFAULT_BUDGET)

    def gains_from_bfloat16(self, n_rows: int, n_positions: float) -> bool:
        return gains_from_bfloat16(self.module, n_rows, n_positions)

    def in_bfloat16(self) -> Self:
        lowered = copy.copy(self)
        lowered.module = self._copy.get()
        lowered._is_lowered = True
        return lowered


def _load(model: Model, tokenizer: Preprocessor, device: str, precision: str) -> tuple[Model, Preprocessor]:
    if huggingface.is_name(model):
        task = huggingface.saved_task(model, _TASKS)
    elif huggingface.is_pipeline(model):
        task = next((task for task in _TASKS if huggingface.is_for(model, task)), _TASKS[0])
    else:
        return devices.on_device(model, device), huggingface.load_preprocessor(tokenizer, _TASKS[0])
    return huggingface.load(model, tokenizer, task, device, precision)


def _count_weights(module: "torch.nn.Module") -> int:
    """Embeddings are looked up, so they cost nothing."""
    embedding = sys.modules["torch"].nn.Embedding
    layers = (part for part in module.modules() if not isinstance(part, embedding))
    return sum(weights.numel() for part in layers for weights in part.parameters(recurse=False))


def _shallow_copy(module: "torch.nn.Module", copies: "dict[int, torch.nn.Module]") -> "torch.nn.Module":
    """New modules in evaluation mode, with their own tables of parts and hooks, around the same tensors."""
    if isinstance(module, sys.modules["torch"].jit.ScriptModule):
        raise TypeError("The layers of a TorchScript module cannot be reached. Pass the module that it was made from.")
    if id(module) in copies:
        return copies[id(module)]
    copied = copies[id(module)] = object.__new__(type(module))
    state = vars(copied)
    state.update(vars(module), training=False, _compiled_call_impl=None)
    for name, value in state.items():
        if isinstance(value, dict) and name.startswith(("_forward_", "_parameters", "_buffers")):
            state[name] = value.copy()
        elif isinstance(value, MethodType) and value.__self__ is module:
            state[name] = MethodType(value.__func__, copied)
    parts = module._modules.items()
    state["_modules"] = {name: None if part is None else _shallow_copy(part, copies) for name, part in parts}
    return copied
