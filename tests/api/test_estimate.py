import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import interplay as ip
from interplay.api import forecast
from interplay.methods.concise import method as concise
from interplay.methods.sampling import additivity, missed
from tests.support import AND_OR_METHODS, name_of

METHODS = [*AND_OR_METHODS, ip.PredDiff("pairs"), ip.Shapley()]
ROWS = np.random.default_rng(0).normal(size=(200, 14))


@pytest.mark.parametrize("method", METHODS, ids=name_of)
@pytest.mark.parametrize("columns", [5, 14])
def test_an_estimate_bounds_what_is_spent(method, columns):
    game = ip.tabular(lambda x: np.tanh(x.sum(1)), ROWS[0, :columns], ROWS[:, :columns], imputer=ip.Marginal(30))
    focus = 7 if isinstance(method, ip.OnManifold) else None
    cost, e = ip.estimate(game, method, focus=focus), ip.explain(game, method, focus=focus)
    # Only a model that seems additive pays for the whole check of that, and only an estimate allows for every dummy.
    n_checked = 2 * additivity.MAX_ROWS + 0.1 * e.calls if isinstance(method, ip.Concise) else 0
    n_checked += missed.max_rows(game)
    assert e.masks <= cost.masks <= 1.2 * e.masks
    assert e.calls <= cost.calls <= 1.2 * e.calls + n_checked
    assert cost.seconds > 0


def test_an_untimed_estimate_scores_nothing():
    assert ip.estimate(ip.Game(lambda masks: pytest.fail("scored"), 10), ip.Sparsest(), timed=False) == ip.Cost(
        1024, 1024, None
    )


class Clock:
    """Time that passes only in the functions that are made `slow`."""

    def __init__(self):
        self.now = 0.0
        self.n_rows = 0

    def slow(self, function, per_call=0.0, per_row=0.0, per_new_shape=0.0):
        shapes = set()

        def slowed(rows, *args, **kwargs):
            size = len(rows) if per_row or per_new_shape else 0
            self.now += per_call + per_row * size + per_new_shape * (size not in shapes)
            self.n_rows += size
            shapes.add(size)
            return function(rows, *args, **kwargs)

        return slowed

    def seconds(self, work):
        started = self.now
        work()
        return self.now - started


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("time.perf_counter", lambda: clock.now)
    return clock


def additive(masks):
    return masks @ np.linspace(-1, 2, masks.shape[1])


def rugged(masks):
    return np.tanh(additive(masks) / 4 - 2) + masks[:, :2].all(1) + 0.3 * np.sin(7 * additive(masks) ** 2)


def count_bad(texts):
    return [text.count("bad") - 2.0 * ("not bad" in text) for text in texts]


@pytest.mark.parametrize(("per_call", "per_mask"), [(0.25, 0), (0, 0.01), (1.0, 0.001)])
def test_the_time_of_a_call_is_told_from_that_of_a_mask(clock, per_call, per_mask):
    game = ip.Game(clock.slow(additive, per_call, per_mask), 10, batch_size=64)
    assert ip.estimate(game, ip.Harsanyi()).seconds == pytest.approx(16 * per_call + 1024 * per_mask)


@pytest.mark.parametrize(("per_call", "per_mask"), [(0.25, 1e-6), (0, 0.01)])
@pytest.mark.parametrize(("score", "n_players"), [(additive, 3), (rugged, 9), (additive, 24), (rugged, 24)])
def test_the_default_call_is_estimated_with_its_stages_and_its_early_stop(clock, score, n_players, per_call, per_mask):
    def make():
        return ip.Game(clock.slow(score, per_call, per_mask), n_players)

    cost = ip.estimate(make())
    assert clock.n_rows <= max(0.1 * cost.calls, 8)
    assert 0.5 < cost.seconds / clock.seconds(lambda: ip.explain(make())) < 2


@pytest.mark.parametrize("method", [ip.Concise(), ip.PredDiff(top=4), ip.Shapley()], ids=name_of)
def test_a_table_is_estimated_by_the_calls_that_the_method_makes(clock, method):
    model = clock.slow(lambda x: np.tanh(x.sum(1)) * x[:, 0], 0.1, 1e-5)
    game = ip.tabular(model, ROWS[0], ROWS, imputer=ip.Marginal(30))
    assert ip.estimate(game, method).seconds == pytest.approx(clock.seconds(lambda: ip.explain(game, method)), rel=0.3)


def test_warming_up_is_no_steady_cost(clock):
    game = ip.Game(clock.slow(additive, 0, 0.01, per_new_shape=30), 10)
    assert ip.estimate(game, ip.Harsanyi()).seconds == pytest.approx(10.24)


def test_a_second_estimate_is_not_misled_by_what_the_first_scored(clock, tmp_path):
    score = clock.slow(additive, 0, 0.01)
    for _ in range(3):
        game = ip.Game(score, 12).cached(tmp_path / "scores.db", key="model")
        assert ip.estimate(game, ip.Harsanyi()).seconds == pytest.approx(40.96, rel=0.1)


def test_an_estimate_leaves_no_made_up_score_behind(tmp_path):
    def make(seed=0):
        return ip.Game(lambda masks: rugged(masks) + seed % 7 * masks[:, 3] / 100, 8, perturbed.__getitem__)

    class Perturbed(dict):
        def __missing__(self, seed):
            return self.setdefault(seed, make(seed))

    perturbed = Perturbed()
    game = make().cached(tmp_path / "scores.db", key="model")
    ip.estimate(game)
    after = ip.explain(game)
    perturbed.clear()
    fresh = ip.explain(make())
    assert after.churn == fresh.churn
    assert after.totals.tolist() == pytest.approx(fresh.totals.tolist())


@pytest.mark.parametrize("limit", [100, 0.5])
def test_trees_on_their_leaves_take_the_time_of_the_fit(clock, monkeypatch, limit):
    monkeypatch.setattr(concise, "short_fit", clock.slow(concise.short_fit, per_call=1))
    monkeypatch.setattr(forecast, "_MAX_DRY_RUN_SECONDS", limit)
    model = RandomForestRegressor(5, max_depth=3, random_state=0).fit(ROWS[:, :6], ROWS[:, 0] * ROWS[:, 1])
    game = ip.tabular(model, ROWS[0, :6], ROWS[:, :6], noise=2)  # A rerun that crosses no split needs no fit.
    cost = ip.estimate(game, reruns=3)
    assert cost.calls == 0
    assert 0.5 <= cost.seconds / clock.seconds(lambda: ip.explain(game, reruns=3)) <= 1


def test_each_target_adds_a_fit_and_no_call(clock, monkeypatch):
    monkeypatch.setattr(concise, "short_fit", clock.slow(concise.short_fit, per_call=1))
    game = ip.Game(clock.slow(lambda masks: masks[:, :3] * 1.0, 10), 4, targets=["a", "b", "c"])
    first = game.for_targets(["a"])["a"]
    assert ip.estimate(game).seconds == ip.estimate(first, each_target=True).seconds == ip.estimate(first).seconds + 2


def test_a_network_is_timed_in_the_precision_that_the_method_takes(clock, monkeypatch, tiny_bert, wordpiece):
    from interplay.adapters.text.token_model import TokenModel

    outputs = TokenModel.outputs

    def timed(self, kept, *args):
        clock.now += len(kept) * (0.01 if self.model is tiny_bert else 0.002)
        return outputs(self, kept, *args)

    monkeypatch.setattr(TokenModel, "outputs", timed)
    monkeypatch.setattr(TokenModel, "gains_from_bfloat16", lambda self, n_rows: True)
    monkeypatch.setattr("interplay.core.mixed_precision.measured_error", lambda *args: 0.001)
    game = ip.text(tiny_bert, "the film is good not bad the film", tokenizer=wordpiece)
    assert ip.estimate(game, reruns=0).seconds == pytest.approx(256 * 0.002, rel=0.1)
    assert ip.estimate(game, ip.Harsanyi(), reruns=0).seconds == pytest.approx(256 * 0.01, rel=0.1)


def test_a_limit_on_time_caps_the_estimate(clock):
    assert ip.estimate(ip.Game(clock.slow(rugged, 0, 1), 12), ip.Concise(seconds=30)).seconds == 30


@pytest.mark.parametrize(("per_call", "per_row"), [(0.5, 1e-6), (0, 0.01)])
@pytest.mark.parametrize("kind", ["texts", "rows", "list"])
def test_many_inputs_are_estimated_from_a_few(clock, kind, per_call, per_row):
    if kind == "texts":
        texts = [" ".join(["not", "bad", "at", "all", "so"][: 2 + index % 4]) for index in range(60)]
        games = ip.text_many(clock.slow(count_bad, per_call, per_row), texts)
    elif kind == "rows":
        games = ip.tabular_many(clock.slow(rugged, per_call, per_row), ROWS[:128, :4], ROWS[:50, :4])
    else:
        games = [ip.Game(clock.slow(rugged, per_call, per_row), 4 + index % 4) for index in range(60)]
    clock.n_rows = 0
    cost = ip.estimate(games, ip.Harsanyi())
    assert clock.n_rows < 0.1 * cost.calls
    results = []
    seconds = clock.seconds(lambda: results.extend(ip.explain_many(games, ip.Harsanyi(), parallel=False)))
    assert 0.5 < cost.seconds / seconds < 2
    assert cost.masks == pytest.approx(sum(result.masks for result in results), rel=0.25)


def test_odd_data_sets():
    assert ip.estimate([]) == ip.estimate(ip.text_many(count_bad, [])) == ip.Cost(0, 0, 0)
    assert ip.estimate(ip.text_many(count_bad, ["", "not bad", "not bad"]), ip.Harsanyi(), timed=False).masks == 12
    with pytest.raises(ValueError, match="input 0"):
        ip.estimate(ip.text_many(count_bad, [""]))
    with pytest.raises(TypeError, match="takes a game"):
        ip.estimate([1, 2])
