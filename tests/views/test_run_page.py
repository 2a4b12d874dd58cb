"""A run's page and its opening sentences, against planted models and the run's own frames."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression

import interplay as ip
from interplay.views.pages.runs import page as runs
from interplay.views.story import Story
from tests.views import browsers
from tests.views.run_pages import unpacked

ATTACK = "</script><img src=x onerror=alert(1)>"
_RNG = np.random.default_rng(0)
HOUSES = pd.DataFrame(
    {
        "zip": np.resize(np.array(["007", "010", ATTACK, None], object), 24),
        "built": pd.date_range("2020-01-01", periods=24, freq="30D"),
        "size": np.where(np.arange(24) % 7 == 3, np.nan, _RNG.uniform(50, 150, 24).round()),
        "rooms": _RNG.integers(1, 5, 24),
    },
    index=[f"house {number}" for number in range(24)],
)
POINTS = pd.DataFrame(_RNG.normal(size=(45, 3)), columns=["a", "b", "c"], index=range(100, 145))
LEVELS = pd.cut(POINTS.a + _RNG.normal(size=45) / 2, [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]).astype(str)
CLASSIFIER = LogisticRegression().fit(POINTS, LEVELS)
TEXTS = ["not bad", "bad it is not", "הסרט לא רע good", "a long evening and " * 3 + "good"]


def price(rows):
    return (rows["size"].fillna(80) * (1 + 2 * (rows.zip == "007")) + 5 * rows.rooms + rows.built.dt.year).to_numpy()


def _texts():
    def judge(texts):
        return [3.0 * ("not" in text and "bad" in text) + ("good" in text) - ("רע" in text) for text in texts]

    return ip.explain_many(ip.text_many(judge, pd.Series(TEXTS, list("wxyz"))), reruns=0)


def _pictures():
    pictures = list(_RNG.random((2, 20, 30, 3)))
    return ip.explain_many(ip.image_many(lambda p: p[:, 0, 0, 0] * p[:, -1, -1, 0], pictures, segments=(2, 2)))


def _answers():
    wiki, weather = ip.Part("wiki", "Ada built it."), ip.Part("weather", "It rains.")
    chats = [[wiki, weather, "Who built it?"], [weather, "Who painted it?"]]
    return ip.explain_many(ip.answer_many(lambda chat: "Ada." if "Ada" in chat[-1]["content"] else "No idea.", chats))


def _sparse():
    rows = sparse.csr_array([[1.0, 0, 2, 0], [0, 0, 3, 4]])
    return ip.explain_many(ip.tabular_many(lambda x: x @ np.ones(4), rows, sparse.csr_array((1, 4))), ip.Shapley())


OTHER_RUNS = {
    "texts": _texts,
    "pictures": _pictures,
    "answers": _answers,
    "sparse rows": _sparse,
    "format 1": lambda: ip.Run(Path(__file__).parents[1] / "saved/format_1/run"),
    "one row": lambda: ip.explain_many(ip.tabular_many(lambda x: np.ones(len(x)), POINTS[:1], POINTS[:4])),
}


@pytest.fixture(scope="module")
def houses():
    return ip.explain_many(ip.tabular_many(price, HOUSES, HOUSES[:8]), ip.Shapley("k-SII"), parallel=False)


@pytest.fixture(scope="module")
def classes():
    return ip.explain_many(ip.tabular_many(CLASSIFIER, POINTS, POINTS), ip.Shapley())


@pytest.fixture
def explore(visit):
    def open_run(run, viewport=browsers.PHONE, **options):
        page = visit(run.to_html(**options), viewport)
        page.wait_for_selector("body[data-ready]")
        return page

    return open_run


def named(items, name, key="name"):
    return next(item for item in items if item[key] == name)


def opened(page):
    page.wait_for_selector("dialog[open]")
    return page.inner_text("dialog")


def test_print_and_page_open_with_the_same_sentences(houses, explore):
    printed = " ".join(str(houses).split())
    sentences = explore(houses).locator("header p").all_inner_texts()
    assert printed.startswith(" ".join(sentences))
    size = houses.totals.zip
    assert f"most is zip: its effect has a mean size of {size.abs().mean():.3g}, positive on 6 rows" in printed
    assert "The strongest interaction is between zip and size" in printed
    assert "+ raises the prediction, − lowers it" in printed
    assert f"ranges from {price(HOUSES).min():,.0f} to {price(HOUSES).max():,.0f}" in printed
    assert "is high: the values are computed exactly" in printed


def test_a_poor_fit_is_not_trusted():
    tables = np.random.default_rng(0).normal(size=(3, 2**6))
    run = ip.explain_many([ip.Game.from_table(table) for table in tables], ip.Concise(terms=1), reruns=0)
    assert "Trust in these explanations is low" in str(run)


def test_values_are_drawn_as_what_they_are(houses):
    [view] = unpacked(houses.to_html())["views"]
    zips, built, size = (named(view["columns"], name) for name in ("zip", "built", "size"))
    assert zips["levels"] == ["007", "010", ATTACK, "missing"]
    assert [zips["levels"][place] for place in zips["places"]] == HOUSES.zip.fillna("missing").tolist()
    assert (built["kind"], built["texts"][1], built["places"][0]) == ("date", "2020-01-31", 1_577_836_800_000)
    assert (size["texts"][3], size["places"][3]) == ("missing", None)
    assert named(view["sets"], "zip × size")["effects"] == pytest.approx(houses.pair("zip", "size").tolist(), rel=1e-5)


def test_in_the_beeswarm_each_category_has_its_own_colour_and_shape_and_a_key(houses, explore):
    page = explore(houses)
    assert page.locator(".lane-key text").all_text_contents() == ["007", "010", ATTACK[:19] + "…", "missing"]
    marks = page.locator(".lane-key path").evaluate_all(
        "(all) => all.map((p) => [p.getAttribute('class'), p.getAttribute('d'), getComputedStyle(p).stroke])"
    )
    kinds, paths, colours = zip(*marks, strict=True)
    assert len({re.sub(r"^M[\d. ]+", "", path) for path in paths}) == len(set(colours)) == 4
    places = [
        [float(x) for x in re.findall(r"M([\d.]+)", page.get_attribute(f"#beeswarm svg > [class='{kind}']", "d"))]
        for kind in kinds[:2]
    ]
    assert list(map(len, places)) == [6, 6]
    assert min(places[0]) > max(places[1])  # Only 007 raises the price.


def test_a_code_stays_a_code_in_a_run_that_keeps_no_data():
    rows = HOUSES.iloc[[0, 1, 4]]
    run = ip.explain_many([ip.tabular(price, row, rows) for _, row in rows.iterrows()], ip.Shapley())
    [view] = unpacked(run.to_html())["views"]
    assert named(view["columns"], "zip")["texts"] == ["007", "010", "007"]


def test_a_click_opens_the_whole_row_under_its_own_label(houses, explore):
    page = explore(houses, browsers.DESK)
    page.click("#pairs a:has-text('zip × size')")
    chart = page.locator("#dependence .chart")
    chart.focus()
    for _ in HOUSES.index:
        page.keyboard.press("ArrowUp")
    ring = page.locator("#dependence .ring").bounding_box()
    page.keyboard.press("Home")
    page.mouse.click(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    label = houses.pair("zip", "size").idxmax()
    story = Story.of(houses[HOUSES.index.get_loc(label)])
    text = opened(page)
    assert f"Row {label}: " in text
    assert all(part in text for part in [*story.sentences, *(entry.label for entry in story.entries)])
    assert "You chose zip = " in text
    page.click("dialog summary")
    assert story.entries[0].pieces[1].label in page.inner_text("dialog")


def test_every_point_is_reached_by_keys(houses, explore):
    page = explore(houses)
    page.focus("#beeswarm .chart")
    page.keyboard.press("Home")
    seen = []
    for _ in HOUSES.index:
        seen.append(page.inner_text("#beeswarm .readout"))
        page.keyboard.press("ArrowRight")
    assert {line.split(":")[0] for line in seen} == {f"Row {label}" for label in HOUSES.index}
    assert all(any(f"zip = {value}:" in line for line in seen) for value in ("007", "missing", ATTACK))
    page.keyboard.press("ArrowDown")
    assert ": size = " in page.inner_text("#beeswarm .readout")
    page.keyboard.press("Enter")
    assert seen[-1].split(":")[0] in opened(page)
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.closest('#beeswarm') !== null")

    page.focus(".matrix button[tabindex='0']")
    page.keyboard.press("ArrowDown")
    pair = page.evaluate("document.activeElement.title").split(":")[0]
    page.keyboard.press("Enter")
    assert f"The effect of {pair} on" in page.inner_text("#dependence h3")
    assert page.locator("img").count() == 0


def test_the_page_suits_a_phone_a_dark_scheme_and_paper(houses, explore):
    page = explore(houses, labels=price(HOUSES) + np.arange(24) - 12)
    browsers.assert_fits(page)
    browsers.assert_accessible_in_both_schemes(page)
    browsers.assert_focus_stays_in_sight(page, 35)
    browsers.assert_prints(page)
    page.click("#rows a")
    opened(page)
    page.click("dialog summary")
    assert page.evaluate("[document.querySelector('dialog')].every((box) => box.scrollWidth <= box.clientWidth)")
    browsers.assert_accessible_in_both_schemes(page)


def test_firefox_opens_a_row_by_keys(houses, firefox, tmp_path):
    from marionette_driver import By, Wait
    from marionette_driver.keys import Keys

    houses.to_html(tmp_path / "run.html")
    firefox.navigate((tmp_path / "run.html").as_uri())
    Wait(firefox).until(lambda _: firefox.find_elements(By.CSS_SELECTOR, "body[data-ready]"))
    firefox.find_element(By.CSS_SELECTOR, "#beeswarm .chart").send_keys(Keys.END, Keys.ENTER)
    [dialog] = Wait(firefox).until(lambda _: firefox.find_elements(By.CSS_SELECTOR, "dialog[open]"))
    label = re.search(r"Row (house \d+):", dialog.text)[1]
    assert houses.totals.zip[label] == pytest.approx(houses.totals.zip.max())


def test_the_class_switch_never_mixes_classes(classes, explore):
    page = explore(classes)
    for view in unpacked(classes.to_html())["views"]:
        page.select_option("#class", str(view["place"]))
        target = page.inner_text("header h2:visible").split()[1].rstrip(",")
        totals = classes.for_target(target).totals
        assert [row["label"] for row in view["rows"]] == list(map(str, totals.index))
        assert set(CLASSIFIER.predict(POINTS.loc[totals.index])) == {target}
        assert page.inner_text("#importance .strength") == f"{totals.abs().mean().max():.3g}"
        assert target in page.inner_text("#beeswarm .signs")


def test_pairs_that_were_not_measured_are_not_0(classes, explore):
    page = explore(classes)
    assert page.locator(".matrix tbody td").all_inner_texts() == ["?"] * 3
    assert 'ip.Shapley("SII")' in page.inner_text("#pairs-note")
    page = explore(ip.explain_many(ip.tabular_many(CLASSIFIER, POINTS, POINTS, target="low"), ip.Shapley("SII")))
    assert page.locator(".matrix tbody td").all_inner_texts() == ["0"] * 3


def test_a_pair_of_preddiff_has_the_sign_of_what_it_adds():
    rows = pd.DataFrame({"a": [1.0, 2], "b": [1.0, 3]})
    games = ip.tabular_many(lambda f: f.a * f.b, rows, 0 * rows, imputer=ip.Marginal())
    [view] = unpacked(ip.explain_many(games, ip.PredDiff("pairs")).to_html())["views"]
    pair = named(view["sets"], "a × b")
    assert (pair["effects"], pair["positive"], pair["negative"]) == ([1, 6], 2, 0)


def test_cohorts_are_the_means_of_their_rows(houses, explore):
    [view] = unpacked(houses.to_html())["views"]
    assert {each["by"] for each in view["cohorts"]} == set(HOUSES)
    by_zip = named(view["cohorts"], "zip", "by")
    expected = houses.totals["size"].groupby(HOUSES.zip.fillna("missing")).mean().to_dict()
    line = by_zip["names"].index("size")
    assert {group["name"]: group["means"][line][0] for group in by_zip["groups"]} == pytest.approx(expected)
    page = explore(houses)
    page.select_option("#cohorts-by", label="built")
    assert "2020-01-01 to 2020-05-30" in page.inner_text("#cohorts")


@pytest.mark.parametrize("is_loss", [False, True])
def test_mistakes_stand_beside_correct_rows_and_open(classes, explore, is_loss):
    run = (
        ip.explain_many(ip.tabular_many(CLASSIFIER, POINTS, POINTS, labels=LEVELS), ip.Shapley())
        if is_loss
        else classes
    )
    options = {} if is_loss else {"labels": LEVELS[::-1]}
    predicted = pd.Series(CLASSIFIER.predict(POINTS), POINTS.index)
    counts = pd.crosstab(predicted, LEVELS).stack()
    expected = {f"Predicted {said}, but truly {true}": n for (said, true), n in counts.items() if said != true and n}
    mistakes = unpacked(run.to_html(**options))["mistakes"]
    assert {each["name"]: each["groups"][0]["n"] for each in mistakes} == expected

    page = explore(run, **options)
    page.click("#mistakes a")
    number, said, true = re.search(r"Row (\d+):.*Predicted (\w+), but truly (\w+)", opened(page), re.DOTALL).groups()
    assert (said, true) == (predicted[int(number)], LEVELS[int(number)])
    wrong = run.totals[(predicted == said) & (true == LEVELS)]
    assert mistakes[0]["groups"][0]["means"][mistakes[0]["names"].index("a")][0] == pytest.approx(wrong.a.mean())


@pytest.mark.parametrize("kind", OTHER_RUNS)
def test_the_inputs_of_every_kind_of_run_open(kind, explore):
    run = OTHER_RUNS[kind]()
    page = explore(run)
    browsers.assert_fits(page)
    browsers.assert_accessible(page)
    page.locator("#rows a").first.press("Enter")
    text = opened(page)
    assert all(" ".join(sentence.split()) in text for sentence in Story.of(run[0]).sentences)
    assert page.locator("dialog .picture span").count() == (4 if kind == "pictures" else 0)


def test_words_have_counts_and_signs_and_no_point_where_they_do_not_occur():
    run = _texts()
    assert "“bad” and “not”: their joint effect has a mean size of 1.5, positive on 2 texts" in " ".join(
        str(run).split()
    )
    [view] = unpacked(run.to_html())["views"]
    assert named(view["sets"], "good")["effects"] == pytest.approx([None, None, 1, 1])
    assert [row["label"] for row in view["rows"]] == list("wxyz")


def test_100000_rows_are_summed_up_whole_and_sampled_with_their_extremes():
    rows = pd.DataFrame(np.random.default_rng(0).standard_t(3, size=(100_000, 14))).add_prefix("x")
    model = LinearRegression().fit(rows, rows @ np.arange(1.0, 15))
    run = ip.explain_many(ip.tabular_many(model, rows, rows[:50]), ip.Shapley())
    page = run.to_html()
    assert len(page.encode()) < 5_000_000
    assert "over all 100,000 rows. The points, and the rows that open, are a sample of 1,000" in page
    [view] = unpacked(page)["views"]
    totals = run.totals
    assert named(view["sets"], "x5")["strength"] == pytest.approx(totals.x5.abs().mean())
    assert {*totals.idxmax(), *totals.idxmin()} <= {int(row["label"]) for row in view["rows"]}
    assert sum(group["n"] for group in view["cohorts"][0]["groups"]) == 100_000
    assert len(unpacked(page, "stories")[0]) == 1000


def test_the_sample_shrinks_until_the_page_fits(houses, monkeypatch):
    monkeypatch.setattr(runs, "MAX_BYTES", 6000)
    page = houses.to_html()
    assert sum(map(len, re.findall('type="text/plain">(.*?)</script>', page))) <= 6000
    [view] = unpacked(page)["views"]
    assert 1 < len(view["rows"]) < 24
    assert f"a sample of {len(view['rows'])}:" in page
    assert page == houses.to_html()
