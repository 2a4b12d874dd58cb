"""Scores from the trees' leaves, against the ordinary route and against TreeSHAP."""

from functools import partial
from pathlib import Path

import numpy as np
import shap
import xgboost

import interplay as ip
from benchmarks.adapters import adult
from benchmarks.measuring import Row, faster, seconds, share
from interplay.core.subsets import all_masks


def run(shared: Path):
    rows, labels = adult(shared)
    rows = rows.apply(
        lambda column: column if column.dtype.kind == "i" else column.astype("category").cat.codes
    ).to_numpy(float)
    model, masks = xgboost.XGBClassifier(n_estimators=300, max_depth=6).fit(rows, labels == ">50K"), all_masks(14)
    explained, few, many = rows[20_000:21_000], rows[:100], rows[:10_000]

    def table(games):
        return np.median([seconds(lambda place=place: games[place](masks), 1) for place in range(9)])

    leaves, ordinary = (table(ip.tabular_many(model, explained, few, use_leaves=use)) for use in (True, False))
    every_row = seconds(partial(model.predict, np.where(masks[:, None], explained[0], few).reshape(-1, 14)), 1)
    yield faster("An Adult row's table from the leaves, against the ordinary route", leaves, ordinary, "100×")
    yield faster("The same, against the model on every mask × background row", leaves, every_row, "")

    def values(background):
        return ip.explain_many(ip.tabular_many(model, explained, background), ip.Shapley())

    ours, found = seconds(partial(values, few), 2), []
    theirs = seconds(
        lambda: found.append(
            shap.TreeExplainer(model, few, feature_perturbation="interventional").shap_values(explained)
        ),
        1,
    )
    yield faster(
        "Shapley values, 1,000 rows, 300 trees, 100 background rows, against TreeExplainer", ours, theirs, "2×"
    )
    signed = np.array([e.totals * (1 if e.facts.target == "class 1" else -1) for e in values(few)])
    yield Row("Their largest difference", f"{np.abs(signed - found[0]).max():.1g}", "")
    yield share(
        "The same with 10,000 background rows, against 100", seconds(partial(values, many), 2), ours, "2 at most"
    )
