import csv
import json
import pickle
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import interplay as ip
from interplay.results.by_target import Explanations
from tests.support import network_tables, table_game

TARGETS = ["=up", 0, True, 2.5, 3.0, ("a", 7)]


def explained(seed, name=None, method=None, n_players=4):
    result = ip.explain(table_game(network_tables(seed, n_players)), method, reruns=0)
    return replace(result, facts=replace(result.facts, target=name))


@pytest.fixture(scope="module")
def results():
    return Explanations.from_results(
        {target: explained(seed, f"class {target}") for seed, target in enumerate(TARGETS)}
    )


def test_it_is_a_read_only_mapping_in_order(results):
    assert isinstance(results, Mapping)
    assert list(results) == TARGETS
    with pytest.raises(TypeError):
        results["new"] = results[0]
    with pytest.raises(AttributeError):
        results.players = ()


def test_a_target_is_found_by_its_label_its_text_or_its_name(results):
    assert results[0] is results["0"] is results["class 0"] is results[np.int64(0)]
    assert results["a", 7] is results[["a", "7"]] is results["a vs 7"]
    assert "down" not in results
    assert {} not in results
    with pytest.raises(KeyError, match=r"no target 'down'.*'=up', 0, True"):
        results["down"]


def test_a_label_wins_over_another_results_name():
    first, second = explained(0, "b"), explained(1, "b")
    results = Explanations.from_results({1: first, "1": second})
    assert results["1"] is second
    assert "b" not in results
    assert results.target_names == ("1", "'1'")


def test_frames_hold_every_target(results):
    assert results.totals.columns.tolist() == TARGETS
    assert results.totals["a", 7].tolist() == results["a", 7].totals.tolist()
    assert results.terms.columns.tolist() == ["target", *results[0].terms.columns]
    assert results.terms.query("target == 2.5").effect.tolist() == results[2.5].terms.effect.tolist()


def test_labels_keep_their_types_in_a_file(results, tmp_path):
    results.save(tmp_path / "r.json")
    loaded = ip.load(tmp_path / "r.json")
    assert loaded == results == pickle.loads(pickle.dumps(results))
    assert repr(list(loaded)) == repr(TARGETS)
    assert str(loaded) == str(results)
    assert results != Explanations.from_results(dict(reversed(list(results.items()))))


def test_a_shared_picture_is_saved_once(tmp_path):
    pixels = np.random.default_rng(0).random((30, 30, 3))
    result = ip.explain(ip.image(lambda batch: batch[:, 0, 0, 0], pixels, segments=(1, 2)), ip.Shapley())
    results = Explanations.from_results(dict.fromkeys(range(5), result))
    results.save(tmp_path / "r.json")
    assert ip.load(tmp_path / "r.json") == results
    assert results.to_json().count('"picture"') == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved["targets"].pop(),
        lambda saved: saved.update(targets=[0] * len(TARGETS)),
        lambda saved: saved.update(targets=[None] * len(TARGETS)),
        lambda saved: saved.update(targets=[], results=[]),
        lambda saved: saved["results"][1].update(players=list("wxyz")),
        lambda saved: saved["results"][1].update(shapley=[]),
        lambda saved: saved["results"][1].update(kind="explanations"),
    ],
)
def test_a_damaged_file_is_refused(results, tmp_path, damage):
    content = json.loads(results.to_json())
    damage(content["result"])
    (tmp_path / "r.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match="is damaged"):
        ip.load(tmp_path / "r.json")


def test_what_does_not_belong_together_is_refused():
    result = explained(0)
    for given, message in [
        ({}, "at least one target"),
        ([result], "must map each target"),
        ({"a": 1.0}, "must be an Explanation"),
        ({None: result}, "A target is a str"),
        ({(1, 2, 3): result}, "A target is a str"),
        ({float("nan"): result}, "must be finite"),
        ({"a": result, "b": explained(0, n_players=3)}, "same players"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            Explanations.from_results(given)


def test_exports_name_the_target_and_hold_no_formula(results, tmp_path):
    results.export(tmp_path / "t.csv")
    results.export(tmp_path / "t.parquet")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert {row["target"] for row in csv.DictReader(file)} == {"'=up", "0", "True", "2.5", "3.0", "a vs 7"}
    assert pd.read_parquet(tmp_path / "t.parquet").effect.tolist() == results.terms.effect.tolist()


def test_results_of_different_methods_and_without_terms_export_together(tmp_path):
    constant = ip.explain(table_game(np.ones((2, 16))), reruns=0)
    results = Explanations.from_results({-1: explained(0), 0: constant, 1: explained(1, method=ip.Shapley("SII"))})
    results.export(tmp_path / "t.csv")
    assert set(pd.read_csv(tmp_path / "t.csv").target) == {-1, 1}
    assert "exact Shapley interactions" in str(results)
    assert results.to_html()
    Explanations.from_results({"flat": constant}).export(tmp_path / "t.parquet")


@pytest.mark.parametrize("n_targets", [1, 3, 4])
def test_shap_gets_players_by_targets(n_targets):
    results = Explanations.from_results({f"t{seed}": explained(seed) for seed in range(n_targets)})
    converted = results.to_shap()
    assert converted.shape == (4, n_targets)
    assert list(converted.output_names) == list(results)
    one = converted[:, "t0"]
    assert list(converted.feature_names) == list(results.players)
    if n_targets != 4:  # When it slices a square matrix, shap takes the features for its second axis.
        assert list(one.feature_names) == list(results.players)
    assert one.base_values + one.values.sum() == pytest.approx(results["t0"].prediction)
