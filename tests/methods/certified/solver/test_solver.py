"""The solver's certificates against independent optima, and its memory."""

import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import interplay as ip
from interplay._utils.numba import aligned_zeros
from interplay.core.subsets import all_masks, and_effects, meeting_sums, or_effects, subset_sums
from interplay.methods.certified.solver import Problem, schur, solve
from interplay.methods.certified.solver.constraints import Constraints, reflect
from tests.support import network_tables, seeds, shared, shared_module, table_game


def dense_optimum(problem):
    """The definition as a dense program. The sum of the r largest of x is the least r·t + Σ max(x − t, 0)."""
    n_tables, n_subsets = problem.tables.shape
    n_sets = n_subsets - 1
    n_effects = 2 * n_tables * n_sets
    unit_tables = np.eye(n_subsets)[1:]
    transforms = [effects(unit_tables)[:, 1:].T for effects in (and_effects, or_effects)]

    # The effects are free @ (the shared split, own splits, noises) + fixed.
    free_rows = []
    for sign, transform in zip((1, -1), transforms, strict=True):
        shared_split = np.tile(transform, (n_tables, 1))
        per_table = np.kron(np.eye(n_tables), transform)
        free_rows.append([sign * shared_split, sign * per_table, -per_table / 2])
    free = np.block(free_rows)
    fixed = np.concatenate([(problem.tables[:, 1:] @ transform.T / 2).ravel() for transform in transforms])

    # The other variables are the effects' magnitudes, their excesses over the levels t, and the levels.
    identity = np.eye(n_effects)
    levels = np.kron(np.eye(2), np.tile(np.eye(n_sets), (n_tables, 1)))
    inequalities = np.block(
        [
            [free, -identity, 0 * identity, 0 * levels],
            [-free, -identity, 0 * identity, 0 * levels],
            [0 * free, identity, -identity, -levels],
        ]
    )
    limits = np.concatenate([-fixed, fixed, 0 * fixed])
    extra_weight = 1 - problem.rest
    cost = np.repeat(
        [0, problem.rest, extra_weight, extra_weight * problem.top], [free.shape[1], n_effects, n_effects, 2 * n_sets]
    )
    bounds = [(None, None)] * n_sets
    for bound in problem.split_bound, problem.noise_bound:
        bounds += [(-bound, bound)] * (n_tables * n_sets)
    bounds += [(0, None)] * (2 * n_effects + 2 * n_sets)
    return linprog(cost, inequalities, limits, bounds=bounds).fun


@given(seeds, st.integers(1, 5), st.integers(1, 5), st.sampled_from([0, 0.1, 0.5, 1]), st.data())
def test_bounds_enclose_the_optimum_for_every_option(seed, n, count, rest, data):
    tables = network_tables(seed, n, count - 1)
    bounds = [data.draw(st.sampled_from([0, 0.01, 0.2])) for _ in range(2)]
    problem = Problem(tables - tables[:, :1], data.draw(st.integers(1, count)), rest, *bounds)
    gap = data.draw(st.sampled_from([1e-3, 1e-6]))
    solution = solve(problem, gap, 200_000)
    optimum = dense_optimum(problem)
    assert solution.converged
    assert solution.lower_bound - 1e-7 <= optimum <= solution.objective + 1e-7
    assert solution.objective - solution.lower_bound <= gap * solution.objective + 1e-9
    assert_feasible(problem, solution.effects)


def assert_feasible(problem, effects):
    and_scores, or_scores = subset_sums(effects[0]), meeting_sums(effects[1])
    assert not effects[..., 0].any()
    assert np.abs(and_scores + or_scores - problem.tables).max() <= problem.noise_bound + 1e-9
    assert np.ptp((and_scores - or_scores) / 2, axis=0).max() <= 2 * problem.split_bound + 1e-9


@pytest.mark.parametrize("limit", [1, 2, 3, 10, 25, 26, 27, 150])
def test_bounds_enclose_the_optimum_when_the_iterations_run_out(limit):
    tables = network_tables(0, 4)
    problem = Problem(tables - tables[:, :1], top=1, rest=0.1, split_bound=0.01, noise_bound=0.02)
    solution = solve(problem, 1e-9, limit)
    assert (solution.iterations, solution.converged) == (limit, False)
    assert solution.lower_bound <= dense_optimum(problem) <= solution.objective
    assert_feasible(problem, solution.effects)


def test_many_players_need_few_iterations():
    """The rounds' step gets tiny here, and a multiple of it is too short to polish the lower bound."""
    rng = np.random.default_rng(1)
    table = np.tanh(all_masks(15) @ rng.normal(0, 0.4, (15, 8)) + 0.3) @ rng.normal(size=8)
    assert solve(Problem(table[None] - table[0]), 1e-3, 100_000).iterations < 400


@pytest.mark.parametrize("share", [0.5, 0.99, 1.0])
def test_it_converges_when_the_noise_covers_nearly_all_scores(share):
    tables = network_tables(1, 5)
    tables -= tables[:, :1]
    problem = Problem(tables, top=1, rest=0.1, split_bound=0.01, noise_bound=share * np.abs(tables).max())
    solution = solve(problem, 1e-3, 100_000)
    assert solution.converged
    assert solution.lower_bound - 1e-7 <= dense_optimum(problem) <= solution.objective + 1e-7


@pytest.mark.parametrize("n", [3, 4, 6, 7])
def test_certificates_enclose_the_reference_oracle(n):
    oracle = shared_module("solver/oracle.py")
    tables = network_tables(n, n)
    for method, optimum in (
        (ip.OnManifold(), oracle.optimum(tables)),
        (ip.Sparsest(), oracle.optimum(tables[:1], tau=0)),
    ):
        certificate = ip.explain(table_game(tables), method, reruns=0).certificate
        assert certificate.converged
        assert certificate.lower_bound - 1e-7 <= optimum <= certificate.objective + 1e-7


@pytest.mark.parametrize("name", ["sentence_a", "sentence_b", "sentence_c", "tv_a", "tv_b", "census_a", "census_b"])
def test_certificates_agree_with_known_optima(name):
    optima = json.loads(shared("games/optima.json").read_text())[name]
    game = table_game(np.load(shared(f"games/perturbed/{name}.npy")))
    for key, method in ("on_manifold", ip.OnManifold()), ("sparsest", ip.Sparsest()):
        certificate = ip.explain(game, method, reruns=0).certificate
        low, high = optima[key]
        assert certificate.gap <= 1e-3
        assert certificate.lower_bound <= high
        assert low <= certificate.objective


@pytest.mark.parametrize("n", [5, 6, 9])
def test_the_schur_transform_is_orthogonal(n):
    plan = schur.make_plan(n)
    tables = np.random.default_rng(n).normal(size=(3, 1 << n))
    transformed = aligned_zeros((3, plan.padded_size), float)
    scratch = aligned_zeros((2, plan.padded_size), float)

    schur.transform(tables, transformed, scratch, plan, False)
    runs = [
        start + row * stride + np.arange(count) for size, count, start, stride in plan.blocks for row in range(size)
    ]
    coefficients = transformed[:, np.concatenate(runs)]
    np.testing.assert_allclose(coefficients @ coefficients.T, tables @ tables.T)

    restored = np.zeros_like(tables)
    schur.transform(restored, transformed, scratch, plan, True)
    np.testing.assert_allclose(restored, tables, atol=1e-12)


@pytest.mark.parametrize("n", [7, 9, 10, 13])
def test_the_reflection_is_orthogonal_and_leads_to_the_constraints(n):
    start = np.random.default_rng(n).normal(size=(4 * 3, 1 << n))
    reflected = start.copy()
    reflect(reflected, Constraints(n, True, np.float64).reflection(slack_weight=2.0))
    assert np.linalg.norm(reflected) == pytest.approx(np.linalg.norm(start))

    a, o, p, q = (start + reflected).reshape(4, 3, -1) / 2
    shared_split = subset_sums(a) - p / 2
    np.testing.assert_allclose(shared_split - shared_split[0], 0, atol=1e-8)
    np.testing.assert_allclose(-subset_sums(o)[:, ::-1] - q / 2, -shared_split, atol=1e-8)


@pytest.mark.parametrize("copies", [0, 3])
def test_memory_stays_within_40_times_the_tables(copies):
    tables = network_tables(0, 12, copies)
    bound = 0.02 if copies else 0.0
    problem = Problem(tables - tables[:, :1], top=1, rest=0.1, split_bound=bound, noise_bound=bound)
    solve(problem, 0.1, 30)
    tracemalloc.start()
    solve(problem, 1e-3, 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 40 * tables.nbytes
