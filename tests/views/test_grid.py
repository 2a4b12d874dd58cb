import numpy as np
import pytest

import interplay as ip

GRID = ip.Grid(("$a$", "b"), 2, ((0, 0, 1, 0, 1), (1, 0, 1, 1, 2), (2, 1, 2, 0, 1), (3, 1, 2, 1, 2)))


def game():
    return ip.Game(
        lambda masks: 4.0 * masks[:, [0, 3]].all(axis=1) - masks[:, 1], ["w", "x", "y", "z"], facts=ip.Facts(grid=GRID)
    )


def test_a_saved_grid_colours_totals_warm_for_positive_and_marks_the_interaction(tmp_path):
    ip.explain(game()).save(tmp_path / "result.json")
    ax = ip.load(tmp_path / "result.json").plot()
    ax.figure.canvas.draw()
    cells = ax.collections[0]
    assert cells.get_array().tolist() == pytest.approx([2, -1, 0, 2])
    red, _, blue, _ = cells.get_facecolor().T
    assert red[0] > blue[0]
    assert red[1] < blue[1]
    assert np.floor(ax.lines[0].get_xydata()).tolist() == [[0, 0], [1, 1]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["1.  +4.00   w AND z"]
    assert ax.get_yticklabels()[0].get_text() == r"\$a\$"


def test_after_a_focus_only_the_players_are_coloured():
    cells = ip.explain(game(), focus=["w", "z"]).plot().collections[0]
    assert [path.vertices[0].tolist() for path in cells.get_paths()] == [[0, 0], [1, 1]]


def test_a_block_outside_the_grid_is_refused():
    with pytest.raises(ValueError, match="not within 1 rows"):
        ip.Grid(("a",), 2, ((0, 0, 2, 0, 1),))
