"""The compiled iteration against its specification in plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from interplay.methods.certified.solver import Problem, reference
from interplay.methods.certified.solver.splitting import Pair, Splitting

# Random points have entries of about 1, so these bounds clip some slacks and leave others.
CASES = {
    "one table": (1, {}),
    "one table, noise": (1, {"noise_bound": 0.4}),
    "one table, both bounds": (1, {"split_bound": 0.3, "noise_bound": 0.4}),
    "no bounds": (3, {"rest": 0.1}),
    "split bound": (2, {"rest": 0.0, "split_bound": 0.3}),
    "noise bound": (3, {"rest": 0.5, "noise_bound": 0.4}),
    "both bounds": (4, {"rest": 0.1, "split_bound": 0.3, "noise_bound": 0.4}),
    "top 2, no bounds": (4, {"top": 2, "rest": 0.0}),
    "top 3, both bounds": (5, {"top": 3, "rest": 0.2, "split_bound": 0.3, "noise_bound": 0.4}),
    "top all": (2, {"top": 2, "rest": 0.1, "split_bound": 0.3, "noise_bound": 0.4}),
}
TOLERANCES = {np.float32: 1e-4, np.float64: 1e-9}
each_precision = pytest.mark.parametrize("dtype", TOLERANCES)


def assert_follows_the_reference(case, n_players, dtype):
    """Compare runs of up to six iterations, with different settings, from random anchors."""
    rng = np.random.default_rng(n_players)
    n_tables, options = CASES[case]
    tables = rng.normal(size=(n_tables, 1 << n_players))
    problem = Problem(tables - tables[:, :1], **options)
    splitting = Splitting(problem, dtype)
    tolerance = {"rtol": TOLERANCES[dtype], "atol": TOLERANCES[dtype]}

    for step, slack_weight, release, margin in (0.7, 1.5, 1, 0.0), (0.3, 0.6, 3, 0.1):
        weights = np.array([1, 1, slack_weight, slack_weight])[: problem.point_shape[0], None, None]
        tightened = replace(
            problem, split_bound=(1 - margin) * problem.split_bound, noise_bound=(1 - margin) * problem.noise_bound
        )
        # As in a solve, the point meets the linear constraints and the subgradient is normal to them.
        anchor = rng.normal(size=problem.point_shape) * weights
        projected = reference.project(problem, anchor, slack_weight)
        first = Pair(projected / weights, (anchor - projected) * weights / step)
        splitting.set_slack_weight(slack_weight, first.point[:2])

        iterates = [anchor]
        for k in range(1, 6):
            iterates.append(reference.iterate(tightened, iterates[-1], anchor, k, step, slack_weight, release))

        for count in 1, 3, 6:
            (point, subgradient), estimate = splitting.run(first, count, step, release, margin)
            z = iterates[count - 1]
            prox = reference.prox(tightened, z, step, slack_weight)
            reflected = 2 * prox - z
            projected = reference.project(problem, reflected, slack_weight)
            np.testing.assert_allclose(point, projected / weights, **tolerance)
            np.testing.assert_allclose(subgradient, (projected - reflected) * weights / step, **tolerance)
            np.testing.assert_allclose(estimate, problem.objective(prox[:2]), **tolerance)


@each_precision
@pytest.mark.parametrize("n_players", [5, 6])
@pytest.mark.parametrize("case", CASES)
def test_the_compiled_iteration_follows_the_reference(case, n_players, dtype):
    assert_follows_the_reference(case, n_players, dtype)


@each_precision
@pytest.mark.parametrize("case", ["one table", "top all"])
def test_it_does_when_the_blocks_of_one_size_fill_several_vectors(case, dtype):
    assert_follows_the_reference(case, 8, dtype)


def test_it_does_when_a_run_takes_several_calls_as_in_large_games(monkeypatch):
    monkeypatch.setattr("interplay.methods.certified.solver.splitting._MAX_VALUES_PER_CALL", 1500)
    assert_follows_the_reference("both bounds", 6, np.float64)


def test_the_reference_prox_shrinks_by_rank_and_pools_ties():
    # Less the weights, the sorted magnitudes are 4, 4.3, 1.8 and −0.1. The first two are out of order, and are pooled.
    prox = reference.sorted_l1_prox(np.array([2.0, -5.0, 0.1, 4.5]), np.array([1.0, 0.2, 0.2, 0.2]))
    np.testing.assert_allclose(prox, [1.8, -4.15, 0.0, 4.15])
