import matplotlib
import numpy as np
import pandas as pd
import pytest
import xgboost

import interplay as ip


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
    assert "bad it is not" in run.to_html()
