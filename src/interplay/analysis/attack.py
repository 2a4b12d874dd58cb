"""Projected gradient descent, to probe one's own PyTorch classifier."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.extras import import_extra
from interplay._utils.types import ModelInput
from interplay._utils.validation import check_float, check_int
from interplay.backends.torch import evaluating, is_module, is_tensor, placement

if TYPE_CHECKING:
    from torch import Tensor, nn


def pgd(
    model: "nn.Module",
    inputs: ModelInput,
    labels: ArrayLike,
    *,
    budget: float = 0.1,
    steps: int = 20,
    step_size: float = 0.01,
    bounds: tuple[float, float] | None = None,
) -> ModelInput:
    """Make adversarial inputs by projected gradient descent in the ℓ∞ norm, starting from the inputs themselves.

    The model's mode and gradients are left as they were.

    Args:
        model: A PyTorch module that returns logits. A single logit is that of class 1 against class 0.
        inputs: A batch, as a tensor or an array.
        labels: For each input, the index of the class whose loss is raised.
        budget: The most that any value may change.
        steps: The number of gradient steps.
        step_size: How far a step moves each value.
        bounds: The lowest and the highest valid value, such as (0, 1) for pixels.

    Returns:
        The changed batch: a tensor if `inputs` is one, and otherwise an array.

    Example:
        >>> import interplay as ip
        >>> import torch
        >>> model = torch.nn.Identity()  # Its two inputs are its logits.
        >>> ip.pgd(model, [[1.0, 0.5]], labels=[0], budget=0.1).round(2).tolist()
        [[0.9, 0.6]]
    """
    torch = import_extra("torch", "torch")
    if not is_module(model):
        raise TypeError("pgd needs a PyTorch module, for its gradients. Any other adversarial input can go to compare.")
    budget = check_float("budget", budget, 0)
    step_size = check_float("step_size", step_size, 0)
    steps = check_int("steps", steps, 1)
    clean = _as_tensor(inputs).to(**placement(model))
    classes = _as_tensor(labels).to(clean.device).long()
    if classes.shape != clean.shape[:1]:
        raise ValueError(
            f"pgd takes a batch and a label for each input, not shapes {tuple(clean.shape)} and {tuple(classes.shape)}."
        )

    attacked = clean.clone()
    with evaluating(model, gradients=True):
        for _ in range(steps):
            loss = _log_odds_against(_logits(model, attacked.requires_grad_()), classes)
            (gradient,) = torch.autograd.grad(loss, attacked)
            attacked = attacked.detach() + step_size * gradient.sign()
            attacked = attacked.clamp(clean - budget, clean + budget)
            if bounds is not None:
                attacked = attacked.clamp(*bounds)
    if is_tensor(inputs):
        return attacked
    return attacked.cpu().double().numpy()


def _as_tensor(values: ModelInput) -> "Tensor":
    import torch

    if isinstance(values, torch.Tensor):
        return values.detach()
    return torch.tensor(np.array(values))


def _logits(model: "nn.Module", batch: "Tensor") -> "Tensor":
    """The model's logits, of shape (inputs, classes), with two classes for a model that returns a single logit."""
    import torch

    outputs = model(batch)
    logits = getattr(outputs, "logits", outputs)  # Hugging Face models wrap them.
    logits = logits.reshape(len(batch), -1)
    if logits.shape[1] == 1:
        return torch.cat([torch.zeros_like(logits), logits], dim=1)
    return logits


def _log_odds_against(logits: "Tensor", classes: "Tensor") -> "Tensor":
    """The log-odds against each input's class, summed over the batch.

    Its gradient is that of the cross-entropy up to a positive factor, and does not vanish for a confident model.
    """
    n_classes = logits.shape[1]
    if classes.min() < 0 or classes.max() >= n_classes:
        raise ValueError(f"Labels must be places from 0 to {n_classes - 1} among the model's outputs.")
    class_logits = logits.gather(1, classes[:, None])
    other_logits = logits.scatter(1, classes[:, None], -np.inf)
    return other_logits.logsumexp(1).sum() - class_logits.sum()
