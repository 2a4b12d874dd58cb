from itertools import combinations

import pytest
from matplotlib import pyplot
from matplotlib.text import Text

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
