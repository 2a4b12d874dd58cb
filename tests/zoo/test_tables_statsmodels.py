"""statsmodels' results against their own `predict`, and against their coefficients."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import interplay as ip
from tests.zoo.tables import COUNTS, FRAME, MIXED, NAMED, POSITIVE, REAL, THREE, TWO, X, assert_conforms, centred

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
GROUPS = np.arange(len(X)) // 10
PROBIT = sm.families.Binomial(sm.families.links.Probit())
MODELS = {
    "OLS": (lambda d: sm.OLS(REAL, d).fit(), "prediction"),
    "lasso": (lambda d: sm.OLS(REAL, d).fit_regularized(alpha=0.01), "prediction"),
    "RLM": (lambda d: sm.RLM(REAL, d).fit(), "prediction"),
    "QuantReg": (lambda d: sm.QuantReg(REAL, d).fit(), "prediction"),
    "MixedLM": (lambda d: sm.MixedLM(REAL + GROUPS % 3, d, GROUPS).fit(), "prediction"),
    "Gaussian": (lambda d: sm.GLM(REAL, d).fit(), "prediction"),
    "Gamma": (lambda d: sm.GLM(POSITIVE + 3, d, sm.families.Gamma()).fit(), "margin"),
    "Binomial": (lambda d: sm.GLM(TWO, d, PROBIT).fit(), "margin"),
    "Logit": (lambda d: sm.Logit(TWO, d).fit(disp=0), "log-odds"),
    "Probit": (lambda d: sm.Probit(TWO, d).fit(disp=0), "margin"),
    "Poisson": (lambda d: sm.Poisson(COUNTS, d).fit(disp=0), "margin"),
    "NegativeBinomial": (lambda d: sm.NegativeBinomial(COUNTS, d).fit(disp=0), "margin"),
    "GEE": (lambda d: sm.GEE(COUNTS, d, GROUPS, family=sm.families.Poisson()).fit(), "margin"),
    "Beta": (lambda d: BetaModel(expit(REAL), d).fit(disp=0), "margin"),
}


def with_constant(rows):
    return sm.add_constant(rows, has_constant="add")


@pytest.mark.parametrize("rows", [X, FRAME], ids=["array", "frame"])
@pytest.mark.parametrize("name", MODELS)
def test_the_linear_predictor_is_explained_with_or_without_the_constant_column(name, rows):
    fit, scale = MODELS[name]
    results = fit(with_constant(rows))
    weights = np.asarray(results.params)[:4]
    assert_conforms(results, lambda d: with_constant(d) @ weights, rows, scale)
    assert_conforms(results.predict, lambda d: d @ weights, with_constant(rows), scale)
    assert_conforms(results, results.predict, with_constant(rows), output="prediction")
    assert_conforms(results, lambda d: results.predict(d) ** 2, with_constant(rows), score=np.square)


@pytest.mark.parametrize("name", ["Logit", "Probit", "Binomial"])
def test_probabilities(name):
    results = MODELS[name][0](X)
    assert_conforms(results, results.predict, output="probability")


def test_columns_are_matched_by_name_though_statsmodels_goes_by_position():
    results = sm.OLS(REAL, with_constant(FRAME)).fit()
    expected = results.predict(with_constant(FRAME))[0]
    rows = FRAME.assign(label=REAL).iloc[:, ::-1]
    assert ip.tabular(results, rows[:1], rows)([True] * 3) == pytest.approx(expected)
    results.summary()
    results.remove_data()
    assert ip.tabular(results, rows[:1], rows)([True] * 3) == pytest.approx(expected)


def test_a_formula_takes_the_columns_that_it_names():
    rows = MIXED.rename(columns={"b": "b 2"})
    table = rows.assign(count=COUNTS, exp=0, unused=1)
    results = smf.poisson("count ~ a * C(kind) + np.exp(Q('b 2'))", table).fit(disp=0)
    assert_conforms(results, lambda d: np.log(results.predict(d)), rows, "margin")
    assert ip.tabular(results, table[:1], table).players == ("a", "b 2", "kind")
    with pytest.raises(ValueError, match="no column 'kind'"):
        ip.tabular(results, FRAME[:1], rows[["a", "b 2"]])


def test_the_reference_class_of_a_multinomial_model_has_a_margin_too():
    results = sm.MNLogit(FRAME.assign(label=NAMED).label, FRAME).fit(disp=0)
    assert_conforms(results, lambda d: centred(np.log(results.predict(d)))[:, 0], FRAME, "margin", target="a")
    assert_conforms(results, lambda d: results.predict(d)[2], FRAME, target="z", output="probability")


def test_ordered_and_cox_models_have_one_latent_score():
    ordered = OrderedModel(THREE, X).fit(disp=0, method="bfgs")
    assert_conforms(ordered, lambda d: d @ ordered.params[:3], scale="margin")
    assert_conforms(ordered, lambda d: ordered.predict(d)[:, 1], target=1, output="probability")
    cox = sm.PHReg(POSITIVE, X).fit()
    assert_conforms(cox, lambda d: d @ cox.params, scale="margin")


def test_refusals_name_the_model():
    with pytest.raises(ValueError, match="AutoReg does not predict from one row"):
        ip.tabular(sm.tsa.AutoReg(REAL, 1, exog=X).fit(), X[0], X)
    with pytest.raises(ValueError, match="OLS is not fitted"):
        ip.tabular(sm.OLS(REAL, X), X[0], X)
