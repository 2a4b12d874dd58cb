import re

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import interplay as ip
from interplay.core.facts import Span, Turn
from interplay.views.story import Story, probability_of, probability_text
from interplay.views.story.targets import answer_sentences
from tests.support import planted_game
from tests.views import browsers
from tests.views.answers import planted_answer

PHOTO = np.random.default_rng(0).random((60, 90, 3))
# Region 0 is an L, whose bounding box covers region 1.
SEGMENTS = np.zeros((60, 90), int)
SEGMENTS[:40, 20:] = 1


@pytest.fixture(scope="module")
def flowers():
    data = load_iris(as_frame=True)
    labels = data.target_names[data.target]
    is_hard = labels != "setosa"
    three = LogisticRegression(max_iter=500).fit(data.data, labels)
    two = LogisticRegression(max_iter=500).fit(data.data[is_hard], labels[is_hard])
    return {"rows": data.data, "two": two, "three": three}


def against(flowers, model, row, reference, **options):
    """With one background row, a removed column has one known stand-in, so the model itself is the truth."""
    rows = flowers["rows"]
    return ip.tabular(flowers[model], rows.iloc[row], rows.iloc[[reference]], **options)


def model_without(flowers, model, row, reference, removed):
    changed = flowers["rows"].iloc[[row]].copy()
    changed.iloc[0, removed] = flowers["rows"].iloc[reference, removed]
    return pd.Series(flowers[model].predict_proba(changed)[0], flowers[model].classes_)


@pytest.fixture(scope="module")
def pages(results, flowers):
    """One of each layout."""
    grid = ip.Grid(("north", "south"), 2, blocks=((0, 0, 1, 0, 1), (1, 0, 1, 1, 2), (2, 1, 2, 0, 2)))
    return {name: results[name] for name in ("odd", "text", "image", "sampled curve")} | {
        "grid": ip.explain(ip.Game(lambda masks: masks @ [1, -2, 0] + masks.all(1), 3, facts=ip.Facts(grid=grid))),
        "classes": ip.explain_each(against(flowers, "three", 120, 0)),
        "answer": planted_answer(),
    }


LAYOUTS = ["odd", "text", "image", "sampled curve", "grid", "classes", "answer"]


def click(page, player):
    page.locator(f".part[data-player='{player}']").first.dispatch_event("click")


def score(page, name):
    text = page.locator("#readout").get_attribute(f"data-{name}")
    return float(text) if text else None


def numbers(locator):
    return [float(text.replace("−", "-").replace(",", "")) for text in locator.all_text_contents()]


def test_every_page_opens_with_its_story_fits_a_phone_and_computes_predict(visit, result):
    page, story = visit(result), Story.of(result)
    assert page.locator("h1, .findings li, .trust").all_text_contents() == story.sentences
    browsers.assert_fits(page)
    if not page.locator("#readout").count():
        assert not isinstance(result, ip.Explanation)
        assert not result.own_scores().scores
        return
    kept = np.ones(len(result.players), bool)
    for player in [*result.listed.members[:3], 0, 1]:
        click(page, player)
        kept[player] ^= True
        if isinstance(result, ip.Explanation):
            assert score(page, "implied") == pytest.approx(result.predict(kept)[0], abs=1e-9)
        else:
            assert score(page, "implied") is None
        assert not re.search("undefined|NaN|null", page.inner_text("#readout"))


@pytest.mark.parametrize("name", ["curve", "odd", "indices"])
def test_totals_are_sorted_and_each_is_the_sum_of_its_pieces(visit, results, name):
    page = visit(results[name])
    totals = numbers(page.locator(".line b"))
    assert totals == pytest.approx(sorted(results[name].totals, key=abs, reverse=True), abs=0.006)
    opened = page.locator(".entry details").all()
    assert opened
    for entry in opened:
        pieces = numbers(entry.locator(".pieces b"))
        assert [sum(pieces)] == pytest.approx(numbers(entry.locator(".line b")), abs=0.02)


@pytest.mark.parametrize("method", [None, ip.Shapley("FSII")])
def test_a_click_updates_the_class_and_the_probability_to_the_models_own(visit, flowers, method):
    page = visit(ip.explain(against(flowers, "two", 120, 60), method))
    whole = page.inner_text("h1")
    seen = set()
    for player, name in enumerate(flowers["rows"]):
        click(page, player)
        truth = model_without(flowers, "two", 120, 60, [player])
        seen.add(truth.idxmax())
        expected = f"Without {name}, the model favours {truth.idxmax()} (probability {probability_text(truth.max())})."
        assert page.inner_text("h1") == page.inner_text("#now") == expected
        page.click("#reset")
    assert seen == {"versicolor", "virginica"}
    assert page.inner_text("h1") == whole


def test_among_three_classes_one_result_cannot_tell_the_new_class_and_all_three_can(visit, flowers):
    game = against(flowers, "three", 120, 0, output="log-odds")
    truth = model_without(flowers, "three", 120, 0, [2])
    page = visit(ip.explain(game))
    click(page, 2)
    assert f"gives virginica a probability of {probability_text(truth['virginica'])}" in page.inner_text("h1")
    assert "cannot tell which class" in page.inner_text("#source")
    page = visit(ip.explain_each(game))
    assert page.inner_text("h1").startswith("The model predicts virginica")
    click(page, 2)
    assert f"favours {truth.idxmax()} (probability {probability_text(truth.max())})" in page.inner_text("h1")


@pytest.mark.parametrize("scale", ["log-odds", "probability", "log-probability", "log₂ probability"])
def test_the_script_reads_a_probability_as_python_does(visit, scale):
    facts = ip.Facts(score=scale, target="yes")
    page = visit(ip.explain(ip.Game(lambda masks: masks.sum(axis=1) / 4, 2, facts=facts)))
    scores = [-9, -3.3, -0.01, 0.3, 0.99, 4.4, 9]
    shown = page.evaluate("(scores) => scores.map((score) => percent(LINKS[lead.link](score)))", scores)
    assert shown == [probability_text(probability_of(facts, each)) for each in scores]


@pytest.mark.parametrize("method", [ip.Concise(), ip.Shapley(), ip.Shapley("k-SII", budget=900), ip.PredDiff()])
def test_on_thirty_columns_every_single_click_has_the_models_own_score(visit, method):
    rng = np.random.default_rng(0)
    weights, rows = rng.normal(size=30), rng.normal(size=(101, 30))

    def model(x):
        return np.tanh(x @ weights / 5)

    page = visit(ip.explain(ip.tabular(model, rows[0], rows[1:]), method, reruns=0))
    own = page.evaluate("data.names.map((_, player) => lead.own[player])")
    truth = [model(np.where(np.arange(30) == player, rows[1:], rows[0])).mean() for player in range(30)]
    # PredDiff draws its stand-ins at random.
    assert own == pytest.approx(truth, abs=0.03 if isinstance(method, ip.PredDiff) else 1e-9)
    click(page, 7)
    assert score(page, "own") == own[7]


def test_the_page_says_why_it_lacks_the_models_own_score(visit):
    page = visit(ip.explain(ip.Game(lambda masks: masks @ np.arange(60.0), 60), ip.Concise(budget=300)))
    click(page, next(player for player in range(60) if page.evaluate(f"lead.own[{player}]") is None))
    assert page.inner_text("h1").endswith("by estimate.")
    assert "no room to try each part alone" in page.inner_text("#source")


@pytest.mark.parametrize("explain", [ip.explain, ip.explain_each])
def test_where_no_click_can_be_answered_none_is_offered(visit, flowers, explain):
    page = visit(explain(ip.tabular(flowers["two"], flowers["rows"].iloc[120], flowers["rows"]), method=ip.Shapley()))
    heading = page.inner_text("h1")
    page.locator(".part").first.click()
    assert page.inner_text("h1") == heading
    assert page.locator("#totals .entry.lit").count() == 1
    assert page.locator("[role=button], button, input").count() == 0
    assert "Click" not in page.inner_text("body")
    assert "explain with the default method" in page.inner_text("#input")
    assert "0 combinations" not in page.content()
    browsers.assert_fits(page)
    browsers.assert_accessible(page)


@pytest.mark.parametrize(("explain", "target"), [(ip.explain, "fraud"), (ip.explain, "ok"), (ip.explain_each, None)])
def test_under_a_tuned_threshold_a_click_names_no_class(visit, explain, target):
    rows = np.random.default_rng(0).normal(size=(60, 2))
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.2, pos_label="fraud")
    model.fit(rows, np.where(rows[:, 0] > 0, "fraud", "ok"))
    changed = [[-0.2, 0.0]]
    probability = model.predict_proba(changed)[0, 0]
    assert model.predict(changed) == "fraud"
    assert probability < 0.5
    page = visit(explain(ip.tabular(model, [-0.2, 0.1], np.zeros((1, 2)), target=target)))
    click(page, 1)
    assert page.inner_text("h1").endswith(f"the model gives fraud a probability of {probability_text(probability)}.")
    assert "a rule of its own" in page.inner_text("#source")


@pytest.mark.parametrize("is_tuned", [False, True])
@pytest.mark.parametrize("method", [ip.Shapley(), ip.Concise()])
def test_a_run_records_a_decision_rule(method, is_tuned):
    rows = np.random.default_rng(0).normal(size=(20, 2))
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.2) if is_tuned else LogisticRegression()
    model.fit(rows, rows[:, 0] > 0)
    run = ip.explain_many(ip.tabular_many(model, rows[:3], rows), method, parallel=False)
    assert [run[row].facts.outcome.has_own_rule for row in range(3)] == [is_tuned] * 3


def test_the_probability_of_an_average_score_is_called_typical(visit, flowers):
    rows, model = flowers["rows"], flowers["two"]
    page = visit(ip.explain(ip.tabular(model, rows.iloc[120], rows[50:])))
    click(page, 0)
    changed = rows.iloc[[120] * 100].assign(**{rows.columns[0]: rows.iloc[50:, 0].to_numpy()})
    typical = 1 / (1 + np.exp(-model.decision_function(changed).mean()))
    assert f"(typical probability {probability_text(typical)})" in page.inner_text("h1")
    assert "from the average score" in page.inner_text("#source")


def test_the_page_says_what_stands_in(visit, results):
    def length(texts):
        return [len(text) for text in texts]

    for result, words in [
        (results["text"], "is deleted."),
        (ip.explain(ip.text(length, "a bc", mask_token="<unk>")), "is replaced with <unk>."),
        (results["intervals"], "takes other rows' values: "),
    ]:
        assert f"A removed part {words}" in visit(result).inner_text("#input")


@pytest.mark.parametrize(("kind", "relation", "sign"), [("and", "reinforce", "plus"), ("or", "overlap", "minus")])
def test_preddiff_and_shapley_give_a_pair_the_same_word_and_colour(visit, kind, relation, sign):
    game = planted_game({(kind, (0, 1)): 2.0}, 3)
    for method in ip.PredDiff("pairs"), ip.Shapley("k-SII"):
        page = visit(ip.explain(game, method))
        assert page.locator(".interactions li").get_attribute("class") == sign
        assert page.inner_text(".interactions .kind") == page.inner_text(".meanings dt") == relation


def test_the_keyboard_alone_switches_parts_and_opens_totals(visit, results):
    page = visit(results["three"])
    for key in "Tab", "Space":
        page.keyboard.press(key)
    assert page.locator(".interactions .off .name").all_inner_texts() == ["x0", "x1"]
    assert [score(page, "own"), score(page, "implied")] == pytest.approx([-1e4, -1e4])
    for key in "ArrowRight", "Enter":
        page.keyboard.press(key)
    assert page.locator(".entry.off").count() == 2
    for key in "Shift+Tab", "Enter", "Tab", "Space":
        page.keyboard.press(key)
    assert page.locator(".part[aria-pressed='false']").all_inner_texts() == ["x0"]
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    assert page.locator(".entry details[open]").count() == 0


def test_a_clicked_part_stays_under_the_pointer_while_the_heading_grows(visit, results):
    part = visit(results["odd"]).locator(".part").first
    part.scroll_into_view_if_needed()
    before = part.bounding_box()["y"]
    part.click()
    assert part.bounding_box()["y"] == pytest.approx(before, abs=1)


def test_pointing_at_an_interaction_lights_its_words(visit, results):
    page = visit(results["text"])
    page.locator(".interactions li").first.hover()
    assert page.locator(".part.lit").all_inner_texts() == ["not", "bad"]


def test_a_region_is_numbered_and_greyed_within_its_outline_and_the_picture_stays_in_view(visit):
    result = ip.explain(ip.image(lambda p: p[:, 50, 5, 0] - p[:, 5, 80, 0], PHOTO, segments=SEGMENTS))
    page = visit(result)
    assert [f"region {mark[:-1]}" for mark in page.locator(".mark").all_inner_texts()] == list(result.players)
    page.locator(".entry > input[value='0']").click()
    page.locator("#totals").evaluate("(totals) => totals.scrollIntoView()")
    picture = page.locator("svg").bounding_box()
    assert picture["y"] >= 0
    fill_under = """(mark) => {
      const { left, top, width, height } = mark.getBoundingClientRect();
      return getComputedStyle(document.elementFromPoint(left + width / 2, top + height / 2)).fill;
    }"""
    fills = [mark.evaluate(fill_under) for mark in page.locator(".mark").all()]
    assert fills[0] == "rgb(128, 128, 128)" != fills[1]


def test_words_names_and_values_stay_text_as_they_were_written(visit, results):
    assert visit(results["odd"]).locator(".cells bdi").all_inner_texts() == list(results["odd"].players)
    for name in "text", "focus":
        assert visit(results[name]).inner_text(".text") == results[name].facts.texts[0]
    rows = pd.DataFrame({"code": ["007", "<b>"], "age": [np.nan, 3.0], "note": ["</script><i>", "b"]})
    page = visit(ip.explain(ip.tabular(lambda x: (x.code == "007") + 2.0 * x.age.isna(), rows.iloc[:1], rows)))
    assert page.locator(".cells .value").all_inner_texts() == ["007", "missing", "</script><i>"]


def test_a_chat_is_shown_as_messages_without_its_template(visit):
    text = "<|start|>system\nBe brief.<|end|><|start|>user\nHi you<|end|><|start|>assistant\n"
    start = text.index("Hi")
    facts = ip.Facts(texts=(text,), spans=(Span(0, start, start + 2), Span(0, start + 3, start + 6)))
    facts = replace(facts, turns=(Turn("system", "Be brief."), Turn("user", "Hi you", start)))
    page = visit(ip.explain(ip.Game(lambda masks: masks @ [1.0, 2.0], ["Hi", "you"], facts=facts)))
    assert page.locator(".role, .text").all_inner_texts() == ["system", "Be brief.", "user", "Hi you"]
    assert page.locator(".part").all_inner_texts() == ["Hi", "you"]


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_page_is_accessible_keeps_the_focus_in_sight_and_prints(visit, pages, name):
    page = visit(pages[name], browsers.DESK)
    browsers.assert_focus_stays_in_sight(page, 4)
    page = visit(pages[name])
    if name != "answer":
        click(page, 0)
    browsers.assert_focus_stays_in_sight(page, 20)
    browsers.assert_prints(page)
    page.evaluate("document.querySelectorAll('details:not(.more)').forEach((fold) => fold.open = true)")
    browsers.assert_fits(page)
    browsers.assert_accessible_in_both_schemes(page)


def test_on_paper_the_bars_keep_their_colours_and_lengths(visit, results):
    page = visit(results["three"])
    page.emulate_media(media="print", color_scheme="dark")
    bars = page.locator(".bar i").evaluate_all(
        "(all) => all.map((i) => [getComputedStyle(i).backgroundColor, i.offsetWidth])"
    )
    colours, widths = zip(*bars, strict=True)
    assert colours == ("rgb(213, 94, 0)", "rgb(213, 94, 0)", "rgb(0, 114, 178)")
    assert widths == pytest.approx([widths[0], widths[0] / 2, widths[0] / 2], abs=1)
    assert widths[0] > 20


@pytest.mark.parametrize("name", LAYOUTS)
def test_in_firefox_a_page_fits_and_the_keyboard_works(firefox, pages, name, tmp_path):
    from marionette_driver.keys import Keys

    result = pages[name]
    result.to_html(tmp_path / "e.html")
    firefox.set_window_rect(width=500, height=800)  # Its window gets no narrower.
    firefox.navigate((tmp_path / "e.html").as_uri())
    assert firefox.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    if name == "answer":
        firefox.find_element("css selector", ".claim").click()
        assert len(firefox.find_elements("css selector", ".piece.for")) == 2
        return
    firefox.execute_script("document.querySelector('.part').focus()")
    firefox.actions.sequence("key", "keyboard").send_keys(Keys.ARROW_DOWN + " ").perform()
    assert firefox.find_element("css selector", "h1").text.startswith("Without ")
    if isinstance(result, ip.Explanation):
        implied = firefox.find_element("id", "readout").get_attribute("data-implied")
        assert float(implied) == pytest.approx(result.predict(np.arange(len(result.players)) != 1)[0], abs=1e-9)


def test_an_answers_page_opens_with_its_sentences(visit, pages):
    shown = visit(pages["answer"]).locator(".findings li, .trust").all_text_contents()
    assert shown == answer_sentences(pages["answer"].in_answer_order())


def test_a_notebook_shows_the_report_in_a_frame(visit, results):
    page = visit(results["three"])
    page.set_content(results["odd"]._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator(".part").nth(2).click()
    assert frame.locator("h1").inner_text().startswith("Without “[bold]”")


def test_a_long_text_stays_small_and_a_huge_result_says_what_it_left_out(visit, results):
    assert len(results["long text"].to_html().encode()) < 1e6
    html = ip.explain(ip.Game.from_table(np.random.default_rng(0).normal(size=1 << 15)), ip.Harsanyi()).to_html()
    assert len(html) < 1e6
    page = visit(html)
    for player in range(5):
        click(page, player)
    assert "smallest effects are left out" in page.inner_text("#source")
