import numpy as np
import pytest

import interplay as ip


def value(page, name):
    return page.locator(f"#{name}").get_attribute("data-value")


def test_the_toggled_score_equals_predict(visit, result):
    page, kept = visit(result), np.ones(len(result.players), bool)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if not isinstance(result, ip.Explanation):
        assert page.locator("#implied").count() == 0
        return
    for player in [*result.listed.members[:4], 0, 1]:
        page.locator(f"span[data-player='{player}']").click()
        kept[player] ^= True
        assert float(value(page, "implied")) == pytest.approx(result.predict(kept)[0], abs=1e-9)


@pytest.mark.parametrize("name", ["curve", "noise", "odd"])
def test_the_rows_add_up_to_predict_from_the_input_to_the_empty_mask(visit, results, name):
    e = results[name]
    page, kept = visit(e), np.ones(len(e.players), bool)
    for player in [None, *range(len(kept))]:
        if player is not None:
            page.locator(f"span[data-player='{player}']").click()
            kept[player] = False
        shown = [float(text.replace("−", "-")) for text in page.locator("li:not(.off) b").all_inner_texts()]
        assert float(value(page, "implied")) == pytest.approx(e.predict(kept)[0], abs=1e-9)
        assert e.baseline + sum(shown) == pytest.approx(e.predict(kept)[0], abs=0.005 * len(shown))


def test_the_report_states_intervals_noise_and_why_there_is_no_term(results):
    page = results["sampled curve"].to_html()
    assert all(words in page for words in ('class="interval"', "±", "between calls", "curve: diminishing returns"))
    assert 'class="interval"' not in results["three"].to_html()
    assert "No term has evidence" in results["noise"].to_html()
    assert "Undefined" in results["constant"].to_html()


def test_the_keyboard_switches_terms_off_and_the_models_own_score_is_shown(visit, results):
    page = visit(results["three"])
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert page.locator("li.off").all_inner_texts()[0].split() == ["+20,000", "x0", "AND", "x1"]
    assert (page.inner_text("#implied"), page.inner_text("#own")) == ("−10,000", "−10,000")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    assert page.locator("li.off").count() == 0


def test_pointing_at_a_term_lights_its_words_or_regions(visit, results):
    page = visit(results["text"])
    page.locator("li").first.hover()
    assert page.locator("span.lit").all_inner_texts() == ["not", "bad"]
    page = visit(results["image"])
    page.locator("li").first.focus()
    assert page.locator("path.lit").count() == len(results["image"].listed.indices[0])


def test_words_and_names_stay_text(visit, results):
    assert visit(results["odd"]).locator(".chips bdi").all_inner_texts() == list(results["odd"].players)
    for name in "text", "focus":
        assert visit(results[name]).inner_text(".text") == results[name].facts.texts[0]


def test_a_notebook_shows_the_report_in_a_frame(visit, results):
    page = visit(results["three"])
    page.set_content(results["odd"]._repr_html_())
    assert page.frame_locator("iframe").locator("li").count() == len(results["odd"].summary_rows(100).rows)


def test_a_long_text_stays_small_and_a_huge_result_says_what_it_left_out(results):
    assert len(results["long text"].to_html().encode()) < 1e6
    page = ip.explain(ip.Game.from_table(np.random.default_rng(0).normal(size=1 << 17)), ip.Harsanyi()).to_html()
    assert len(page) < 1e6
    assert "smallest terms are left out of the implied score" in page
