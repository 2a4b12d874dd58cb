"""Exact values from the trees' leaves, against Woodelf and shap. Processor time on one thread, set-up included."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits
from woodelf import WoodelfExplainer

import interplay as ip
from benchmarks.measuring import Row, faster, share

CATBOOST = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
# shap thins a larger background to this many rows, so it is compared on no more.
SHAP_BACKGROUND = 100
REQUESTS = 200


def timed(work: Callable[[], object]) -> tuple[float, object]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def by_us(model, rows, background):
    return ip.explain_many(ip.tabular_many(model, rows, background), ip.Shapley()).totals.to_numpy()


def by_woodelf(model, rows, background):
    return WoodelfExplainer(model, background).shap_values(rows, verbose=False)


def by_shap(model, rows, background):
    explainer = shap.TreeExplainer(model, background, feature_perturbation="interventional")
    return explainer.shap_values(rows, check_additivity=False)


PEERS = {"Woodelf": by_woodelf, "shap": by_shap}


def drawn(table, n_rows):
    return table.sample(n_rows, replace=n_rows > len(table), random_state=0).reset_index(drop=True)


def values(what, model, rows, background, peers):
    """Against the fastest of the peers."""
    ours, found = timed(partial(by_us, model, rows, background))
    results = {name: timed(partial(PEERS[name], model, rows, background)) for name in peers}
    name = min(results, key=lambda peer: results[peer][0])
    theirs, expected = results[name]
    sizes = f"{len(rows):,} rows, {len(background):,} background rows"
    row = faster(f"Values, {what}, {sizes}, against {name}", ours, theirs)
    return row._replace(measured=f"{row.measured}; differs by {np.abs(found - expected).max():.1g} at most")


def pairs(model, rows, background):
    ours, _ = timed(lambda: ip.explain_many(ip.tabular_many(model, rows, background), ip.Shapley("SII")))
    explainer = partial(WoodelfExplainer, model, background)
    theirs, _ = timed(lambda: explainer().shap_interaction_values(rows, verbose=False))
    return faster(f"Pairs, XGBoost, {len(rows):,} rows, against Woodelf", ours, theirs)


def requests(what, model, background):
    """The median over rows that come one at a time, as frames."""
    rows = [background.iloc[[place]] for place in range(REQUESTS)]

    def median(work, n_rows=REQUESTS):
        return np.median([timed(partial(work, row))[0] for row in rows[:n_rows]])

    prepared = ip.TabularModel(model, background)
    theirs = median(shap.TreeExplainer(model).shap_values, REQUESTS // 4)
    ours = median(lambda row: ip.explain(prepared.game(row), ip.Shapley()))
    yield share(f"One request, {what}, Shapley values, against path-dependent shap", ours, theirs)
    default = median(lambda row: ip.explain(prepared.game(row)), 5)
    yield share("The same with the default method", default, theirs)


def run(data: Path):
    people = pd.read_csv(data / "nhanes1/nhanes1.csv")
    years = people.pop("y")
    adult = pd.read_csv(data / "adult/train.csv", na_values="?")
    is_rich = adult.pop("income") == ">50K"
    one_hot = pd.get_dummies(adult, dtype=float)
    one_hot.columns = [f"f{place}" for place in range(one_hot.shape[1])]
    few = people[:SHAP_BACKGROUND]

    with threadpool_limits(1):
        # Imports and compiled code are loaded before any clock starts.
        small = xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(people, years)
        for explain in by_us, *PEERS.values():
            explain(small, few, few)

        boosted = xgboost.XGBRegressor(n_estimators=300, max_depth=6, n_jobs=1).fit(people, years)
        for n_rows in 1_000, 10_000, 100_000:
            yield values("300 XGBoost trees", boosted, drawn(people, n_rows), people, ["Woodelf"])
        yield pairs(boosted, drawn(people, 20_000), people)
        yield from requests("XGBoost", boosted, people)

        light = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(one_hot, is_rich)
        what = "a default LightGBM on one-hot Adult"
        yield values(what, light, drawn(one_hot, 1_000), one_hot[:SHAP_BACKGROUND], PEERS)
        yield values(what, light, drawn(one_hot, 10_000), one_hot, ["Woodelf"])
        yield from requests("LightGBM", light, one_hot)

        # No peer reads CatBoost's categories, so this one has none.
        oblivious = catboost.CatBoostRegressor(**CATBOOST).fit(people, years)
        yield values("a default CatBoost", oblivious, drawn(people, 500), few, PEERS)

        # Woodelf is left out, since its process ended without a result on one such tree.
        deep = RandomForestRegressor(100, random_state=0).fit(people, years)
        ip.explain(ip.tabular(deep, few[:1], few), ip.Shapley())
        yield values("100 trees of unlimited depth", deep, drawn(people, 300), few, ["shap"])

        adult = adult.fillna("?")
        categories = [name for name in adult if adult[name].dtype.kind != "i"]
        counters = catboost.CatBoostClassifier(iterations=200, cat_features=categories, **CATBOOST).fit(adult, is_rich)
        by_us(counters, adult[:2], adult[:9])
        spent, _ = timed(partial(by_us, counters, adult[:100], adult))
        yield Row("Values, 200 CatBoost trees with Adult's categories, 100 rows, whole background", f"{spent:.3g} s")
