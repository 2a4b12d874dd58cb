"""The benchmarks' runner, and the converters on small files in their publishers' forms."""

import io
import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks import data as readers
from benchmarks.__main__ import SUITES
from benchmarks.prepare import converting
from benchmarks.prepare.__main__ import main

ROOT = Path(__file__).parents[1]


@pytest.fixture
def prepare(tmp_path):
    """It writes some downloads, prepares a part, and returns the data folder."""

    def run(part, downloads, status=0):
        for name, content in downloads.items():
            path = tmp_path / "downloads/unpacked" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        assert main([part, "--downloads", str(tmp_path / "downloads"), "--data", str(tmp_path / "data")]) == status
        return tmp_path / "data"

    return run


def test_each_suite_has_a_module_and_is_documented():
    readme = (ROOT / "benchmarks/README.md").read_text(encoding="utf-8")
    assert [name for name in SUITES if not (ROOT / f"benchmarks/{name}.py").exists()] == []
    assert [name for name in SUITES if f"| `{name}` |" not in readme] == []


def test_a_suite_names_its_missing_file(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "few_masks", "--data", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"{tmp_path / 'games/context/*.npz'}. benchmarks/README.md" in done.stderr
    assert "Hardware" in done.stdout


def test_a_missing_download_is_named_and_leaves_no_part(prepare, capsys):
    data = prepare("nhanes1", {"NHANESI_subset_X.csv": ",Age\n0,35.0\n"}, status=1)
    assert "NHANESI_subset_y.csv. benchmarks/README.md" in capsys.readouterr().err
    assert list(data.iterdir()) == []


def test_a_part_that_exists_is_left_alone(prepare):
    prepare("mnist", {"mnist.npz": "first"})
    assert (prepare("mnist", {"mnist.npz": "second"}) / "mnist/mnist.npz").read_text() == "first"


def test_adult(prepare):
    line = "54, ?, 180211, Some-college, 10, Married-civ-spouse, ?, Husband, White, Male, 0, 0, 60, South, >50K\n\n"
    rows, incomes = readers.adult(prepare("adult", {"adult.data": line}))
    assert incomes.tolist() == [">50K"]
    assert rows.loc[0, ["age", "education", "hours_per_week"]].tolist() == [54, "Some-college", 60]
    assert rows.workclass.isna().all()


def test_tv_news(prepare):
    data = prepare("tv_news", {"BBC.txt": "1 1:123 2:1.5 17:45 18:9 4124:0.4\n", "NDTV.txt": "-1 1:7 4125:0.6\n"})
    shots = pd.read_csv(data / "tv_news/tv_news.csv")
    assert shots.loc[:, shots.any()].to_dict("list") == {
        "shot_length": [123, 7],
        "motion_distribution_mean": [1.5, 0],
        "fundamental_frequency_var": [45, 0],
        "edge_change_ratio_mean": [0.4, 0],
        "edge_change_ratio_var": [0, 0.6],
        "channel": ["BBC", "NDTV"],
        "label": [1, -1],
    }


@pytest.mark.parametrize(
    ("folder", "text"), [("SST-2", 'sentence\tlabel\n"so" good . \t1\n'), ("CoLA", 'gj04\t1\t\t"so" good .\n')]
)
def test_sentences(prepare, folder, text):
    part = folder.lower().replace("-", "")
    data = prepare(part, {f"{folder}/train.tsv": text, f"{folder}/dev.tsv": text})
    sentences = pd.read_csv(data / part / "dev.tsv", sep="\t", quoting=3)
    assert sentences[["sentence", "label"]].to_numpy().tolist() == [['"so" good .', 1]]


def test_cifar10_keeps_every_pixel(prepare):
    planes = np.random.default_rng(0).integers(256, size=(3, 32, 32), dtype=np.uint8)
    names = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
    data = prepare("cifar10", {name: bytes([label]) + planes.tobytes() for label, name in enumerate(names)})
    with np.load(data / "cifar10/train.npz") as file:
        assert file["labels"].tolist() == [0, 1, 2, 3, 4]
        for start, end in pairwise(file["offsets"]):
            np.testing.assert_array_equal(Image.open(io.BytesIO(file["jpeg"][start:end])), np.dstack(planes))


def test_nhanes(prepare):
    downloads = {
        "NHANESI_subset_X.csv": ",Age,BMI\n0,35.0,\n1,71.0,32.5\n",
        "NHANESI_subset_y.csv": ",y\n0,15\n1,-21\n",
    }
    people, years = readers.nhanes(prepare("nhanes1", downloads))
    pd.testing.assert_frame_equal(people, pd.DataFrame({"Age": [35.0, 71.0], "BMI": [np.nan, 32.5]}))
    assert years.tolist() == [15, -21]


def test_shapiq_games_are_put_in_mask_order(prepare):
    game = json.dumps({"metadata": {"n_players": 2}, "data": {"0,1": 7.0, "Empty": 1.0, "1": 4.0, "0": 2.0}})
    stems = converting._SHAPIQ_GAMES.values()
    data = prepare("games/plain", {f"{stem}_{number}.json": game for stem in stems for number in (1, 2, 3)})
    assert [np.load(path).tolist() for path in readers.files(data, "games/plain/*.npy")] == [[1, 2, 4, 7]] * 21
