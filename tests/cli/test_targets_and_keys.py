"""--each-target and --key."""

import json
import sys
from pathlib import Path

import joblib
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import interplay as ip

IRIS = ("table", "iris.joblib", "iris.csv")


@pytest.fixture
def iris(cli):
    """Saves a classifier of three classes and its rows, and returns the game of the first row."""
    data = load_iris(as_frame=True)
    model = LogisticRegression(max_iter=500).fit(data.data, data.target_names[data.target])
    joblib.dump(model, "iris.joblib")
    data.data.to_csv("iris.csv", index=False)
    return ip.tabular(model, data.data.iloc[0], data.data)


def test_each_target_is_printed_saved_and_shown(cli, iris):
    printed = cli(*IRIS, "--each-target", "--out", "e.json", "--seed", 0, "--reruns", 0)
    assert printed == f"{ip.explain_each(iris, reruns=0)}\n"
    assert cli("show", "e.json", "--html", "e.html", "--plot", "e.png", "--export", "e.csv") == printed
    assert all("virginica" in Path(name).read_text() for name in ("e.html", "e.csv"))
    assert json.loads(cli("show", "e.json", "--json")) == json.loads(Path("e.json").read_bytes())


def test_each_target_goes_with_rows(cli, iris):
    printed = cli(*IRIS, "--each-target", "--rows", "0:3", "--out", "run", "--method", "shapley", "--html", "run.html")
    assert "Target virginica, 3 rows" in printed
    assert "Target virginica, 3 rows" in Path("run.html").read_text()
    assert ip.Run("run")[0].totals.to_numpy() == pytest.approx(ip.explain_each(iris, ip.Shapley()).totals.to_numpy())
    assert "For 3 inputs" in cli(*IRIS, "--each-target", "--rows", "0:3", "--estimate")


def test_each_target_costs_what_one_does(cli, iris):
    one = cli(*IRIS, "--estimate")
    each = cli(*IRIS, "--estimate", "--each-target")
    assert each.partition(":")[0] == one.partition(":")[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["demo", "--each-target", "--stability"], "not go with --stability"),
        ([*IRIS, "--each-target", "--target", "a"], "not go with --target"),
        (["text", "model", "words", "--each-target", "--target", "a"], "not go with --target"),
        (["image", "model", "a.png", "--each-target", "--target", "a"], "not go with --target"),
        (["text", "model", "words", "--column", "review"], "goes with --rows"),
        (["text", "model", "a.txt", "words", "--rows", "all", "--out", "run"], "second text"),
        (["demo", "--key", "v1"], "goes with --cache"),
        ([*IRIS, "--key", "v1", "--out", "e.json"], "goes with --cache"),
    ],
)
def test_options_that_conflict_are_refused_before_loading(cli, arguments, cause):
    with pytest.raises(SystemExit, match=cause):
        cli(*arguments)


@pytest.fixture
def service(cli, monkeypatch):
    """The arguments that explain a model whose module is already imported."""
    module = type(sys)("own_service")
    module.predict = lambda rows: rows.a * rows.b
    monkeypatch.setitem(sys.modules, "own_service", module)
    Path("rows.csv").write_text("a,b\n1,2\n3,5\n4,1\n")
    return "table", "own_service:predict", "rows.csv"


def test_a_key_names_the_model_of_a_cache(cli, service, monkeypatch):
    keys = []
    cached = ip.Game.cached
    monkeypatch.setattr(ip.Game, "cached", lambda game, path, key: keys.append(key) or cached(game, path, key=key))
    cli(*service, "--cache", "scores.db", "--key", "v1")
    assert keys == ["v1"]


def test_a_key_names_the_model_of_a_run(cli, service):
    run = (*service, "--rows", "all", "--out", "run")
    assert cli(*run, "--key", "v1") == cli(*run, "--key", "v1")
    with pytest.raises(SystemExit, match="differs"):
        cli(*run, "--key", "v2")


def test_rows_can_be_estimated_without_a_folder(cli, iris):
    assert cli(*IRIS, "--rows", "0:100", "--estimate").startswith("For 100 inputs, up to about ")
    cli(*IRIS, "--rows", "all", "--estimate", "--out", "run")
    assert not Path("run").exists()
