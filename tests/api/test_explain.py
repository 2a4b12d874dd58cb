from concurrent.futures import ThreadPoolExecutor

import pytest

import interplay as ip
from tests.support import AND_OR_METHODS, name_of, planted_game

TERMS = {("and", (3, 30)): 4, ("or", (7, 8, 20)): -3, ("and", (11,)): 2}
METHODS = [*AND_OR_METHODS, ip.PredDiff("pairs"), ip.Shapley()]


@pytest.mark.parametrize("method", METHODS, ids=name_of)
def test_a_focus_finds_the_players_that_matter(method):
    e = ip.explain(planted_game(TERMS, 40), method, focus=6)
    assert e.players == ("x3", "x7", "x8", "x11", "x20", "x30")
    assert e.places == ((3,), (7,), (8,), (11,), (20,), (30,))
    assert e.prediction == 3
    assert "34 more parts kept as context" in str(e)


def test_a_random_or_listed_focus_needs_no_screening():
    picks = [
        ip.explain(planted_game(TERMS, 40), ip.Harsanyi(), focus=5, pick="random", seed=s, reruns=0) for s in (0, 0, 1)
    ]
    assert picks[0] == picks[1]
    assert picks[0].players != picks[2].players
    assert picks[0].masks == 32
    listed = ip.explain(planted_game(TERMS, 40), ip.Harsanyi(), focus=["x3", 11])
    assert (listed.baseline, listed.terms.effect.tolist()) == (-3, [4, 2])


def test_screening_counts_toward_the_budget_and_waits_for_a_refusal():
    assert ip.explain(planted_game(TERMS, 40), ip.Concise(budget=520), focus=8).masks <= 520
    with pytest.raises(ValueError, match="limit is 16"):
        ip.explain(ip.Game(lambda masks: pytest.fail("scored"), 40), ip.OnManifold(), focus=30)


def test_stability_refuses_before_screening():
    with pytest.raises(ValueError, match="limit is 16"):
        ip.stability(ip.Game(lambda masks: pytest.fail("scored"), 40, lambda seed: None), ip.OnManifold(), focus=17)


def test_threads_may_share_a_game():
    shared_game, methods = planted_game(TERMS, 40), METHODS * 2
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda method: ip.explain(shared_game, method, focus=7), methods))
    assert results == [ip.explain(planted_game(TERMS, 40), method, focus=7) for method in methods]


@pytest.mark.parametrize("method", [ip.Concise(), ip.Shapley(budget=200)], ids=["Concise", "Shapley"])
def test_scores_whose_squares_would_overflow_or_vanish_are_refused(method):
    def game(scale):
        return ip.Game(lambda masks: scale * (4.0 * (masks[:, 0] & masks[:, 1]) - masks[:, 2]), 20)

    for scale in 1e-150, 1e150:
        totals = ip.explain(game(scale), method).totals / scale
        assert totals.tolist()[:4] == pytest.approx([2, 2, -1, 0], abs=1e-6)
    for scale in 1e-200, 1e200:
        with pytest.raises(ValueError, match="Explain their logarithm"):
            ip.explain(game(scale), method)
