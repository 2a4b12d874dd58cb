import re
from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from msgspec.structs import replace

import interplay as ip
from tests.support import planted_game

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")  # where a script's font is not installed


@pytest.fixture(autouse=True)
def _no_window(monkeypatch):
    monkeypatch.setattr(pyplot, "show", lambda: pytest.fail("shown"))
    yield
    pyplot.close("all")


def drawn_texts(figure, monkeypatch):
    figure.canvas.draw()
    found, draw = {}, Text.draw
    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: (found.setdefault(text), draw(text, renderer)))
        figure.canvas.draw()
    return [text for text in found if text.get_visible() and text.get_text().strip()]


def test_no_text_overlaps_another_or_is_cut_off(record, monkeypatch):
    for kind in record.plot_kinds:
        figure = record.plot(kind).figure
        boxes = {text: text.get_window_extent().padded(-2) for text in drawn_texts(figure, monkeypatch)}
        for text, box in boxes.items():
            assert figure.bbox.contains(*box.min), (kind, text)
            assert figure.bbox.contains(*box.max), (kind, text)
        assert not [(kind, a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])]


def test_plots_draw_on_the_axes_given(record):
    for kind in record.plot_kinds:
        ax = pyplot.subplots()[1]
        assert record.plot(kind, ax=ax, most=3) is ax
        assert pyplot.get_fignums() == [ax.figure.number]
        pyplot.close()


def test_a_waterfall_runs_from_the_baseline_to_the_prediction(results):
    e = results["odd"]
    bars = e.plot().patches
    assert bars[0].get_x() == e.baseline
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(e.prediction)
    assert [bool(bar.get_hatch()) for bar in bars[:4]] == list(e.listed.is_or)


def test_labels_are_whole_plain_text_with_their_values(results):
    labels = results["odd"].plot("bars").get_yticklabels()
    assert {label._preprocess_math(label.get_text().replace("\u200e", "")) for label in labels} == {
        (name, False) for name in results["odd"].players
    }
    assert "x1 = 3" in [label.get_text() for label in results["intervals"].plot().get_yticklabels()]
    assert "smaller terms not shown" in results["long names"].plot("graph").get_title()


def test_the_fidelity_curve_ends_at_the_fidelity(results):
    assert results["odd"].plot("fidelity").lines[0].get_ydata()[-1] == pytest.approx(results["odd"].fidelity)


def test_a_plot_that_does_not_suit_lists_those_that_do(results):
    with pytest.raises(ValueError, match=r"'heatmap'.*'waterfall'"):
        results["three"].plot("heatmap")


def test_every_plot_names_a_low_fidelity(results):
    poor = [replace(results[name], fidelity=0.42) for name in ("curve", "text", "image")]
    records = [*poor, ip.compare(results["curve"], poor[0]), replace(results["stability"], explanation=poor[0])]
    axes = [record.plot(kind, ax=Figure().subplots()) for record in records for kind in record.plot_kinds]
    for ax in [*axes, ip.Explanations.from_results({"a": poor[0]}).plot()]:
        assert re.search("low trust.*42 %", ax.get_title())
    assert "fidelity" not in results["curve"].plot().get_title()


def test_the_curve_plot_has_the_models_scores_on_the_curve(results):
    e = results["curve"]
    ax = e.plot("curve")
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    sums, scores = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(np.interp(sums, *lines["curve"].T), scores, atol=0.05)
    assert lines["the input"][0] == pytest.approx([sum(e.curve.weights), e.prediction - 2], abs=0.05)
    assert lines["all masked"][0] == pytest.approx([0, e.baseline])
    assert "curve" not in results["three"].plot_kinds


def test_plots_of_terms_account_for_the_curve(results):
    e = results["sampled curve"]
    assert sum(bar.get_height() for bar in e.plot("orders").patches) == pytest.approx(e.prediction - e.baseline)
    assert e.plot("fidelity").lines[0].get_ydata()[-1] == pytest.approx(e.fidelity)
    assert "curve: diminishing returns" in e.plot("graph").get_title()
    whiskers = [line.get_xdata() for line in e.plot("bars", most=1).lines if line.get_marker() == "|"]
    assert whiskers[0] == pytest.approx(e.total_intervals.loc[e.totals.idxmax(), ["low", "high"]].tolist())


def test_a_pair_is_0_only_where_that_is_proven():
    pairs = {("and", (0, 1)): 5, ("and", (2, 3)): 1}
    whole = ip.explain(planted_game(pairs, 5))
    cut = ip.explain(planted_game(pairs, 5), ip.Concise(terms=1))
    assert whole.pair_matrix(range(5))[[1, 3, 2, 4], [0, 2, 0, 0]] == pytest.approx([5, 1, 0, 0])
    assert cut.pair_matrix(range(5))[[3, 2, 4], [2, 0, 0]] == pytest.approx([np.nan, np.nan, 0], nan_ok=True)
    assert "not listed" in cut.plot("pairs").get_xlabel()
    assert "not listed" not in whole.plot("pairs").get_xlabel()


def test_saturation_gives_no_pairs(results):
    matrix = np.nan_to_num(np.tril(results["curve"].pair_matrix(range(8)), -1))
    assert np.argwhere(matrix).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "method", [*(ip.Shapley(index) for index in ("SV", "BV", "SII", "k-SII", "FBII")), ip.PredDiff([(0, 1, 2)])]
)
def test_every_methods_waterfall_joins_the_baseline_to_the_prediction(method):
    game = ip.Game(lambda masks: 1 + 8.0 * masks.all(axis=1) - masks[:, 0], 3)
    result = ip.explain(game, method)
    ax = result.plot("waterfall", most=2)
    assert ax.patches[0].get_x() == pytest.approx(1)
    assert ax.patches[-1].get_x() + ax.patches[-1].get_width() == pytest.approx(8)
    adds_up = getattr(result, "index", "") in ("SV", "SII", "k-SII")
    assert any("gap" in label.get_text() for label in ax.get_yticklabels()) != adds_up


def test_preddiffs_waterfall_claims_no_baseline_that_it_did_not_score(results):
    ax = results["intervals"].plot("waterfall")
    assert "was not measured" in " ".join(ax.get_title().split())
    assert "removed" not in ax.get_yticklabels()[0].get_text()


@pytest.mark.parametrize("method", [ip.Shapley("k-SII"), ip.PredDiff("pairs")])
def test_pairs_have_the_same_words_and_colours_in_every_method(method):
    game = planted_game({("and", (0, 1)): 4, ("or", (2, 3)): 3}, 4)
    ax = ip.explain(game, method).plot("bars")
    colours = {
        label.get_text(): to_hex(bar.get_facecolor())
        for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
    }
    assert (colours["x0 × x1 (reinforce)"], colours["x2 × x3 (overlap)"]) == ("#d55e00", "#0072b2")


def test_a_title_says_what_the_signs_favour_and_that_the_target_is_not_predicted():
    options = {"returns": "logits", "classes": ["poor", "rich"], "target": "rich"}
    result = ip.explain(ip.tabular(lambda x: x, [3.0, 1.0], np.zeros((2, 2)), **options))
    for kind in result.plot_kinds:
        title = " ".join(result.plot(kind, ax=Figure().subplots()).get_title().split())
        assert "predicts poor" in title
        assert "log-odds: + toward rich, − toward poor" in title


def test_a_photo_has_each_number_in_its_region_and_only_interactions_with_evidence(results):
    game = ip.image(lambda p: p[:, 0, 0, 0], np.random.default_rng(0).random((40, 60, 3)), segments=(2, 3))
    values = {(0,): 1.0, (4,): -1.0, (0, 5): 2.0, (1, 2): 3.0}
    low = {members: value - (4 if members == (1, 2) else 0.1) for members, value in values.items()}
    high = {members: value + 0.1 for members, value in values.items()}
    ax = ip.Attribution.from_values(game, values, prediction=1, baseline=0, index="gain", low=low, high=high).plot()
    places = {text.get_text(): text.get_position() for text in ax.texts}
    assert set(places) == {*"012345", "A"}
    assert [3 * (places[number][1] // 20) + places[number][0] // 20 for number in "012345"] == list(range(6))
    assert [tuple(line.get_xydata()[-1]) for line in ax.lines] == [places["0"], places["5"]]
    shades = ax.images[1].get_array()
    assert (to_hex(shades[0, 0]), to_hex(shades[30, 30]), shades[0, 30, 3]) == ("#d55e00", "#0072b2", 0)


def test_no_two_regions_have_one_position():
    values = ip.image(lambda p: p[:, 0, 0, 0], np.eye(40), segments=(4, 4)).facts.values
    assert len(set(values)) == 16
    assert values[:2] == ("top left", "top (x 38 %, y 12 %)")


def test_a_right_to_left_text_runs_from_the_right():
    words = ["הסרט", "Top", "Gun", "לא", "רע"]
    ax = ip.explain(ip.text(lambda texts: [len(text) for text in texts], " ".join(words))).plot()
    xs = {text.get_text().replace("\u200e", ""): text.get_position()[0] for text in ax.texts}
    assert sorted(words, key=xs.get) == ["רע", "לא", "Top", "Gun", "הסרט"]


def test_the_values_in_a_heatmap_do_not_cover_each_other():
    picture = np.random.default_rng(0).uniform(0, 1, (32, 32, 3)) * np.linspace(0.5, 1, 32)[:, None]
    picture[16:] /= 4
    game = ip.image(lambda pictures: pictures.sum(axis=(1, 2, 3)), picture, segments=(2, 16), returns="values")
    ax = ip.explain(game, ip.PredDiff()).plot("heatmap", ax=Figure().subplots())
    boxes = [text.get_window_extent() for text in ax.texts]
    assert any("\n" in text.get_text() for text in ax.texts)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
