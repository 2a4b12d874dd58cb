"""A run as a sequence, as frames with the inputs' own index, and for shap's plots."""

import datetime
from decimal import Decimal

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import interplay as ip
from interplay.batch import effects

matplotlib.use("Agg")

_rng = np.random.default_rng(0)
ROWS = pd.DataFrame(_rng.normal(size=(70, 3)), _rng.permutation(70) + 100, ["a", "b", "c"])
THREE_CLASSES = LogisticRegression().fit(ROWS, np.array(["low", "mid", "high"])[np.digitize(ROWS.a, [-0.5, 0.5])])


def product(rows):
    return rows.a * rows.b + rows.c


@pytest.fixture(params=["memory", "folder"])
def out(request, tmp_path):
    return tmp_path / "run" if request.param == "folder" else None


@pytest.fixture
def run(out):
    return ip.explain_many(ip.tabular_many(product, ROWS, 0 * ROWS[:1]), ip.Shapley("SII"), out=out)


def test_a_run_is_a_sequence(run):
    results = list(run)
    assert [each.prediction for each in results] == pytest.approx(product(ROWS).tolist())
    assert (run[-1], run[np.int64(3)], run[5:9][0]) == (results[-1], results[3], results[5])
    assert run[60:68:2] == results[60:68:2]
    assert run[::-1] == list(reversed(run)) == results[::-1]
    assert run[:1] + run[-1:] == [results[0], results[-1]]
    for position in 70, -71:
        with pytest.raises(IndexError):
            run[position]


def test_frames_keep_the_index_and_hold_the_truth(run):
    half = ROWS.a * ROWS.b / 2
    pd.testing.assert_frame_equal(run.totals, pd.DataFrame({"a": half, "b": half, "c": ROWS.c}))
    pd.testing.assert_frame_equal(run.data, ROWS)
    assert run.pairs.columns.tolist() == [("a", "b"), ("a", "c"), ("b", "c")]
    assert run.pair("b", "a").to_dict() == run.pairs["a", "b"].to_dict() == pytest.approx((2 * half).to_dict())
    assert run.inputs.input.to_dict() == dict(zip(ROWS.index, range(70), strict=True))
    assert run.effects("c").effect.to_dict() == pytest.approx(ROWS.c.to_dict())
    single = run.summary().set_index("players").loc[[("c",)]].iloc[0]
    assert (single.positive, single.negative, single.inputs) == ((ROWS.c > 0).sum(), (ROWS.c < 0).sum(), 70)
    with pytest.raises(ValueError, match="player 'd'"):
        run.pair("a", "d")


def test_select(run):
    is_high = ROWS.a > 0
    for chosen in is_high, is_high.sort_index(), is_high.to_numpy(), is_high.tolist(), ROWS.index[is_high][::-1]:
        pd.testing.assert_frame_equal(run.select(chosen).totals, run.totals[is_high])
    assert run.select(is_high).select([ROWS.a.idxmax()])[0] == run[ROWS.a.argmax()]
    nothing = run.select([])
    assert (nothing.totals.shape, nothing.data.shape, len(nothing.summary())) == ((0, 3), (0, 3), 0)
    with pytest.raises(KeyError, match="lacks"):
        run.select([0])
    with pytest.raises(ValueError, match="not the run's"):
        run.select(is_high.reset_index(drop=True))
    with pytest.raises(ValueError, match="2 truth values"):
        run.select([True, False])


def test_values_of_any_type_come_back(out):
    rows = pd.DataFrame(
        {
            "x": [1.5, np.nan],
            "count": pd.array([1, None], "Int64"),
            "grade": pd.Categorical([2, 1], [3, 2, 1], ordered=True),
            "when": pd.to_datetime(["2020-01-01", None], utc=True),
            "day": [datetime.date(2020, 1, 1), None],
            "Input": pd.Series(["a", "b"], dtype=object),
            "index": [True, False],
            "odd": [Decimal("1.0"), (1, 2)],
            "band": pd.cut([1, 5], 2),
        }
    ).set_axis(pd.MultiIndex.from_tuples([("u", 7), ("u", 3)], names=["user", None]))
    run = ip.explain_many(ip.tabular_many(lambda f: f.x.fillna(0), rows, rows), ip.Shapley(), out=out)
    pd.testing.assert_frame_equal(run.data.iloc[:, :-2], rows.iloc[:, :-2])
    assert run.data.iloc[:, -2:].map(str).to_numpy().tolist() == rows.iloc[:, -2:].map(str).to_numpy().tolist()
    assert run.select([("u", 3)])[0] == run[1]
    assert run.to_shap().data.dtype == float
    assert all(run.plot("dependence", name).has_data() for name in rows)


def test_what_was_not_measured_is_nan(out):
    rows = np.array([[0, 0, 3, 3.0], [2, 0, 2, 0]])
    games = ip.tabular_many(lambda x: x[:, 2] * x[:, 3] + x[:, 0] * x[:, 2], rows, np.zeros((1, 4)))
    run = ip.explain_many(games, out=out, focus=2)
    assert run.totals.isna().to_numpy().tolist() == [[True, True, False, False], [False, True, False, True]]
    assert run.pair("x0", "x2").tolist() == pytest.approx([np.nan, 4], nan_ok=True)
    assert run.effects(["x0", "x2"]).effect.tolist() == pytest.approx([4, np.nan], nan_ok=True)
    pair = run.summary().set_index("players").loc[[("x0", "x2")]].iloc[0]
    assert (pair.effect, pair.unlisted) == (pytest.approx(4), 1)
    with pytest.raises(ValueError, match="not measured"):
        run.to_shap()
    assert ip.explain_many(games, ip.Shapley()).pairs.isna().all(axis=None)


def test_a_failed_input_keeps_its_row(tmp_path):
    rows = ROWS[:4].copy()
    rows.iloc[1, 0] = np.nan
    with pytest.warns(UserWarning, match="The first is input 1"):
        run = ip.explain_many(ip.tabular_many(product, rows, ROWS[4:6]), ip.Shapley(), out=tmp_path)
    assert run.totals.isna().all(axis=1).tolist() == [False, True, False, False]
    assert run.errors.index.tolist() == [rows.index[1]]
    assert run.to_shap().shape == (3, 3)
    assert f"Input {rows.index[1]} failed" in run.to_html()
    assert "1 input could not be explained" in " ".join(str(run).split())


def test_too_many_pairs_are_refused_and_one_is_not(run, monkeypatch):
    monkeypatch.setattr(effects, "MAX_CELLS", 100)
    with pytest.raises(ValueError, match=r"pair\(a, b\)"):
        _ = run.pairs
    assert run.pair("a", "b").notna().all()


def test_classes_are_never_mixed(out):
    games = ip.tabular_many(THREE_CLASSES, ROWS, ROWS[:8])
    run = ip.explain_many(games, ip.Harsanyi(), out=out, reruns=0)
    predicted = THREE_CLASSES.predict(ROWS)
    assert run.targets == ("high", "low", "mid")
    assert run.for_target("low").totals.index.equals(ROWS.index[predicted == "low"])
    leading = run.summary().groupby("target").first()
    assert leading.inputs.to_dict() == pd.Series(predicted).value_counts().to_dict()
    assert leading.effect["low"] == pytest.approx(run.totals.a[predicted == "low"].mean())
    assert run.effects("a").target.to_dict() == dict(zip(ROWS.index, predicted, strict=True))
    assert run.by_order().index.names == ["target", "order"]
    assert all("Target low" in view for view in (str(run), run.to_html()))
    assert "only" in run.plot("dependence", "a").get_title()
    with pytest.raises(ValueError, match="would mix them"):
        run.to_shap()
    with pytest.raises(ValueError, match="target 'top'"):
        run.for_target("top")


def test_targets_come_from_the_same_calls(out):
    seen = []

    def model(rows):
        seen.append(len(rows))
        return THREE_CLASSES.predict_proba(rows)

    def cost(**options):
        games = ip.tabular_many(model, ROWS[:4], ROWS[4:8], classes=THREE_CLASSES.classes_)
        seen.clear()
        return ip.explain_many(games, ip.Shapley(), **options), sum(seen), games

    run, _, games = cost(out=out, targets=["mid", ("high", "low")])
    assert run.targets == ("mid", ("high", "low"))
    pd.testing.assert_frame_equal(run[2].totals, ip.explain_each(games[2], ip.Shapley(), targets=run.targets).totals)
    assert run.for_target("high vs low")[2] == run[2]["high", "low"]
    assert (run.totals.shape, len(run.inputs)) == ((4, 6), 8)
    assert cost(targets="all")[1] == cost()[1]
    with pytest.raises(ValueError, match="for_target"):
        run.pair("a", "b")
    with pytest.raises(ValueError, match="must be 'all' or a list"):
        cost(targets="mid")
    if out:
        with pytest.raises(ValueError, match="differs in its settings"):
            cost(out=out, targets="all")


def test_texts_have_their_words_as_columns(out):
    texts = pd.Series(["Not bad", "fine"], ["first", "second"])
    games = ip.text_many(lambda batch: [2.0 * ("Not bad" in text) + ("fine" in text) for text in batch], texts)
    run = ip.explain_many(games, out=out)
    assert run.totals.round(6).T.to_dict("list") == {"first": [1, 1, 0], "second": [0, 0, 1]}
    assert run.pairs.round(6).to_dict("list") == {("bad", "not"): [2, 0]}
    assert run.data.text.to_dict() == texts.to_dict()
    assert run.to_shap().feature_names == ["not", "bad", "fine"]


def test_sparse_rows_have_the_columns_that_matter_for_any(out):
    rows = sparse.csr_array([[1.0, 0, 2, 0], [0, 0, 3, 4]])
    games = ip.tabular_many(lambda x: x @ np.ones(4), rows, sparse.csr_array((1, 4)))
    run = ip.explain_many(games, ip.Shapley(), out=out)
    assert run.totals.round(6).to_dict("list") == {"x0": [1, 0], "x2": [2, 3], "x3": [0, 4]}
    assert run.effects("x2").to_numpy() == pytest.approx(np.array([[3, 3], [2, 2]]))
    assert "x2" in run.to_html()
    with_labels = ip.tabular_many(lambda x: x @ np.ones(4), rows, sparse.csr_array((1, 4)), labels=[3, 7])
    assert ip.explain_many(with_labels, ip.Shapley()).inputs.prediction.tolist() == pytest.approx([0, 0])


def test_a_dependence_plot_draws_rows_without_a_value():
    rows = ROWS.assign(a=ROWS.a.mask(ROWS.c > 0), b=ROWS.b.mask(ROWS.c > 1))
    run = ip.explain_many(ip.tabular_many(lambda f: product(f.fillna(-5)), rows, rows[:5]), ip.Shapley("SII"))
    ax = run.plot("dependence", ["a", "b"])
    assert np.isfinite(np.ma.filled(ax.collections[0].get_offsets(), np.nan)).all(axis=1).sum() == 70
    assert ax.get_xticklabels()[0].get_text() == "missing"


def test_long_names_are_shortened_and_stay_apart():
    rows = ROWS[["a", "b"]].set_axis([f"{'a very long name ' * 5}{end}" for end in ("one", "two")], axis=1)
    run = ip.explain_many(ip.tabular_many(lambda f: f.sum(axis=1), rows[:3], rows[:5]), ip.Shapley())
    labels = [label.get_text() for label in run.plot().get_yticklabels()]
    assert sorted(label[-3:] for label in labels) == ["one", "two"]
    assert all(len(label) <= 41 for label in labels)
    assert rows.columns[0] not in str(run) + run.to_html()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::FutureWarning")
def test_shaps_own_plots_take_a_run(run):
    import shap

    converted = run.to_shap()
    assert converted.base_values + converted.values.sum(axis=1) == pytest.approx(product(ROWS).to_numpy())
    assert converted.data.tolist() == ROWS.to_numpy().tolist()
    assert run[0].to_shap().data.tolist() == ROWS.iloc[0].tolist()
    for draw, part in (
        (shap.plots.beeswarm, converted),
        (shap.plots.bar, converted),
        (shap.plots.scatter, converted[:, "a"]),
    ):
        assert draw(part, show=False).has_data()
        matplotlib.pyplot.close("all")


def test_half_a_surrogate_pair_in_a_value_is_shown_as_a_question_mark(out):
    rows = pd.DataFrame({"a": pd.Series(["x\ud800", "y", "z"], dtype=object), "b": [1.0, 2.0, 3.0]})
    games = ip.tabular_many(lambda rows: np.array([10.0 * (a == "x\ud800") for a in rows.a]), rows, rows)
    run = ip.explain_many(games, ip.Shapley(), out=out)
    assert run.totals.a.tolist() == pytest.approx([20 / 3, -10 / 3, -10 / 3])
    assert run[0].facts.values == ("x?", "1")
    assert "x?" in run[0].to_json()
    assert run.cohorts("a").cohort.nunique() == 3
    assert "What matters most is a" in run.to_html()
