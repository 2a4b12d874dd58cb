"""--rows on a Parquet file that is read in parts."""

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.tree import DecisionTreeRegressor

import interplay as ip
from interplay.cli.readers import labels, parquet_parts
from interplay.cli.readers.tables import FileOptions

_rng = np.random.default_rng(0)
# The first parts lack a job that later ones have.
ROWS = pd.DataFrame({"age": _rng.normal(size=3000), "job": np.repeat(["cook", "nurse", "pilot"], 1000), "note": 0})
OUTCOME = ROWS.age * (ROWS.job == "pilot")
COMMAND = ("table", "model.joblib", "rows.parquet", "--method", "shapley", "--rows", "100:2900")


@pytest.mark.parametrize("has_names", [True, False])
def test_parts_give_what_the_whole_file_does(cli, monkeypatch, has_names):
    if has_names:
        model = LGBMRegressor(n_estimators=3, verbose=-1).fit(ROWS[["job", "age"]].astype({"job": "category"}), OUTCOME)
    else:
        model = DecisionTreeRegressor(max_depth=3).fit(ROWS[["age", "note"]].to_numpy(), OUTCOME)
    joblib.dump(model, "model.joblib")
    ROWS.to_parquet("rows.parquet", row_group_size=700)
    ROWS[:1500:10].to_parquet("sample.parquet")
    command = (*COMMAND, "--background", "sample.parquet", *(() if has_names else ("--drop", "job")))
    cli(*command, "--out", "whole")
    monkeypatch.setattr(parquet_parts, "MAX_WHOLE_ROWS", 500)
    read_parquet = pd.read_parquet
    monkeypatch.setattr(pd, "read_parquet", lambda path: read_parquet(path) if "sample" in path.name else None)
    cli(*command, "--out", "parts")
    whole, parts = ip.Run("whole"), ip.Run("parts")
    assert parts.totals.index.tolist() == list(range(100, 2900))
    pd.testing.assert_frame_equal(parts.totals, whole.totals)
    pd.testing.assert_frame_equal(parts.data, whole.data)


def test_the_labels_of_a_long_file_are_read_alone(tmp_path, monkeypatch):
    ROWS.to_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr(parquet_parts, "MAX_WHOLE_ROWS", 500)
    monkeypatch.setattr(labels, "read_cells", None)
    assert labels.read_labels(tmp_path / "rows.parquet", "job", FileOptions()) == ROWS.job.tolist()


def test_a_background_larger_than_memory_is_refused(cli, monkeypatch):
    joblib.dump(DecisionTreeRegressor(max_depth=1).fit(ROWS[["age"]], OUTCOME), "model.joblib")
    ROWS.to_parquet("rows.parquet")
    monkeypatch.setattr(parquet_parts, "MAX_WHOLE_ROWS", 500)
    monkeypatch.setattr(parquet_parts, "_memory_bytes", lambda: 10_000)
    with pytest.raises(SystemExit, match="sample of it as --background"):
        cli(*COMMAND, "--out", "run")
