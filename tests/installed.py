"""What an install without extras must do. `make wheel` runs this in a fresh environment, outside the clone."""

import sys
from pathlib import Path

import joblib
import matplotlib
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

import interplay as ip
from interplay.cli import app


def explain_a_table() -> None:
    rows = pd.DataFrame(np.random.default_rng(0).integers(2, size=(100, 3)), columns=["a", "b", "c"])
    rows.iloc[0] = 1
    model = DecisionTreeRegressor().fit(rows, 4 * rows.a * rows.b)
    result = ip.explain(ip.tabular(model, rows.iloc[0], rows))
    assert result.prediction == 4
    assert result.totals["c"] == 0
    assert "a AND b" in str(result)
    result.plot().figure.savefig("plot.png")
    assert "<script" in result.to_html()
    result.save("result.json")
    assert ip.load("result.json") == result

    run = ip.explain_many(ip.tabular_many(model, rows[:8], rows), out="run")
    assert np.allclose(run.totals.iloc[0], result.totals)
    assert "<script" in run.to_html()

    joblib.dump(model, "model.joblib")
    rows.to_csv("rows.csv", index=False)
    for command in "table model.joblib rows.csv --row 0 --export terms.csv", "show run", "demo":
        try:
            app(command.split())
        except SystemExit as end:
            assert not end.code  # noqa: PT017
    assert "a AND b" in Path("terms.csv").read_text()


if __name__ == "__main__":
    matplotlib.use("Agg")
    explain_a_table()
    print(f"interplay {ip.__version__} on Python {sys.version.split()[0]}. The core works.")
