"""The short fit's compiled loops, against plain NumPy and SciPy."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import nnls

from interplay.methods.concise.short.compiled.active_set import lasso_minimum, nonnegative_minimum
from interplay.methods.concise.short.compiled.bit_sums import PackedMasks
from interplay.methods.concise.short.compiled.stepwise import stepwise
from interplay.methods.concise.terms import Term

_TERMS = [Term(is_or, members) for k in (1, 2, 4) for members in combinations(range(5), k) for is_or in (False, True)]


def _is_on(masks, term):
    return (np.any if term.is_or else np.all)(masks[:, list(term.members)], axis=1)


@pytest.mark.parametrize(("n_masks", "n_weights"), [(2, 1), (64, 1), (65, 3), (1000, 7), (300, 300)])
def test_sums_over_bits_are_those_over_masks(n_masks, n_weights):
    rng = np.random.default_rng(n_masks)
    masks = rng.random((n_masks, 5)) < 0.5
    weights = rng.choice(rng.random(n_weights), n_masks)
    values = rng.normal(size=(3, n_masks))
    packed = PackedMasks(masks, weights)

    terms = [Term(False, ()), *_TERMS]
    indicators = np.array([_is_on(masks, term) for term in terms])
    assert np.array_equal(packed.indicators(terms), indicators)
    rows = np.vstack([indicators, values])
    assert packed.gram(terms, values) == pytest.approx(rows * weights @ rows.T, abs=1e-10)

    sums = packed.child_sums(_TERMS, packed.weighted(values[0], np.float32))
    for (is_or, members), row in zip(_TERMS, sums, strict=True):
        for player, found in enumerate(row):
            is_counted = _is_on(masks, Term(is_or, (*members, player))) != is_or
            expected = np.nan if player in members else (weights * values[0])[is_counted].sum()
            assert found == pytest.approx(expected, abs=1e-4, nan_ok=True)


def _regression(seed, n_columns):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(60, n_columns)) + rng.normal(size=(60, 1))
    return columns, columns @ rng.normal(size=n_columns) + rng.normal(size=60)


@pytest.mark.parametrize("n_entering", [1, 4, 30])
@pytest.mark.parametrize("seed", range(5))
def test_the_active_set_reaches_the_minimum(seed, n_entering):
    columns, targets = _regression(seed, 30)
    gram = columns.T @ columns
    moments = targets @ columns
    assert nonnegative_minimum(gram, moments, n_entering) == pytest.approx(nnls(columns, targets)[0], abs=1e-8)

    l1 = np.linspace(5, 40, 30)
    solution = lasso_minimum(gram, moments, l1, n_entering)
    slopes = moments - gram @ solution
    is_active = solution != 0
    assert 0 < is_active.sum() < 30
    assert slopes[is_active] == pytest.approx((l1 * np.sign(solution))[is_active])
    assert (np.abs(slopes) <= l1)[~is_active].all()


@pytest.mark.parametrize("n_chosen", [0, 3, 8])
@pytest.mark.parametrize("seed", range(3))
def test_no_single_step_improves_a_stepwise_choice(seed, n_chosen):
    columns, targets = _regression(seed, 12)
    both = np.column_stack([columns, targets])
    prices = np.linspace(0.01, 0.2, 12)
    limits = {"max_rows": 4, "floor": 0.0, "min_variance": 1e-9, "jitter": 1e-12}
    chosen, misfit = stepwise(both.T @ both, prices, np.ones(12, bool), n_chosen=n_chosen, **limits)

    def misfit_of(indices):
        return np.sum((targets - columns[:, indices] @ np.linalg.lstsq(columns[:, indices], targets)[0]) ** 2)

    assert len(chosen) <= 4
    assert misfit == pytest.approx(misfit_of(chosen))
    for leaving in [*chosen, None]:
        for entering in [*range(12), None]:
            other = list({*chosen, entering} - {leaving, None})
            if len(other) <= 4:
                assert np.log(misfit_of(other) / misfit) + prices[other].sum() - prices[chosen].sum() > -2e-4
