"""Sums over lists of effects."""

import numpy as np

from interplay.core.subsets import and_effects, shapley_values
from interplay.results.terms import Terms


def test_the_shares_of_very_many_terms_are_the_shapley_values():
    table = np.random.default_rng(0).normal(size=2**17)
    terms = Terms.from_tables(np.array([and_effects(table), np.zeros(len(table))]))
    np.testing.assert_allclose(terms.shares(17), shapley_values(table), atol=1e-7)
