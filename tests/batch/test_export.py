import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import interplay as ip

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 3)), [f"@{n}" for n in range(9)], ["=A1", "input", "b"])
MODEL = LogisticRegression().fit(ROWS, ["+x", "y", "z"] * 3)


def test_each_target_has_its_rows_and_text_stays_text(tmp_path):
    run = ip.explain_many(ip.tabular_many(MODEL, ROWS[:2], ROWS), ip.Shapley(), targets="all")
    run.export(tmp_path / "totals.csv")
    table = pd.read_csv(tmp_path / "totals.csv")
    assert list(table) == ["input", "target", "prediction", "baseline", "error", "index", "'=A1", "input_", "b"]
    assert table.target.tolist() == ["'+x", "y", "z"] * 2
    assert table["index"].tolist() == ["'@0"] * 3 + ["'@1"] * 3
    np.testing.assert_allclose(table[table.target == "y"].iloc[:, -3:], run.for_target("y").totals)
    run.export(tmp_path / "totals.parquet")
    np.testing.assert_allclose(pd.read_parquet(tmp_path / "totals.parquet")["=A1"], table["'=A1"])


@pytest.mark.parametrize("targets", [None, "all"])
def test_an_input_that_failed_has_its_error_and_no_totals(tmp_path, targets):
    def model(rows):
        if (rows[:, 0] == 99).any():
            raise ValueError("too large")
        return rows if targets else rows.sum(axis=1)

    rows = ROWS.to_numpy()
    games = ip.many(ip.tabular, model, [rows[0], np.full(3, 99.0), rows[1]], rows)
    with pytest.warns(UserWarning, match="failed"):
        run = ip.explain_many(games, ip.Shapley(), targets=targets, out=tmp_path / "run")
    run.export(tmp_path / "totals.csv")
    table = pd.read_csv(tmp_path / "totals.csv")
    assert set(table.input) == {0, 1, 2}
    assert table.error.notna().tolist() == table.x0.isna().tolist() == (table.input == 1).tolist()


def test_the_footer_of_a_run_has_plain_words():
    text = " ".join(str(ip.explain_many(ip.tabular_many(MODEL, ROWS[:2], ROWS))).split())
    assert "variation reproduced: 100 % (median)" in text
    assert "fidelity" not in text
    assert "churn" not in text


def test_habits_from_shap_get_the_way_out():
    shap = pytest.importorskip("shap")
    with pytest.raises(ValueError, match="belongs to explain_many"):
        ip.tabular_many(MODEL, ROWS, ROWS, targets="all")
    for background in shap.kmeans(ROWS, 2), shap.maskers.Independent(ROWS):
        with pytest.raises(ValueError, match="Pass the rows that it was made from"):
            ip.tabular(MODEL, ROWS.iloc[0], background)


def test_the_index_keeps_its_names_and_types(tmp_path):
    index = pd.MultiIndex.from_tuples([("=ward", 907), ("b", 12)], names=["ward", "patient"])
    run = ip.explain_many(ip.tabular_many(MODEL, ROWS[:2].set_axis(index), ROWS), ip.Shapley())
    run.export(tmp_path / "totals.parquet")
    assert pd.read_parquet(tmp_path / "totals.parquet").set_index(["ward", "patient"]).index.equals(index)
    run.export(tmp_path / "totals.csv")
    assert pd.read_csv(tmp_path / "totals.csv").ward.tolist() == ["'=ward", "b"]


def test_a_run_and_a_result_each_name_what_opens_them(tmp_path):
    games = ip.tabular_many(MODEL, ROWS[:1], ROWS)
    ip.explain_many(games, ip.Shapley(), out=tmp_path / "run")[0].save(tmp_path / "result.json")
    with pytest.raises(IsADirectoryError, match=r"ip\.Run"):
        ip.load(tmp_path / "run")
    with pytest.raises(ValueError, match=r"ip\.load"):
        ip.Run(tmp_path / "result.json")
