"""Finding the layers whose units are the players, and reaching their activations."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

import torch
from torch import nn

KINDS = ("heads", "channels", "neurons", "layers", "blocks")
Edit = Callable[[torch.Tensor], torch.Tensor]

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
_NORMS_OF_CHANNELS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.GroupNorm)
# What Transformers and timm call the layer that mixes the heads' outputs, and the number of heads.
_PROJECTIONS = ("o_proj", "out_proj", "out_lin", "c_proj", "output.dense", "dense", "o", "Wo", "proj")
_HEAD_COUNTS = ("num_heads", "n_heads", "num_attention_heads")


@dataclass(frozen=True)
class Site:
    """A module whose activations are edited.

    Attributes:
        path: Its name in the model.
        kind: One of `KINDS`.
        label: Its name in results.
        n_heads: For an attention layer, their number.
        projection: For an attention layer, the path of the part that takes the heads' outputs side by side.
    """

    path: str
    kind: str
    label: str
    n_heads: int = 0
    projection: str | None = None

    def feature_axis(self, model: nn.Module, activations: torch.Tensor) -> int:
        """The axis of the units. Means are taken over all others."""
        if self.kind in ("layers", "blocks"):
            has_channels = any(isinstance(part, _CONVOLUTIONS) for part in model.get_submodule(self.path).modules())
            return 1 if has_channels or activations.ndim > 3 else activations.ndim - 1
        return 1 if self.kind == "channels" else activations.ndim - 1

    def attach(self, model: nn.Module, edit: Edit) -> None:
        """Pass the activations through `edit`. The model must be a throw-away copy."""
        module = model.get_submodule(self.path)
        if self.projection is not None:
            projection = module.get_submodule(self.projection)
            projection.register_forward_pre_hook(lambda _, args: (edit(args[0]), *args[1:]))
        elif self.kind == "heads":
            _attach_to_multihead(module, edit)
        elif self.kind == "blocks":
            self._attach_to_block(module, edit)
        else:
            module.register_forward_hook(lambda _, args, returned: self._with_first(returned, edit))

    def _attach_to_block(self, module: nn.Module, edit: Edit) -> None:
        """What a block adds to its input is edited, so that a removed block is skipped."""
        streams = []

        def keep_input(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            streams.append(next(filter(torch.is_tensor, (*args, *kwargs.values()))).clone())

        def edit_update(output: torch.Tensor) -> torch.Tensor:
            stream = streams.pop()
            if stream.shape != output.shape:
                raise ValueError(
                    f"{self.path!r} changes the shape of its input, so it cannot be skipped. Leave it out of layers=, "
                    "or replace its whole output with players='layers'."
                )
            update = output - stream
            edited = edit(update)
            return torch.where(edited == update, output, stream + edited)  # A kept block is not rounded anew.

        module.register_forward_pre_hook(keep_input, with_kwargs=True)
        module.register_forward_hook(lambda _, args, returned: self._with_first(returned, edit_update))

    def _with_first(self, returned: Any, edit: Edit) -> Any:
        if torch.is_tensor(returned):
            return edit(returned)
        if type(returned) is tuple and returned and torch.is_tensor(returned[0]):
            return (edit(returned[0]), *returned[1:])
        raise ValueError(f"{self.path!r} returns a {type(returned).__name__}, not a tensor. Choose a layer within it.")


def _attach_to_multihead(attention: nn.MultiheadAttention, edit: Edit) -> None:
    """It never calls its projection as a module. So that becomes the identity, and the real one follows the edit."""
    projection = attention.out_proj
    weight = projection.weight
    bias = projection.bias
    identity = nn.Module()
    identity.weight = torch.eye(len(weight), dtype=weight.dtype, device=weight.device)
    identity.bias = None if bias is None else torch.zeros_like(bias)
    attention.out_proj = identity

    def project(_: nn.Module, args: object, returned: tuple[Any, ...]) -> tuple[Any, ...]:
        return (nn.functional.linear(edit(returned[0]), weight, bias), *returned[1:])

    attention.register_forward_hook(project)


def find_sites(model: nn.Module, layers: Any, kind: str | None) -> list[Site]:
    """The sites of the user's `layers` and `players`, in the order of the model's modules."""
    if kind is not None and kind not in KINDS:
        raise ValueError(f"players must be one of {', '.join(map(repr, KINDS))}, not {kind!r}.")
    modules = {path: module for path, module in model.named_modules() if path}
    heads = _attention_sites(model, modules)
    if layers is None:
        paths = _default_paths(modules, heads, kind)
    else:
        is_several = isinstance(layers, Iterable) and not isinstance(layers, str | nn.Sequential)
        paths = [path for layer in (layers if is_several else [layers]) for path in _paths(layer, modules, heads, kind)]
    sites = {site.path: site for path in paths for site in _sites_at(path, modules[path], heads, kind)}
    if not sites:
        raise ValueError("layers is empty. Name at least one, or leave it out.")
    return [sites[path] for path in modules if path in sites]


def _attention_sites(model: nn.Module, modules: dict[str, nn.Module]) -> list[Site]:
    found: list[tuple[str, int, str | None]] = []
    for path, module in modules.items():
        if isinstance(module, nn.MultiheadAttention):
            found.append((path, module.num_heads, None))
        elif type(module).__name__.endswith("Attention"):
            projection = next((name for name in _PROJECTIONS if _is_projection(modules.get(f"{path}.{name}"))), None)
            n_heads = _count_heads(model, path)
            if projection is not None and n_heads:
                found.append((path, n_heads, projection))
    # One stack of layers is numbered. Where there are several, as in an encoder and a decoder, paths tell them apart.
    is_one_stack = len({re.sub(r"\d+", "", path) for path, _, _ in found}) == 1
    return [
        Site(path, "heads", f"layer {number}" if is_one_stack else path, n_heads, projection)
        for number, (path, n_heads, projection) in enumerate(found)
    ]


def _is_projection(module: nn.Module | None) -> bool:
    """GPT-2's Conv1D is a linear layer too."""
    return getattr(getattr(module, "weight", None), "ndim", 0) == 2 and not isinstance(module, _CONVOLUTIONS)


def _count_heads(model: nn.Module, path: str) -> int:
    """What the layer or a part of it says, or else the nearest configuration."""
    parts = path.split(".")
    ancestors = [model.get_submodule(".".join(parts[:length])) for length in range(len(parts), -1, -1)]
    holders = [*ancestors[0].modules(), *(getattr(ancestor, "config", None) for ancestor in ancestors)]
    counts = (getattr(holder, name, None) for holder in holders for name in _HEAD_COUNTS)
    return next((count for count in counts if isinstance(count, int)), 0)


def _default_paths(modules: dict[str, nn.Module], heads: list[Site], kind: str | None) -> list[str]:
    """All layers that have this kind of unit; without one, heads come before channels and those before neurons."""
    stacks = [path for path, module in modules.items() if isinstance(module, nn.ModuleList)]
    outer_stacks = [path for path in stacks if not any(path.startswith(f"{other}.") for other in stacks)]
    blocks = [path for path in modules if path.rpartition(".")[0] in outer_stacks]
    # The last layer with weights gives the outputs themselves.
    hidden = [path for path, module in modules.items() if next(module.parameters(recurse=False), None) is not None][:-1]
    by_kind = {
        "heads": [site.path for site in heads],
        "channels": [path for path in hidden if isinstance(modules[path], _CONVOLUTIONS)],
        "neurons": [path for path in hidden if type(modules[path]) is nn.Linear],
    }
    paths = next(filter(None, by_kind.values()), []) if kind is None else (by_kind | {"blocks": blocks}).get(kind)
    if not paths:
        raise ValueError(
            f"It is not known where the model's {kind or 'units'} are. Name its layers as in named_modules(), such as "
            f"layers={list(modules)[:2]}."
        )
    return paths


def _paths(layer: Any, modules: dict[str, nn.Module], heads: list[Site], kind: str | None) -> list[str]:
    """The modules that a number, a module, a name or a pattern stands for."""
    if isinstance(layer, Integral):
        paths = _default_paths(modules, heads, kind)
        if not -len(paths) <= int(layer) < len(paths):
            raise ValueError(f"There is no layer {layer}. The model has {len(paths)}, numbered from 0.")
        return [paths[int(layer)]]
    if not isinstance(layer, str):
        raise TypeError(f"A layer is given by its name, its number or as a module of the model, not as {layer!r}.")
    wanted = layer.split(".")
    candidates = (path for path in modules if path.count(".") + 1 == len(wanted))
    paths = [path for path in candidates if all(map(fnmatchcase, path.split("."), wanted))]
    if not paths:
        close = difflib.get_close_matches(layer, modules, n=3, cutoff=0.3) or list(modules)[:3]
        raise ValueError(
            f"The model has no layer {layer!r}. Its named_modules() include {', '.join(map(repr, close))}."
        )
    return paths


def _sites_at(path: str, module: nn.Module, heads: list[Site], kind: str | None) -> list[Site]:
    within = [site for site in heads if f"{site.path}.".startswith(f"{path}.")]
    if within and kind in (None, "heads"):
        return within
    if kind == "heads":
        raise ValueError(
            f"{path!r} holds no attention layer whose heads are known. Name the layer that comes before its output "
            "projection with players='neurons', and group those."
        )
    if kind is None and isinstance(module, _CONVOLUTIONS + _NORMS_OF_CHANNELS):
        kind = "channels"
    elif kind is None and isinstance(module, nn.Linear):
        kind = "neurons"
    elif kind is None:
        raise ValueError(
            f"It is not known what the units of {path!r}, a {type(module).__name__}, are. Pass players='channels' for "
            "its second axis, 'neurons' for its last, 'layers' for its whole output, or 'blocks' to skip it."
        )
    return [Site(path, kind, f"layer {path}" if path.isdigit() else path)]
