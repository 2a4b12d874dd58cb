"""What is printed of a baseline, a sum or a check that rests on a sample."""

import json
import re

import numpy as np
import pytest
from msgspec.structs import replace

import interplay as ip
from interplay.views.story import Trust
from interplay.views.story.entries import margin_of_sum

rng = np.random.default_rng(0)
ROWS = rng.normal(size=(600, 24))
WEIGHTS = rng.normal(size=24)


def model(rows):
    """The products are what a choice of rows that matches each column cannot match."""
    return (rows * np.roll(rows, 1, axis=1)) @ WEIGHTS + rows[:, 0]


def explained(method, draws=20, seed=0):
    game = ip.tabular(model, ROWS[0] / 4, ROWS, imputer=ip.Marginal(draws), seed=seed)
    return ip.explain(game, method, seed=seed, reruns=0)


def test_the_margin_of_the_baseline_covers_that_of_the_whole_background():
    results = [explained(ip.Shapley(budget=120), seed=seed) for seed in range(30)]
    errors = np.array([result.baseline for result in results]) - model(ROWS).mean()
    margins = np.array([result.baseline_half_width for result in results])
    assert np.mean(np.abs(errors) <= margins) >= 0.9
    assert np.median(margins) < 4 * np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("method", [ip.Shapley(budget=400), ip.Concise(budget=1000)])
def test_a_wide_margin_is_shown_with_the_way_out_and_is_saved(method, tmp_path):
    result = explained(method)
    text = " ".join(str(result).split())
    assert re.search(r"They lead from \S+ ±[\d.]+, with all parts removed", text)
    assert re.search(r"±[\d.]+ 16 more parts, in sum", text)
    assert "imputer=ip.Marginal(draws=...)" in text
    assert Trust.of(result).level != "high"
    assert any("±" in label.get_text() for label in result.plot("waterfall").texts)

    saved = json.loads(result.to_json())
    assert saved["result"].pop("baseline_half_width") == result.to_dict()["baseline_half_width"] > 0
    (tmp_path / "earlier.json").write_text(json.dumps(saved))
    assert ip.load(tmp_path / "earlier.json") == replace(result, baseline_half_width=None)


def test_the_margin_of_a_sum_covers_the_true_one():
    row = ROWS[0] / 4
    # Of a product of two columns, each gets half of what it adds alone and half of what it adds to the other.
    truth = np.zeros(24)
    for first, weight in enumerate(WEIGHTS):
        second = first - 1
        whole = row[first] * row[second] - np.mean(ROWS[:, first] * ROWS[:, second])
        lead = row[first] * ROWS[:, second].mean() - row[second] * ROWS[:, first].mean()
        truth[[first, second]] += weight * (whole + np.array([lead, -lead])) / 2
    truth[0] += row[0] - ROWS[:, 0].mean()
    rest = np.arange(8, 24)
    for seed in range(5):
        result = explained(ip.Shapley(budget=400), seed=seed)
        assert abs(result.player_totals()[rest].sum() - truth[rest].sum()) <= margin_of_sum(result, rest)


def test_with_the_whole_background_the_baseline_has_no_margin():
    result = explained(ip.Shapley(budget=120), draws=600)
    assert result.baseline == pytest.approx(model(ROWS).mean())
    assert result.baseline_half_width is None
    assert "Marginal(draws" not in str(result)


def test_a_sampled_check_near_the_input_does_not_decide_the_verdict():
    sampled = ip.explain(ip.Game(lambda masks: masks @ np.arange(40.0), 40))
    assert sampled.sampled
    verdicts = [Trust.of(replace(sampled, near_fidelity=near)) for near in (-20.0, 0.8)]
    assert verdicts[0].sentence == verdicts[1].sentence
    assert verdicts[0].level == "high"
    assert "unreliable for the finer changes" in verdicts[0].details[0]

    whole = replace(ip.explain(ip.Game.from_table([0, 1, 2, 7])), near_fidelity=-20.0)
    assert Trust.of(whole).sentence.startswith("Trust in this explanation is moderate: it reproduces 100 % of how")
    assert ", but is unreliable for the finer changes" in Trust.of(whole).sentence


@pytest.mark.parametrize("method", [ip.Shapley(budget=200), ip.Shapley("SII", budget=800), ip.PredDiff(top=2)])
def test_the_intervals_of_totals_are_those_of_the_single_terms(method):
    result = explained(method)
    singles = result.terms.query("order == 1").sort_values("indices")
    np.testing.assert_allclose(result.total_intervals, singles[["effect", "low", "high"]])


def test_an_exact_total_has_no_width_and_shares_of_sampled_sets_have_no_interval():
    exact = ip.explain(ip.Game.from_table([0, 1, 2, 7]), ip.Shapley("k-SII"))
    np.testing.assert_allclose(exact.total_intervals, [[3, 3, 3], [4, 4, 4]])
    assert explained(ip.Shapley("k-SII", budget=800)).total_intervals.low.isna().all()


def test_the_margin_of_the_baseline_allows_for_a_rare_value_that_no_sample_holds():
    rows = np.random.default_rng(1).normal(size=(2000, 3))
    rows[:4, 1] = 500
    for seed in range(5):
        result = ip.explain(ip.tabular(lambda x: x.sum(axis=1), rows[9], rows, seed=seed), ip.Shapley())
        assert abs(result.baseline - rows.sum(axis=1).mean()) <= result.baseline_half_width
