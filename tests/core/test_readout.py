"""What outputs are taken to mean, and on which scale they are read."""

from collections import namedtuple

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

import interplay as ip

ROWS = np.random.default_rng(0).normal(size=(60, 3))
WEIGHTS = np.random.default_rng(1).normal(size=(3, 4))
LOGITS = ROWS @ WEIGHTS


def test_columns_that_do_not_sum_to_one_are_plain_values():
    for model in (lambda x: x @ WEIGHTS), (lambda x: expit(x @ WEIGHTS)):
        result = ip.explain(ip.tabular(model, ROWS[0], ROWS, target=2), ip.Shapley())
        assert result.prediction == pytest.approx(model(ROWS)[0, 2])
        assert (result.facts.score, result.facts.target) == ("prediction", "output 2")
        assert "probability" not in str(result)


def test_shares_that_do_not_sum_to_one_have_no_log_odds():
    with pytest.raises(ValueError, match="do not sum to 1"):
        ip.tabular(lambda x: expit(x @ WEIGHTS), ROWS[0], ROWS, output="log-odds")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (lambda x: x @ WEIGHTS, {"returns": "logits"}),
        (lambda x: x @ WEIGHTS, {"classes": list("abcd")}),
        (lambda x: softmax(x @ WEIGHTS, 1), {}),
        (lambda x: log_softmax(x @ WEIGHTS, 1), {"returns": "logits"}),
    ],
)
def test_among_many_classes_a_linear_model_adds_up_and_its_probability_is_printed(model, options):
    game = ip.tabular(model, ROWS[0], ROWS, **options)
    for index, result in enumerate(ip.explain_each(game, ip.Shapley("SII")).values()):
        assert np.abs(result.terms.query("order == 2").effect).max() < 1e-9
        assert result.facts.probability == pytest.approx(softmax(LOGITS[0])[index])
        assert f"(probability {100 * result.facts.probability:.0f} %)" in result.summary


@pytest.mark.parametrize("row", [[-2.0, 0, 0], [2.0, 0, 0]])
def test_two_classes_are_explained_toward_the_second_unless_the_predicted_one_is_asked_for(row):
    def model(x):
        return expit(x[:, :1] * [-1, 1])

    assert ip.tabular(model, row, ROWS).prediction() == pytest.approx(row[0])
    assert ip.tabular(model, row, ROWS, target="predicted").prediction() == pytest.approx(2)


@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 18), (np.float64, 38)])
def test_a_probability_that_rounds_to_zero_keeps_its_place_in_the_order(dtype, limit):
    def model(x):
        second = expit(5 * x[:, 0]).astype(dtype)
        return np.stack([1 - second, second], 1)

    below, saturated = (ip.tabular(model, [x, 0, 0], ROWS).prediction() for x in ((limit - 3) / 5, 20.0))
    assert below < saturated < limit


def test_several_outputs_are_read_by_name_and_never_by_position():
    named = namedtuple("Named", ["features", "logits"])
    for wrap in named, lambda a, b: {"features": a, "logits": b}, lambda a, b: (b,), lambda a, b: {"y": b}:
        game = ip.tabular(lambda x, wrap=wrap: wrap(x, x @ WEIGHTS), ROWS[0], ROWS, target=1)
        assert game.prediction() == pytest.approx(LOGITS[0, 1])
    for wrap in (lambda a, b: (a, b)), (lambda a, b: {"a": a, "b": b}):
        with pytest.raises(ValueError, match="score="):
            ip.tabular(lambda x, wrap=wrap: wrap(x, x @ WEIGHTS), ROWS[0], ROWS)
