import numpy as np
import pytest

from interplay.core.referee import Referee

TRUTH = np.linspace(0, 1, 1000)[:, None]


def test_a_suspect_is_checked_in_any_case():
    wrong = TRUTH.copy()
    wrong[777] += 0.1
    referee = Referee()
    np.testing.assert_array_equal(referee.run(1000, lambda: wrong, TRUTH.__getitem__, suspects=[777]), TRUTH)
    assert referee.has_given_way


@pytest.mark.parametrize("fast", [lambda: 1 / 0, lambda: np.where(TRUTH == 1, np.nan, TRUTH)])
def test_a_fast_route_that_fails_gives_way(fast):
    referee = Referee()
    np.testing.assert_array_equal(referee.run(1000, fast, TRUTH.__getitem__), TRUTH)
    assert referee.has_given_way


def test_cheap_rows_earn_fewer_checks():
    def n_checked(cost):
        checked = []
        referee = Referee()
        referee.run(1000, lambda: TRUTH, lambda rows: checked.extend(rows) or TRUTH[rows], cost=cost)
        assert not referee.has_given_way
        return len(checked)

    assert (n_checked(1), n_checked(0.1)) == (19, 5)
