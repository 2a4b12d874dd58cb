"""The on-manifold paper's own way to minimise its Eq. 6: gradient descent, with clamping after each step.

The paper gives the objective and the clamping, and names no optimiser. The rest follows its group's public solvers:
float32, dense matrices, momentum, and a fixed number of steps with no stopping test.
"""

from typing import NamedTuple

import numpy as np
import torch

MOMENTUM = 0.9
RATE_DECAY = 0.1  # The learning rate falls geometrically to this share of its first value.


class Effects(NamedTuple):
    """The best step of a descent. The effects are laid out as the tables were, with 0 for the empty set."""

    and_effects: np.ndarray
    or_effects: np.ndarray
    objective: np.ndarray  # one number for each game


def descend(
    tables: np.ndarray,
    steps: int = 20_000,
    *,
    rate: float = 1e-4,
    rest: float = 0.1,
    tau: float = 0.02,
    start: np.ndarray | None = None,
    dense: bool = True,
) -> Effects:
    """Split an input's table and those of its noisy copies into AND and OR effects, by gradient descent.

    Args:
        tables: Scores of shape (tables, 2**n), in which player i is bit i of the index. Leading axes hold further
            games, which are solved side by side and do not affect each other.
        steps: The number of updates. With 0, the effects are those of the start.
        rate: The first learning rate.
        rest: The weight of all but the largest effect of each set and kind, the paper's λ.
        tau: The bound on each table's own split and on its noise, as a share of the mean |v(N) − v(∅)|.
        start: The first shared split γ̄, of shape (2**n,) after any leading axes. By default it is 0, which gives half
            of each score to AND and half to OR.
        dense: Multiply by whole 2**n × 2**n matrices, as published. False gives the same steps up to rounding, far
            sooner, from the matrices' Kronecker factors.

    Returns:
        The effects at the step with the lowest objective, and that objective.

    Example:
        >>> scores = np.array([0.0, 0.0, 0.0, 3.0])  # 3·(0 AND 1)
        >>> found = descend(np.array([scores, scores]), steps=1000, rate=1e-3, tau=0)
        >>> print(round(float(found.and_effects[0, 3]), 1), round(float(found.objective), 1))
        3.0 3.3
    """
    tables = np.asarray(tables, float)
    n_players = tables.shape[-1].bit_length() - 1
    if tables.ndim < 2 or tables.shape[-1] != 2**n_players:
        raise ValueError(f"tables must have the shape (..., tables, 2**n), not {tables.shape}.")
    scores = torch.tensor(tables - tables[..., :1], dtype=torch.float32)
    bound = tau * scores[..., -1:].abs().mean(dim=-2, keepdim=True)
    to_and, to_or = _transforms(n_players, dense)

    shared_split = torch.zeros_like(scores[..., :1, :])
    if start is not None:
        shared_split[..., 0, 1:] = torch.tensor(start[..., 1:])
    own_split = torch.zeros_like(scores)
    noise = torch.zeros_like(scores)
    parameters = [shared_split, own_split, noise]
    velocities = [torch.zeros_like(parameter) for parameter in parameters]

    lowest = torch.full(scores.shape[:-2], torch.inf)
    best = torch.zeros(2, *scores.shape)
    for step_rate in np.geomspace(rate, RATE_DECAY * rate, steps + 1).tolist():
        half = (scores - noise) / 2
        split = shared_split + own_split
        effects = torch.stack([to_and.forward(half + split), to_or.forward(half - split)])
        effects[..., 0] = 0  # The empty set has no effect.
        objective, slopes = _objective_and_slopes(effects, rest)
        is_better = objective < lowest
        if is_better.any():
            lowest = torch.minimum(objective, lowest)
            best = torch.where(is_better[..., None, None], effects, best)

        and_gradient = to_and.backward(slopes[0])
        or_gradient = to_or.backward(slopes[1])
        split_gradient = and_gradient - or_gradient
        noise_gradient = (and_gradient + or_gradient) / -2
        gradients = [split_gradient.sum(dim=-2, keepdim=True), split_gradient, noise_gradient]
        for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            torch.add(gradient, velocity, alpha=MOMENTUM, out=velocity)
            parameter.sub_(velocity, alpha=step_rate)
            parameter[..., 0] = 0  # The empty set's score stays 0 in both halves.
        own_split.clamp_(-bound, bound)
        noise.clamp_(-bound, bound)
    return Effects(best[0].numpy(), best[1].numpy(), lowest.numpy())


def _objective_and_slopes(effects: torch.Tensor, rest: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Eq. 6 for each game, and its slope in each effect. `effects` has the axes (kind, ..., table, set)."""
    sizes = effects.abs()
    largest = sizes.amax(dim=-2, keepdim=True)
    is_largest = (sizes - largest).sign_().add_(1)
    # Tables that tie for the largest effect share its extra weight.
    extra_weight = (1 - rest) / is_largest.sum(dim=-2, keepdim=True)
    weights = is_largest.mul_(extra_weight).add_(rest)
    objective = sizes.mul_(weights).sum(dim=(-2, -1)).sum(dim=0)
    return objective, weights.mul_(effects.sign())


class _Transform(NamedTuple):
    """A linear map of tables: the Kronecker product of a matrix for an index's high bits and one for its low bits."""

    high: torch.Tensor
    low: torch.Tensor

    def forward(self, tables: torch.Tensor) -> torch.Tensor:
        if len(self.high) == 1:
            return tables @ self.low
        grids = tables.unflatten(-1, (len(self.high), len(self.low)))
        return (self.high.T @ (grids @ self.low)).flatten(-2)

    def backward(self, slopes: torch.Tensor) -> torch.Tensor:
        return _Transform(self.high.T, self.low.T).forward(slopes)


def _transforms(n_players: int, dense: bool) -> tuple[_Transform, _Transform]:
    """Eq. 1 and Eq. 2. The latter reads each set's complement, which reverses the indices, and changes the sign."""
    n_high_bits = 0 if dense else n_players // 2
    high = _signs(n_high_bits)
    low = _signs(n_players - n_high_bits)
    return _Transform(high, low), _Transform(high.flip(0), -low.flip(0))


def _signs(n_players: int) -> torch.Tensor:
    """The matrix of Eq. 1: at row T and column S it holds (−1)^(|S| − |T|) if T ⊆ S, and otherwise 0."""
    sets = np.arange(2**n_players, dtype=np.int32)
    parities = np.array([(-1) ** int(members).bit_count() for members in sets], np.float32)
    is_subset = (sets[:, None] & ~sets) == 0
    return torch.tensor(np.outer(parities, parities) * is_subset)
