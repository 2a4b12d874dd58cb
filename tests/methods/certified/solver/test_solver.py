import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import interplay as ip
from interplay._utils.numba import aligned_zeros
from interplay.core.subsets import and_effects, meeting_sums, or_effects, subset_sums
from interplay.methods.certified.solver import Problem, schur, solve
from tests.support import network_tables, seeds, shared, shared_module, table_game


def dense_optimum(problem):
    """The definition as a dense program. The sum of the r largest of x is the least r·t + Σ max(x − t, 0)."""
    count, size = problem.tables.shape
    sets, identity = size - 1, np.eye(size)[1:]
    transforms = [effects(identity)[:, 1:].T for effects in (and_effects, or_effects)]
    each, entries = np.eye(count), 2 * count * sets
    # Variables: the shared split, own splits, noises, sizes, excesses over the levels, the levels.
    free = np.vstack(
        [
            np.hstack([sign * np.tile(t, (count, 1)), sign * np.kron(each, t), -np.kron(each, t) / 2])
            for sign, t in zip((1, -1), transforms, strict=True)
        ]
    )
    fixed = np.concatenate([(problem.tables[:, 1:] @ t.T / 2).ravel() for t in transforms])
    one, levels = np.eye(entries), np.kron(np.eye(2), np.tile(np.eye(sets), (count, 1)))
    rows = np.block(
        [[free, -one, 0 * one, 0 * levels], [-free, -one, 0 * one, 0 * levels], [0 * free, one, -one, -levels]]
    )
    heavy = 1 - problem.rest
    cost = np.repeat([0, problem.rest, heavy, heavy * problem.top], [free.shape[1], entries, entries, 2 * sets])
    bounds = [(None, None)] * sets
    for bound in problem.split_bound, problem.noise_bound:
        bounds += [(-bound, bound)] * (count * sets)
    bounds += [(0, None)] * (2 * entries + 2 * sets)
    return linprog(cost, rows, np.concatenate([-fixed, fixed, 0 * fixed]), bounds=bounds).fun


@given(seeds, st.integers(1, 5), st.integers(1, 5), st.sampled_from([0, 0.1, 0.5, 1]), st.data())
def test_bounds_enclose_the_optimum_for_every_option(seed, n, count, rest, data):
    tables = network_tables(seed, n, count - 1)
    bounds = [data.draw(st.sampled_from([0, 0.01, 0.2])) for _ in range(2)]
    problem = Problem(tables - tables[:, :1], data.draw(st.integers(1, count)), rest, *bounds)
    gap = data.draw(st.sampled_from([1e-3, 1e-6]))
    solution, optimum = solve(problem, gap, 200_000), dense_optimum(problem)
    assert solution.converged
    assert solution.lower_bound - 1e-7 <= optimum <= solution.objective + 1e-7
    assert solution.objective - solution.lower_bound <= gap * solution.objective + 1e-9
    implied = subset_sums(solution.effects[0]) + meeting_sums(solution.effects[1])
    assert np.abs(implied - problem.tables).max() <= problem.noise_bound + 1e-9


@pytest.mark.parametrize("n", [3, 4, 6, 7])
def test_certificates_enclose_the_reference_oracle(n):
    oracle, tables = shared_module("solver/oracle.py"), network_tables(n, n)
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
        certificate, (low, high) = ip.explain(game, method, reruns=0).certificate, optima[key]
        assert certificate.gap <= 1e-3
        assert certificate.lower_bound <= high
        assert low <= certificate.objective


@pytest.mark.parametrize("n", [5, 6, 9])
def test_the_schur_transform_is_orthogonal(n):
    plan, tables = schur.plan(n), np.random.default_rng(n).normal(size=(3, 1 << n))
    out, scratch, back = (
        aligned_zeros((3, plan.room), float),
        aligned_zeros((2, plan.room), float),
        np.zeros_like(tables),
    )
    schur.transform(tables, out, scratch, plan[:3], (0,), False)
    used = np.concatenate(
        [start + m * stride + np.arange(count) for d, count, start, stride in plan.blocks for m in range(d)]
    )
    np.testing.assert_allclose(out[:, used] @ out[:, used].T, tables @ tables.T)
    schur.transform(back, out, scratch, plan[:3], (0,), True)
    np.testing.assert_allclose(back, tables, atol=1e-12)


@pytest.mark.parametrize("copies", [0, 3])
def test_memory_stays_within_40_times_the_tables(copies):
    tables = network_tables(0, 12, copies)
    problem = Problem(tables - tables[:, :1], 1, 0.1, 0.02 * bool(copies), 0.02 * bool(copies))
    solve(problem, 0.1, 30)
    tracemalloc.start()
    solve(problem, 1e-3, 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 40 * tables.nbytes
