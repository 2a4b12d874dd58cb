import matplotlib
import numpy as np
import pandas as pd
import pytest
import xgboost

import interplay as ip
from tests.support import network_tables, planted_game, saturating_game
from tests.views.run_pages import unpacked


def test_summaries_by_hand(tmp_path):
    rows = pd.DataFrame([[1.0, 2, 3], [2, -2, 1], [3, 2, 0]], columns=["a", "<b>", "c"])
    run = ip.explain_many(
        ip.tabular_many(lambda f: f.a * f["<b>"] + f.c, rows, 0 * rows[:1]), ip.Concise(terms=1), out=tmp_path
    )
    top = run.summary().iloc[0]
    assert (top.players, top.strength, top.effect) == (("a", "<b>"), pytest.approx(4), pytest.approx(4 / 3))
    assert top.high - top.strength == pytest.approx(1.96 * 2 / np.sqrt(3))
    assert run.by_order().to_dict() == pytest.approx({1: 2 + 2 + 4 / 3, 2: 4})
    assert run.effects(["<b>", "a"]).reset_index().to_numpy().tolist() == [[2, 6, 2, 3], [1, -4, -2, 2], [0, 2, 2, 1]]
    assert run.versus([True, False, False]).iloc[0][["strength_a", "strength_b"]].tolist() == pytest.approx([2, 5])
    assert run.versus(run).difference.abs().max() == 0
    assert run.worst(1).fidelity.item() == min(e.fidelity for e in run)
    assert "a × &lt;b&gt;" in run.to_html()
    assert "<b>a" not in run.to_html()


def test_a_planted_shortcut_leads_the_summary(tmp_path):
    matplotlib.use("Agg")
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(2000, 4)), columns=list("abcd"))
    labels = rows.a + rows.b + rng.normal(size=2000) > 0
    rows["site"] = (rng.random(2000) < 0.4).astype(int)
    rows["shift"], rows["site name"] = rows.site ^ labels, rows.site + 10
    model = xgboost.XGBClassifier(n_estimators=40).fit(rows, labels)
    run = ip.explain_many(ip.tabular_many(model, rows[:60], rows), out=tmp_path)
    assert run.summary().players[0] == ("site", "shift")
    assert run.suggested_groups == [["site", "site name"]]
    for kind, of in ("summary", None), ("orders", None), ("dependence", ["site", "shift"]), ("versus", labels[:60]):
        assert run.plot(kind, of).has_data()


def test_words_are_summed_up_wherever_they_stand(tmp_path):
    texts = ["Not bad", "bad it is not", "fine"]
    run = ip.explain_many(
        ip.text_many(lambda batch: [2.0 * ("bad" in t and "not" in t.lower()) for t in batch], texts), out=tmp_path
    )
    assert run.summary().iloc[0][["players", "strength"]].tolist() == [("bad", "not"), pytest.approx(4 / 3)]
    assert run.effects(["not", "bad"]).effect.tolist() == pytest.approx([2, 2, 0])
    assert unpacked(run.to_html(), "stories")[0][1]["texts"] == ["bad it is not"]


def test_a_set_that_was_cut_or_not_measured_is_not_0(tmp_path):
    matplotlib.use("Agg")
    pairs = {("and", (0, 1)): 5, ("and", (2, 3)): 1}
    games = [
        planted_game(pairs, 30),  # The second pair is cut.
        planted_game({("and", (2, 3)): 6}, 30),  # An exact fit.
        planted_game({("and", (0, 1)): 5, ("and", (4, 5)): 1}, 30),  # x2 and x3 are dummies.
    ]
    run = ip.explain_many(games, ip.Concise(terms=1), out=tmp_path, reruns=0)
    effects = run.effects(["x2", "x3"]).effect.sort_index()
    assert effects.tolist() == pytest.approx([np.nan, 6, 0], nan_ok=True)
    summary = run.summary().set_index("players")[["strength", "high", "unlisted"]]
    assert summary.loc[[("x2", "x3")]].iloc[0].tolist() == pytest.approx([2, np.inf, 1])
    assert summary.unlisted[[("x0", "x1"), ("x0",)]].tolist() == [0, 0]
    assert "≥ 2" in str(run)
    assert "≥ 2" in run.to_html()
    versus = run.versus([0]).set_index("players").loc[[("x2", "x3")]].iloc[0]
    assert versus[["strength_a", "strength_b", "difference"]].tolist() == pytest.approx(
        [np.nan, 3, np.nan], nan_ok=True
    )
    assert "not listed" in [text.get_text() for text in run.plot("versus", [0]).texts]


def test_the_smallest_set_that_an_input_keeps_bounds_the_others(tmp_path):
    games = [ip.Game.from_table(network_tables(seed, 9)[0]) for seed in range(3)]
    summary = ip.explain_many(games, ip.Harsanyi(), out=tmp_path).summary()
    assert summary.unlisted.max() == 2
    assert np.isfinite(summary.high).all()


def test_shapley_values_say_nothing_of_pairs(tmp_path):
    rows = pd.DataFrame([[1.0, 2], [3, 4]], columns=["a", "b"])
    run = ip.explain_many(ip.tabular_many(lambda f: f.a * f.b, rows, rows), ip.Shapley(), out=tmp_path)
    assert run.effects(["a", "b"]).effect.isna().all()
    with pytest.raises(ValueError, match="No input lists this set"):
        run.plot("dependence", ["a", "b"])


def test_a_curve_is_a_row_of_the_terms_and_no_interaction(tmp_path):
    run = ip.explain_many([saturating_game(6)], out=tmp_path)
    terms = pd.read_parquet(tmp_path / "terms")
    assert terms.effect.sum() + run[0].residual == pytest.approx(run[0].prediction - run[0].baseline)
    assert terms[terms.kind == "curve"].order.tolist() == [1]
    assert terms.low.notna().all()
    assert run.summary().query("order > 1 and strength > 0.05").players.tolist() == [("x0", "x1")]
