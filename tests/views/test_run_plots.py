from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

import interplay as ip
from interplay.views.plots.runs import subject
from tests.views.test_plots import drawn_texts

RNG = np.random.default_rng(0)
N = 300
ROWS = pd.DataFrame(
    {
        "dose": RNG.normal(size=N),
        "age": np.where(RNG.random(N) < 0.1, np.nan, RNG.uniform(20, 80, N)),
        "sex": RNG.integers(2, size=N),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(900, size=N), "D"),
        "note": RNG.choice([f"$x$ {'a long remark ' * 9}{end}" for end in "abc"], N),
        "smokes": RNG.random(N) < 0.3,
    }
)


def model(rows):
    late = rows.day > pd.Timestamp("2021-01-01")
    return rows.dose * (1 + 3 * rows.sex) + rows.age.fillna(0) / 40 + late - rows.smokes + rows.note.str.endswith("a")


def explained(method):
    return ip.explain_many(ip.tabular_many(model, ROWS, ROWS[:8]), method)


@pytest.fixture(scope="module")
def run():
    return explained(ip.Shapley("SII"))


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.mark.parametrize(
    ("kind", "of"),
    [
        *((kind, None) for kind in (None, "summary", "importance", "pairs", "orders")),
        *(("dependence", name) for name in ("age", "day", "note")),
        ("pair", ["dose", "sex"]),
        ("partners", "sex"),
        ("cohorts", "note"),
        ("mistakes", model(ROWS) + ROWS.dose),
        ("versus", ROWS.sex == 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_plot_names_its_scale_and_no_text_is_cut_off_or_overlaps(run, kind, of, monkeypatch):
    ax = run.plot(kind, of, most=6)
    assert "prediction · 300 inputs" in ax.get_title()
    drawn = drawn_texts(ax.figure, monkeypatch)
    assert not any(text.get_text().count("remark") > 3 for text in drawn)
    boxes = {text: text.get_window_extent().padded(-2) for text in drawn}
    assert all(ax.figure.bbox.contains(*corner) for box in boxes.values() for corner in (box.min, box.max))
    level = [text for text in boxes if text.get_rotation() in (0, 90)]
    assert not [(a, b) for a, b in combinations(level, 2) if boxes[a].overlaps(boxes[b])]


def test_the_beeswarm_has_every_total_in_the_row_of_its_player(run):
    ax = run.plot()
    names = texts(ax.get_yticklabels())
    assert names == run.totals.abs().mean().sort_values(ascending=False).index.tolist()
    for name, y, points in zip(names, ax.get_yticks(), ax.collections[1:], strict=True):
        xs, ys = points.get_offsets().T
        np.testing.assert_allclose(np.sort(xs), np.sort(run.totals[name]))
        assert np.abs(ys - y).max() < 1.35
    keys = dict(zip(names, (texts(key.get_texts()) for key in ax.artists), strict=True))
    assert (keys["sex"], keys["smokes"], keys["age"][-1]) == (["0", "1"], ["False", "True"], "missing")
    assert keys["day"][0] == f"{ROWS.day.min():%Y-%m-%d}"


def test_a_large_run_is_sampled_and_says_so(run, monkeypatch):
    monkeypatch.setattr(subject, "MAX_POINTS", 50)
    ax = run.plot("dependence", "dose")
    assert len(ax.collections[0].get_offsets()) == 50
    assert "a random 50 of 300 inputs" in " ".join(ax.get_title().split())


def test_dependence_is_coloured_by_the_measured_partner_as_categories(run):
    ax = run.plot("dependence", "dose")
    assert " ".join(ax.get_legend().get_title().get_text().split()) == "sex (strongest measured partner)"
    assert len(ax.figure.axes) == 1
    points = ax.collections[0]
    sexes = ROWS.set_index("dose").sex[points.get_offsets()[:, 0].data]
    assert len(set(zip(sexes, map(to_hex, points.get_facecolors()), strict=True))) == 2
    assert run.plot("dependence", "dose", colour="smokes").get_legend().get_title().get_text() == "smokes"
    assert run.plot("dependence", "dose", colour=False).get_legend() is None


def test_a_pair_that_is_faint_beside_the_columns_own_effect_names_no_partner():
    rows = ROWS[["dose", "sex"]][:40]
    run = ip.explain_many(ip.tabular_many(lambda x: x.dose * (1 + 1e-3 * x.sex), rows, rows), ip.Shapley("SII"))
    ax = run.plot("dependence", "dose")
    assert ax.get_legend() is None
    assert "no pair with it has a clear effect" in " ".join(ax.get_title().split())


def test_plots_say_parts_and_spell_an_index_out(run):
    plots = [run.plot("importance"), run.plot("beeswarm"), *map(next(iter(run)).plot, ("bars", "waterfall"))]
    for ax in plots:
        words = " ".join([ax.get_title(), ax.get_xlabel(), *texts(ax.get_yticklabels())])
        assert not any(jargon in words for jargon in ("player", "SII"))


def test_without_pairs_the_partner_is_an_estimate_and_none_is_made_up():
    totals = explained(ip.Shapley())
    title = totals.plot("dependence", "dose").get_legend().get_title().get_text()
    assert title.startswith("sex\n(partner estimated")
    for additive in "age", "day", "smokes":
        assert totals.plot("dependence", additive).get_legend() is None


def test_a_pairs_cells_are_its_means(run):
    ax = run.plot("pair", ["smokes", "sex"])
    assert texts(ax.get_xticklabels()) == ["False", "True"]
    cells = run.plot("pair", ["dose", "sex"]).collections[0].get_array()
    effects = run.pair("dose", "sex")
    lowest = ROWS.dose <= ROWS.dose.quantile(1 / 8, "lower")
    assert cells[:, 0].tolist() == pytest.approx(effects[lowest].groupby(ROWS.sex).mean().tolist())


def test_importance_splits_a_strength_by_sign(run):
    ax = run.plot("importance", most=1)
    totals = run.totals.dose
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(
        [totals.clip(0).mean(), totals.clip(None, 0).mean()]
    )
    assert [to_hex(bar.get_facecolor()) for bar in ax.patches] == ["#d55e00", "#0072b2"]
    assert f"{(totals > 0).sum()} up, {(totals < 0).sum()} down" in ax.texts[0].get_text()


def test_cohorts_have_their_names_and_signs(run):
    ax = run.plot("cohorts", "smokes", most=1)
    assert texts(ax.get_yticklabels()) == ["smokes", "False", "True"]
    means = run.totals.smokes.groupby(ROWS.smokes).mean()
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(means.tolist())
    assert texts(run.plot("versus", ROWS.sex == 1, most=1).get_yticklabels())[1:] == ["sex = 1", "sex = 0"]


def test_classes_are_not_mixed():
    rows = ROWS[["dose", "sex"]][:40]
    logits = lambda x: np.column_stack([x.dose, -x.dose, 3 * x.sex])  # noqa: E731
    games = ip.tabular_many(logits, rows, rows, returns="logits", classes=["a", "b", "c"])
    run = ip.explain_many(games, ip.Shapley(), targets="all")
    ax = run.plot("beeswarm")
    assert "target a" in ax.get_title()
    assert "only this one of 3 targets" in ax.get_title()
    np.testing.assert_allclose(np.sort(ax.collections[1].get_offsets()[:, 0]), np.sort(run.totals["a"].dose))
    assert "Target c, 40 inputs" in texts(run.plot().get_yticklabels())
    assert len(run.plot("cohorts", "sex").patches) == 4


def test_a_pair_that_one_text_has_does_not_lead():
    def judge(batch):
        return [("not" in text and "bad" in text) + 50.0 * ("odd" in text and "one" in text) for text in batch]

    run = ip.explain_many(ip.text_many(judge, ["not bad", "not so bad", "odd one"]))
    assert run.summary().players[0] == ("odd", "one")
    ax = run.plot()
    assert texts(ax.get_yticklabels())[0] == "bad × not"
    assert ax.texts[0].get_text().endswith("2 up, 0 down")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["swarm"], {}, "beeswarm"),
        (["pair", "dose"], {}, "two players"),
        (["cohorts"], {}, "second argument"),
        (["dependence", "dose"], {"colour": "gender"}, "gender"),
        (["beeswarm"], {"colour": "sex"}, "for the dependence plot"),
    ],
)
def test_bad_arguments_name_the_way_out(run, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        run.plot(*arguments, **options)
