import html
import re

import numpy as np
import pytest
from matplotlib import pyplot
from msgspec.structs import replace

import interplay as ip
from interplay.results.by_target import Explanations

NAMES = ["<script>alert(1)</script>", "[bold]x[/bold]", "$\\bad$", "a\x1b[2J"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def two():
    up = ip.explain(ip.Game(lambda masks: 4.0 * masks.all(axis=1) + masks[:, 0], ["a", "b"]))
    down = ip.explain(ip.Game(lambda masks: 1.0 - 2 * masks[:, 1], ["a", "b"]))
    return Explanations.from_results({"up": up, "down": replace(down, notes=("Careful.",))})


@pytest.fixture(scope="module")
def huge():
    values = np.random.default_rng(0).normal(size=4096)
    result = ip.Attribution.from_values(ip.Game(len, 4096), values, prediction=0, baseline=0, index="gain")
    return Explanations.from_results({target: replace(result, prediction=float(target)) for target in range(1000)})


def test_targets_print_side_by_side(two):
    assert str(two).splitlines() == [
        "There are 2 targets, and these sentences are about up.",
        "The score is 5.00.",
        "Pushing the score up most: “a” (+3.00) and “b” (+2.00).",
        "No part clearly pushes the score down overall.",
        "Only together do “a” and “b” push the score up by a further 4.00.",
        "Trust in this explanation is high: it reproduces 100 % of how the score varies as parts are removed.",
        "",
        "  total                                 up          down",
        "  a                                  +3.00         +0.00",
        "  b                                  +2.00         −2.00",
        "",
        "  all parts removed                  +0.00         +1.00",
        "  this input                         +5.00         −1.00",
        "  variation reproduced               100 %         100 %",
        "  effects changed on a rerun  not measured  not measured",
        "  trust                               high          high",
        "",
        "  acting together",
        "  up",
        "    +4.00  a AND b  (only together)",
        "  down",
        "    none found",
        "",
        "  A total is what a part adds to the score on average. + raises the score of its column.",
        "  8 combinations scored · Concise(terms=10, others=True, budget=None) · seed 0",
        "  down: Careful.",
    ]


def test_the_heat_map_has_the_totals_written_in(two):
    ax = pyplot.subplots()[1]
    assert two.plot(ax=ax, most=1) is ax
    assert [text.get_text() for text in ax.texts] == ["+3.00", "+0.00"]
    assert "1 strongest of 2 parts" in ax.get_title()
    with pytest.raises(ValueError, match="'heatmap'"):
        two.plot("waterfall")


def test_the_page_has_each_targets_terms_and_refers_to_nothing(two):
    page = two.to_html()
    assert page.count('<ul class="findings">') == 2
    assert "reproduces 100 %" in page
    assert re.findall(r'(?:href|src)="([^"]*)"', page) == ["data:,"]
    assert html.escape(page) in two._repr_html_()


def test_every_view_of_many_targets_says_what_it_left_out(huge):
    for view in str(huge), huge.to_html(), huge.plot().get_title():
        assert "of 1,000 targets with the highest predictions" in view
        assert "strongest of 4,096 parts" in view
    assert re.search("total +999 +998", str(huge))
    assert len(str(huge).splitlines()) < 40
    assert len(huge.to_html()) < 200_000


def test_names_stay_text():
    result = ip.explain(ip.Game(lambda masks: masks.all(axis=1) * 1.0, NAMES))
    results = Explanations.from_results(dict.fromkeys(NAMES, result))
    assert all(name in str(results) for name in NAMES[:3])
    assert "\x1b" not in str(results) + results.to_html()
    assert "<script>alert" not in results.to_html()
    results.plot().figure.canvas.draw()


def test_a_target_shows_its_curve_its_intervals_and_its_noise(results):
    text = str(Explanations.from_results({"a": results["sampled curve"]}))
    assert all(words in text for words in ("curve: diminishing returns", "totals within", "noise between calls", "±"))
