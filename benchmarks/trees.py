"""Exact values from the trees' leaves, against Woodelf, shap and shapiq. Processor time, set-up included."""

from functools import partial
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import shap
import shapiq
import xgboost
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits
from woodelf import WoodelfExplainer

import interplay as ip
from benchmarks.data import adult, nhanes
from benchmarks.measuring import timed

HEADINGS = ("Work", "Rows", "Background", "Ours", "Woodelf", "shap", "shapiq", "Fastest peer ÷ ours", "Differs by")
CATBOOST = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
# shap thins a larger background to this many rows, and shapiq hands larger work to Woodelf.
SMALL_BACKGROUND = 100


def by_us(model, rows, background):
    return ip.explain_many(ip.tabular_many(model, rows, background), ip.Shapley()).totals.to_numpy()


def by_woodelf(model, rows, background):
    return WoodelfExplainer(model, background).shap_values(rows, verbose=False)


def by_shap(model, rows, background):
    explainer = shap.TreeExplainer(model, background, feature_perturbation="interventional")
    return explainer.shap_values(rows, check_additivity=False)


def by_shapiq(model, rows, background):
    options = {"mode": "interventional", "reference_dataset": background.to_numpy(float), "backend": "shapiq"}
    by_set = shapiq.TreeExplainer(model, **options).explain_X(rows.to_numpy(float)).values
    return np.column_stack([by_set.get((column,), np.zeros(len(rows))) for column in range(rows.shape[1])])


PEERS = {"Woodelf": by_woodelf, "shap": by_shap, "shapiq": by_shapiq}


def drawn(table, n_rows):
    return table.sample(n_rows, replace=n_rows > len(table), random_state=0).reset_index(drop=True)


def table_row(what, rows, background, ours: float, theirs: dict[str, float], difference="–"):
    times = [f"{theirs[name]:.3g} s" if name in theirs else "–" for name in PEERS]
    ratio = f"{min(theirs.values()) / ours:.1f}" if theirs else "–"
    return what, f"{len(rows):,}", f"{len(background):,}", f"{ours:.3g} s", *times, ratio, difference


def values(what, model, rows, background, peers):
    """The last cell is the largest difference from each peer's values."""
    ours, found = timed(partial(by_us, model, rows, background))
    theirs = {}
    differences = []
    for name in peers:
        theirs[name], expected = timed(partial(PEERS[name], model, rows, background))
        differences.append(f"{np.abs(found - expected).max():.1g}")
    return table_row(f"Values, {what}", rows, background, ours, theirs, ", ".join(differences) or "–")


def pairs(what, model, rows, background):
    ours, _ = timed(lambda: ip.explain_many(ip.tabular_many(model, rows, background), ip.Shapley("SII")))
    theirs, _ = timed(lambda: WoodelfExplainer(model, background).shap_interaction_values(rows, verbose=False))
    return table_row(f"Pairs, {what}", rows, background, ours, {"Woodelf": theirs})


def run(data: Path):
    people, years = nhanes(data)
    census, incomes = adult(data)
    is_rich = incomes == ">50K"
    one_hot = pd.get_dummies(census, dtype=float)
    one_hot.columns = [f"f{place}" for place in range(one_hot.shape[1])]
    few = people[:SMALL_BACKGROUND]

    with threadpool_limits(1):
        # Imports and compiled code are loaded before any clock starts.
        small = xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(people, years)
        for explain in by_us, *PEERS.values():
            explain(small, few, few)

        boosted = xgboost.XGBRegressor(n_estimators=300, max_depth=6, n_jobs=1).fit(people, years)
        what = "300 XGBoost trees, NHANES"
        yield values(what, boosted, drawn(people, 300), few, PEERS)
        for n_rows in 1_000, 10_000, 100_000:
            yield values(what, boosted, drawn(people, n_rows), people, ["Woodelf"])
        pairs(what, small, few, few)
        yield pairs(what, boosted, drawn(people, 20_000), people)

        light = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(one_hot, is_rich)
        what = "a default LightGBM, one-hot Adult"
        for n_rows in 30, 1_000:
            yield values(what, light, drawn(one_hot, n_rows), one_hot[:SMALL_BACKGROUND], PEERS)
        yield values(what, light, drawn(one_hot, 10_000), one_hot, ["Woodelf"])

        oblivious = catboost.CatBoostRegressor(**CATBOOST).fit(people, years)
        yield values("a default CatBoost, NHANES", oblivious, drawn(people, 300), few, PEERS)

        # Woodelf is left out, since its process ended without a result on one such tree.
        deep = RandomForestRegressor(50, random_state=0).fit(people, years)
        ip.explain(ip.tabular(deep, few[:1], few), ip.Shapley())
        yield values("50 trees of unlimited depth, NHANES", deep, drawn(people, 300), few, ["shap", "shapiq"])

        # No peer reads CatBoost's categories.
        census = census.fillna("?")
        categories = [name for name in census if census[name].dtype.kind != "i"]
        counters = catboost.CatBoostClassifier(iterations=200, cat_features=categories, **CATBOOST).fit(census, is_rich)
        by_us(counters, census[:2], census[:9])
        yield values("200 CatBoost trees with Adult's categories", counters, census[:100], census, [])
