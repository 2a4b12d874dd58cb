import csv
import json

import numpy as np
import pandas as pd
import pytest
import shap
import shapiq
from matplotlib import pyplot

import interplay as ip
from interplay.core.subsets import shapley_values
from tests.support import network_tables


def test_terms_as_files(result, tmp_path):
    result.export(tmp_path / "t.parquet")
    result.export(tmp_path / "t.csv")
    for frame in (
        pd.read_parquet(tmp_path / "t.parquet"),
        pd.read_csv(tmp_path / "t.csv", converters={"players": json.loads}),
    ):
        assert list(map(tuple, frame.players)) == list(result.terms.players)
        np.testing.assert_allclose(frame.effect.astype(float), result.terms.effect)


def test_no_cell_is_a_formula(tmp_path):
    ip.explain(ip.Game(lambda masks: masks.sum(1), ["=1+1", "@a", " -b", "+c"])).export(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert {row["term"] for row in csv.DictReader(file)} == {"'=1+1", "'@a", "' -b", "'+c"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["three", "text", "intervals", "image", "own terms", "sampled curve"])
def test_the_peers_own_plots_accept_exports(results, name):
    e, values = results[name].to_shap(), results[name].to_shapiq()
    assert e.base_values + e.values.sum() == pytest.approx(results[name].prediction)
    assert shap.plots.waterfall(e, show=False).figure.axes[0].patches
    assert shap.plots.bar(e, show=False).patches
    assert name != "text" or "bad" in shap.plots.text(e, display=False)
    for plot in values.plot_waterfall, values.plot_force, values.plot_upset, values.plot_network:
        assert plot(show=False) is not None
    pyplot.close("all")


@pytest.mark.filterwarnings("ignore:shapiq holds")
@pytest.mark.parametrize("name", ["odd", "curve", "long text"])
def test_or_terms_reach_shapiq_as_the_same_function(results, name):
    e, values = results[name], results[name].to_shapiq()
    masks = np.random.default_rng(0).random((20, len(e.players))) < 0.5
    np.testing.assert_allclose(
        sum(values[s] * masks[:, list(s)].all(1) for s in values.interaction_lookup), e.predict(masks), atol=1e-7
    )


def test_a_curve_of_many_players_reaches_shapiq_without_pairs_and_says_so(results):
    e = results["sampled curve"]
    with pytest.warns(UserWarning, match="curve is straightened") as caught:
        values = e.to_shapiq()
    assert caught[0].filename == __file__
    assert values.values.sum() == pytest.approx(e.prediction, abs=0.01)
    assert [members for members in values.interaction_lookup if 1 < len(members) < 24] == [(0, 1)]


def test_an_or_too_wide_for_shapiq_is_refused():
    game = ip.Game(lambda masks: masks.any(1), 40)
    e = ip.Explanation.from_terms(game, {("or", tuple(range(30))): 1}, prediction=1, baseline=0)
    with pytest.raises(ValueError, match=r"OR term of 30 players.*to_shap\(\)"):
        e.to_shapiq()


def test_exports_name_the_curve_and_hold_intervals(results, tmp_path):
    e = results["sampled curve"]
    for exported in e, ip.Explanations.from_results({"a": results["sampled curve"], "b": e}):
        exported.export(tmp_path / "t.csv")
        frame = pd.read_csv(tmp_path / "t.csv").drop_duplicates("kind").set_index("kind")
        assert frame.term["curve"] == "curve: diminishing returns"
        assert frame.term["others"] == f"{len(e.others)} small single effects"
        assert frame.low["curve"] < e.curve.effect < frame.high["curve"]
    np.testing.assert_allclose(e.to_shap().lower_bounds, e.total_intervals.low)


def test_an_index_gives_shap_its_shapley_values(results):
    np.testing.assert_allclose(results["indices"].to_shap().values, shapley_values(network_tables(0, 6)[0]), atol=1e-12)


def test_a_shapiq_game_is_explained_directly():
    class Both(shapiq.Game):
        def value_function(self, coalitions):
            return 2.0 * coalitions[:, :2].all(1)

    e = ip.explain(Both(3, normalize=False, player_names=["a", "b", "c"]))
    assert e.terms.players.tolist() == [("a", "b")]
