"""Setting up the game of a model's units: the steps of `units` that need PyTorch."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn

import interplay as ip
from interplay.adapters.units.adapter import N_CHECKED_INPUTS, UnitsAdapter, agree, is_on_cpu
from interplay.adapters.units.inputs import Inputs, read_inputs
from interplay.adapters.units.running import Ablation, Shape, attach_all, mean_activations, measure_shapes, run, run_own
from interplay.adapters.units.sites import Site, find_sites
from interplay.adapters.units.targets import Scoring, choose_scoring, choose_token_scoring

MAX_PLAYERS = 4096
# The widest activations of a pass have about this many values, on a processor and on an accelerator.
_CPU_PASS_VALUES = 1 << 20
_GPU_PASS_VALUES = 1 << 24
_MAX_PASS_INPUTS = 16_384
_UNIT_NAMES = {"heads": "head", "channels": "channel", "neurons": "neuron"}


def as_names(layers: Any, model: Any) -> Any:
    """Modules by their names, which also hold in the model's copy on another device."""
    if layers is None or isinstance(layers, str):
        return layers
    module = model if isinstance(model, nn.Module) else getattr(model, "model", None)
    paths = {id(part): path for path, part in module.named_modules()} if isinstance(module, nn.Module) else {}
    is_several = isinstance(layers, Iterable) and not isinstance(layers, nn.Sequential)
    return [paths.get(id(layer), layer) for layer in (layers if is_several else [layers])]


def make_game(
    backend: ip.Backend,
    inputs: Any,
    layers: Any,
    players: str | None,
    is_mean: bool,
    background: Any,
    reading: dict[str, Any],
    batch_size: int | None,
) -> ip.Game:
    """`reading` holds the user's `target`, `output`, `returns` and `classes`."""
    sites = find_sites(backend.fork().module, layers, players)
    given = read_inputs(inputs, backend.tokenizer, "inputs")
    others = given if background is None else read_inputs(background, backend.tokenizer, "background")
    if is_mean and background is None and len(given) == 1:
        raise ValueError(
            "A unit's mean over one input is close or equal to its own value, so removing it would change nothing. "
            "Pass other inputs as background=, or ablation='zero'."
        )
    reads_next_token = backend.is_language_model and backend.score is None
    try:
        shapes = measure_shapes(backend, given, reads_next_token, sites)
    except (RuntimeError, ValueError, IndexError) as error:
        if not _is_one_input(backend, given, reads_next_token, sites):
            raise
        raise ValueError(
            f"The inputs have the shape {tuple(given.tensors[0].shape)}, which the model takes as one input. Their "
            "first axis must count the inputs, so pass inputs[None], with other inputs as background=."
        ) from error
    counts = [_count_units(site, shape) for site, shape in zip(sites, shapes, strict=True)]
    if sum(counts) > MAX_PLAYERS:
        raise ValueError(
            f"These layers have {sum(counts):,} units, and the limit is {MAX_PLAYERS:,}. Name fewer with layers=, or "
            "take each as a whole with players='layers'."
        )
    examples = _first_outputs(backend, given, reads_next_token)
    pass_size = batch_size or _pass_size(backend, given, shapes, examples.shape[1])

    if is_mean:
        stand_ins = mean_activations(backend, others, reads_next_token, sites, shapes, pass_size)
    else:
        stand_ins = [torch.zeros(shape.width) for shape in shapes]
    ends = np.cumsum(counts).tolist()
    ablations = [
        Ablation(shape, slice(end - count, end), values)
        for shape, end, count, values in zip(shapes, ends, counts, stand_ins, strict=True)
    ]

    intact = (_checked_outputs(backend, given.take(rows), reads_next_token, sites) for rows in given.chunks(pass_size))
    scoring = _scoring(backend, reads_next_token, intact, reading)
    adapter = UnitsAdapter(backend, given, reads_next_token, sites, ablations, scoring, pass_size).with_shortcuts()
    names, grid = _layout(sites, counts)
    scale = scoring.readout.scale
    is_named = len(scoring.names) == 1
    facts = ip.Facts(
        score=scale if len(given) == 1 else f"mean {scale} over {len(given):,} inputs",
        target=str(scoring.names[0]) if is_named else None,
        masking=f"each unit's mean over {len(others):,} input{'s' * (len(others) > 1)}" if is_mean else "zeros",
        grid=grid,
    )
    if len(scoring.names) < 2:
        return ip.adapt(adapter, names, returns="values", facts=facts)
    target = None if scoring.default is None else scoring.names[scoring.default]
    return ip.adapt(adapter, names, returns="values", classes=scoring.names, target=target, facts=facts)


def _is_one_input(backend: ip.Backend, inputs: Inputs, reads_next_token: bool, sites: Sequence[Site]) -> bool:
    """Whether the model runs once the tensors get an axis for the batch."""
    try:
        measure_shapes(backend, inputs.as_batch(), reads_next_token, sites)
    except (RuntimeError, ValueError, IndexError):
        return False
    return True


def _count_units(site: Site, shape: Shape) -> int:
    return site.n_heads or (shape.width if site.kind in _UNIT_NAMES else 1)


def _scoring(
    backend: ip.Backend, reads_next_token: bool, intact: Iterator[np.ndarray], reading: dict[str, Any]
) -> Scoring:
    """`intact` gives the outputs for all inputs, a pass at a time."""
    examples = next(intact)
    if reads_next_token:
        readout = ip.readout(examples, output=reading["output"] or "log-odds", returns="logits")
    else:
        returns = reading["returns"] or backend.returns
        classes = backend.classes if reading["classes"] is None else reading["classes"]
        readout = ip.readout(examples, output=reading["output"], returns=returns, classes=classes)
    predicted: list[int] = []
    for outputs in chain([examples], intact):
        predicted += _largest(outputs, readout.returns)
    if reads_next_token:
        return choose_token_scoring(readout, predicted, reading["target"], backend.tokenizer)
    return choose_scoring(readout, predicted, reading["target"])


def _largest(outputs: np.ndarray, returns: str) -> list[int]:
    """Each input's predicted class. A single column is about the second of two."""
    if outputs.shape[1] > 1 or returns == "labels":
        return outputs.argmax(1).tolist()
    threshold = 0.5 if returns in ("probabilities", "votes") else 0
    return (outputs[:, 0] > threshold).astype(int).tolist()


def _first_outputs(backend: ip.Backend, inputs: Inputs, reads_next_token: bool) -> np.ndarray:
    """The model's own outputs for the first inputs, which must not affect each other."""
    own = run_own(backend, inputs.take(slice(N_CHECKED_INPUTS)), reads_next_token)
    alone = run_own(backend, inputs.take(slice(1)), reads_next_token)
    if np.isfinite(own).all() and not agree(alone, own[:1], backend):
        raise ValueError(
            "The model's output for an input changes between calls, or with the other inputs in its batch. Inputs "
            "must lie along the first axis (batch_first=True), and the model must not sample or use batch statistics."
        )
    return own


def _checked_outputs(backend: ip.Backend, inputs: Inputs, reads_next_token: bool, sites: Sequence[Site]) -> np.ndarray:
    """The outputs with every unit kept, after holding them to the model's own call."""
    outputs = run(backend, inputs.take(slice(None)), reads_next_token, partial(attach_all, sites, lambda _, kept: kept))
    # A language model's own call gives logits for every position, which fit into memory for few inputs only.
    checked = slice(N_CHECKED_INPUTS if reads_next_token else None)
    if not np.isfinite(outputs).all():
        raise ValueError("The model returned NaN or an infinite value for the inputs themselves.")
    if not agree(outputs[checked], run_own(backend, inputs.take(checked), reads_next_token), backend):
        raise ValueError(
            "With its layers exposed, the model does not give its own outputs. If it reads the padding of an "
            "nn.TransformerEncoder, build that with enable_nested_tensor=False."
        )
    return outputs


def _pass_size(backend: ip.Backend, inputs: Inputs, shapes: Sequence[Shape], n_outputs: int) -> int:
    sizes = [tensor[0].numel() for tensor in inputs.tensors] + [shape.n_values for shape in shapes]
    n_inputs = (_CPU_PASS_VALUES if is_on_cpu(backend) else _GPU_PASS_VALUES) // max(*sizes, n_outputs // 4)
    return min(max(n_inputs, 1), _MAX_PASS_INPUTS)


def _layout(sites: Sequence[Site], counts: Sequence[int]) -> tuple[list[str], ip.Grid]:
    """The players' names, and a row of the grid for each layer."""
    names: list[str] = []
    blocks = []
    for row, (site, count) in enumerate(zip(sites, counts, strict=True)):
        for unit in range(count):
            blocks.append((len(names), row, row + 1, unit, unit + 1))
            names.append(f"{site.label} {_UNIT_NAMES[site.kind]} {unit}" if site.kind in _UNIT_NAMES else site.label)
    axis = " or ".join(dict.fromkeys(_UNIT_NAMES[site.kind] for site in sites if site.kind in _UNIT_NAMES))
    ticks = () if axis else ((0.5, ""),)
    return names, ip.Grid(tuple(site.label for site in sites), max(counts), tuple(blocks), axis, ticks)
