"""What counts as a change, in the printed churn and in a comparison."""

import numpy as np
import pytest
from msgspec.structs import replace

import interplay as ip
from interplay.analysis.salience import churn
from interplay.core.subsets import all_masks
from interplay.results.terms import Effects
from tests.support import planted_game, saturating_game

A, B, C, PAIR = ("and", (0,)), ("and", (1,)), ("and", (2,)), ("and", (0, 1))


def own(terms, others=None):
    e = ip.Explanation.from_terms(ip.Game(len, 3), terms, prediction=0, baseline=0)
    return replace(e, others=Effects(((1,),), (others,))) if others else e


@pytest.fixture(scope="module")
def curved():
    return ip.explain(saturating_game(6))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (own({A: 10, B: 5}), own({A: -10, B: -5}), 1),
        (own({A: 10, B: 5}), own({}), 1),
        (own({}), own({A: 10}), 1),
        (own({}), own({}), 0),
        (own({A: 10, B: 5}), own({A: 10, C: 5}), 2 / 3),
        (own({A: 10, B: 5}), own({A: 10, B: 0.5}), 1 / 2),
        (own({A: 10, B: 2.1, C: 1.9}), own({A: 10, B: 1.9, C: 2.1}), 0),
        (own({A: 10, B: 0.5}), own({A: 10, B: -0.5}), 0),
        (own({A: 10, B: 5}), own({A: 10}, others=4.9), 0),
        (own({A: 10}, others=4.9), own({A: 10, B: 5}), 0),
        (own({A: 10, B: 5}), own({A: 10}, others=-4.9), 1 / 2),
    ],
)
def test_churn_by_hand(before, after, expected):
    assert churn(before, after) == pytest.approx(expected)


def test_the_curve_counts_as_one_row(curved):
    assert churn(curved, curved) == 0
    assert churn(curved, replace(curved, curve=None)) == pytest.approx(1 / (len(curved.listed) + 1))


@pytest.mark.parametrize("method", [ip.Concise(), ip.Harsanyi()])
def test_the_ood_ratio_stays_in_stability(method):
    table = np.array([0, 1, 2, 7.0])
    found = ip.stability(ip.Game.from_table(table, [-table] * 3), method)
    assert (found.rerun.ood_ratio, found.explanation.churn) == (0, 1)
    assert ip.explain(ip.Game.from_table(table, [-table]), method).churn == 1


def test_a_method_may_still_return_terms_for_a_rerun():
    class Own(ip.Method):
        def run(self, game, context):
            return ip.Harsanyi().run(game, context)

        def rerun_terms(self, game, context):
            return self.run(game, context).listed

    game = ip.Game.from_table([0, 1, 2, 3], [[0, 1, -2, -1]] * 3)
    assert ip.explain(game, Own()).churn == ip.stability(game, Own()).explanation.churn == 0.5


def test_a_term_that_was_cut_has_not_changed(tmp_path):
    old = {PAIR: 1, ("and", (2, 3)): 2}
    before = ip.explain(planted_game(old, 6), ip.Concise(terms=2))
    after = ip.explain(planted_game(old | {("and", (4, 5)): 5}, 6), ip.Concise(terms=2))
    found = ip.compare(before, after)
    terms = found.terms.set_index("indices")
    assert terms.loc[[(0, 1)], ["before", "after", "change"]].iloc[0].tolist() == pytest.approx(
        [1, np.nan, np.nan], nan_ok=True
    )
    assert terms.change[terms.change.abs() > 0.2].to_dict() == {(4, 5): pytest.approx(5, abs=0.2)}
    assert sum(row.effect for row in found.summary_rows(1)) == pytest.approx(found.change)
    assert "not listed" in str(found)
    assert found.total_changes == pytest.approx([0, 0, 0, 0, 2.5, 2.5])
    found.save(tmp_path / "c.json")
    assert ip.load(tmp_path / "c.json") == found


def test_a_dummy_proves_that_a_term_is_0():
    shared = {("and", (2, 3)): 4, ("and", (4, 5)): 1}
    before = ip.explain(planted_game(shared | {PAIR: 9}, 6))
    after = ip.explain(planted_game(shared, 6), ip.Concise(terms=1))
    assert not after.is_complete
    assert ip.compare(before, after).terms.iloc[0][["indices", "after"]].tolist() == [(0, 1), 0]


def test_players_whose_effects_cancel_are_no_dummies():
    masks = all_masks(5)
    table = 9.0 * masks[:, :2].all(1) + (masks[:, 2] ^ masks[:, 3])
    assert ip.explain(ip.Game.from_table(table), ip.Concise(terms=1)).is_dummy.tolist() == [False] * 4 + [True]


def test_a_pair_that_changes_its_kind_is_one_interaction():
    before, after = (ip.explain(planted_game({PAIR: 2, A: single, B: single}, 3)) for single in (-0.9, -1.1))
    assert {before.listed.kinds[0], after.listed.kinds[0]} == {"and", "or"}
    changes = ip.compare(before, after).terms.set_index("indices").change
    assert changes.to_dict() == pytest.approx({(0,): -0.2, (1,): -0.2, (0, 1): 0}, abs=1e-6)


def test_the_curve_is_compared_as_one_row(curved):
    game = saturating_game(6)
    doubled = ip.explain(ip.Game(lambda masks: 2 * game(masks), 6))
    found = ip.compare(curved, doubled)
    [curve] = found.terms[found.terms.kind == "curve"].itertuples()
    assert (curve.order, curve.change) == (1, pytest.approx(curved.curve.effect, rel=1e-3))
    assert found.by_order.index.tolist() == [1, 2]
    assert found.by_order.change.sum() + found.residual_change == pytest.approx(found.change)
