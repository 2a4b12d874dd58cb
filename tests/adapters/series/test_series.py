import os

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge

import interplay as ip

RNG = np.random.default_rng(0)
WINDOWS = RNG.normal(size=(200, 6, 3))
NAMES = ["temp", "price", "wind"]
HISTORY = pd.DataFrame(RNG.normal(size=(300, 3)), pd.date_range("2026-01-01", periods=300, freq="h"), NAMES)


def product(windows):
    return windows[:, -3, 0] * windows[:, -1, 1] + windows[:, 0, 2]


class Gru(torch.nn.Module):
    def __init__(self, n_outputs=1):
        super().__init__()
        self.gru = torch.nn.GRU(3, 24, batch_first=True)
        self.head = torch.nn.Sequential(torch.nn.Dropout(0.0), torch.nn.Linear(24, n_outputs))

    def forward(self, windows):
        return self.head(self.gru(windows)[0][:, -1])


def test_a_product_planted_in_the_training_data_of_a_gru_is_found():
    torch.manual_seed(0)
    model = Gru()
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(350):
        windows = torch.randn(128, 6, 3)
        loss = (model(windows)[:, 0] - windows[:, -3, 0] * windows[:, -1, 1]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    window = WINDOWS[0].copy()
    window[-3, 0] = window[-1, 1] = 1.5
    terms = ip.explain(ip.series(model, window, WINDOWS, channels=NAMES)).terms
    assert (terms.kind[0], terms.players[0]) == ("and", ("temp, lag 3", "price, lag 1"))
    assert terms.effect[0] == pytest.approx(2.25, abs=0.5)
    assert model.training


def test_a_score_is_the_mean_over_background_windows():
    game = ip.series(product, WINDOWS[0], WINDOWS[1:9], players="channels", channels=NAMES)
    mixed = WINDOWS[1:9].copy()
    mixed[:, :, 1] = WINDOWS[0, :, 1]
    assert game.players == tuple(NAMES)
    assert game([False, True, False])[0] == pytest.approx(product(mixed).mean())


@pytest.mark.parametrize(
    ("options", "first", "count"),
    [
        ({}, "temp, lag 6", 18),
        ({"players": "steps"}, "lag 6", 6),
        ({"players": 2}, "lags 4–6", 2),
        ({"players": 3, "per_channel": True, "imputer": "mean"}, "temp, lags 5–6", 9),
        ({"players": [(0, 2), (5, 6)], "sampling_rate": 10}, "0.00–0.20 s", 2),
        ({"players": {"old": np.s_[:3], "air": np.s_[3:, ["temp", "wind"]]}}, "old", 2),
    ],
)
def test_players_are_named_and_keep_the_contract(options, first, count):
    def make():
        return ip.series(product, HISTORY[-6:], HISTORY[NAMES[::-1]], **options)

    assert (make().players[0], len(make().players)) == (first, count)
    ip.testing.check_game(make)


def test_a_long_frame_is_cut_into_windows_and_matched_by_column_name():
    game = ip.series(product, HISTORY[-6:], HISTORY[:20][NAMES[::-1]], players="channels")
    windows = np.stack([HISTORY.to_numpy()[start : start + 6] for start in range(15)])
    assert game([False] * 3)[0] == pytest.approx(product(windows).mean())


def test_channels_first_applies_to_the_window_the_background_and_the_forecast():
    def forecast(windows):
        return 2 * windows[:, :, -2:]

    flipped = torch.tensor(WINDOWS.swapaxes(1, 2))
    game = ip.series(
        forecast, flipped[0], flipped, channels=NAMES, channels_first=True, forecast=True, players="channels"
    )
    results = ip.explain_each(game, ip.Shapley())
    assert list(results)[:4] == ["temp, horizon 1", "price, horizon 1", "wind, horizon 1", "temp, horizon 2"]
    assert results["price, horizon 2"].prediction == pytest.approx(2 * WINDOWS[0, -1, 1])
    assert results["price, horizon 2"].totals.abs().idxmax() == "price"


def test_outputs_are_plain_values_unless_something_says_that_they_are_classes():
    torch.manual_seed(0)
    model = Gru(2)
    own = model(torch.tensor(WINDOWS[:1]).float())[0].detach().numpy()
    with pytest.raises(ValueError, match="Choose one with target="):
        ip.explain(ip.series(model, WINDOWS[0], WINDOWS))
    horizon = ip.series(model, WINDOWS[0], WINDOWS, forecast=True, target="horizon 2")
    assert horizon.prediction() == pytest.approx(own[1], abs=1e-6)
    assert ip.series(model, WINDOWS[0], WINDOWS, classes=["a", "b"]).prediction() == pytest.approx(
        np.ptp(own), abs=1e-6
    )


def test_estimators_get_flat_windows():
    flat = WINDOWS.reshape(200, -1)
    ridge = Ridge().fit(flat, flat[:, 4])
    game = ip.series(lambda windows: ridge.predict(windows.reshape(len(windows), -1)), WINDOWS[0], WINDOWS)
    assert ip.explain(game).terms.players[0] == ("channel 1, lag 5",)
    classifier = LogisticRegression().fit(flat, np.where(flat[:, 4] > 0, "up", "down"))
    game = ip.series(classifier, flat[0], flat, target="up")
    assert game.prediction() == pytest.approx(classifier.decision_function(flat[:1])[0])


def test_a_keras_model_gives_its_own_answer():
    os.environ.setdefault("KERAS_BACKEND", "torch")
    keras = pytest.importorskip("keras")
    layers = [keras.Input((6, 3)), keras.layers.GRU(4), keras.layers.Dense(3, activation="softmax")]
    model = keras.Sequential(layers)
    game = ip.series(model, WINDOWS[0], WINDOWS, output="probability")
    assert game.prediction() == pytest.approx(model.predict(WINDOWS[:1], verbose=0).max(), abs=1e-5)


def test_a_recording_is_masked_with_silence_and_without_clicks():
    heard = []

    def loudness(signals):
        heard.append(signals)
        return signals.sum(axis=1)

    game = ip.series(loudness, np.ones(8000), sampling_rate=8000, players=5)
    assert game.players[1] == "0.20–0.40 s"
    assert game.facts.masking == "silence"
    scores = game([[True, False, True, False, False], [False, True, False, False, False], [True] * 3 + [False] * 2])
    assert scores[0] + scores[1] == pytest.approx(scores[2])
    assert np.abs(np.diff(heard[-1])).max() == pytest.approx(1 / 40)
    assert game.prediction() == 8000


def test_a_masker_of_your_own_sees_the_removed_cells():
    class Negated(ip.Masker):
        def fill(self, original, removed, samples):
            return np.where(removed, -original, np.nan)

    game = ip.series(product, WINDOWS[0], players="channels", imputer=Negated())
    assert game([False, True, True])[0] == pytest.approx(product(WINDOWS[:1] * [-1, 1, 1])[0])


def test_many_windows_go_to_a_folder_that_refuses_other_options(tmp_path):
    def run(**options):
        return ip.explain_many(ip.many(ip.series, product, WINDOWS[:3], WINDOWS, **options), out=tmp_path / "run")

    assert [result.prediction for result in run(players="channels")] == pytest.approx(product(WINDOWS[:3]))
    assert run(players="channels")[2].plot_kinds[0] == "grid"
    with pytest.raises(ValueError, match="run"):
        run(players=3)


@pytest.mark.parametrize(
    ("window", "background", "options", "message"),
    [
        (WINDOWS[0], None, {}, "need stand-ins"),
        (WINDOWS, WINDOWS, {}, "Pass one window"),
        (WINDOWS[0], WINDOWS.swapaxes(1, 2), {}, "channels_first=True"),
        (HISTORY[-6:], HISTORY[NAMES[:2]], {}, "lacks the window's column 'wind'"),
        (HISTORY[:6][::-1], HISTORY, {}, "ascending"),
        (HISTORY[:6].reset_index(), HISTORY, {}, "Put times in the index"),
        (WINDOWS[0], WINDOWS, {"players": [(0, 3), (2, 4)]}, "overlap"),
        (WINDOWS[0], WINDOWS, {"players": {"a": (0, 2)}}, "as a slice"),
        (WINDOWS[0], WINDOWS, {"players": 7}, "from 1 to the window's 6"),
        (np.zeros(100_000), None, {"players": "steps"}, "100,000 players"),
        (np.broadcast_to(0, (10**10,)), None, {}, "limits are"),
    ],
)
def test_bad_input_is_refused(window, background, options, message):
    with pytest.raises(ValueError, match=message):
        ip.series(product, window, background, **options)


def test_named_channels_pick_the_columns_of_a_background_frame():
    history = pd.DataFrame({"price": [0.0, 0.0], "id": [7.0, 8.0], "temp": [10.0, 10.0]})
    window = np.array([[11.0, 2.0]])

    def explain(channels):
        game = ip.series(lambda batch: batch.sum((1, 2)), window, history, channels=channels, players="channels")
        return ip.explain(game, ip.Shapley())

    assert explain(["temp", "price"]).totals.to_dict() == pytest.approx({"temp": 1, "price": 2})
    with pytest.raises(ValueError, match="lacks the window's column 'heat'"):
        explain(["heat", "price"])


@pytest.mark.parametrize("players", [None, 16])
def test_stereo_audio_is_pointed_to_channels_first(players):
    with pytest.raises(ValueError, match=r"2 steps of 8,000 channels.*channels_first=True"):
        ip.series(lambda batch: batch.mean((1, 2)), np.ones((2, 8000)), sampling_rate=8000, players=players)
