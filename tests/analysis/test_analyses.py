import numpy as np
import pytest
import torch
from hypothesis import given

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import AND_OR_METHODS, name_of, network_tables, planted_game, planted_scores, seeds, table_game


def tables_of(*effects):
    """Tables of two players from the effects of a, b and a AND b."""
    keys = ("and", (0,)), ("and", (1,)), ("and", (0, 1))
    return np.array([planted_scores(dict(zip(keys, row, strict=True)), all_masks(2)) for row in effects])


def test_each_figure_equals_its_value_by_hand():
    figures = ip.stability(table_game(tables_of((10, 4, 1), (9, 3, 3.5), (11, 5, -1))), ip.Harsanyi()).joint
    assert figures.inputs == 2
    assert figures.ood_ratio == pytest.approx((1 / 3 + 0) / 2)
    assert figures.similarity == pytest.approx(((9 + 3) / (11 + 5), 1 / 3.5))
    assert figures.consistency == pytest.approx((3 / 4, 1 / 2))
    assert figures.variance == pytest.approx(((1 + 1) / 2, 2.25**2 / 2))
    assert figures.rank_tracks == {1: (1, 1), 2: (3, 2), 3: (2, 3)}


@pytest.mark.parametrize("method", AND_OR_METHODS, ids=name_of)
def test_identical_inputs_are_perfectly_stable(method):
    table = network_tables(0, 6)[0]

    def make(seed):
        return ip.Game(ip.Game.from_table(table), 6, make)

    found = ip.stability(make(0), method)
    for figures in found.joint, found.rerun:
        assert figures.ood_ratio == 0
        np.testing.assert_allclose(figures.by_order.similarity.dropna(), 1, atol=1e-3)


@pytest.mark.parametrize("method", AND_OR_METHODS, ids=name_of)
def test_stability_scores_no_mask_twice(method):
    seen, rows = [], np.random.default_rng(0).normal(size=(50, 4))
    game = ip.tabular(lambda x: seen.extend(map(bytes, x)) or np.tanh(x.sum(1)), rows[0], rows, imputer="mean")
    seen.clear()
    found = ip.stability(game, method)
    inputs = 16 if isinstance(method, ip.OnManifold) else 4
    assert len(seen) == found.explanation.masks == 16 * inputs
    assert len(set(seen)) == 15 * inputs + 1  # all inputs look alike when wholly masked
    assert found.explanation.churn is not None


def test_stored_tables_give_on_manifold_no_rerun():
    found = ip.stability(table_game(network_tables(0, 5, copies=6)), ip.OnManifold())
    assert (found.joint.inputs, found.rerun) == (3, None)
    assert "Joint protocol, 3 perturbed inputs" in str(found)


@pytest.mark.parametrize("method", AND_OR_METHODS, ids=name_of)
@given(seeds)
def test_changes_sum_to_the_change_in_score(method, seed):
    a, b = (ip.explain(table_game(network_tables(seed + offset, 5)), method, reruns=0) for offset in (0, 1))
    found = ip.compare(a, b)
    for changes in found.terms.change, found.by_order.change:
        assert changes.sum() + found.baseline_change + found.residual_change == pytest.approx(
            b.prediction - a.prediction
        )
    if not found.terms.change.isna().any():
        assert found.residual_change == pytest.approx(b.residual - a.residual, abs=1e-9)


def test_shared_and_own_terms_and_the_adversarial_change_by_hand():
    found = ip.compare(
        *(ip.explain(ip.Game.from_table(table), ip.Harsanyi()) for table in tables_of((5, 4, 0), (6, 0.5, 3)))
    )
    assert found.terms[["indices", "change", "salient"]].to_numpy().tolist() == [
        [(1,), -3.5, "a"],
        [(0, 1), 3, "b"],
        [(0,), 1, "both"],
    ]
    assert found.by_order.mean_size.tolist() == [4.5 / 2, 3 / 2]
    assert "+9.00 → +9.50" in str(found)


def test_other_players_or_scores_cannot_be_compared():
    games = [
        ip.Game(lambda m: m.sum(1), names, facts=ip.Facts(target=target))
        for names, target in ((["a", "b"], "cat"), (["a", "c"], "cat"), (["a", "b"], "dog"))
    ]
    for other, cause in (games[1], "players differ"), (games[2], "score of cat against score of dog"):
        with pytest.raises(ValueError, match=cause):
            ip.compare(ip.explain(games[0]), ip.explain(other))
        with pytest.raises(ValueError, match=cause):
            ip.explain_jointly([games[0], other])


@pytest.mark.parametrize("method", [ip.Sparsest(), ip.OnManifold()], ids=name_of)
def test_games_solved_together_differ_only_where_they_differ(method):
    tables = network_tables(0, 7)
    moved = tables + 0.3 * all_masks(7)[:, 2]
    a, b = ip.explain_jointly([table_game(tables), table_game(moved)], method)
    assert np.abs(b.predict(all_masks(7)) - moved[0]).max() <= b.noise_bound + b.tolerance + 1e-12
    changes = ip.compare(a, b).terms
    assert changes.indices[0] == (2,)
    assert changes.change[1:].abs().max() < 0.01 + 4 * b.noise_bound


def test_pgd_reaches_the_worst_corner_of_a_linear_model_and_leaves_it_alone():
    torch.manual_seed(0)
    model, rows = (
        torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(4, 2)),
        np.random.default_rng(0).normal(size=(2, 4)),
    )
    direction = np.sign((model[1].weight[1] - model[1].weight[0]).tolist())
    np.testing.assert_allclose(ip.pgd(model, rows, [0, 1]) - rows, [0.1 * direction, -0.1 * direction], atol=1e-6)
    assert ip.pgd(model, torch.full((1, 4), 0.95), [0], bounds=(0, 1)).max() <= 1
    assert model.training
    assert model[1].weight.grad is None
    with pytest.raises(ValueError, match="label for each input"):
        ip.pgd(model, rows[0], [0])


@pytest.mark.parametrize("method", [ip.Concise(), ip.Shapley(), ip.PredDiff()], ids=name_of)
def test_deletion_and_insertion_curves_by_hand(method):
    game = planted_game({("and", (0,)): 1, ("and", (1,)): 4, ("and", (2,)): -2}, 3)
    curves = ip.faithfulness(game, ip.explain(game, method))
    assert (curves.deletion, curves.insertion) == ((3, -1, -2, 0), (0, 4, 5, 3))
    assert (curves.deletion_area, curves.insertion_area) == pytest.approx((-0.5, 3.5))
    assert ip.faithfulness(game, ip.explain(game, method, focus=2)).deletion == (3, -1, 1)
    assert ip.faithfulness(game, ["x2", "x0", "x1"]).deletion_area > curves.deletion_area
    with pytest.raises(ValueError, match="not over this game's players"):
        ip.faithfulness(planted_game({("and", (0,)): 1}, 4), ip.explain(game, method))
