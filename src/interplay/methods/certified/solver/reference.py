"""One iteration of the solver in plain NumPy: the specification of `splitting`, `proximal` and `constraints`.

The solver never calls this module. The tests hold the compiled iteration to it, so a change to the algorithm starts
here. It builds dense matrices, and is practical up to about 8 players.

Every `z` has the shape of a point (see `problem`), with its slacks multiplied by `slack_weight`.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from interplay.core.subsets import Floats
from interplay.methods.certified.solver.problem import Problem


def iterate(
    problem: Problem, z: Floats, anchor: Floats, k: int, step: float, slack_weight: float, release: float
) -> Floats:
    """z_k from z = z_{k−1}, where z_0 is the anchor: a Peaceman–Rachford step, then Halpern's average."""
    reflected_once = 2 * prox(problem, z, step, slack_weight) - z
    reflected_twice = 2 * project(problem, reflected_once, slack_weight) - reflected_once
    anchor_weight = 1 / (1 + release * k)
    return anchor_weight * anchor + (1 - anchor_weight) * reflected_twice


def prox(problem: Problem, z: Floats, step: float, slack_weight: float) -> Floats:
    """The x that minimises step·objective(x) + ‖x − z‖²/2, among those whose slacks are within their bounds."""
    x = np.empty_like(z)
    weights = np.full(len(problem.tables), float(problem.rest))
    weights[: problem.top] = 1
    x[:2] = np.apply_along_axis(sorted_l1_prox, 1, z[:2], step * weights)

    if problem.has_slacks:
        p, q = z[2:]
        noise_bound = slack_weight * problem.noise_bound
        split_bound = slack_weight * problem.split_bound
        half_noise = np.clip(p + q, -noise_bound, noise_bound) / 2
        own_split = np.clip((p - q) / 2, -split_bound, split_bound)
        x[2] = half_noise + own_split
        x[3] = half_noise - own_split

    # The empty set's effects are free, and its slacks are 0.
    x[:2, :, 0] = z[:2, :, 0]
    x[2:, :, 0] = 0
    return x


def sorted_l1_prox(values: Floats, weights: Floats) -> Floats:
    """The prox of Σ weights[i] × (the i-th largest magnitude), for weights that decrease (Bogdan et al. 2015)."""
    largest_first = np.argsort(-np.abs(values))
    shrunken = np.abs(values)[largest_first] - weights
    fitted = isotonic_regression(shrunken, increasing=False).x
    magnitudes = np.empty_like(values)
    magnitudes[largest_first] = np.maximum(fitted, 0)
    return np.sign(values) * magnitudes


def project(problem: Problem, z: Floats, slack_weight: float) -> Floats:
    """The point nearest to z that meets the linear constraints."""
    matrix, target = linear_constraints(problem, slack_weight)
    residual = matrix @ z.ravel() - target
    correction = matrix.T @ np.linalg.solve(matrix @ matrix.T, residual)
    return z - correction.reshape(z.shape)


def linear_constraints(problem: Problem, slack_weight: float) -> tuple[Floats, Floats]:
    """The constraints as matrix @ z.ravel() = target, with independent rows."""
    n_tables, n_subsets = problem.tables.shape
    # Rows are the sets S that are scored, and columns the sets T that have effects.
    s = np.arange(n_subsets)[:, None]
    t = np.arange(n_subsets)
    z_and = (s & t == t).astype(float)
    z_or = -(s & t == 0).astype(float)
    slack = (s == t) / slack_weight
    scores = problem.tables
    if not problem.has_slacks:
        return np.hstack([z_and, z_or]), scores[0]

    # Z_and ā + Z_or ō − p̄ − q̄ = v̄,  Z_and a′ − p′ = v′/2  and  Z_or o′ − q′ = v′/2, where a bar is the mean over
    # tables and a prime the deviation from it. The deviations sum to zero, so the last table's is left out.
    mean = np.full((1, n_tables), 1 / n_tables)
    deviation = (np.eye(n_tables) - mean)[:-1]
    zero = np.zeros_like(slack)
    matrix = np.block(
        [
            [np.kron(mean, block) for block in (z_and, z_or, -slack, -slack)],
            [np.kron(deviation, block) for block in (z_and, zero, -slack, zero)],
            [np.kron(deviation, block) for block in (zero, z_or, zero, -slack)],
        ]
    )
    target = np.vstack([mean @ scores, deviation @ scores / 2, deviation @ scores / 2])
    return matrix, target.ravel()
