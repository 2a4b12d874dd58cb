import math

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression, LogisticRegression

import interplay as ip
from interplay.batch.cohorts import form_cohorts
from interplay.core.facts import Outcome
from interplay.views.story import Signs, Story, probability_of
from tests.support import planted_game

ROWS = np.random.default_rng(0).normal(size=(60, 3))
WEIGHTS = np.array([[2.0, 0, -2], [0, 1, 0], [0.5, 0, 0]])
CLASSES = ["cat", "dog", "fox"]
ROW = np.array([1.0, 0, 0])
TOGETHER = {("and", (0, 1)): 4.0, ("or", (2, 3)): 3.0, ("and", (4,)): 1.0}


def animals(**options):
    return ip.tabular(lambda rows: softmax(rows @ WEIGHTS, axis=1), ROW, ROWS, classes=CLASSES, **options)


def story(game, *method, **options):
    return Story.of(ip.explain(game, *method, **options))


def test_pieces_add_up_to_totals_that_are_sorted(result):
    entries = Story.of(result).entries
    assert sorted(entry.player for entry in entries) == list(range(len(result.players)))
    assert [abs(entry.total) for entry in entries] == sorted(np.abs(result.player_totals()), reverse=True)
    for entry in entries:
        assert math.fsum(piece.effect for piece in entry.pieces) == pytest.approx(entry.total, rel=1e-12, abs=1e-14)


def test_the_summary_is_the_story_and_is_in_the_reply(result):
    assert result.summary == " ".join(Story.of(result).sentences) == result.to_dict()["summary"]
    assert result.summary.isprintable()


@pytest.mark.parametrize("method", [ip.Concise(), ip.Harsanyi(), ip.Shapley("k-SII"), ip.Shapley("FBII")], ids=str)
def test_pieces_are_shares_of_the_planted_terms(method):
    game = planted_game({("and", (0, 1)): 4.0, ("and", (0,)): -1.0, ("and", (2,)): 0.5}, 3)
    [entry] = [entry for entry in story(game, method).entries if entry.player == 0]
    alone, share = (piece for piece in entry.pieces if abs(piece.effect) > 0.01)
    assert (alone.effect, share.effect, share.term.effect) == pytest.approx((-1, 2, 4), abs=0.01)
    assert share.interaction.members == (0, 1)


def test_many_terms_make_few_pieces_and_no_rest():
    result = ip.explain(ip.Game.from_table(np.random.default_rng(0).normal(size=1024)), ip.Harsanyi())
    assert {entry.pieces[-1].label for entry in Story.of(result).entries} == {"its share of 499 smaller interactions"}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "method", [ip.Concise(), ip.Shapley("SII"), ip.Shapley("k-SII"), ip.PredDiff("pairs")], ids=str
)
def test_relations_depend_on_neither_the_sign_nor_the_methods_convention(method, sign):
    told = story(planted_game({term: sign * effect for term, effect in TOGETHER.items()}, 5), method)
    found = [(each.members, each.relation, round(each.effect * sign, 6)) for each in told.interactions]
    if isinstance(method, ip.Concise):
        assert found == [((0, 1), "only together", 4), ((2, 3), "either is enough", 3)]
    else:
        assert found == [((0, 1), "reinforce", 4), ((2, 3), "overlap", -3)]
        way = "up" if sign > 0 else "down"
        assert f"they push the score {way} more than apart" in told.findings[2]
        assert f"they push the score {way} less than apart" in told.findings[3]


@pytest.mark.parametrize("method", [ip.Shapley("SII"), ip.PredDiff("pairs")], ids=str)
@pytest.mark.parametrize(
    ("scores", "relation"),
    [
        ([0, 1, 1, 5], "reinforce"),
        ([0, 2, 2, 3], "overlap"),
        ([0, 1, 1, -3], "interact"),
        ([0, 1, 1, 0], "interact"),
        ([0, 5, 1, 2], "interact"),
        ([0, -2, -2, 1], "interact"),
        ([0, 3, -2, -3], "interact"),
        ([0, 5, -1, 6], "interact"),
    ],
)
def test_a_pair_reinforces_or_overlaps_only_in_its_parts_own_direction(method, scores, relation):
    told = story(ip.Game.from_table(scores, players=["a", "b"]), method)
    [pair] = told.interactions
    assert pair.relation == relation
    way = "up" if scores[3] > scores[1] + scores[2] else "down"
    plain = f"Compared with the sum of their separate effects, “a” and “b” together push the score {way}"
    assert (plain in told.result.summary) == (relation == "interact")


def test_an_unshared_piece_is_not_called_what_the_part_does_alone():
    printed = str(ip.explain(planted_game({("or", (0, 1, 2)): 6.0, ("and", (0,)): -1.0}, 4)))
    assert "−1.00 of its own" in printed
    assert "alone" not in printed


def test_one_score_of_three_classes_is_not_told_as_its_probability():
    def logits(rows):
        return rows[:, :1] * [3.0, 1, 0]  # The column raises the dog's score, and lowers its probability.

    options = {"returns": "logits", "classes": CLASSES, "target": "dog"}
    result = ip.explain(ip.tabular(logits, ROW, np.zeros((1, 3)), **options))
    chance = ip.explain(ip.tabular(logits, ROW, np.zeros((1, 3)), output="probability", **options))
    assert "Pushing the score for dog up most: x0" in result.summary
    assert "Pushing away from dog most: x0" in chance.summary
    assert "other classes" not in chance.summary
    run = ip.explain_many(ip.tabular_many(lambda rows: rows @ WEIGHTS, ROWS, ROWS[:4], returns="logits"))
    for shown in result, run:
        printed = " ".join(str(shown).split())
        assert printed.count('also depends on the other classes\' scores: output="probability"') == 1
        assert not any(words in printed for words in ("toward", "away from", "ranges from"))


def test_a_date_at_midnight_is_shown_without_a_time():
    rows = pd.DataFrame({"day": pd.to_datetime(["2020-01-02 00:00", "2021-03-04 05:06"])})
    games = [ip.tabular(lambda frame: 1.0 * frame.day.dt.year, rows.iloc[[row]], rows) for row in (0, 1)]
    assert [story(game).entries[0].label for game in games] == ["day = 2020-01-02", "day = 2021-03-04 05:06:00"]
    assert form_cohorts(pd.Series(pd.date_range("2020-01-01", periods=20)), 2).names[0] == "2020-01-01 to 2020-01-10"


def test_an_index_of_three_players_cannot_tell_and_from_or():
    told = story(planted_game({("or", (0, 1, 2)): 1.0}, 3), ip.Shapley("SII", order=3))
    assert {len(each.members): each.relation for each in told.interactions} == {2: "overlap", 3: "interact"}


def test_the_heading_names_the_prediction_and_a_target_that_is_another():
    cat, dog, _ = (f"{100 * probability:.0f} %" for probability in softmax(ROW @ WEIGHTS))
    predicts = f"The model predicts cat (probability {cat})."
    assert story(animals()).heading == predicts
    other = story(animals(target="dog"))
    assert other.heading == f"{predicts} The numbers are for dog (probability {dog}), which it does not predict."
    assert other.signs == ("raises the score for dog", "lowers it")
    contrast = story(animals(target=("fox", "dog")))
    assert contrast.heading == f"{predicts} This compares fox with dog."
    assert contrast.signs == ("toward fox", "toward dog")
    assert contrast.findings[0].startswith("Pushing toward dog most: x0 = 1 (−")
    assert probability_of(contrast.result.facts, 0.0) is None


def test_of_two_classes_the_predicted_ones_side_comes_first():
    model = LogisticRegression().fit(ROWS, np.where(ROWS[:, 0] + ROWS[:, 1] > 0, ">50K", "<=50K"))
    row = np.array([[-2.0, 1, 0]])
    told = story(ip.tabular(model, row, ROWS))
    assert told.heading.startswith("The model predicts <=50K")
    assert told.signs == ("toward >50K", "toward <=50K")
    assert [sentence.split(" = ")[0] for sentence in told.findings[:2]] == [
        "Pushing toward <=50K most: x0",
        "Pushing toward >50K most: x1",
    ]
    assert probability_of(told.result.facts, told.result.prediction) == pytest.approx(model.predict_proba(row)[0, 1])


def test_independent_labels_have_a_probability_and_no_predicted_class():
    told = story(ip.tabular(lambda rows: rows @ WEIGHTS, ROW, ROWS, returns="labels", classes=CLASSES, target="fox"))
    assert told.heading == f"The model gives fox a probability of {100 * expit(-2):.0f} %."
    assert told.signs == ("toward fox", "away from fox")


def test_a_regression_and_its_loss():
    model = LinearRegression().fit(ROWS, ROWS @ [3.0, 0, 0] + 20)
    plain = story(ip.tabular(model, ROW, ROWS))
    assert (plain.heading, plain.signs) == ("The model predicts 23.00.", ("raises the prediction", "lowers it"))
    loss = story(ip.tabular(model, ROW, ROWS, label=20))
    assert loss.heading.startswith("The model predicts 23, and the truth is 20.")
    assert loss.signs == ("worse", "better")
    assert probability_of(loss.result.facts, 1.0) is None


def test_without_an_outcome_no_class_is_read_from_a_name():
    assert Signs.of(ip.Facts("log-odds", ">50K")) == ("toward >50K", "away from >50K")
    assert Signs.of(ip.Facts("log-odds", "a vs b")) == ("raises the log-odds for a vs b", "lowers it")
    result = ip.explain(animals(target="dog"))
    assert "predicts" not in replace(result, facts=replace(result.facts, outcome=None)).summary
    assert probability_of(ip.Facts("log-odds", "a vs b", outcome=Outcome("a vs b", 2, "c")), 0.0) == 0.5


def test_preddiff_says_why_a_used_column_can_have_no_relevance():
    rows = np.column_stack([ROWS[:, 0], 2 * ROWS[:, 0], ROWS[:, 1]])
    summary = ip.explain(ip.tabular(lambda x: x.sum(1), rows[0], rows), ip.PredDiff()).summary
    assert "Replacing x0 and x1 one at a time changes nothing" in summary
    assert "the others predict" in summary
    assert "does not look for parts that act together" in summary


def test_no_interaction_is_told_apart_from_none_found(results):
    assert "simply add up" in ip.explain(animals()).summary
    assert "No particular parts were found" in results["noise"].summary
    assert "No single part has a clear effect" in results["noise"].summary
    assert "does not depend on the parts" in results["constant"].summary
    assert "with the other 5 always left in place" in results["focus"].summary
    assert "push" not in ip.Attribution.from_values(animals(), [1, 2, -3], prediction=0, baseline=0, index="p").summary
    only_whole = ip.explain(ip.Game(lambda masks: 1.0 * masks.all(1), 60), ip.Concise(budget=600))
    assert "does not depend" not in only_whole.summary
    assert Story.of(only_whole).trust.level in ("low", "not measured")


@pytest.mark.parametrize(
    ("changes", "level", "words"),
    [
        ({}, "high", "reproduces 100 %"),
        ({"fidelity": 0.8}, "moderate", "reproduces 80 %"),
        ({"fidelity": 0.4, "churn": 0.6}, "low", "reproduces only 40 %"),
        ({"fidelity": -3.0}, "low", "reproduces none"),
        ({"fidelity": None}, "not measured", "not checked"),
        ({"near_fidelity": 0.2}, "moderate", "one to three parts"),
        ({"churn": 0.6}, "moderate", "60 % of the main effects differ"),
        ({"shapley_half_widths": (2e4, 0.0, 0.0)}, "low", "margins of error"),
    ],
)
def test_the_worst_finding_decides_the_trust(results, changes, level, words):
    trust = Story.of(replace(results["three"], **changes)).trust
    assert trust.level == level
    assert words in trust.sentence


def test_several_targets_tell_the_predicted_ones_story():
    results = ip.explain_each(animals(), targets=["fox", "cat"])
    assert results.summary.startswith(Story.of(results["cat"]).heading)
    assert "Pushing the score for cat up most" in results.summary == results.to_dict()["summary"]


def test_each_player_shows_its_largest_shares_however_weak_it_is():
    rng = np.random.default_rng(0)
    sets = {tuple(np.flatnonzero(mask).tolist()) for mask in rng.random((600, 10)) < 0.4} - {()}
    terms = {("and", members): rng.normal() * (1e-3 if 9 in members else 1) for members in sets}
    result = ip.Explanation.from_terms(ip.Game(np.sum, 10), terms, prediction=sum(terms.values()), baseline=0)
    for entry in Story.of(result).entries:
        own = [effect / len(each) for (_, each), effect in terms.items() if entry.player in each and len(each) > 1]
        own.sort(key=abs, reverse=True)
        assert [piece.effect for piece in entry.pieces if piece.kind == "and"] == pytest.approx(own[:12])
        [smaller] = [piece for piece in entry.pieces if piece.kind == "smaller"]
        assert smaller.effect == pytest.approx(sum(own[12:]))
        assert smaller.label == f"its share of {len(own) - 12} smaller interactions"


@pytest.mark.parametrize("method", [ip.Concise(), ip.Shapley(), ip.Harsanyi()], ids=str)
def test_effects_of_the_size_of_rounding_get_low_trust(method):
    def summary(size):
        table = 0.17 + size * np.random.default_rng(0).normal(size=8)
        return ip.explain(ip.Game.from_table(table), method).summary

    assert "is low: all effects are under a millionth" in summary(1e-8)
    assert "millionth" not in summary(1e-4)
