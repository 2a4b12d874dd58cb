"""No output overwrites a file that the command reads."""

import pickle
import py_compile
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import xgboost
from PIL import Image

import interplay as ip
from interplay.cli import input_files

MODEL = """
import pickle
import own_helper

with open("weights.pkl", "rb") as file:
    WEIGHT = pickle.load(file)

def predict(rows):
    return WEIGHT * own_helper.product(rows)

class Model:
    def __call__(self, rows):
        return predict(rows)
"""
TABLE = ("table", "own_model:predict", "rows.csv")


@pytest.fixture(autouse=True)
def project(cli, monkeypatch, tmp_path):
    """A model's module, a module that it imports, its weights and two tables, in the working folder."""
    Path("own_model.py").write_text(MODEL)
    Path("own_helper.py").write_text("def product(rows):\n    return rows.a * rows.b\n")
    Path("weights.pkl").write_bytes(pickle.dumps(2.0))
    for name in "rows.csv", "background.csv":
        Path(name).write_text("a,b\n1,2\n3,5\n4,1\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in "own_model", "own_helper":
        sys.modules.pop(name, None)


@pytest.fixture
def refuses(cli, capsys):
    """Checks that a command refuses the path that it ends with, and leaves it alone. Returns what it printed."""

    def check(*arguments):
        path = Path(arguments[-1])
        content = path.read_bytes()
        with pytest.raises(SystemExit, match="is an input"):
            cli(*arguments)
        assert path.read_bytes() == content
        return capsys.readouterr().out

    return check


@pytest.mark.parametrize("option", ["--out", "--html", "--cache"])
@pytest.mark.parametrize("name", ["own_model.py", "own_helper.py", "weights.pkl", "rows.csv", "background.csv"])
def test_the_files_of_a_model_and_its_data_are_refused_before_the_work(refuses, option, name):
    assert refuses(*TABLE, "--background", "background.csv", option, name) == ""


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(("option", "name"), [("--plot", "link.png"), ("--export", "link.csv")])
def test_links_are_refused(refuses, link, option, name):
    link(Path(name), "weights.pkl")
    refuses(*TABLE, option, name)


def test_a_module_imported_from_its_bytecode_is_refused(refuses):
    py_compile.compile("own_helper.py")
    refuses(*TABLE, "--out", "own_helper.py")


def test_the_classes_of_a_pickled_model_are_refused(refuses):
    import own_model

    Path("model.joblib").write_bytes(pickle.dumps(own_model.Model()))
    del sys.modules["own_model"]
    refuses("table", "model.joblib", "rows.csv", "--out", "own_model.py")


def test_a_database_of_the_model_is_refused(refuses):
    with closing(sqlite3.connect("weights.db")) as database:
        database.execute("CREATE TABLE weights (value)")
    Path("own_model.py").write_text(MODEL + "import sqlite3\nsqlite3.connect('weights.db').close()\n")
    refuses(*TABLE, "--out", "weights.db")


def test_weights_that_native_code_loads_are_refused(refuses):
    rows = pd.read_csv("rows.csv")
    xgboost.XGBRegressor(n_estimators=2).fit(rows, rows.a).save_model("trees.json")
    before = input_files._reset_access_time(Path("trees.json"))
    Path("trees.json").read_bytes()
    if Path("trees.json").stat().st_atime_ns == before:
        pytest.skip("This file system keeps no access times.")
    Path("own_model.py").write_text("import xgboost\npredict = xgboost.Booster(model_file='trees.json')\n")
    refuses(*TABLE, "--out", "trees.json")


def test_a_file_first_read_during_the_work_is_refused_and_the_result_is_printed(refuses, monkeypatch):
    explain = ip.explain

    def explain_and_read(*arguments, **options):
        Path("late.txt").read_text()
        return explain(*arguments, **options)

    Path("late.txt").write_text("mine")
    monkeypatch.setattr(ip, "explain", explain_and_read)
    assert "prediction" in refuses(*TABLE, "--out", "late.txt")


def test_model_folders_and_the_picture_are_refused_before_loading(refuses):
    Path("folder").mkdir()
    Path("folder/model.safetensors").write_text("weights")
    Path("blob").write_text("tokens")
    Path("folder/tokenizer.json").symlink_to("../blob")
    Image.new("RGB", (8, 8)).save("picture.png")
    refuses("text", "folder", "words", "--out", "folder/model.safetensors")
    refuses("completion", "folder", "words", "--out", "blob")
    refuses("text", "model", "words", "--imputer", "folder", "--html", "folder/model.safetensors")
    refuses("image", "folder", "picture.png", "--plot", "picture.png")


def test_downloaded_models_are_refused(refuses, monkeypatch, tmp_path):
    Path("hub").mkdir()
    Path("hub/blob").write_text("weights")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(ip, "text", lambda *arguments, **options: ip.Game.from_table([0, 1]))
    assert refuses("text", "a/name", "words", "--out", "hub/blob") == ""


def test_the_files_of_a_run_are_refused(cli, refuses):
    run = (*TABLE, "--rows", "all", "--out", "run")
    Path("run").mkdir()
    with pytest.raises(SystemExit, match="is an input"):
        cli(*run, "--html", "run/run.json")
    for path in "run/run.json", next(Path("run").rglob("*.parquet")):
        assert refuses("show", "run", "--html", path) == ""
        assert refuses(*run, "--html", path) == ""
    assert len(ip.Run("run")) == 3


def test_earlier_outputs_are_replaced_and_a_cache_is_reused(cli):
    Path("e.json").write_text("anything")
    outputs = ("--out", "e.json", "--html", "e.html", "--plot", "e.png", "--export", "e.csv", "--cache", "e.db")
    assert cli(*TABLE, *outputs) == cli(*TABLE, *outputs)
    cli(*TABLE, "--row", 1, *outputs)
    assert ip.load("e.json").prediction == 30


@pytest.mark.parametrize("plot", ["e.png", "e.svg", "e.pdf"])
def test_earlier_outputs_are_replaced_inside_a_run_folder(cli, plot):
    run = (*TABLE, "--rows", "all", "--out", "run")
    printed = cli(*run)
    outputs = ("--html", "run/e.html", "--plot", f"run/{plot}")
    assert cli("show", "run", *outputs) == cli(*run, *outputs) == printed


def test_earlier_outputs_are_replaced_inside_a_model_folder(cli, tiny_bert, wordpiece):
    tiny_bert.save_pretrained("bert")
    wordpiece.save_pretrained("bert")
    command = ("text", "bert", "not bad", "--out", "bert/e.json", "--export", "bert/e.csv", "--cache", "bert/e.db")
    assert cli(*command) == cli(*command)
