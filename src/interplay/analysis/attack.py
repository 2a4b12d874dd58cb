"""Projected gradient descent, to probe one's own PyTorch classifier."""

from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_float,
    check_int,
    import_extra,
)
from interplay.backends.torch import evaluating, is_torch, placement


def pgd(
    model: Any,
    inputs: Any,
    labels: Any,
    *,
    budget: float = 0.1,
    steps: int = 20,
    step_size: float = 0.01,
    bounds: tuple[float, float] | None = None,
) -> Any:
    """A batch of inputs changed by at most `budget` in each value (ℓ∞) to raise the loss on their `labels`.

    The model returns logits, and labels are places among them. The result is a tensor for a tensor, and else an
    array. The model's mode and gradients are left as they were.
    """
    torch = import_extra("torch", "torch")
    if not is_torch(model):
        raise TypeError("pgd needs a PyTorch module, for its gradients. Any other adversarial input can go to compare.")
    budget, step_size = check_float("budget", budget, 0), check_float("step_size", step_size, 0)
    clean = (inputs.detach() if is_torch(inputs, "Tensor") else torch.tensor(np.asarray(inputs))).to(**placement(model))
    labels = torch.as_tensor(labels if is_torch(labels, "Tensor") else np.array(labels), device=clean.device).long()
    if labels.shape != clean.shape[:1]:
        raise ValueError(
            f"pgd takes a batch and a label for each input, not shapes {tuple(clean.shape)} and {tuple(labels.shape)}."
        )
    attacked = clean.clone()
    with evaluating(model, gradients=True):
        for _ in range(check_int("steps", steps, 1)):
            outputs = model(attacked.requires_grad_())
            logits = getattr(outputs, "logits", outputs).reshape(len(clean), -1)
            logits = torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits
            if not 0 <= labels.min() <= labels.max() < logits.shape[1]:
                raise ValueError(f"Labels must be places from 0 to {logits.shape[1] - 1} among the model's outputs.")
            # The log-odds has the gradient of the cross-entropy up to a positive factor, and does not saturate.
            own = labels[:, None]
            loss = logits.scatter(1, own, -torch.inf).logsumexp(1).sum() - logits.gather(1, own).sum()
            stepped = attacked.detach() + step_size * torch.autograd.grad(loss, attacked)[0].sign()
            attacked = stepped.clamp(clean - budget, clean + budget)
            attacked = attacked if bounds is None else attacked.clamp(*bounds)
    return attacked if is_torch(inputs, "Tensor") else attacked.cpu().double().numpy()
