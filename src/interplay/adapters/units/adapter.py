"""Scoring masks over a model's units, and setting that up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import nn

import interplay as ip
from interplay.adapters.units import prefix as prefixes
from interplay.adapters.units.inputs import Inputs
from interplay.adapters.units.running import Ablation, attach_all, run
from interplay.adapters.units.sites import Site
from interplay.adapters.units.targets import Scoring

# A batch of masks has about this many passes, which share the work on the prefix, and at most this many masks.
_PASSES_PER_BATCH = 16
_MAX_BATCH_MASKS = 4096
# On a processor, one explanation masks at most this many activations in all (python -m benchmarks limits).
MAX_CPU_ACTIVATIONS = 1 << 39
# A shortcut is checked on this many masks and inputs. It may differ by this share of the outputs' size, and by this
# many units of the model's rounding.
_N_CHECKED_MASKS = 3
N_CHECKED_INPUTS = 2
_TOLERANCE = 1e-4
_ROUNDING_UNITS = 8


@dataclass(frozen=True, eq=False)
class UnitsAdapter(ip.Adapter):
    """A row is one mask on all inputs.

    Attributes:
        pass_size: The most inputs that the model gets at once, counting each once for each mask.
        shares_passes: Whether several masks may be in one pass.
        prefix: The modules that run once for all masks of a batch.
    """

    model: ip.Backend
    inputs: Inputs
    reads_next_token: bool
    sites: Sequence[Site]
    ablations: Sequence[Ablation]
    scoring: Scoring
    pass_size: int
    shares_passes: bool = False
    prefix: tuple[str, ...] = ()

    def outputs(self, batch: ip.Batch) -> np.ndarray:
        sums = np.zeros((len(batch), len(self.scoring.columns)))
        for rows in self.inputs.chunks(self.pass_size):
            recorded = self._record(rows) if len(batch) > 1 else {}
            n_masks = self.pass_size // (rows.stop - rows.start) if self.shares_passes else 1
            for start in range(0, len(batch), n_masks):
                masks = slice(start, start + n_masks)
                sums[masks] += self.scoring.sums(self._run(batch.kept[masks], rows, recorded), rows)
        return sums / len(self.inputs)

    def _runner(self, rows: slice, n_copies: int = 1) -> prefixes.Run:
        return partial(run, self.model, self.inputs.take(rows, n_copies), self.reads_next_token)

    def _record(self, rows: slice) -> dict[str, object]:
        return prefixes.record(self._runner(rows), self.prefix) if self.prefix else {}

    def _run(self, masks: np.ndarray, rows: slice, recorded: dict[str, object]) -> np.ndarray:
        """The outputs (masks, inputs, width) of one pass."""

        def prepare(model: nn.Module) -> None:
            prefixes.replay(model, recorded, len(masks))
            attach_all(self.sites, lambda index, values: self.ablations[index].apply(values, masks), model)

        outputs = np.asarray(self._runner(rows, len(masks))(prepare))
        return outputs.reshape(len(masks), -1, outputs.shape[1])

    def with_shortcuts(self) -> "UnitsAdapter":
        """This adapter with the shortcuts that give the outputs of one mask at a time through the whole model."""
        rows = slice(0, min(N_CHECKED_INPUTS, len(self.inputs), self.pass_size))
        masks = np.random.default_rng(0).random((_N_CHECKED_MASKS, self.ablations[-1].players.stop)) < 0.5
        # Every unit is kept in one mask and removed in another, and the last mask leaves most of the signal alive.
        masks[1] = ~masks[0]
        masks[2] |= np.arange(masks.shape[1]) % 3 > 0
        expected = np.concatenate([self._run(mask[None], rows, {}) for mask in masks])

        def holds(adapter: UnitsAdapter) -> bool:
            groups = [masks] if adapter.shares_passes else list(masks[:, None])
            try:
                recorded = adapter._record(rows)
                found = np.concatenate([adapter._run(group, rows, recorded) for group in groups])
            except Exception:  # A model that a shortcut does not suit may fail in any way.
                return False
            return agree(found, expected, self.model)

        adapter = self
        if all(ablation.shape.batch_axis is not None for ablation in self.ablations):
            sharing = replace(self, shares_passes=True)
            adapter = sharing if holds(sharing) else self
        skipping = replace(adapter, prefix=prefixes.find_prefix(self._runner(rows), self.sites, rows.stop))
        return skipping if skipping.prefix and holds(skipping) else adapter

    @property
    def is_network(self) -> bool:
        """The few hundred masks of a text or a picture need gradients to find interactions, and units have none."""
        return False

    @property
    def n_positions(self) -> float:
        return len(self.inputs) * min(each.shape.n_values / each.shape.width for each in self.ablations)

    @property
    def default_batch_size(self) -> int:
        masks_per_pass = self.pass_size // len(self.inputs) if self.shares_passes else 1
        return min(_PASSES_PER_BATCH * max(masks_per_pass, 1), _MAX_BATCH_MASKS)

    @property
    def row_limit(self) -> tuple[int, str, str] | None:
        if not is_on_cpu(self.model):
            return None
        n_values = len(self.inputs) * sum(each.shape.n_values for each in self.ablations)
        cause = f"{len(self.inputs):,} inputs, on which these layers have {n_values:,} activations"
        return MAX_CPU_ACTIVATIONS // n_values, cause, "pass fewer inputs or layers, or use a GPU"

    def route(self) -> str | None:
        return None if self.shares_passes else "one mask in each pass"

    def identity(self) -> ip.Identity:
        setup = "units", self.model.score, [(site.path, site.kind, site.n_heads) for site in self.sites]
        stand_ins = [ablation.stand_ins.float() for ablation in self.ablations]
        inputs = list(self.inputs.args), self.inputs.kwargs, stand_ins, self.scoring.identity()
        return ip.Identity(self.model.model, setup, inputs)


def is_on_cpu(backend: ip.Backend) -> bool:
    return all(weights.device.type == "cpu" for weights in backend.module.parameters())


def agree(found: np.ndarray, expected: np.ndarray, backend: ip.Backend) -> bool:
    """Whether two sets of outputs differ by no more than the model's rounding."""
    float_types = {weights.dtype for weights in backend.module.parameters() if weights.is_floating_point()}
    epsilon = max((torch.finfo(dtype).eps for dtype in float_types), default=0)
    allowed = (_TOLERANCE + _ROUNDING_UNITS * epsilon) * max(np.abs(expected).max(), 1e-2)
    return found.shape == expected.shape and bool(np.abs(found - expected).max() <= allowed)
