import copy
import functools
import socket
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from xgboost import XGBRegressor

import interplay as ip
from tests.support import name_of

ROWS = np.random.default_rng(0).normal(size=(200, 14))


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
    # Each of the two budgets repeats four masks, to see any noise.
    assert len(model.seen) - 8 == len(set(model.seen)) == longer.masks - 4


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


def paid_rows(make_game, path, key=None, method=ip.Shapley()):  # noqa: B008
    """The rows that explaining takes with this cache, after checking that the result is the same as without."""
    game = make_game().cached(path, key)
    before = game.n_model_rows
    assert ip.explain(game, method).totals.tolist() == pytest.approx(ip.explain(make_game(), method).totals.tolist())
    return game.n_model_rows - before


FRAME = pd.DataFrame({"age": np.linspace(20, 79, 60), "job": ["cook", "nurse", "clerk"] * 20, "pay": ROWS[:60, 0]})
PICTURE = np.random.default_rng(0).random((8, 8, 3))


def income(rows):
    return rows.age * (rows.job == "cook") + rows.pay


def changed_income(rows):
    """No row of the frame is affected, but only some mixtures of two."""
    return income(rows) + 5 * ((rows.age == FRAME.age[31]) & (rows.pay == FRAME.pay[0]))


def brightness(pictures):
    return (pictures * np.arange(8)[:, None]).mean((1, 2, 3))


def changed(frame, row, column, value):
    frame = frame.copy()
    frame.loc[row, column] = value
    return frame


def halves(split):
    return np.tile(np.arange(8) >= split, (8, 1)).astype(int)


def bare(first):
    return ip.Game(lambda masks: 4.0 * masks[:, first : first + 2].all(1), 6)


# Pairs of games that agree on the input, and mostly on the baseline too.
LOOKALIKES = {
    "closure": (lambda: bare(0), lambda: bare(2)),
    "rule": (lambda: ip.tabular(income, FRAME[:1], FRAME), lambda: ip.tabular(changed_income, FRAME[:1], FRAME)),
    "background": (
        lambda: ip.tabular(income, FRAME[:1], FRAME, imputer="trees"),
        lambda: ip.tabular(income, FRAME[:1], changed(FRAME, 7, "job", "cook"), imputer="trees"),
    ),
    "groups": (
        lambda: ip.tabular(income, FRAME[:1], FRAME, groups={"g": ["age", "job"]}),
        lambda: ip.tabular(income, FRAME[:1], FRAME, groups={"g": ["age", "pay"]}),
    ),
    "score": (
        lambda: ip.tabular(income, FRAME[:1], FRAME, score=lambda y: y.clip(0, 70)),
        lambda: ip.tabular(income, FRAME[:1], FRAME, score=lambda y: y.clip(0, 60)),
    ),
    "segments": (
        lambda: ip.image(brightness, PICTURE, segments=halves(3)),
        lambda: ip.image(brightness, PICTURE, segments=halves(4)),
    ),
    "mask token": (
        lambda: ip.text(lambda texts: list(map(len, texts)), "not bad", mask_token="?"),
        lambda: ip.text(lambda texts: list(map(len, texts)), "not bad", mask_token="??"),
    ),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_stored_outputs_belong_to_one_model_input_and_masking(name, tmp_path):
    first, second = LOOKALIKES[name]
    assert [paid_rows(make, tmp_path / "c.db") > 0 for make in (first, second, first, second)] == [1, 1, 0, 0]


@pytest.mark.parametrize("name", ["background", "groups", "score", "segments", "mask token"])
def test_a_key_stands_for_the_model_alone(name, tmp_path):
    first, second = LOOKALIKES[name]
    assert [paid_rows(make, tmp_path / "c.db", "v1") > 0 for make in (first, second, first)] == [1, 1, 0]


def test_another_target_scale_or_name_pays_nothing(tmp_path):
    def make(**options):
        return lambda: ip.tabular(lambda x: x @ ROWS[:3, :4], ROWS[0, :3], ROWS[:, :3], returns="logits", **options)

    assert paid_rows(make(), tmp_path / "c.db") > 0
    for options in {"target": 2}, {"output": "probability"}, {"classes": list("abcd")}, {"names": list("xyz")}:
        # Which of the background's extreme values are worth a second look depends on the score.
        assert paid_rows(make(**options), tmp_path / "c.db") < 40


def test_a_network_is_known_by_its_weights(tiny_bert, wordpiece, tmp_path):
    retrained = copy.deepcopy(tiny_bert)
    retrained.bert.embeddings.word_embeddings.weight.data[-1, 0] += 1  # No word of the text has this vector.
    paid = [
        paid_rows(lambda model=model: ip.text(model, "the film is bad", tokenizer=wordpiece), tmp_path / "c.db")
        for model in (tiny_bert, copy.deepcopy(tiny_bert).train(), retrained)
    ]
    assert [rows > 0 for rows in paid] == [1, 0, 1]


def test_a_model_that_reaches_outside_the_process_needs_a_key(tmp_path):
    (weights := tmp_path / "weights.txt").write_text("2")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address, database = server.getsockname(), sqlite3.connect(":memory:")
        causes = {
            "calls a service": lambda masks: socket.create_connection(address).close() or masks.sum(1),
            "reads the file .*weights.txt": lambda masks: float(weights.read_text()) * masks.sum(1),
            "runs another program": lambda masks: subprocess.call([sys.executable, "-c", ""]) + masks.sum(1),
            "type Connection": lambda masks: database.execute("SELECT 1").fetchone()[0] * masks.sum(1),
        }
        for cause, score in causes.items():
            with pytest.raises(ValueError, match=f"{cause}.*key="):
                ip.Game(score, 2, batch_size=4).cached(tmp_path / "c.db")
            for should_pay in True, False:
                paid = paid_rows(lambda score=score: ip.Game(score, 2, batch_size=4), tmp_path / "c.db", cause)
                assert (paid > 0) == should_pay


def test_a_failing_call_loses_only_a_small_share_of_what_was_paid(tmp_path):
    paid, limit = [], [1000]

    def score(masks):
        for _ in masks:
            if len(paid) == limit[0]:
                raise ConnectionError("429")
            paid.append(1)
        return masks.sum(1)

    with pytest.raises(ConnectionError):
        ip.explain(ip.Game(score, 10).cached(tmp_path / "c.db", key="k"))
    limit[0] = -1
    ip.explain(ip.Game(score, 10).cached(tmp_path / "c.db", key="k"))
    assert len(paid) <= 1024 + 1000 / 8


@pytest.mark.parametrize(("per_call", "per_mask", "max_calls", "max_seconds"), [(0, 0.3, 1024, 3), (5, 0, 12, 5)])
def test_slow_calls_are_kept_within_seconds_and_latency_is_not_multiplied(
    tmp_path, monkeypatch, per_call, per_mask, max_calls, max_seconds
):
    seconds = []
    monkeypatch.setattr("time.perf_counter", lambda: sum(seconds))
    game = ip.Game(lambda masks: seconds.append(per_call + per_mask * len(masks)) or masks.sum(1), 8)
    ip.explain(game.cached(tmp_path / "c.db", key="k"))
    assert len(seconds) <= max_calls
    assert max(seconds) <= max_seconds


def test_the_file_holds_no_input(tmp_path):
    ip.explain(ip.tabular(income, FRAME[1:2], FRAME).cached(tmp_path / "c.db", key="secret model"))
    content = (tmp_path / "c.db").read_bytes()
    assert not [word for word in (b"nurse", b"age", b"secret", FRAME.age[1:2].to_numpy().tobytes()) if word in content]


@pytest.mark.parametrize("explained_before", [False, True])
def test_a_model_that_is_fitted_again_cannot_write_into_its_old_cache(explained_before, tmp_path):
    model = LinearRegression().fit(ROWS[:, :3], ROWS[:, 0])
    game = ip.tabular(model, ROWS[0, :3], ROWS[:, :3], use_leaves=False).cached(tmp_path / "scores.db")
    if explained_before:
        ip.explain(game, ip.Shapley())
    model.fit(ROWS[:, :3], ROWS[:, 1])
    with pytest.raises(ValueError, match="has changed since cached"):
        ip.explain(game)


@pytest.mark.parametrize("maxsize", [None, 128])
def test_what_a_memoised_loader_holds_is_part_of_the_model(maxsize, tmp_path):
    file = tmp_path / "bonus.txt"

    def totals(bonus):
        file.write_text(str(bonus))
        load = functools.lru_cache(maxsize)(lambda: float(file.read_text()))
        game = ip.Game(lambda masks: load() * (masks[:, 1] & ~masks[:, 3]), 4)
        return ip.explain(game.cached(tmp_path / "scores.db"), ip.Shapley()).totals.tolist()

    assert totals(0) == [0, 0, 0, 0]
    assert totals(12) == pytest.approx([0, 6, 0, -6])


@pytest.mark.parametrize("kind", [RandomForestRegressor, XGBRegressor, LGBMRegressor])
def test_another_number_of_threads_is_the_same_model(kind, tmp_path):
    model = kind(n_estimators=3, n_jobs=1).fit(ROWS[:, :3], ROWS[:, 0])
    paid = []
    for n_jobs in 1, 2:
        game = ip.tabular(model.set_params(n_jobs=n_jobs), ROWS[0, :3], ROWS[:20, :3], use_leaves=False)
        ip.explain(game.cached(tmp_path / "scores.db"), ip.Shapley())
        paid.append(game.n_model_rows)
    assert paid[1] == 3 < paid[0]


def test_a_cache_in_a_missing_folder_names_the_folder(tmp_path):
    with pytest.raises(ValueError, match="nowhere does not exist"):
        ip.Game.from_table([0, 1]).cached(tmp_path / "nowhere/scores.db")
