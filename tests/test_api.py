import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import interplay as ip
from tests.support import AND_OR_METHODS, name_of, planted_game

TERMS = {("and", (3, 30)): 4, ("or", (7, 8, 20)): -3, ("and", (11,)): 2}
METHODS = [*AND_OR_METHODS, ip.PredDiff("pairs"), ip.Shapley()]
ROWS = np.random.default_rng(0).normal(size=(200, 14))


@pytest.mark.parametrize("method", METHODS, ids=name_of)
def test_a_focus_finds_the_players_that_matter(method):
    e = ip.explain(planted_game(TERMS, 40), method, focus=6)
    assert e.players == ("x3", "x7", "x8", "x11", "x20", "x30")
    assert e.places == ((3,), (7,), (8,), (11,), (20,), (30,))
    assert e.prediction == 3
    assert "34 more players kept as context" in str(e)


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
    with pytest.raises(ValueError, match="limit is 14"):
        ip.explain(ip.Game(lambda masks: pytest.fail("scored"), 40), ip.OnManifold(), focus=30)


@pytest.mark.parametrize("method", METHODS, ids=name_of)
@pytest.mark.parametrize("columns", [5, 14])
def test_an_estimate_bounds_what_is_spent(method, columns):
    game = ip.tabular(lambda x: np.tanh(x.sum(1)), ROWS[0, :columns], ROWS[:, :columns], imputer=ip.Marginal(30))
    focus = 7 if isinstance(method, ip.OnManifold) else None
    cost, e = ip.estimate(game, method, focus=focus), ip.explain(game, method, focus=focus)
    assert e.masks <= cost.masks <= 1.2 * e.masks
    assert e.calls <= cost.calls <= 1.2 * e.calls
    assert cost.seconds > 0


def test_an_untimed_estimate_scores_nothing():
    assert ip.estimate(ip.Game(lambda masks: pytest.fail("scored"), 10), ip.Sparsest(), timed=False) == ip.Cost(
        1024, 1024, None
    )


class Paid:
    """A model that remembers what it was asked, and fails once at some point."""

    def __init__(self, fails_after=np.inf, weight=1):
        self.seen, self.fails_after, self.weight = [], fails_after, weight

    def __call__(self, rows):
        if len(self.seen) >= self.fails_after:
            self.fails_after = np.inf
            raise KeyboardInterrupt
        self.seen += [row.tobytes() for row in rows]
        return self.weight * np.tanh((rows * np.cos(np.arange(rows.shape[1]))).sum(1))


def test_an_interrupted_or_extended_run_pays_for_no_mask_twice(tmp_path):
    def run(budget):
        return ip.explain(
            ip.Game(model, 30, batch_size=50).cached(tmp_path / "c.db", key="v1"), ip.Concise(budget=budget)
        )

    model = Paid(fails_after=200)
    with pytest.raises(KeyboardInterrupt):
        run(500)
    assert run(500) == ip.explain(ip.Game(Paid(), 30), ip.Concise(budget=500))
    longer = run(1000)
    assert len(model.seen) == len(set(model.seen)) == longer.masks


@pytest.mark.parametrize("method", [ip.Concise(), ip.PredDiff(top=3)], ids=name_of)
def test_a_cache_covers_draws_and_reruns(tmp_path, method):
    first = ip.explain(ip.tabular(Paid(), ROWS[0], ROWS).cached(tmp_path / "c.db"), method)
    game = ip.tabular(model := Paid(), ROWS[0], ROWS).cached(tmp_path / "c.db")
    model.seen.clear()
    assert ip.explain(game, method) == first
    assert not model.seen


def test_a_cache_never_answers_for_another_model_or_spoils_another_file(tmp_path):
    results = [ip.explain(ip.Game(Paid(weight=w), 4).cached(tmp_path / "c.db"), ip.Shapley()) for w in (1, 2)]
    np.testing.assert_allclose(results[1].terms.effect, 2 * results[0].terms.effect)
    (tmp_path / "notes.txt").write_text("notes " * 50)
    sqlite3.connect(tmp_path / "other.db").execute("CREATE TABLE mine (x)").connection.close()
    for name in "notes.txt", "other.db":
        before = (tmp_path / name).read_bytes()
        with pytest.raises((OSError, ValueError), match=name):
            ip.Game(Paid(), 4).cached(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_cache_tells_apart_games_with_one_prediction(tmp_path):
    def games():
        for baseline in ROWS[1:4, :3]:
            yield ip.tabular(lambda x: x.prod(1), ROWS[0, :3], ROWS[:, :3], imputer=ip.Baseline(baseline))
            yield ip.Game(lambda masks, baseline=baseline: np.where(masks, ROWS[0, :3], baseline).prod(1), 3)
            yield ip.image(
                lambda x: x.mean((1, 2, 3)), np.eye(6), segments=(1, 3), imputer=[baseline * np.ones((6, 6, 3))]
            )

    for game in [*games(), *games()]:
        assert ip.explain(game.cached(tmp_path / "c.db"), ip.Shapley()) == ip.explain(game, ip.Shapley())


def test_stability_refuses_before_screening():
    with pytest.raises(ValueError, match="limit is 14"):
        ip.stability(ip.Game(lambda masks: pytest.fail("scored"), 40, lambda seed: None), ip.OnManifold(), focus=15)


def test_threads_may_share_a_game():
    shared_game, methods = planted_game(TERMS, 40), METHODS * 2
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda method: ip.explain(shared_game, method, focus=7), methods))
    assert results == [ip.explain(planted_game(TERMS, 40), method, focus=7) for method in methods]
