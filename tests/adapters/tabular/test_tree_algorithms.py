"""Each algorithm on the leaves, against the model's own calls on every mask and background row."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

import interplay as ip
from interplay._utils.threads import thread_limit
from interplay.adapters.tabular.trees import counted, leaves
from interplay.core.subsets import all_masks, and_effects, orders, shapley_values
from tests.support import name_of

rng = np.random.default_rng(0)
X = rng.normal(size=(900, 6)).round(1)
SIGNAL = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + (X[:, 3] > 0.3) * X[:, 4]
THREE = np.digitize(SIGNAL, [0.3, 1.2])
GAPPY = np.where(rng.random(X.shape) < 0.1, np.nan, X)
WORDS = pd.DataFrame(
    {
        "x": GAPPY[:, 0],
        "town": rng.choice(["Århus", "Bonn", "Cork", "Delft"], 900),
        "y": GAPPY[:, 1],
        "side": pd.Categorical(rng.choice(["left", "right"], 900)),
        "code": rng.integers(-2, 3, 900),
    }
)
PRICE = (
    X[:, 0] * (WORDS.town == "Bonn") + ((WORDS.town == "Cork") ^ (WORDS.code > 0)) + (WORDS.side == "left") * WORDS.code
)
CATBOOST = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
CATEGORIES = {**CATBOOST, "cat_features": ["town", "side", "code"], "depth": 4}

# Limits that send small models down each way that large ones take.
WAYS = {
    "tables": {(counted, "_ROWS_BEFORE_TABLES"): 0},
    "crossed": {(counted, "_MAX_SHARES"): 300, (counted, "_MAX_SUBSET_SLOTS"): 2},
    "walked": {(leaves, "_MAX_COUNTED_NODES"): 0, (leaves, "_ROWS_WORTH_COUNTING"): 1000},
    "recounted": {(leaves, "_MAX_COUNTED_NODES"): 0},
    "too many patterns": {
        (leaves, "_ROWS_WORTH_COUNTING"): 2,
        (counted, "MAX_SLOTS"): 5,
        (leaves, "MAX_PATTERNS"): 500,
    },
}


def exact_values(games, with_pairs=True, copies=1):
    """For all rows and targets of some games of one model."""
    first = games[0]
    readouts = [each._readout for each in first.for_targets().values()] if first.targets else [first._readout]
    rows = np.array([game._adapter.row for game in games] * copies)
    return first._row_check.ensemble.exact_values(rows, readouts, with_pairs)


def pair_indices(table, n):
    dividends, sets, sizes = and_effects(table), np.arange(len(table)), orders(n)
    pairs = [1 << i | 1 << j for i, j in combinations(range(n), 2)]
    return [(dividends / np.maximum(sizes - 1, 1))[sets & pair == pair].sum() for pair in pairs]


def assert_exact(model, rows, background, n_checked=3, copies=1):
    games = list(ip.tabular_many(model, rows, background))
    plain = ip.tabular_many(model, rows, background, use_leaves=False)
    found = exact_values(games, copies=copies)
    np.testing.assert_allclose(exact_values(games, False, copies).totals, found.totals, atol=1e-12)
    n = len(games[0].players)
    masks = all_masks(n)
    for row in range(n_checked):
        both = [each.for_targets().values() if each.targets else [each] for each in (games[row], plain[row])]
        for target, (game, truth) in enumerate(zip(*both, strict=True)):
            assert game.facts.route == "exact, from the trees' leaves"
            table = truth(masks)
            pairs = np.zeros((n, n))
            pairs[tuple(found.pair_players.T)] = found.pairs[row, target]
            route = game._route
            by_mask, few = (
                route.leaves.scores(route._features, route._score.values, asked) + route._score.constant
                for asked in (np.tile(masks, (5, 1)), masks[-9:])
            )
            for ours, expected in [
                (game(masks), table),
                (by_mask, np.tile(table, 5)),
                (few, table[-9:]),
                (found.baselines[target], table[0]),
                (found.totals[row, target], shapley_values(table - table[0])),
                (game.shapley_values()[0], shapley_values(table - table[0])),
                (pairs[np.triu_indices(n, 1)], pair_indices(table, n)),
                (game.pair_interactions(), pairs + pairs.T),
            ]:
                np.testing.assert_allclose(ours, expected, atol=1e-5, rtol=0)


@pytest.fixture(scope="module")
def models():
    mixed = WORDS.astype({"town": "category"})
    return [
        (ensemble.RandomForestClassifier(4, random_state=0).fit(GAPPY, THREE), GAPPY),
        (xgboost.XGBClassifier(n_estimators=4).fit(GAPPY, THREE), GAPPY),
        (lightgbm.LGBMRegressor(n_estimators=6, min_data_per_group=5, verbose=-1).fit(mixed, PRICE), mixed),
    ]


@pytest.mark.parametrize("way", WAYS)
def test_every_way_gives_the_models_own_values(way, models, monkeypatch):
    for (module, name), limit in WAYS[way].items():
        monkeypatch.setattr(module, name, limit)
    for model, rows in models:
        assert_exact(model, rows[100:110], rows[:80], n_checked=1, copies=30)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.GradientBoostingClassifier(n_estimators=4, max_depth=9),
        ensemble.HistGradientBoostingClassifier(max_iter=4),
        ensemble.ExtraTreesClassifier(3, random_state=0),
        lightgbm.LGBMClassifier(n_estimators=4, num_leaves=200, min_child_samples=1, verbose=-1),
        catboost.CatBoostClassifier(iterations=10, **CATBOOST),
    ],
    ids=name_of,
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_every_class_at_once(model):
    assert_exact(model.fit(X, THREE), X[100:110], X[:40], n_checked=2)


@pytest.mark.parametrize(
    ("model", "labels", "has_combinations"),
    [
        (catboost.CatBoostRegressor(iterations=200, **CATEGORIES), PRICE, True),
        (catboost.CatBoostClassifier(iterations=200, nan_mode="Max", **CATEGORIES), np.digitize(PRICE, [0, 1]), True),
        (catboost.CatBoostClassifier(iterations=20, one_hot_max_size=9, **CATEGORIES), PRICE > 0.5, False),
        (catboost.CatBoostRegressor(iterations=20, grow_policy="Lossguide", **CATEGORIES), PRICE, False),
        (
            catboost.CatBoostRegressor(
                iterations=30,
                max_ctr_complexity=2,
                simple_ctr=["BinarizedTargetMeanValue", "Counter"],
                combinations_ctr=["Borders:TargetBorderCount=3", "Buckets"],
                **CATEGORIES,
            ),
            PRICE,
            True,
        ),
    ],
    ids=["counters", "classes", "one-hot", "not symmetric", "other counters"],
)
def test_catboost_with_categories_seen_and_unseen(model, labels, has_combinations):
    rows = WORDS[100:104].copy()
    rows.loc[100, "town"] = "Essen"
    rows.loc[101, ["code", "x"]] = 7, np.nan
    assert_exact(model.fit(WORDS, labels), rows, WORDS[:50])
    forest = ip.tabular(model, rows[:1], WORDS[:50])._row_check.ensemble.value._forest
    assert bool(forest.joint_trees) == has_combinations


def test_catboost_exactly_at_its_borders():
    model = catboost.CatBoostRegressor(iterations=20, **CATBOOST).fit(GAPPY, SIGNAL)
    borders = np.array([(each or [0.0])[len(each) // 2] for each in model.get_borders().values()], np.float32)
    rows = np.array([borders, np.nextafter(borders, 9), np.nextafter(borders, -9)], float)
    assert_exact(model, rows, np.vstack([GAPPY[:30], rows]))


@pytest.mark.parametrize("n", [20, 40, 90])
def test_a_path_with_any_number_of_players(n):
    # Each column picks out one row, so the tree is a chain through all of them.
    rows = np.vstack([np.eye(n), np.zeros(n)])
    model = tree.DecisionTreeRegressor(random_state=0).fit(rows, np.append(np.arange(1, n + 1) ** 2 / n**2, -1))
    assert model.get_depth() >= 0.75 * n
    row, background = rows[0] + rows[1] + rows[n - 1], np.vstack([rows[2] + rows[3], rows[-1]])
    game, plain = (ip.tabular(model, row, background, use_leaves=use) for use in (True, False))
    masks = np.random.default_rng(0).random((300, n)) < 0.5
    np.testing.assert_allclose(game(masks), plain(masks), atol=1e-12)

    differing = [0, 1, 2, 3, n - 1]
    masks = np.zeros((32, n), bool)
    masks[:, differing] = all_masks(5)
    table = plain(masks)
    expected = np.zeros(n)
    expected[differing] = shapley_values(table - table[0])
    np.testing.assert_allclose(game.shapley_values()[0], expected, atol=1e-12)
    pairs = game.pair_interactions()[np.ix_(differing, differing)]
    np.testing.assert_allclose(pairs[np.triu_indices(5, 1)], pair_indices(table, 5), atol=1e-12)


def test_a_feature_that_only_a_later_row_shows():
    steps = make_column_transformer((OneHotEncoder(), ["town", "side"]), remainder="passthrough")
    model = make_pipeline(steps, ensemble.RandomForestRegressor(3, random_state=0)).fit(WORDS, PRICE)
    assert_exact(model, WORDS[WORDS.town == "Bonn"][:3], WORDS[WORDS.town != "Bonn"][:30])


def test_a_later_row_with_a_new_category_shares_the_counts(models):
    model, rows = models[2]
    prepared = ip.TabularModel(model, rows[:50])
    row = rows[:1].astype({"town": str}).assign(town="Essen", code=0.5)
    game = prepared.game(row)
    assert game._route.leaves is prepared.game(rows[:1])._route.leaves
    plain = ip.tabular(model, row, rows[:50], use_leaves=False)
    np.testing.assert_allclose(game(all_masks(5)), plain(all_masks(5)), atol=1e-9)


def test_many_distinct_rows_get_what_each_gets_alone(monkeypatch):
    monkeypatch.setattr(leaves, "_MAX_COUNTED_NODES", 0)
    model = ensemble.RandomForestRegressor(2, random_state=0).fit(
        wide := rng.normal(size=(900, 12)), np.sin(wide).sum(1)
    )
    prepared = ip.TabularModel(model, wide[:200])
    totals = ip.explain_many(prepared.games(wide[200:]), ip.Shapley()).totals.to_numpy()
    for place in 0, 63, 64, 400, 699:
        np.testing.assert_allclose(totals[place], prepared.game(wide[200 + place]).shapley_values()[0], atol=1e-12)


def test_walks_thin_the_background_and_say_so_unless_the_imputer_is_named(monkeypatch):
    monkeypatch.setattr(leaves, "_MAX_COUNTED_NODES", 0)
    monkeypatch.setattr("interplay.adapters.tabular.trees.ensemble._MAX_ROWS_TIMES_WALKS", 3000)
    model = ensemble.RandomForestRegressor(2, random_state=0).fit(X, SIGNAL)
    background = np.vstack([X, X[:700]])
    thinned, whole = (
        ip.explain(ip.tabular(model, X[0], background, imputer=each), ip.Shapley()) for each in (None, "marginal")
    )
    assert (thinned.facts.masking[:14], thinned.facts.route) == ("1,500 of 1,600", "from the trees' leaves")
    assert thinned.prediction == pytest.approx(model.predict(X[:1])[0])
    assert whole.facts.route.startswith("exact")
    assert whole.baseline == pytest.approx(model.predict(background).mean())


def test_rows_that_the_leaves_get_wrong_are_refused():
    model = xgboost.XGBRegressor(n_estimators=10, missing=-7.0).fit(X, SIGNAL)
    games = list(ip.tabular_many(model, np.vstack([X[:3], np.full(6, -7.0)]), X))
    assert exact_values(games[:3]) is not None
    assert exact_values(games) is None
    assert "do not add up" in games[3].facts.route


def test_threads_pickling_and_forking_change_nothing(models):
    games = list(ip.tabular_many(models[1][0], GAPPY[:20], GAPPY))
    with threadpool_limits(1):
        assert thread_limit() == 1
        expected = exact_values(games, copies=9).pairs
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda _: exact_values(games, copies=9), range(3)):
            np.testing.assert_array_equal(found.pairs, expected)
    route = games[0]._route
    copied = pickle.loads(pickle.dumps(route.leaves))
    arguments = np.ascontiguousarray(GAPPY[:200]), route._score.values[:, None]
    with threadpool_limits(2), multiprocessing.get_context("fork").Pool(1) as processes:
        in_child = processes.apply_async(copied.values, arguments).get(60)
    np.testing.assert_array_equal(in_child, route.leaves.values(*arguments))
