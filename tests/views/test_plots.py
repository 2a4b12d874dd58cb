import re
from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot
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
        assert re.search("low fidelity.*42 %", ax.get_title())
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
