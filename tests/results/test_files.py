import json
import os
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import interplay as ip
from tests.support import AND_OR_METHODS, SAVED, name_of, network_tables, saturating_game, table_game


@pytest.fixture(scope="module")
def result():
    return ip.explain(table_game(network_tables(0, 5)), ip.Concise(terms=3))


@pytest.mark.parametrize(
    "method", [*AND_OR_METHODS, ip.PredDiff([(0, 1, 2)], groups={"g": [3, 4]}), ip.Shapley(budget=24)], ids=name_of
)
def test_a_saved_result_opens_whole(method, tmp_path):
    e = ip.explain(table_game(network_tables(0, 5), players=["é", "<b>", "a", "a", "😀"]), method)
    e.save(tmp_path / "e.json")
    assert ip.load(tmp_path / "e.json") == e == pickle.loads(pickle.dumps(e))
    assert json.loads((tmp_path / "e.json").read_bytes())["version"] == 2


def test_results_are_frozen(result):
    with pytest.raises(AttributeError):
        result.fidelity = 1
    terms = result.terms
    terms["effect"] = 0
    assert result.terms.effect.abs().min() > 0


def test_a_failed_save_leaves_the_old_file(result, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "e.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*e\.json"):
        result.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("e.json", "old")]


def test_a_newer_version_is_named(tmp_path):
    (tmp_path / "e.json").write_text('{"format": "interplay", "version": 99, "result": {"new": 1}}')
    with pytest.raises(ValueError, match="version 99, which is newer"):
        ip.load(tmp_path / "e.json")


@given(st.data())
@settings(max_examples=300)
def test_a_damaged_file_is_refused_or_still_a_usable_result(result, tmp_path, data):
    text = result.to_json()
    start = data.draw(st.integers(0, len(text) - 2))
    end = data.draw(st.sampled_from([start, start + 1, start + 4, len(text)]))
    (tmp_path / "e.json").write_text(
        text[:start] + data.draw(st.sampled_from(["", "9", "-", '"', "null", "[]", "e300"])) + text[end:]
    )
    try:
        loaded = ip.load(tmp_path / "e.json")
    except ValueError as error:
        assert "e.json" in str(error)  # noqa: PT017
    else:
        assert str(loaded)
        assert len(loaded.predict([1] * len(loaded.players))) == 1


def holds(later, earlier):
    """Whether JSON has everything that an earlier version's had."""
    if isinstance(earlier, dict):
        return all(holds(later[key], value) for key, value in earlier.items())
    if isinstance(earlier, list):
        return len(later) == len(earlier) and all(map(holds, later, earlier))
    return later == earlier


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.json")), ids=lambda path: path.stem)
def test_files_of_every_released_format_open_whole(path):
    loaded = ip.load(path)
    assert holds(json.loads(loaded.to_json())["result"], json.loads(path.read_bytes())["result"])
    assert str(loaded)


@pytest.fixture(scope="module")
def curved():
    return ip.explain(saturating_game(6, noise=0.02), ip.Concise(terms=3))


@pytest.mark.parametrize(
    "damage",
    [
        lambda result: result["curve"]["weights"].pop(),
        lambda result: result["curve"]["sums"].reverse(),
        lambda result: result["curve"].update(half_width=-1),
        lambda result: result["curve"].update(weights=[0] * 6),
        lambda result: result["listed"].pop("low"),
        lambda result: result["listed"].update(high=result["listed"]["low"]),
        lambda result: result["scored"].update(uniform=10**6),
        lambda result: result.update(shapley_half_widths=[0.1]),
        lambda result: result.update(shapley_half_widths=[-1] * 6),
        lambda result: result.update(score_noise=-1),
        lambda result: result.update(scores_vary=False),
    ],
)
def test_fields_that_contradict_each_other_are_refused(curved, damage, tmp_path):
    content = json.loads(curved.to_json())
    damage(content["result"])
    (tmp_path / "e.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match="damaged"):
        ip.load(tmp_path / "e.json")
