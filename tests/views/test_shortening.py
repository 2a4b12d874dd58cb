import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from rich.cells import cell_len

import interplay as ip
from interplay.views.shortening import LABEL_WIDTH, short_labels

START = "The committee met on Tuesday to discuss the budget"
PLAYERS = [
    f"{START} for next year.",
    f"{START} of the old bridge.",
    "Nobody was happy with the result of the long vote.",
]
TARGET = "An answer that goes on and on, and that has a conclusion."


def explained(method=None, target=TARGET):
    game = ip.Game(lambda masks: 2.0 * masks[:, :2].all(1) + masks[:, 2], PLAYERS, facts=ip.Facts(target=target))
    return ip.explain(game, method)


def test_short_texts_stay_and_alike_ones_show_where_they_part():
    assert short_labels(["age", "a\nb", *PLAYERS]) == [
        "age",
        "a\\nb",
        "The committee met…for next year.",
        "The committee met…of the old bridge.",
        "Nobody was happy with the result of the…",
    ]


@pytest.mark.parametrize(
    "pieces", [["word " * 9, "a ", "b", "\n"], ["中" * 25, "文", "字"], ["x" * 45, "…", "#1", " "]]
)
def test_labels_are_short_and_equal_only_where_the_texts_are(pieces):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(pieces, random.integers(1, 7))) for _ in range(300)]
    labels = short_labels(texts)
    assert len(set(labels)) == len(set(texts)) == len(set(zip(texts, labels, strict=True)))
    assert max(map(cell_len, labels)) <= LABEL_WIDTH + len("#300")


@pytest.mark.parametrize("each", [False, True])
@pytest.mark.parametrize("method", [None, ip.Shapley("k-SII", 2), ip.PredDiff("pairs")])
def test_the_terminal_and_the_page_give_a_long_text_once_and_plots_never(method, each):
    result = explained(method)
    if each:
        result = ip.Explanations({"a": result, "b": explained(method, "Another.")})
    for view in " ".join(str(result).split()), result.to_html():
        assert [view.count(text) for text in (*PLAYERS, TARGET)] == [1] * 4
    for kind in ["heatmap"] if each else result.plot_kinds:
        drawn = " ".join(text.get_text() for text in result.plot(kind).figure.findobj(Text))
        assert "Tuesday" not in drawn
        assert "conclusion" not in drawn
        pyplot.close("all")


def test_a_long_value_is_shortened_too():
    game = ip.Game(lambda masks: masks.sum(1), ["review", "stars"], facts=ip.Facts(values=(PLAYERS[2], "5")))
    text = str(ip.explain(game))
    assert "review = Nobody was happy with the result of the…" in text
    assert text.count(PLAYERS[2]) == 1


def test_frames_files_and_exports_keep_the_whole_text(tmp_path):
    result = explained()
    result.export(tmp_path / "terms.csv")
    assert f"{PLAYERS[0]} AND {PLAYERS[1]}" in (tmp_path / "terms.csv").read_text(encoding="utf-8-sig")
    assert list(result.totals.index) == PLAYERS
    assert TARGET in result.to_json()
