"""Sparse rows stay sparse, and get what dense ones would with their absent columns as one group."""

import pickle
import tracemalloc

import lightgbm
import numpy as np
import pytest
import xgboost
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import interplay as ip
from interplay.core.subsets import all_masks
from interplay.testing import check_game

RNG = np.random.default_rng(0)
DENSE = RNG.normal(size=(60, 9)).round(1)
IS_STORED = RNG.random(DENSE.shape) < 0.4
IS_STORED[0] = [1, 0, 1, 0, 0, 1, 0, 0, 1]
DENSE[::2, 2] = 0  # Some zeros are stored.
LABELS = 3 * IS_STORED[:, 2] + (DENSE * IS_STORED)[:, 0] * IS_STORED[:, 5] + 2 * IS_STORED[:, 1]
WITH_GAPS = np.where(IS_STORED, DENSE, np.nan)


def as_sparse(with_gaps, container=sparse.csr_matrix):
    places = np.nonzero(~np.isnan(with_gaps))
    return container((with_gaps[places], np.array(places, np.int32)), shape=with_gaps.shape)


ROWS = as_sparse(WITH_GAPS)
MODELS = [
    Ridge(),
    xgboost.XGBRegressor(n_estimators=5, n_jobs=1),
    lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=3, verbose=-1, n_jobs=1),
    RandomForestRegressor(3, random_state=0),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
def test_scores_are_those_of_the_dense_game_with_the_absent_columns_as_a_group(model, container):
    model.fit(ROWS, LABELS)
    game = ip.tabular(model, as_sparse(WITH_GAPS[:1], container), as_sparse(WITH_GAPS, container))
    assert game.players == ("x0", "x2", "x5", "x8", "(absent columns)")
    groups = {"absent": np.flatnonzero(~IS_STORED[0]).tolist()}
    dense = ip.tabular(lambda rows: model.predict(as_sparse(rows)), WITH_GAPS[0], WITH_GAPS, groups=groups)
    masks = all_masks(5)
    np.testing.assert_allclose(game(masks), dense(masks[:, [0, 4, 1, 2, 3]]), atol=1e-5)
    result = ip.explain(game, ip.Shapley())
    assert result.baseline + result.totals.sum() == pytest.approx(model.predict(ROWS[0])[0], abs=1e-5)


def test_a_function_gets_sparse_rows_under_every_method():
    def model(rows):
        assert type(rows) is sparse.csr_matrix
        dense = rows.toarray()
        return dense[:, 0] * dense[:, 5] + dense[:, 1]

    check_game(lambda: ip.tabular(model, ROWS[0], ROWS, imputer=ip.Marginal(20)))
    game = ip.tabular(model, {0: 2.0, 5: 3.0}, ROWS, imputer=ip.Baseline({}))
    assert ip.explain(game).terms[["players", "effect"]].round(6).to_numpy().tolist() == [[("x0", "x5"), 6]]
    drawn = ip.explain(ip.tabular(model, {0: 2.0, 5: 3.0}, ROWS), ip.PredDiff("pairs", draws=2000, factorise=True))
    means = ROWS.toarray().mean(0)
    np.testing.assert_allclose(drawn.totals, [3 * (2 - means[0]), 2 * (3 - means[5]), -means[1]], atol=0.15)


def test_many_columns_cost_what_their_entries_do(tmp_path):
    rng = np.random.default_rng(1)
    places = np.arange(2000).repeat(12), rng.zipf(1.3, 24_000) % 50_000
    rows = sparse.csr_matrix((rng.random(24_000), places), shape=(2000, 50_000))
    model = LogisticRegression().fit(rows, rng.integers(3, size=2000))
    names = [f"word{column}" for column in range(50_000)]
    tracemalloc.start()
    prepared = pickle.loads(pickle.dumps(ip.TabularModel(model, rows, names=names)))
    run = ip.explain_many(prepared.games(rows[:3]), ip.Shapley(), out=tmp_path / "run")
    called = ip.explain(ip.tabular(model, rows[0], rows, use_leaves=False), ip.Shapley())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # The dense background alone would take 800 MB.
    assert called.prediction == pytest.approx(run[0].prediction)
    margins = model.decision_function(rows[:3])
    for number in range(3):
        result = run[number]
        assert result.players[:-1] == tuple(names[column] for column in rows[number].indices)
        assert result.baseline + result.totals.sum() == pytest.approx(margins[number].max())
        assert result.calls == 0
    entries = {names[column]: value for column, value in zip(rows[2].indices, rows[2].data, strict=True)}
    assert ip.explain(prepared.game(entries), ip.Shapley()) == run[2]


def test_an_empty_row_has_one_player():
    model = Ridge().fit(ROWS, LABELS)
    result = ip.explain(ip.tabular(model, {}, ROWS))
    assert result.totals.to_dict() == pytest.approx({"(absent columns)": model.intercept_ - model.predict(ROWS).mean()})


@pytest.mark.parametrize(
    ("row", "background", "options", "cause"),
    [
        (ROWS[0], DENSE, {}, "background is dense"),
        (DENSE[0], ROWS, {}, "zeros could be values or gaps"),
        (ROWS[0, :4], ROWS, {}, "has 4 columns"),
        (ROWS[:2], ROWS, {}, "one row"),
        ({"word": 1}, ROWS, {}, "no column 'word'"),
        (ROWS[0], ROWS, {"imputer": "gaussian"}, "keep them sparse"),
        (ROWS[0], ROWS, {"groups": {"a": [0, 1]}}, "groups= does not apply"),
        (sparse.csr_matrix(np.ones((1, 4096))), sparse.csr_matrix((1, 4096)), {}, "limit is 4,095"),
    ],
)
def test_what_cannot_be_explained_is_refused(row, background, options, cause):
    with pytest.raises(ValueError, match=cause):
        ip.tabular(lambda rows: np.zeros(rows.shape[0]), row, background, **options)


def test_intervals_allow_for_the_words_that_the_samples_lack():
    rng = np.random.default_rng(0)
    has_word = rng.random((3000, 600)) < 0.5 / np.arange(1, 601) ** 0.8
    texts = sparse.csr_array(has_word * rng.uniform(0.1, 0.9, has_word.shape))
    weights = rng.normal(size=600)
    truths = (texts.toarray() - texts.mean(axis=0)) * weights
    is_covered = []
    for seed in range(3):
        prepared = ip.TabularModel(lambda rows: rows @ weights, texts, seed=seed)
        for row in range(8 * seed, 8 * seed + 8):
            *words, _ = ip.explain(prepared.game(texts[[row]]), ip.Shapley()).to_dict()["players"]
            is_covered += [word["low"] <= truths[row, int(word["name"][1:])] <= word["high"] for word in words]
    assert np.mean(is_covered) > 0.93
