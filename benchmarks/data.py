"""The data sets that several suites read."""

from pathlib import Path

import pandas as pd


def adult(data: Path) -> tuple[pd.DataFrame, pd.Series]:
    rows = pd.read_csv(data / "adult/train.csv", na_values="?")
    return rows, rows.pop("income")
