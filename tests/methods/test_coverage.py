"""Intervals hold the whole background's value: on ordinary columns about 95 % of the time, and on odd ones no less."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import interplay as ip
from interplay.core.regrouping import focused, grouped
from interplay.methods.sampling import intervals, missed
from interplay.methods.sampling.sample import score_table
from interplay.methods.shapley.values import shapley_values_of

RNG = np.random.default_rng(0)
COLUMNS = {
    "normal": RNG.normal(size=(3000, 14)),
    "skewed": RNG.lognormal(0, 1.5, (3000, 14)),
    "rare": 1.0 * (RNG.random((3000, 14)) < 0.005),
}
# Three ordinary columns, and a flag that three rows have.
FLAGGED = np.column_stack([COLUMNS["normal"][:, :3], np.arange(3000) % 1000 == 999])


def total(rows):
    return rows.sum(1)


def covered(terms, truth):
    values = truth[[player for (player,) in terms.indices]]
    return ((terms.low <= values) & (values <= terms.high)).tolist()


def require_coverage(hits, kind):
    assert len(hits) > 200
    assert 0.92 <= np.mean(hits) <= (0.985 if kind == "normal" else 1)


def shapley_of_table(game):
    """The values and half-widths of all players, of whom none is taken for a dummy."""
    context = ip.RunContext(0)
    _, sample = score_table(game, context)
    return *shapley_values_of(sample, np.zeros(len(game.players), bool), context.rng)[:2], sample


@pytest.mark.parametrize("kind", COLUMNS)
def test_shapley_values_of_a_table(kind):
    rows = COLUMNS[kind][:, :6]
    hits = []
    for seed in range(60):
        values, half_widths, _ = shapley_of_table(ip.tabular(total, rows[seed], rows, seed=seed))
        hits += (np.abs(values - rows[seed] + rows.mean(0)) <= half_widths).tolist()
    require_coverage(hits, kind)


@pytest.mark.parametrize("kind", ["normal", "skewed"])
def test_terms_of_masks_that_are_scored_on_some_of_the_rows(kind):
    rows = COLUMNS[kind]
    hits = []
    for seed in range(24):
        result = ip.explain(ip.tabular(total, rows[seed], rows, seed=seed), ip.Concise(14), seed=seed, reruns=0)
        hits += covered(result.terms.query("kind == 'and'"), rows[seed] - rows.mean(0))
    require_coverage(hits, kind)


def test_an_interaction_of_masks_that_are_scored_on_some_of_the_rows():
    rows = COLUMNS["normal"]
    truth = ((2 - rows[:, 0]) * (2 - rows[:, 1])).mean()
    hits = []
    for seed in range(40):
        game = ip.tabular(lambda x: x[:, 0] * x[:, 1] + x[:, 2:].sum(1) / 4, np.full(14, 2.0), rows, seed=seed)
        [term] = ip.explain(game, seed=seed, reruns=0).terms.query("order == 2 and kind == 'and'").itertuples()
        hits.append(term.low <= truth <= term.high)
    assert np.mean(hits) >= 0.9


def test_a_product_of_few_columns_is_covered():
    rows = COLUMNS["normal"][:, :3]
    row = np.array([1.0, 1.0, 0.0])
    truth = (1 - rows[:, 0].mean() + rows[:, 1].mean() - (rows[:, 0] * rows[:, 1]).mean()) / 2
    games = (ip.tabular(lambda x: x[:, 0] * x[:, 1], row, rows, seed=seed) for seed in range(60))
    found = [shapley_of_table(game) for game in games]
    assert np.mean([abs(values[0] - truth) <= half_widths[0] for values, half_widths, _ in found]) >= 0.9


def test_a_flag_that_no_sample_has_is_seen_to_be_read_and_so_is_its_partner():
    game = ip.tabular(lambda x: x[:, 0] + 100 * x[:, 3] * x[:, 1], [0, 2, 0, 0], FLAGGED)
    values, half_widths, sample = shapley_of_table(game)
    flagged = FLAGGED[FLAGGED[:, 3] == 1, 1]
    assert values[1:] == pytest.approx(0, abs=1e-12)
    assert sample.is_read_beyond_samples.tolist() == [True, True, False, True]
    assert half_widths[1] >= abs(100 * (2 - flagged).sum() / 3000 / 2)
    assert half_widths[3] >= abs(100 * (2 + flagged).sum() / 3000 / 2)
    assert half_widths[2] < 1e-12


@pytest.mark.parametrize("value", [50.0, -50.0, np.nan, np.inf])
def test_a_rare_number_is_probed(value):
    rows = COLUMNS["normal"][:, :2].copy()
    rows[-2:, 1] = value

    def model(x):
        return x[:, 0] + 3000.0 * ~(np.abs(x[:, 1]) < 10)

    game = ip.tabular(model, rows[0], rows)
    values, half_widths, _ = shapley_of_table(game)
    assert abs(values[1] + 2) <= half_widths[1] < 100
    game = ip.tabular(model, rows[0], rows, imputer="marginal")
    assert covered(ip.explain(game, ip.PredDiff()).terms.sort_values("indices"), np.array([0, -2]))[1]


def test_one_of_many_rare_categories_is_probed_under_a_focus_and_in_a_group():
    towns = ["city"] * 2970 + [f"village {number}" for number in range(30)]
    frame = pd.DataFrame(COLUMNS["normal"][:, :3], columns=["a", "b", "c"]).assign(town=towns)
    game = ip.tabular(lambda rows: rows.a + 3000.0 * (rows.town == "village 7"), frame[:1], frame)
    for narrowed in game, focused(game, ["b", "town"]), grouped(game, {"rest": ["c", "town"]}):
        values, half_widths, _ = shapley_of_table(narrowed)
        assert abs(values[-1] + 1) <= half_widths[-1] < 4


@pytest.mark.parametrize("seed", range(4))
def test_one_category_that_stands_out_among_hundreds_is_covered(seed):
    frame = pd.DataFrame({"a": COLUMNS["normal"][:, 0], "shop": [f"shop {number}" for number in range(200)] * 15})
    game = ip.tabular(lambda rows: rows.a + 200.0 * (rows.shop == "shop 7"), frame[:1], frame, seed=seed)
    _, low, high = ip.explain(game, reruns=0).total_intervals.loc["shop"]
    assert -20 < low <= -1 <= high < 20


@pytest.mark.parametrize("n_columns", [4, 8])
def test_a_rare_combination_of_common_values_is_probed(n_columns):
    rows = np.random.default_rng(0).integers(0, 4, (5000, n_columns)).astype(float)

    def model(x):
        return x[:, 3] + 50.0 * (x[:, :3] == [1, 2, 1]).all(1)

    games = [ip.tabular(model, np.zeros(n_columns), rows, seed=seed) for seed in range(20)]
    results = [ip.explain(game, reruns=0) for game in games]
    is_covered = [abs(result.baseline - model(rows).mean()) <= result.baseline_half_width for result in results]
    assert np.mean(is_covered) >= 0.9
    assert not any(result.is_dummy[:3].any() for result in results)


@pytest.mark.parametrize("method", [ip.Harsanyi(), ip.Sparsest(), ip.OnManifold()], ids=str)
def test_a_decomposition_of_some_background_rows_is_not_called_exact(method):
    rows = COLUMNS["normal"][:, :3].copy()
    rows[:, 2] = np.arange(len(rows)) < 3
    game = ip.tabular(lambda x: x @ [1, 0, 1000], rows[-1], rows)
    result = ip.explain(game, method)
    _, low, high = result.total_intervals.iloc[2]
    assert low <= -1 <= high
    assert abs(result.baseline - rows[:, 0].mean() - 1) <= result.baseline_half_width
    assert result.is_dummy.tolist() == [False, True, False]
    assert not result.to_dict()["exact"]
    assert result.calls <= method.cost(game, n_reruns=1)[1]
    assert ip.explain(ip.tabular(lambda x: x @ [1, 0, 1000], rows[0], rows[:50]), method).is_exact


def test_a_whole_background_needs_no_probes_and_leaves_no_doubt():
    rows = COLUMNS["skewed"][:80, :4]
    game = ip.tabular(total, rows[0], rows)
    assert missed.max_rows(game) == 0
    assert not shapley_of_table(game)[1].any()


@pytest.mark.parametrize("method", [ip.Concise(), ip.PredDiff("pairs"), ip.PredDiff(top=3)], ids=str)
@pytest.mark.parametrize("imputer", ["marginal", "trees"])
def test_probes_are_counted_bounded_and_cached(method, imputer, tmp_path):
    def game():
        return ip.tabular(lambda x: np.tanh(x.sum(1)), FLAGGED[0], FLAGGED, imputer=imputer)

    plain = game()
    result = ip.explain(plain, method, reruns=0)
    assert plain.n_model_rows <= result.calls <= ip.estimate(plain, method, reruns=0, timed=False).calls
    first, second = (game().cached(tmp_path / "cache.db", key="model") for _ in range(2))
    assert ip.explain(first, method, reruns=0) == result
    assert ip.explain(second, method, reruns=0) == result
    assert second.n_model_rows == 0


def test_a_known_shift_widens_an_interval_to_the_percentile_of_a_folded_normal():
    from scipy.stats import foldnorm

    shifts = np.array([0, 0.3, 1, 5])
    expected = foldnorm.ppf(0.95, shifts)
    assert intervals._reach(shifts, np.full(4, intervals.Z_95)) == pytest.approx(expected, rel=0.015)


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("imputer", ["marginal", "copula", "neighbours"])
def test_preddiff(kind, imputer):
    rows = COLUMNS[kind][:, :6]
    game = ip.tabular(total, rows[0], rows, imputer=imputer)
    truth = ip.explain(game, ip.PredDiff(draws=100_000), seed=1000).totals.to_numpy()
    results = [ip.explain(game, ip.PredDiff(), seed=seed).terms for seed in range(80)]
    require_coverage([hit for terms in results for hit in covered(terms, truth)], kind)
    assert all((terms.low < terms.high).all() for terms in results)


def test_preddiff_covers_the_joint_effect_of_a_rare_flag():
    game = ip.tabular(lambda x: x[:, 3] * (x[:, 1] + 10), [0, 5, 0, 0], FLAGGED, imputer="marginal")
    truth = (FLAGGED[:, 3] * (5 - FLAGGED[:, 1])).mean()
    [joint] = ip.explain(game, ip.PredDiff([(1, 3)])).terms.query("order == 2").itertuples()
    assert joint.low <= truth <= joint.high < 10 * truth


def test_preddiff_covers_a_small_probability_that_rare_rows_make_up():
    def model(x):
        return expit(16 * x[:, 3] - 12)

    game = ip.tabular(model, FLAGGED[0], FLAGGED, imputer="marginal", returns="probabilities", target=1)
    truth = np.log2(model(FLAGGED[:1])[0] / model(FLAGGED).mean())
    terms = ip.explain(game, ip.PredDiff(laplace=False)).terms.sort_values("indices")
    assert 3 * truth < terms.low.iloc[3] <= truth


def test_one_random_draw_does_not_pass_for_an_exact_value():
    result = ip.explain(ip.tabular(total, FLAGGED[0], FLAGGED, imputer=ip.Gaussian(1)), ip.PredDiff())
    assert result.draws > 1
    assert not result.is_exact


def test_preddiff_covers_the_noise_of_a_bare_game():
    rng = np.random.default_rng(0)
    hits = {1: [], 2: []}
    for _ in range(60):
        game = ip.Game(lambda masks: masks.sum(1) + rng.normal(0, 0.3, len(masks)), 6)
        result = ip.explain(game, ip.PredDiff("pairs"))
        for term in result.terms.itertuples():
            hits[term.order].append(term.low <= 2 - term.order <= term.high)
    require_coverage(hits[1], "normal")
    require_coverage(hits[2], "normal")
    assert "noise between calls" in " ".join(result.caption())
    assert not result.is_exact
    assert result.calls <= ip.estimate(game, ip.PredDiff("pairs"), timed=False).calls


@pytest.mark.parametrize("n_columns", [4, 14])
def test_concise_calls_no_column_a_dummy_that_is_read_on_rare_rows(n_columns):
    rows = np.column_stack([FLAGGED, COLUMNS["normal"][:, 4:n_columns]])
    result = ip.explain(ip.tabular(lambda x: x[:, 0] + 1000 * x[:, 3], rows[0], rows), reruns=0)
    assert not result.is_dummy[3]
    assert result.is_dummy[1]
    assert result.shapley_half_widths[3] >= 1
    game = ip.tabular(lambda x: x[:, 0] + 1000 * x[:, 3], rows[0], rows)
    assert covered(ip.explain(game, ip.Shapley()).terms.sort_values("indices"), np.array([0, 0, 0, -1] * 4))[3]


def test_an_outlier_among_the_samples_widens_the_interval():
    rows = COLUMNS["normal"][:2000, :3].copy()
    rows[:4, 1] = 500
    results = [ip.explain(ip.tabular(total, rows[9], rows, seed=seed), ip.Shapley()) for seed in range(100)]
    errors = np.array([result.baseline - total(rows).mean() for result in results])
    is_covered = np.abs(errors) <= [result.baseline_half_width for result in results]
    assert np.mean(is_covered[errors > 2]) >= 0.85
