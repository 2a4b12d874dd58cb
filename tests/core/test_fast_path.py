import numpy as np
import pytest

from interplay.core.fast_path import FastPathCheck

TRUTH = np.linspace(0, 1, 1000)[:, None]


def test_a_suspect_is_checked_in_any_case():
    wrong = TRUTH.copy()
    wrong[777] += 0.1
    check = FastPathCheck()
    np.testing.assert_array_equal(check.run(1000, lambda: wrong, TRUTH.__getitem__, suspects=[777]), TRUTH)
    assert check.has_fallen_back


@pytest.mark.parametrize("fast", [lambda: 1 / 0, lambda: np.where(TRUTH == 1, np.nan, TRUTH)])
def test_a_fast_route_that_fails_gives_way(fast):
    check = FastPathCheck()
    np.testing.assert_array_equal(check.run(1000, fast, TRUTH.__getitem__), TRUTH)
    assert check.has_fallen_back


def test_cheap_rows_earn_fewer_checks():
    def n_checked(cost):
        checked = []
        check = FastPathCheck()
        check.run(1000, lambda: TRUTH, lambda rows: checked.extend(rows) or TRUTH[rows], cost=cost)
        assert not check.has_fallen_back
        return len(checked)

    assert (n_checked(1), n_checked(0.1)) == (19, 5)
