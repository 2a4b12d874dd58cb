"""Running the model with its activations watched or replaced. Only throw-away copies are ever hooked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

import interplay as ip
from interplay.adapters.units.inputs import Inputs
from interplay.adapters.units.sites import Site


def run(
    backend: ip.Backend, inputs: Inputs, reads_next_token: bool, prepare: Callable[[nn.Module], None]
) -> np.ndarray:
    """The outputs (inputs, width) of a copy of the model that `prepare` has changed."""
    fork = backend.fork()
    for part in fork.module.modules():
        if isinstance(part, nn.TransformerEncoder):
            part.use_nested_tensor = False  # Nested tensors cannot be edited.
    prepare(fork.module)
    if not reads_next_token:
        return _as_rows(fork(*inputs.args, **inputs.kwargs), len(inputs))
    # Logits for every position would cost more than the rest of a small model.
    head = fork.module.get_output_embeddings()
    head.register_forward_pre_hook(lambda _, args: (_at_last_token(args[0], inputs)[:, None],))
    return _as_rows(fork(*inputs.args, **{"use_cache": False} | inputs.kwargs), len(inputs))


def run_own(backend: ip.Backend, inputs: Inputs, reads_next_token: bool) -> np.ndarray:
    """The same outputs from the model's own call."""
    outputs = backend.fork()(*inputs.args, **inputs.kwargs)
    if reads_next_token:
        outputs = _at_last_token(torch.from_numpy(outputs), inputs).numpy()
    return _as_rows(outputs, len(inputs))


def _at_last_token(values: torch.Tensor, inputs: Inputs) -> torch.Tensor:
    if inputs.is_token is None:
        return values[:, -1]
    last = inputs.is_token.cumsum(1).argmax(1).to(values.device)
    return values[torch.arange(len(values), device=values.device), last]


def _as_rows(outputs: np.ndarray, n_inputs: int) -> np.ndarray:
    if n_inputs == 1 and outputs.ndim < 2:  # Some models squeeze their output.
        return outputs.reshape(1, -1)
    if outputs.shape[:1] != (n_inputs,) or sum(size > 1 for size in outputs.shape[1:]) > 1:
        raise ValueError(
            f"For {n_inputs} inputs the model returns the shape {outputs.shape}, not ({n_inputs},) or ({n_inputs}, "
            "outputs). Say what to explain, with a score= that gives one number for each input."
        )
    return outputs.reshape(n_inputs, -1)


class Shape(NamedTuple):
    """What a site's activations look like.

    Attributes:
        feature_axis: The axis of its units.
        batch_axis: The axis that grows with the number of inputs, or None unless exactly one does.
        width: The length of the feature axis.
        n_values: The number of activations for one input.
    """

    feature_axis: int
    batch_axis: int | None
    width: int
    n_values: int


def measure_shapes(backend: ip.Backend, inputs: Inputs, reads_next_token: bool, sites: Sequence[Site]) -> list[Shape]:
    """Run the first input in two copies and in three, and see what changes."""

    def activations(n_copies: int) -> list[torch.Tensor]:
        seen: list[list[torch.Tensor]] = [[] for _ in sites]

        def note(index: int, values: torch.Tensor) -> torch.Tensor:
            seen[index].append(values.to("meta"))
            return values

        run(backend, inputs.take(slice(1), n_copies), reads_next_token, partial(attach_all, sites, note))
        for site, calls in zip(sites, seen, strict=True):
            if len(calls) != 1:
                raise ValueError(
                    f"{site.path!r} is called {len(calls)} times in a pass, and a layer of players must be called "
                    "once. Choose another. A compiled or wrapped model hides its layers: pass the module within it."
                )
        return [calls[0] for calls in seen]

    shapes = []
    for site, two, three in zip(sites, activations(2), activations(3), strict=True):
        axis = site.feature_axis(backend.module, two)
        grown = [index for index in range(two.ndim) if two.shape[index] != three.shape[index]]
        if two.ndim < 2 or axis in grown or two.shape[axis] % (site.n_heads or 1):
            raise ValueError(
                f"{site.path!r} gives the shape {tuple(two.shape)} for 2 inputs, which has no {site.kind}."
            )
        shapes.append(Shape(axis, grown[0] if len(grown) == 1 else None, two.shape[axis], two.numel() // 2))
    return shapes


def attach_all(sites: Sequence[Site], edit: Callable[[int, torch.Tensor], torch.Tensor], model: nn.Module) -> None:
    """`edit` also gets the index of the site."""
    for index, site in enumerate(sites):
        site.attach(model, partial(edit, index))


def mean_activations(
    backend: ip.Backend,
    inputs: Inputs,
    reads_next_token: bool,
    sites: Sequence[Site],
    shapes: Sequence[Shape],
    pass_size: int,
) -> list[torch.Tensor]:
    """The mean of each feature in the intact model, over all inputs and positions but for padding."""
    sums = [torch.zeros(shape.width, dtype=torch.float64) for shape in shapes]
    counts = [0] * len(sites)

    def add(is_token: torch.Tensor | None, index: int, values: torch.Tensor) -> torch.Tensor:
        features = values.movedim(shapes[index].feature_axis, -1)
        if is_token is not None and features.shape[:-1] == is_token.shape and shapes[index].batch_axis == 0:
            features = features[is_token.to(features.device)]
        features = features.reshape(-1, shapes[index].width)
        sums[index] += features.float().sum(0).cpu()
        counts[index] += len(features)
        return values

    for rows in inputs.chunks(pass_size):
        chunk = inputs.take(rows)
        run(backend, chunk, reads_next_token, partial(attach_all, sites, partial(add, chunk.is_token)))
    return [total / count for total, count in zip(sums, counts, strict=True)]


@dataclass(frozen=True, eq=False)
class Ablation:
    """The units of one site, and what stands in for them.

    Attributes:
        players: Their places among all players. Each has an equal run of the features.
        stand_ins: One value for each feature.
    """

    shape: Shape
    players: slice
    stand_ins: torch.Tensor

    def apply(self, values: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        """Replace the removed units. The inputs come once for each mask."""
        kept = masks[:, self.players]
        if kept.all():
            return values
        feature_axis, batch_axis, width, _ = self.shape
        gate = torch.from_numpy(kept.repeat(width // kept.shape[1], axis=1)).to(values.device)
        sizes = [1] * values.ndim
        sizes[feature_axis] = width
        stand_ins = self.stand_ins.to(values.dtype).to(values.device).view(sizes)
        if batch_axis is not None and len(masks) > 1:
            sizes[batch_axis] = values.shape[batch_axis]
            gate = gate.repeat_interleave(sizes[batch_axis] // len(masks), dim=0)
            gate = gate if batch_axis < feature_axis else gate.T
        return torch.where(gate.reshape(sizes), values, stand_ins)
