"""`to_dict` is strict JSON, with names and unrounded values."""

import json

import numpy as np
import pandas as pd
import pytest

import interplay as ip

ROWS = pd.DataFrame(
    {
        "pay": [1234.56789, 3.0, 10.0],
        "age": [41, 30, 50],
        "debt": [np.nan, 1, 2],
        "limit": [np.inf, 1, 2],
        "owns": [True, False, True],
        "job": ["a", "b", None],
        "since": pd.to_datetime(["2020-01-02 03:04:05"] * 3),
    }
)


def game(**options):
    return ip.tabular(lambda rows: rows.pay * rows.owns + rows.age, ROWS[:1], ROWS, **options)


def sent(record):
    reply = record.to_dict()
    assert json.loads(json.dumps(reply, allow_nan=False)) == reply
    return reply


@pytest.mark.parametrize("method", [ip.Concise(), ip.Shapley(), ip.Shapley("k-SII"), ip.Harsanyi(), ip.PredDiff()])
def test_a_result_gives_typed_values_and_its_own_numbers(method, tmp_path):
    result = ip.explain(game(imputer="marginal"), method)
    reply = sent(result)
    values = [player["value"] for player in reply["players"]]
    assert repr(values) == repr([1234.56789, 41, None, "inf", True, "a", "2020-01-02T03:04:05"])
    assert {player["name"]: player["total"] for player in reply["players"]} == result.totals.to_dict()
    listed = {(tuple(term["players"]), term["effect"]) for term in reply["terms"]}
    assert listed == set(zip(result.terms.players, result.terms.effect, strict=True))
    assert (reply["fidelity"], reply["churn"]) == (getattr(result, "fidelity", None), getattr(result, "churn", None))
    if reply["baseline"] is not None:
        total = reply["baseline"] + sum(term["effect"] for term in reply["terms"]) + reply["residual"]
        assert total == pytest.approx(reply["prediction"])
    result.save(tmp_path / "result.json")
    assert ip.load(tmp_path / "result.json").to_dict() == reply


def test_groups_and_a_focus_keep_their_values():
    result = ip.explain(game(groups={"person": ["age", "job"]}), focus=["pay", "person"])
    assert [player["value"] for player in sent(result)["players"]] == [1234.56789, {"age": 41, "job": "a"}]


def test_sampled_totals_have_their_bounds_and_unmeasured_ones_none():
    wide = ip.Game(lambda masks: np.sin(masks @ np.arange(25.0)), 25)
    player = sent(ip.explain(wide, ip.Shapley(budget=200)))["players"][3]
    assert player["low"] < player["total"] < player["high"]
    own = ip.Attribution.from_values(wide, np.ones(25), prediction=1, baseline=0, index="mine")
    assert sent(own)["players"][0] == {"name": "x0", "value": None, "total": 1, "low": None, "high": None}


def test_every_other_kind_of_record_has_a_reply():
    table = ip.Game.from_table([0, 1, 2, 7], [[0, 1.1, 2, 7], [0, 1, 2.1, 7]], players=["a", "b"])
    before = ip.explain(table, ip.Harsanyi())
    after = ip.explain(ip.Game.from_table([0, 1, 2, 4], players=["a", "b"]), ip.Harsanyi())
    change = sent(ip.compare(before, after))["terms"][0]
    assert (change["players"], change["before"], change["change"]) == (["a", "b"], 4, -3)
    assert sent(ip.faithfulness(table, ["b", "a"]))["ranking"] == ["b", "a"]
    assert sent(ip.stability(table, ip.Harsanyi()))["rerun"]["inputs"] == 2
    each = ip.explain_each(ip.Game(lambda masks: masks @ [[1.0, 0], [2, -1]], 2, targets=[7, "down"]))
    assert [(reply["label"], reply["prediction"]) for reply in sent(each)["results"]] == [(7, 3), ("down", -1)]

    def model(messages):
        return "Ada." if "Ada" in messages[-1]["content"] else "Nobody knows."

    answer = ip.answer(model, [ip.Part("wiki", "Ada built it."), ip.Part("news", "It rains."), "Who built it?"])
    assert sent(ip.explain(answer))["citation"]["sources"][0]["parts"] == ["wiki"]
