"""Backward passes through a PyTorch module, to its input alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from interplay._utils.types import Model, ModelOutput
from interplay.backends.torch import eagerly, is_compiled, placement
from interplay.core.batching import Batcher
from interplay.core.outputs import as_outputs, pick_output
from interplay.core.slopes import ScoreGradient
from interplay.core.subsets import Floats, Integers


@dataclass(frozen=True)
class Interpolation:
    """A model's outputs as a function of how far each part of its input, a token or a pixel, is present.

    Attributes:
        model: The module that `forward` runs.
        forward: Takes a tensor (points, *owners.shape) from 0 to 1, and runs the model with gradients enabled.
        owners: Each part's player, or −1 for context.
        batch_size: The most points in a pass, all of whose activations are kept until its end.
    """

    model: Model
    forward: Callable[[torch.Tensor], ModelOutput]
    owners: Integers
    batch_size: int

    def slopes(self, presences: Floats, score_gradient: ScoreGradient) -> Floats | None:
        """The score's slope in each player at each point, or None if there are no gradients."""
        model = self.model
        if not gives_gradients(model):
            return None

        def work(part: slice) -> Floats:
            return self._backward_pass(presences[part], score_gradient)

        try:
            # The caller may be in inference mode, and compiled code would be compiled again.
            with torch.inference_mode(False), torch.enable_grad(), eagerly(is_compiled(model)):
                return Batcher(self.batch_size).run(len(presences), work)
        except Exception:  # A model that was never meant to give gradients may fail in any way.
            return None

    def _backward_pass(self, presences: Floats, score_gradient: ScoreGradient) -> Floats:
        n_points, n_players = presences.shape
        owners = self.owners
        with_context = np.pad(presences.astype(np.float32), ((0, 0), (0, 1)), constant_values=1)
        device = placement(self.model)["device"]
        shares = torch.as_tensor(with_context.take(owners, 1), device=device).requires_grad_()
        outputs = pick_output(self.forward(shares))
        weights = score_gradient(as_outputs(outputs, n_points))
        (gradient,) = torch.autograd.grad(outputs, shares, torch.from_numpy(weights).to(outputs).reshape(outputs.shape))
        # PyTorch would add a player's parts up in an order that differs from run to run.
        rows = gradient.reshape(n_points, -1).cpu().numpy()
        slopes = np.stack([np.bincount(owners.ravel() + 1, row, n_players + 1)[1:] for row in rows])
        if not np.isfinite(slopes).all():
            raise FloatingPointError("The gradients are not finite.")
        return np.asarray(slopes, np.float64)


def gives_gradients(module: Model) -> bool:
    """Whether a backward pass is worth a try.

    A quantised layer passes no gradient on, while a residual connection around it does, so a try would not show the
    fault. Offloaded weights would all stay in memory, and a script would be optimised anew for gradients.
    """
    if getattr(module, "is_quantized", False):
        return False
    for part in module.modules():
        if isinstance(part, torch.jit.ScriptModule) or ".quantized" in type(part).__module__:
            return False
    return all(
        type(weights) is torch.nn.Parameter
        and weights.is_floating_point()
        and not (weights.is_meta or weights.is_inference())
        for weights in module.parameters()
    )
