"""A linear model's closed form is what the model itself gives over the whole background."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import interplay as ip
from interplay.core.subsets import all_masks

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(150, 4)) + np.array([0, 5, 0, -2]), columns=list("abcd"))
NUMBER = ROWS.a - 2 * ROWS.c + RNG.normal(size=150)
TWO = (NUMBER > 0).astype(int)
THREE = np.digitize(NUMBER, [-1, 1])
COUNTS = RNG.poisson(np.exp(NUMBER / 4))
EXACT = "exact, from the model's coefficients"

MODELS = {
    "ridge": lambda: linear_model.Ridge().fit(ROWS, NUMBER),
    "two outputs": lambda: linear_model.LinearRegression().fit(ROWS, np.column_stack([NUMBER, COUNTS])),
    "poisson": lambda: linear_model.PoissonRegressor().fit(ROWS, COUNTS),
    "logistic": lambda: linear_model.LogisticRegression().fit(ROWS, TWO),
    "sparse coefficients": lambda: linear_model.SGDClassifier(random_state=0).fit(ROWS, TWO).sparsify(),
    "three classes": lambda: linear_model.LogisticRegression().fit(ROWS, THREE),
    "svm": lambda: LinearSVC().fit(ROWS, THREE),
    "lda": lambda: LinearDiscriminantAnalysis().fit(ROWS, THREE),
    "splines": lambda: make_pipeline(preprocessing.SplineTransformer(), linear_model.Ridge()).fit(ROWS, NUMBER),
    "ols": lambda: sm.OLS(NUMBER, sm.add_constant(ROWS)).fit(),
    "logit": lambda: sm.Logit(TWO, sm.add_constant(ROWS)).fit(disp=0),
    "mnlogit": lambda: sm.MNLogit(THREE, sm.add_constant(ROWS)).fit(disp=0),
    "glm": lambda: sm.GLM(COUNTS, ROWS, sm.families.Poisson()).fit(),
}


def assert_closed_form(model, game, row, background, **options):
    truth = ip.tabular(model, row, background, use_leaves=False, imputer=ip.Marginal(len(background)), **options)
    masks = all_masks(len(game.players))
    for ours, theirs in zip(game.for_targets().values(), truth.for_targets().values(), strict=True):
        assert ours.facts.route == EXACT
        np.testing.assert_allclose(ours(masks), theirs(masks), atol=1e-9)
    assert game.n_model_rows == 0


@pytest.mark.parametrize("name", MODELS)
def test_every_score_of_every_target_is_the_models_own(name):
    model = MODELS[name]()
    assert_closed_form(model, ip.tabular(model, ROWS.iloc[3], ROWS), ROWS.iloc[3], ROWS)


@pytest.mark.parametrize("threshold", [0, 1], ids=["dense", "sparse"])
def test_a_pipeline_takes_late_rows_with_categories_and_gaps_that_the_background_lacks(threshold):
    rows = ROWS.assign(job=RNG.choice(["u", "v", "w"], 150), n=RNG.integers(9, size=150).astype(float))
    rows.loc[140:, ["job", "n"]] = ["rare", np.nan]
    steps = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["job"]),
        (SimpleImputer(add_indicator=True), ["n"]),
        (preprocessing.StandardScaler(), list("abcd")),
        sparse_threshold=threshold,
    )
    model = make_pipeline(steps, linear_model.LogisticRegression()).fit(rows, THREE)
    groups = {"ab": ["a", "b"]}
    prepared = ip.TabularModel(model, rows[:130], groups=groups)
    for row in rows.iloc[0], rows.iloc[145], rows.iloc[1].to_dict() | {"job": "unseen"}:
        assert_closed_form(model, prepared.game(row), row, rows[:130], groups=groups)

    games = prepared.games(rows[135:145])
    readouts = games.prepared.predictions(games.inputs[:]).readouts
    found = games.prepared.exact_values(games.inputs[:], readouts, with_pairs=True)
    for game, totals in zip(games, found.totals, strict=True):
        results = ip.explain_each(game, ip.Shapley(), targets=[readout.target for readout in readouts])
        np.testing.assert_allclose(totals, results.totals.T, atol=1e-12)
        np.testing.assert_allclose(found.baselines, [result.baseline for result in results.values()])
    assert found.pairs.size == 0


def test_the_default_method_needs_no_model_rows_and_finds_the_coefficients():
    model = MODELS["ridge"]()
    game = ip.tabular(model, ROWS.iloc[3], ROWS)
    result = ip.explain(game)
    np.testing.assert_allclose(result.totals, model.coef_ * (ROWS.iloc[3] - ROWS.mean()))
    assert (result.calls, game.n_model_rows, result.terms.order.max()) == (0, 0, 1)
    assert result.churn is not None


class Clipped(linear_model.Ridge):
    def predict(self, rows):
        return super().predict(rows).clip(max=100)


@pytest.mark.parametrize(
    ("model", "labels", "options"),
    [
        (make_pipeline(preprocessing.PolynomialFeatures(), linear_model.Ridge()), NUMBER, {}),
        (make_pipeline(PCA(2), linear_model.Ridge()), NUMBER, {}),
        (linear_model.LogisticRegression(), TWO, {"output": "probability"}),
        (linear_model.LogisticRegression(), THREE, {"output": "log-odds"}),
        (linear_model.PoissonRegressor(), COUNTS, {"output": "prediction"}),
        (SVC(kernel="linear"), THREE, {}),
        (Clipped(), NUMBER, {}),
    ],
)
def test_what_is_no_sum_over_the_players_comes_from_the_model(model, labels, options):
    model.fit(ROWS, labels)
    games = ip.tabular_many(model, ROWS[:2], ROWS, **options)
    plain = ip.tabular(model, ROWS[:1], ROWS, use_leaves=False, **options)
    assert games[0].facts == plain.facts
    np.testing.assert_allclose(games[0](all_masks(4)), plain(all_masks(4)))
    readouts = games.prepared.predictions(games.inputs[:]).readouts
    assert games.prepared.exact_values(games.inputs[:], readouts, with_pairs=False) is None
