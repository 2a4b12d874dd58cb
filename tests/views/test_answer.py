import json

import pandas as pd
import pytest
from matplotlib import pyplot
from msgspec.structs import replace

import interplay as ip
from tests.views.answers import PARTS, QUESTION, SENTENCES, planted_answer, planted_game

ODD = ["=1+1 <b>is</b> [bold]two.", "مرحبا $x_1$ \x1b[31m.", "</script><script>alert(1)</script>"]


@pytest.fixture(scope="module")
def each():
    return planted_answer()


def lines(result):
    return [" ".join(line.split()) for line in str(result).splitlines() if line]


def changed(results, sentence, **fields):
    return ip.Explanations({**results, sentence: replace(results[sentence], **fields)})


def lit(page, direction):
    return page.eval_on_selector_all(f".card.{direction}", "cards => cards.map(card => card.id)")


def is_in_view(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]


def test_sentences_print_as_citations_in_the_answers_order(each, tmp_path):
    assert lines(each)[:12] == [
        QUESTION,
        "Of the 3 statements explained, 2 have a clear source in the prompt.",
        "The sources are “wiki” and “news” (either is enough); “birth” and “mill” (only together).",
        "Working against a statement: “rumour”.",
        "Trust in this explanation is high: it reproduces 100 % of how the score varies as parts are removed.",
        "[1] Ada Kessler built it.",
        "+9.00 either of wiki, news",
        "−4.00 against it: rumour",
        "[2] She was born in Lyon.",
        "+7.00 only together: birth, mill",
        "[3] I hope this helps!",
        "not from the context: no part supports it clearly",
    ]
    text = str(each)
    assert text.count(PARTS["news"]) == 1
    assert PARTS["rules"] not in text
    assert text.count("It crosses") == 1
    assert "variation reproduced: 100 % · sources changed on a rerun: not measured" in text
    each.save(tmp_path / "e.json")
    assert str(ip.load(tmp_path / "e.json")) == text


def test_the_worst_figures_are_given_and_a_low_fidelity_stands_by_its_sentence(each):
    results = changed(each, SENTENCES[1], fidelity=0.4, churn=0.5, score_noise=0.25, notes=("Stopped early.",))
    text = lines(results)
    assert text[text.index("[2] She was born in Lyon.") + 2].startswith("Trust in this explanation is low")
    assert "At worst, trust is low, as for statement 2: it reproduces only 40 %" in results.summary
    assert "[2]: Stopped early." in text
    assert all(figure in str(results) for figure in ("40 % at worst", "50 % where measured", "between calls: 0.25"))
    assert results.to_html().count('class="note">Trust in this explanation is low') == 1


def test_a_span_and_a_contrast_are_shown_in_their_answer(visit):
    span = ip.explain(planted_game(1, words="Lyon"))
    assert lines(span)[1] == "Answer: " + " ".join(SENTENCES)
    assert lines(span)[4:6] == ["“Lyon”", "+7.00 only together: birth, mill"]
    assert span.summary.startswith("The answer says “Lyon”. These words rest on “birth” and “mill” (only together).")
    contrast = ip.explain(planted_game(1, words="Lyon", alternative="Tallinn"))
    assert lines(contrast)[4] == "“Lyon” rather than “Tallinn” (log-odds −1.00, and −8.00 without the parts)"
    page = visit(contrast)
    assert page.inner_text("mark") == "Lyon"
    assert "rather than “Tallinn”" in page.inner_text(".claim")


def test_a_focus_cites_the_right_passages_and_claims_nothing_of_the_others(visit):
    result = ip.explain(planted_game(1), focus=["news", "mill"])
    assert f"mill {PARTS['mill']}" in lines(result)
    page = visit(result)
    page.focus(".claim")
    assert lit(page, "for") == ["piece-5"]
    assert page.get_by_text("Not tested").count() == 4
    missed = str(ip.explain(planted_game(1), focus=["wiki", "news"]))
    assert "no source among the parts that were tested" in missed
    assert "not from the context" not in missed


def test_the_sentences_of_a_split_part_are_cited_under_its_name(visit):
    def model(messages):
        return "Ada built it." if "Ada" in messages[-1]["content"] else "Nobody knows."

    parts = [ip.Part("wiki", "It is red. Ada built the bridge."), ip.Part("weather", "It rains.")]
    result = ip.explain(ip.answer(model, [*parts, QUESTION], split=True))
    assert "wiki[2] Ada built the bridge." in lines(result)
    page = visit(result)
    page.focus(".claim")
    assert page.locator("h3 bdi").all_inner_texts() == ["wiki", "weather"]
    assert page.locator(".piece.for p").all_inner_texts() == ["wiki[2]", "Ada built the bridge."]


def test_a_verdict_of_unclear_is_not_shown_as_no_source(each):
    result = ip.Explanation.from_terms(planted_game(0), {}, prediction=0, baseline=-9)
    assert result.citation.verdict == "unclear"
    for view in str(result), result.to_html():
        assert "the parts matter, but" in view
        assert "from the context" not in view


@pytest.mark.parametrize("method", [ip.Shapley(), ip.PredDiff()])
def test_other_methods_keep_the_usual_views_and_have_no_citations(method, tmp_path):
    results = planted_answer(method)
    assert lines(results)[0].startswith("There are 3 targets")
    assert "Side by side" in results.to_html()
    with pytest.raises(ValueError, match="have citations"):
        _ = results.citations
    with pytest.raises(ValueError, match="have citations"):
        results[SENTENCES[0]].export(tmp_path / "c.csv", table="citations")


def test_the_results_of_different_answers_are_not_one_answer(each):
    mixed = ip.Explanations({"a": each[SENTENCES[0]], "b": ip.explain(planted_game(0, ODD))})
    assert not mixed.has_citations
    assert "2 targets" in str(mixed)


def test_the_citations_are_a_tuple_a_frame_and_a_file(each, tmp_path):
    assert [citation.text for citation in each.citations] == SENTENCES
    table = each.citation_table
    assert table.players.tolist() == [("wiki", "news"), ("rumour",), ("birth", "mill"), ()]
    assert table.direction.tolist() == ["for", "against", "for", ""]
    assert table.effect.tolist() == pytest.approx([9, -4, 7, float("nan")], nan_ok=True)
    assert each[SENTENCES[0]].citation_table.equals(table[:2])
    each.export(tmp_path / "c.parquet", table="citations")
    assert pd.read_parquet(tmp_path / "c.parquet").verdict.tolist() == table.verdict.tolist()
    planted_answer(sentences=ODD).export(tmp_path / "c.csv", table="citations")
    written = pd.read_csv(tmp_path / "c.csv")
    assert written.text[0] == "'" + ODD[0]
    assert json.loads(written.players[0]) == ["wiki", "news"]
    with pytest.raises(ValueError, match="citations"):
        each.export(tmp_path / "c.csv", table="sources")


def test_the_plot_frames_the_cited_cells(each):
    ax = each.plot()
    assert [label.get_text() for label in ax.get_xticklabels()] == list(PARTS)
    assert ax.get_yticklabels()[2].get_text() == "[3] I hope this helps!\n(not from the context)"
    frames = [(round(frame.get_center()[0]), frame.get_linestyle()) for frame in ax.patches]
    assert frames == [(2, "-"), (3, "-"), (4, "--"), (5, "-"), (6, "-")]
    assert [text.get_text() for text in ax.texts].count("+4.50\neither") == 2
    narrow = each.plot(most=2)
    assert "the 2 strongest of 6 parts" in narrow.get_title()
    assert "not shown: birth, mill" in narrow.get_yticklabels()[1].get_text()
    assert each.plot("heatmap").get_title().startswith("Totals")
    pyplot.close("all")


def test_pointing_lights_both_ways_and_against_differs_without_colour(visit, each):
    page = visit(each)
    page.hover("#claim-1")
    assert (lit(page, "for"), lit(page, "against")) == (["piece-1", "piece-2"], ["piece-3"])
    assert page.locator(".use.lit").all_inner_texts() == [*["Supports 1 · either is enough"] * 2, "Works against 1"]
    styles = page.eval_on_selector_all("#piece-2, #piece-3", "all => all.map(e => getComputedStyle(e).borderStyle)")
    assert styles == ["solid", "dashed"]
    page.hover("#piece-5")
    assert (lit(page, "for"), lit(page, "against")) == (["claim-2"], [])
    page.hover("h1")
    assert lit(page, "for") == []


def test_the_keyboard_lights_sources_and_goes_to_them(visit, each):
    page = visit(each)
    page.keyboard.press("Tab")
    assert lit(page, "for") == ["piece-1", "piece-2"]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "piece-1"
    page.keyboard.press("Escape")
    assert lit(page, "for") == []


def test_on_a_phone_a_tap_reaches_the_lit_passage_and_another_returns(visit, each):
    page = visit(each)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.tap("#claim-2 .prose")
    assert lit(page, "for") == ["piece-4", "piece-5"]
    assert not is_in_view(page, "#piece-5")
    page.tap("#claim-2 a >> text=mill")
    assert is_in_view(page, "#piece-5")
    assert lit(page, "for") == ["piece-4", "piece-5"]
    page.tap("#piece-5 .use")
    assert is_in_view(page, "#claim-2")


def test_side_by_side_a_source_far_down_the_prompt_comes_into_view(visit, each):
    page = visit(each)
    page.set_viewport_size({"width": 1000, "height": 480})
    assert not is_in_view(page, "#piece-4")
    page.hover("#claim-2")
    assert is_in_view(page, "#piece-4")


def test_a_long_passage_is_folded_on_a_screen_and_whole_on_paper(visit, each):
    page = visit(each)
    passage = page.locator("#piece-1 .prose")
    folded = passage.bounding_box()["height"]
    page.emulate_media(media="print")
    assert passage.bounding_box()["height"] > 3 * folded
    assert not page.locator("button").is_visible()
    assert " ".join(page.inner_text("#claim-2 .link").split()) == "+7.00 From birth and mill only together"
    page.emulate_media(media="screen", color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
    page.click("button")
    assert passage.bounding_box()["height"] > 3 * folded


def test_users_words_stay_text(visit):
    parts = {f"<i>{name}</i>": ODD[2] for name in PARTS}
    results = planted_answer(sentences=ODD, parts=parts, question=ODD[2])
    shown = [sentence.replace("\x1b", "\\x1b") for sentence in ODD]
    assert all(sentence in str(results) for sentence in shown)
    page = visit(results)
    assert page.locator(".claim .prose").all_inner_texts() == shown
    assert page.locator("h3 bdi").all_inner_texts() == list(parts)
    assert page.eval_on_selector("#claim-2 .prose", "text => getComputedStyle(text).direction") == "rtl"
    results.plot().figure.canvas.draw()
    pyplot.close("all")


def test_links_stay_in_a_notebooks_frame(visit, each):
    page = visit(each)
    for results in each, each[SENTENCES[1]]:
        page.set_content(results._repr_html_())
        frame = page.frame_locator("iframe")
        frame.locator(".claim a >> text=mill").click()
        assert frame.locator(".piece.for").count() == 2
