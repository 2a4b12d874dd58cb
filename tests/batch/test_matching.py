"""Labels, decisions and stand-ins are matched to the right rows, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import FixedThresholdClassifier

import interplay as ip

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
LABELS = (ROWS.a + ROWS.b > 0).astype(int)
MODEL = LogisticRegression().fit(ROWS, ROWS.a > 0.3)
MODEL.classes_ = np.array([0, 1])
IS_WRONG = MODEL.predict(ROWS) != LABELS


def explained(rows, model=MODEL, background=ROWS, method=None, out=None, **options):
    games = ip.tabular_many(model, rows, background, **options)
    return ip.explain_many(games, method or ip.Shapley(), out=out, parallel=False)


def n_wrong(run, labels):
    return run.mistakes(labels).drop_duplicates("label").n_wrong.sum()


@pytest.mark.parametrize("without_index", [pd.DataFrame.to_numpy, pl.from_pandas])
def test_rows_without_an_index_refuse_a_longer_series(without_index):
    rows = without_index(ROWS[40:])
    run = explained(rows)
    for use in run.mistakes, run.cohorts, lambda y: run.select(y > 0), lambda y: explained(rows, labels=y):
        with pytest.raises(ValueError, match="without an index"):
            use(LABELS)
    own = LABELS[40:].reset_index(drop=True)
    assert n_wrong(run, own) == IS_WRONG[40:].sum()
    assert n_wrong(run[5:], own) == IS_WRONG[45:].sum()


def test_partitioned_rows_are_matched_only_by_a_stored_index(tmp_path):
    rows = ROWS.assign(part=np.arange(60) % 2)
    for name, start in ("all", 0), ("some", 20):
        rows[start:].to_parquet(tmp_path / name, partition_cols=["part"])
        run = explained(tmp_path / name)
        assert run.labels.tolist() == list(range(60 - start))
        with pytest.raises(ValueError, match="index=True"):
            run.mistakes(LABELS)
    rows[20:].to_parquet(tmp_path / "indexed", partition_cols=["part"], index=True)
    ROWS[20:].to_parquet(tmp_path / "one.parquet")
    for name in "indexed", "one.parquet":
        assert n_wrong(explained(tmp_path / name), LABELS) == IS_WRONG[20:].sum()


@pytest.mark.parametrize("options", [{}, {"target": "predicted"}, {"use_leaves": False}, {"labels": LABELS}], ids=str)
def test_mistakes_go_by_the_models_own_threshold(options, tmp_path):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.1).fit(ROWS, LABELS)
    run = explained(ROWS, model, out=tmp_path, **options)
    found = run.mistakes(None if "labels" in options else LABELS)
    [kind] = found[["label", "predicted", "n_wrong"]].drop_duplicates().to_numpy().tolist()
    assert kind == [0, 1, confusion_matrix(LABELS, model.predict(ROWS))[0, 1]]
    if "labels" not in options:
        assert [each.facts.outcome.predicted for each in run] == [f"class {each}" for each in model.predict(ROWS)]


def test_versus_refuses_other_stand_ins():
    run = explained(ROWS[:9])
    with pytest.raises(ValueError, match="masking"):
        run.versus(explained(ROWS[:9], imputer="mean"))
    shifted = explained(ROWS[:9], background=ROWS.assign(b=ROWS.b + 1))
    with pytest.raises(ValueError, match="column 'b' of their backgrounds"):
        run.versus(shifted)
    assert len(run.versus(shifted, paired=False)) == 2
    sampled = explained(ROWS[:9], background=ROWS[::-1].astype("float32"), imputer=ip.Marginal(20))
    assert run.versus(sampled).n.tolist() == [9, 9]


def test_versus_puts_what_one_run_did_not_measure_last():
    first, second = (explained(ROWS[:9], lambda d: d.a * d.b, method=ip.Shapley(index)) for index in ("SII", "SV"))
    assert first.versus(second).n.tolist() == second.versus(first).n.tolist() == [9, 9, 0]


def test_a_sparse_column_counts_in_the_rows_that_store_it():
    dense = ROWS.where(ROWS > 0.5, 0).to_numpy()
    rows = sparse.csr_array(dense)
    run = explained(rows, LinearRegression().fit(rows, dense @ [2, 1]), rows)
    found = run.cohorts(np.zeros(60)).set_index("players").T[[("x0",)]].iloc[:, 0]
    stored = dense[dense[:, 0] > 0, 0]
    assert found.n == len(stored)
    assert found.effect == pytest.approx(2 * (stored.mean() - dense[:, 0].mean()))
    shown = run.values_of(["x1", "x0"])[["x0", "x1"]]
    assert shown.to_numpy() == pytest.approx(np.where(dense > 0, dense, np.nan), rel=1e-3, nan_ok=True)


def test_a_list_of_columns_or_a_frame_of_windows_is_refused_with_the_way_out():
    with pytest.raises(ValueError, match="To cross columns"):
        explained(ROWS).cohorts(["a", "b"])
    with pytest.raises(TypeError, match="Cut a long series into windows"):
        ip.many(ip.series, np.sum, ROWS, ROWS)
