"""The subset transforms against their definitions, and the encodings of subsets."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from interplay.core import subsets
from tests.support import seeds


@given(st.integers(1, 7), seeds)
def test_transforms_follow_their_definitions(n, seed):
    table = np.random.default_rng(seed).normal(size=1 << n)
    codes = np.arange(1 << n)
    # In each of these matrices, the row is a set S and the column a set T.
    contains = (codes[:, None] & codes) == codes
    meets = (codes[:, None] & codes) > 0
    size_differences = subsets.orders(n)[:, None] - subsets.orders(n)
    signs = np.where(contains, (-1.0) ** size_differences, 0)
    of_complements = table[codes ^ codes[-1]]

    np.testing.assert_allclose(subsets.subset_sums(table), contains @ table, atol=1e-12)
    np.testing.assert_allclose(subsets.superset_sums(table), contains.T @ table, atol=1e-12)
    np.testing.assert_allclose(subsets.meeting_sums(table), meets @ table, atol=1e-12)
    np.testing.assert_allclose(subsets.and_effects(table)[1:], (signs @ table)[1:], atol=1e-12)
    np.testing.assert_allclose(subsets.or_effects(table)[1:], -(signs @ of_complements)[1:], atol=1e-12)


def test_player_i_is_bit_i():
    assert subsets.to_masks(np.array([6]), 3).tolist() == [[False, True, True]]
    assert subsets.to_keys(subsets.all_masks(10)).tolist() == list(range(1024))
    assert subsets.to_members(np.array([6, 17]), 5) == ((1, 2), (0, 4))


def test_keys_tell_wide_masks_apart():
    each_mask_twice = np.eye(200, dtype=bool).repeat(2, axis=0)
    assert len(np.unique(subsets.to_keys(each_mask_twice))) == 200
