import tracemalloc

import numpy as np
import pandas as pd
import pytest

import interplay as ip
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.columns import Columns
from interplay.core.subsets import all_masks
from tests.support import AND_OR_METHODS, name_of, shared


def model_inputs(row, background, imputer, kept):
    """The rows that the model is given for one mask."""
    seen = []
    game = ip.tabular(lambda rows: seen.append(rows) or np.zeros(len(rows)), row, background, imputer=imputer)
    seen.clear()
    game([name in kept for name in game.players])
    return pd.concat(seen)


@pytest.fixture(scope="module")
def normal():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(20_000, 4)) @ rng.normal(size=(4, 4)) + [1, 20, -3, 0], columns=list("abcd"))


@pytest.mark.parametrize("order", ["abcd", "dbca", "cadb"])
@pytest.mark.parametrize("kind", [ip.Gaussian, ip.Copula])
def test_gaussian_draws_have_the_closed_form_moments(normal, kind, order):
    kept = ["b", "d"]
    removed = ["a", "c"]
    row = normal.iloc[0]
    covariance = normal.cov()
    weights = covariance.loc[removed, kept].to_numpy() @ np.linalg.inv(covariance.loc[kept, kept])
    mean = normal.mean()[removed] + weights @ (row - normal.mean())[kept]
    residual = covariance.loc[removed, removed] - weights @ covariance.loc[kept, removed].to_numpy()
    draws = model_inputs(row, normal[list(order)], kind(40_000), kept)
    assert (draws[kept] == row[kept]).all(axis=None)
    np.testing.assert_allclose(draws[removed].mean(), mean, atol=0.05 * np.sqrt(residual.to_numpy().max()))
    np.testing.assert_allclose(draws[removed].cov(), residual, atol=0.05 * residual.to_numpy().max())


@pytest.mark.parametrize("imputer", ["gaussian", "copula"])
def test_constant_duplicate_and_missing_columns(normal, imputer):
    rows = normal[:2000].assign(same=7.0, twin=normal.a)
    draws = model_inputs(rows.iloc[0], rows, imputer, ["a", "b"])
    assert (draws.same == 7).all()
    np.testing.assert_allclose(draws.twin, rows.a[0], atol=0.01)
    assert model_inputs(rows.iloc[0], rows, imputer, ["a", "twin", "same"]).c.std() == pytest.approx(
        model_inputs(rows.iloc[0], rows, imputer, ["a"]).c.std(), rel=0.01
    )
    rows.loc[::7, "d"] = np.nan
    assert np.isfinite(model_inputs(rows.iloc[0], rows, imputer, ["a", "d"])[["b", "c"]]).all(axis=None)


@pytest.mark.parametrize("imputer", ["trees", "neighbours"])
def test_mixed_columns_get_values_of_their_own_that_suit_the_kept_ones(imputer):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    rows = pd.DataFrame(
        {
            "x": x,
            "sign": pd.Categorical(np.where(x > 0, "plus", "minus")),
            "big": np.where(x > 1, np.nan, x.round(1)),
            "n": (10 * x).astype(int),
        }
    )
    draws = model_inputs(rows.iloc[x.argsort()[-100]], rows, imputer, ["x"])
    pd.testing.assert_series_equal(draws.dtypes, rows.dtypes)
    assert (draws.sign == "plus").all()
    assert draws.big.isna().all()
    assert draws.n.isin(rows.n[rows.n > 12]).all()


def test_the_conditional_imputer_keeps_adults_education_consistent():
    rows = pd.read_csv(shared("data/adult/train.csv"), na_values="?").drop(columns="income")
    code = rows.groupby("education").education_num.first()

    def consistent(imputer):
        seen = []
        for place in range(5):
            game = ip.tabular(lambda f: seen.append(f) or np.zeros(len(f)), rows.iloc[place], rows, imputer=imputer)
            start = len(seen)
            ip.explain(game, ip.PredDiff(), focus=["education", "education_num"])
            game((np.random.default_rng(place).random((20, 14)) < 0.5) & ~np.isin(rows.columns, ["education"]))
            del seen[start - 3 : start]
        draws = pd.concat(seen)
        return (draws.education.map(code) == draws.education_num).mean()

    assert consistent("conditional") >= 0.99
    assert consistent("marginal") < 0.7


@pytest.mark.parametrize("method", [*AND_OR_METHODS, ip.Shapley()], ids=name_of)
@pytest.mark.parametrize("imputer", ["gaussian", "trees", "neighbours"])
def test_every_method_takes_a_conditional_imputer(normal, imputer, method):
    rows = normal[:1000].assign(twin=normal.a)[["a", "twin", "b"]]
    row = rows.iloc[rows.a.argsort().iloc[900]]
    result = ip.explain(ip.tabular(lambda f: f.a, row, rows, imputer=imputer), method)
    totals = result.totals if hasattr(result, "totals") else result.terms.set_index(result.terms.players.str[0]).effect
    assert totals["twin"] == pytest.approx(totals["a"], rel=0.25)
    assert "(conditional)" in str(result)


class Doubling:
    def sample(self, row, removed, draws, rng):
        return pd.DataFrame({name: 2 * row[name].item() + rng.normal(0, 0.1, draws) for name in reversed(removed)})


@pytest.mark.parametrize("imputer", ["gaussian", "copula", "trees", "neighbours", Doubling()])
def test_scores_do_not_depend_on_the_batch(normal, imputer):
    games = [
        ip.tabular(lambda f: f.prod(axis=1), normal.iloc[0], normal[:500], imputer=imputer, batch_size=size)
        for size in (130, 5000)
    ]
    np.testing.assert_allclose(games[0](all_masks(4)), games[1](all_masks(4)))


@pytest.mark.parametrize("imputer", ["gaussian", "neighbours"])
def test_memory_stays_bounded_on_many_rows_columns_and_draws(imputer):
    rows = np.random.default_rng(0).normal(size=(20_000, 100))
    game = ip.tabular(lambda x: x[:, 0], rows[0], rows, imputer=imputer)
    tracemalloc.start()
    calls = ip.explain(game, ip.PredDiff(draws=5000)).calls
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < calls * rows[0].nbytes / 2


def test_a_maskers_identity_tells_it_from_others_and_does_not_change_with_use(normal):
    background = Background(Columns(normal[:200], normal[:1]), groups=None)
    imputers = [
        ip.Marginal(),
        ip.Baseline(),
        ip.Baseline(normal.iloc[1]),
        ip.Shift(0.5),
        ip.Shift(1),
        ip.Gaussian(),
        ip.Copula(),
        ip.Trees(),
        ip.Neighbours(k=3),
        ip.Neighbours(k=4),
    ]
    maskers = [imputer.fit(background) for imputer in imputers]
    identities = [masker.identity() for masker in maskers]
    assert len(set(identities)) == len(imputers)

    removed = all_masks(4)
    for masker in maskers:
        masker.fill(background.rows[0], removed, masker.draw(len(removed), np.random.default_rng(0)))
    assert [masker.identity() for masker in maskers] == identities


def test_a_users_imputer(normal):
    result = ip.explain(
        ip.tabular(lambda f: f.a + f.b, normal.iloc[0], normal, imputer=Doubling()),
        ip.PredDiff("pairs", factorise=True),
    )
    assert result.terms.effect[0] == pytest.approx(-normal.b[0], abs=0.05)
    assert "Doubling" in str(result)


@pytest.mark.parametrize("imputer", ["gaussian", "copula"])
def test_an_imputer_that_does_not_fit_names_the_column_and_one_that_does(imputer):
    rows = pd.DataFrame({"age": [1.0, 2.0], "town": ["a", "b"]})
    with pytest.raises(ValueError, match=r"'town'.*imputer='trees'"):
        ip.tabular(lambda f: f.age, rows.iloc[0], rows, imputer=imputer)
    with pytest.raises(ValueError, match="background is empty"):
        ip.tabular(lambda f: f.age, rows.iloc[0], rows[:0], imputer=imputer)


def test_a_masked_language_model_fills_words_in_context(distilbert):
    seen = []
    text = "the capital of france is paris."
    game = ip.text(lambda texts: seen.extend(texts) or [float(t == text) for t in texts], text, imputer="conditional")
    seen.clear()
    assert game([1, 1, 0, 1, 1, 1]) > 0.8  # "of" all but follows from the rest
    assert game([0, 0, 0, 0, 0, 0]) == 0
    assert all(len(filled.split()) == 6 and "#" not in filled for filled in seen)
    result = ip.explain(
        ip.text(distilbert, "the film is not bad", imputer="conditional"), ip.PredDiff([("not", "bad")])
    )
    assert "distilbert-base-uncased (conditional)" in str(result)
    assert (result.terms.low <= result.terms.high).all()
