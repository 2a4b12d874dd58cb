"""Finding how a PyTorch module takes a tokenizer's outputs.

An output goes to the parameter of its own name. Other names are not interpreted. Where the module is built around a
model of Transformers, the right call is the one under which that model gets each output under its own name.
"""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import permutations
from typing import Literal, NamedTuple

import torch

from interplay._utils.hooks import ThreadHook
from interplay._utils.types import Model, ModelOutput
from interplay._utils.validation import format_names
from interplay.adapters.text.encoding import IDS
from interplay.backends import huggingface

Tensors = Mapping[str, torch.Tensor]


class Signature(NamedTuple):
    names: list[str]
    required: list[str]
    takes_any_keyword: bool


@dataclass(frozen=True)
class Call:
    """One way to call a module.

    Attributes:
        outputs: For each parameter, the tokenizer's output that it gets. With None, all go under their own names.
        style: Whether they are passed by keyword, in order, or together as one mapping.
    """

    outputs: Mapping[str, str] | None = None
    style: Literal["keywords", "positions", "mapping"] = "keywords"

    def __call__(self, model: Model, tensors: Tensors) -> ModelOutput:
        if self.outputs is not None:
            tensors = {parameter: tensors[name] for parameter, name in self.outputs.items() if name in tensors}
        if self.style == "mapping":
            return model(_Encoding(tensors))
        return model(**tensors) if self.style == "keywords" else model(*tensors.values())


class _Encoding(dict[str, torch.Tensor]):
    """A mapping whose entries are also attributes, as a tokenizer's are."""

    def __getattr__(self, name: str) -> torch.Tensor:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def to(self, *args: object, **kwargs: object) -> "_Encoding":
        return _Encoding({name: tensor.to(*args, **kwargs) for name, tensor in self.items()})


def read_signature(model: Model) -> Signature:
    forward = huggingface.unwrap(model).forward
    if hasattr(forward, "schema"):  # TorchScript
        arguments = forward.schema.arguments[1:]
        required = [argument.name for argument in arguments if not argument.has_default_value()]
        return Signature([argument.name for argument in arguments], required, False)
    parameters = inspect.signature(forward).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return Signature(
        names=[each.name for each in named],
        required=[each.name for each in named if each.default is each.empty],
        takes_any_keyword=any(each.kind == each.VAR_KEYWORD for each in parameters),
    )


def call_by_name(signature: Signature) -> Call:
    """The call of a model of Transformers."""
    return Call(None if signature.takes_any_keyword else {name: name for name in signature.names})


def find_call(model: Model, example: Tensors) -> Call:
    """The call that a module of the user's own runs with. One that cannot be told is refused."""
    signature = read_signature(model)
    calls = [*_calls(signature, _match_parameters(model, signature, example))]
    if signature.names and len(signature.required) <= 1:
        calls.append(Call(style="mapping"))
    errors = []
    for call in calls:
        try:
            call(model, example)
        except Exception as error:  # A call that does not suit a model may fail in any way.
            errors.append(error)
        else:
            return call
    reason = str(errors[0]).strip().partition("\n")[0]
    raise ValueError(
        f"The model failed on the tokenizer's {format_names(example)}: {reason}. Name "
        "the parameters of its forward method after these, pass embedding= if it takes vectors, or pass a function "
        "from a list of texts to outputs."
    ) from errors[0]


def _calls(signature: Signature, outputs: dict[str, str]) -> Iterator[Call]:
    yield Call(outputs)
    if not signature.names:
        yield Call({IDS: IDS}, "positions")
    # An exported program takes its inputs only in the style in which it was exported.
    leading = signature.names[: len(outputs)]
    if set(leading) == set(outputs):
        yield Call({name: outputs[name] for name in leading}, "positions")


def _match_parameters(model: Model, signature: Signature, example: Tensors) -> dict[str, str]:
    outputs = {name: name for name in example if name in signature.names}
    free = [name for name in signature.names if name not in outputs]
    if IDS not in outputs and free:
        outputs[free.pop(0)] = IDS
    left = [name for name in example if name not in outputs.values()]
    transformers = huggingface.inner_transformers(model) if free else []
    for n_placed in range(min(len(left), len(free)) if transformers else 0, 0, -1):
        for names in permutations(left, n_placed):
            for parameters in permutations(free, n_placed):
                trial = outputs | dict(zip(parameters, names, strict=True))
                received = _received(model, transformers, Call(trial), example)
                if all(_is_same(received.get(name), example[name]) for name in names):
                    return _with_rest(trial, signature, example)
    return _with_rest(outputs, signature, example)


def _with_rest(outputs: dict[str, str], signature: Signature, example: Tensors) -> dict[str, str]:
    if not signature.takes_any_keyword:
        return outputs
    return outputs | {name: name for name in example if name not in outputs.values()}


class Reached(Exception):
    """Ends a trial, with what it was to find out."""


def _received(model: Model, transformers: list[Model], call: Call, example: Tensors) -> Mapping[str, object]:
    def stop(module: Model, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        raise Reached(dict(zip(read_signature(module).names, args, strict=False)) | kwargs)

    with ExitStack() as hooks, suppress(Exception):
        for transformer in transformers:
            hooks.enter_context(transformer.register_forward_pre_hook(ThreadHook(stop), with_kwargs=True))
        try:
            call(model, example)
        except Reached as reached:
            return reached.args[0]
    return {}


def _is_same(found: object, expected: torch.Tensor) -> bool:
    return isinstance(found, torch.Tensor) and torch.equal(found.to(expected), expected)
