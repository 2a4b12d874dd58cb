"""The results that a user's own method builds."""

import json

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import interplay as ip

GAME = ip.Game.from_table(np.arange(8.0), players=["a", "b", "c"])


def attribution(values, **options):
    return ip.Attribution.from_values(GAME, values, **{"prediction": 7, "baseline": 0, "index": "gain", **options})


def explanation(terms, prediction=7):
    return ip.Explanation.from_terms(GAME, terms, prediction=prediction, baseline=0)


def test_values_come_as_a_vector_or_by_players():
    by_name = pd.Series({"c": 4, "a": 1, "b": 2})
    assert attribution([1, 2, 4]) == attribution({("a",): 1, (1,): 2, "c": np.float32(4)}) == attribution(by_name)
    assert attribution({("c", 0): 3, "b": -5}).terms.indices.tolist() == [(1,), (0, 2)]


def test_bounds_follow_their_values():
    terms = attribution([1, 2, 4], low={"c": 3, "b": 1, "a": 0}, high=[2, 3, 5]).terms
    assert terms[["low", "effect", "high"]].to_numpy().tolist() == [[3, 4, 5], [1, 2, 3], [0, 1, 2]]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2], {}, r"shape \(3,\)"),
        ([1, np.nan, 2], {}, r"values\[1\] must be one finite number"),
        (["1", "2", "3"], {}, "finite number"),
        ({}, {}, "is empty"),
        ({(): 1}, {}, "at least one player"),
        ({("a", "d"): 1}, {}, "no player 'd'"),
        ({(3,): 1}, {}, "from 0 to 2"),
        ({(True, False): 1}, {}, "an index or a name"),
        ({("a", 0): 1}, {}, "a player twice"),
        ({("a", "b"): 1, (1, 0): 2}, {}, "twice"),
        ([1, 2, 3], {"index": ""}, "index must be a name"),
        ([1, 2, 3], {"prediction": [1, 2]}, "prediction must be one finite number"),
        ([1, 2, 3], {"low": [0, 0, 0]}, "both low= and high="),
        ([1, 2, 3], {"low": {"a": 0}, "high": {"a": 2}}, "exactly the players"),
        ([1, 2, 3], {"low": [0, 5, 0], "high": [4, 4, 4]}, "low is above high"),
    ],
)
def test_bad_values_are_refused(values, options, message):
    with pytest.raises(ValueError, match=message):
        attribution(values, **options)


def test_terms_give_totals_predictions_and_a_residual():
    result = explanation({("or", ("b", "a")): 4, ("or", "c"): 1, ("and", (2,)): 1, ("and", (0, 2)): 0})
    assert result.listed.as_dict() == {("or", (0, 1)): 4, ("and", (2,)): 2}
    assert result.totals.tolist() == [2, 2, 2]
    assert result.predict([0, 1, 0]).tolist() == [4]
    assert result.residual == 1
    assert not len(result.joint)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ([1, 2], "must be a mapping"),
        ({("a", "b"): 1}, "'and' or 'or'"),
        ({("and", ("a", "b")): np.inf}, "finite number"),
        ({("or", ("a", "b")): 1, ("or", (1, 0)): 1}, "twice"),
    ],
)
def test_bad_terms_are_refused(terms, message):
    with pytest.raises((TypeError, ValueError), match=message):
        explanation(terms)


def test_nothing_is_claimed_that_was_not_measured():
    result = explanation({("and", (0, 1)): 7})
    assert result.fidelity is result.near_fidelity is result.noise_bound is result.tolerance is None
    assert "not measured: it was not checked against the model" in str(result)
    assert "How far to trust it: not measured" in result.to_html()
    assert "fidelity" not in result.plot_kinds
    assert not result.is_exact
    assert "does not depend" not in str(explanation({}, prediction=0))
    assert "does not depend" in str(ip.explain(ip.Game.from_table(np.ones(4))))


def test_only_the_built_in_shapley_values_are_called_exact():
    own = replace(attribution([1, 2, 4], index="SV"), method="Shapley")
    assert "exact" not in str(own)
    assert own.to_shapiq().estimated
    assert not ip.explain(GAME, ip.Shapley()).to_shapiq().estimated
    assert "95 %" not in str(attribution([1, 2, 4], low=[0, 0, 0], high=[5, 5, 5]))
    assert "synergy" not in str(attribution({("a", "b"): 1}))


def test_the_tag_in_a_file_does_not_follow_the_class_name():
    class Renamed(ip.Attribution, frozen=True):
        pass

    result = Renamed.from_values(GAME, [1, 2, 4], prediction=7, baseline=0, index="gain")
    assert json.loads(result.to_json())["result"]["kind"] == "attribution"
