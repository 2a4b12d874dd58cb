"""On a wide table each mask gets only a few background rows. The noise from that must not hide the model."""

import numpy as np
import pytest
from scipy import sparse

import interplay as ip
from interplay.methods.concise.short.faint import split_players
from interplay.methods.sampling.balance import mean_error
from interplay.methods.sampling.least_squares import conjugate_gradients
from interplay.methods.shapley.covariance import lower_times, to_inverse_cholesky

N_COLUMNS = 200


@pytest.fixture(scope="module")
def rows():
    return np.random.default_rng(0).normal(size=(100, N_COLUMNS))


@pytest.fixture(scope="module")
def weights():
    return np.random.default_rng(1).normal(size=N_COLUMNS) / np.sqrt(N_COLUMNS)


def error_of_totals(result, truth):
    return np.linalg.norm(result.player_totals() - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_dense_sum_has_its_true_totals(rows, weights, container):
    result = ip.explain(ip.tabular(lambda x: x @ weights, container(rows[:1]), container(rows)))
    assert error_of_totals(result, weights * (rows[0] - rows.mean(0))) < 0.02
    assert result.fidelity > 0.999


def test_columns_that_count_by_their_size_have_their_true_totals(rows, weights):
    def parts(x):
        return np.where(np.arange(N_COLUMNS) < 5, np.abs(x), 0.2 * weights * x)

    result = ip.explain(ip.tabular(lambda x: parts(x).sum(1), rows[0], rows))
    assert error_of_totals(result, parts(rows[0]) - parts(rows).mean(0)) < 0.03


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_scores_may_be_beyond_single_precision(rows, weights, scale):
    result = ip.explain(ip.tabular(lambda x: scale * (x @ weights), rows[0], rows), reruns=0)
    assert error_of_totals(result, scale * weights * (rows[0] - rows.mean(0))) < 0.02


@pytest.mark.parametrize("method", [ip.Concise(), ip.Shapley()])
def test_constant_and_unread_columns_have_no_effect_beside_rare_flags(rows, weights, method):
    rows = rows.copy()
    rows[:, :100] = np.random.default_rng(2).random((len(rows), 100)) < 0.02
    rows[:, 100:120] = 1
    is_read = np.arange(N_COLUMNS) < 180
    result = ip.explain(ip.tabular(lambda x: np.tanh(x @ (weights * is_read)), rows[0], rows), method, reruns=0)
    totals = result.player_totals()
    assert not totals[100:120].any()
    assert not totals[~is_read].any()
    assert totals[120:180].all()


def test_intervals_cover_the_whole_background_among_many_matched_features():
    background = np.random.default_rng(0).normal(size=(2000, 300))
    masker = ip.tabular(lambda x: x[:, 0], background[0], background)._evaluator.masker

    def estimates(x):
        a, b, c = x[:, :30].T.reshape(3, 10, -1)
        return np.vstack([a + 0.3 * b * c, (a > 1) * (1.0 + (b > 0)), np.maximum(a, b)])

    is_covered = []
    for seed in range(12):
        samples = masker.draw_for_game(np.random.default_rng(seed))
        error = mean_error(estimates(samples), masker.balance(samples))
        misses = estimates(samples).mean(1) - estimates(background).mean(1)
        is_covered.append(np.abs(misses) <= np.abs(error.shifts) + 2 * np.sqrt(error.variances))
    assert np.mean(is_covered) > 0.93


def paired_masks(rng, n_pairs):
    first = rng.random((n_pairs, N_COLUMNS)) < rng.random((n_pairs, 1))
    return np.stack([first, ~first], axis=1).reshape(-1, N_COLUMNS)


def test_faint_weights_are_shrunk_as_far_as_they_are_noise():
    rng = np.random.default_rng(0)
    masks = paired_masks(rng, 3000)
    truth = np.append(np.full(10, 5.0), 0.05 * rng.normal(size=N_COLUMNS - 10))
    noise = 1.2 * rng.normal(size=len(masks))
    split = split_players(masks, masks @ truth + noise, n_strongest=10)
    assert split.strongest.tolist() == list(range(10))
    unshrunk = np.linalg.lstsq(masks, masks @ truth + noise)[0]
    assert np.linalg.norm((split.faint_weights - truth)[10:]) < 0.9 * np.linalg.norm((unshrunk - truth)[10:])
    # A sum has not seen its own mask's noise, though the weights have.
    assert abs(np.corrcoef(split.faint_sums, noise)[0, 1]) < 0.5 * np.corrcoef(masks @ split.faint_weights, noise)[0, 1]


def test_faint_weights_that_are_only_noise_are_nearly_always_dropped():
    rng = np.random.default_rng(0)
    masks = paired_masks(rng, 1000)
    splits = [split_players(masks, 5.0 * masks[:, :10].sum(1) + rng.normal(size=2000), 10) for _ in range(20)]
    assert sum(split.faint_weights is not None for split in splits) <= 2


def test_conjugate_gradients_reach_least_squares():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 8))
    targets = rng.normal(size=60)
    found, residuals = conjugate_gradients(features.dot, features.T.dot, targets, max_steps=8, min_gain=0)
    np.testing.assert_allclose(found, np.linalg.lstsq(features, targets)[0], atol=1e-10)
    np.testing.assert_allclose(residuals, targets - features @ found, atol=1e-10)


@pytest.mark.parametrize("n_rows", [70, 1030])
def test_small_and_large_matrices_are_factorised_alike(n_rows):
    matrix = np.cov(np.random.default_rng(0).normal(size=(n_rows, 2 * n_rows)))
    whitener = matrix.copy()
    to_inverse_cholesky(whitener)
    assert not np.triu(whitener, 1).any()
    whitened = lower_times(whitener.astype(np.float32), matrix.astype(np.float32)) @ whitener.T
    np.testing.assert_allclose(whitened, np.eye(n_rows), atol=1e-4)


def test_a_small_budget_gives_totals_about_as_good_as_shapley_does():
    weights = np.random.default_rng(0).laplace(size=100)
    truth = weights + np.where(np.arange(100) < 2, 1.5, 0)

    def error(method):
        game = ip.Game(lambda masks: masks @ weights + 3 * masks[:, :2].all(1), 100)
        return error_of_totals(ip.explain(game, method), truth)

    assert error(ip.Concise(budget=440)) < error(ip.Shapley(budget=440)) + 0.02
