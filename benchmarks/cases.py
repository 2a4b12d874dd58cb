"""A small and a large input for each adapter, as files. No setting was tuned on them."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
import transformers
import xgboost
from PIL import Image
from sklearn.datasets import load_wine
from sklearn.neural_network import MLPClassifier

from benchmarks.adapters import DISTILBERT

_GPT, _RESNET = "distilbert/distilgpt2", "microsoft/resnet-50"


class Case(NamedTuple):
    name: str
    command: str
    model: str
    input: str
    focus: int | None = None  # for the exact methods
    budget: int | None = None  # for those that sample
    segments: int | None = None


def _tables(data: Path, folder: Path) -> Iterator[Case]:
    wine, digits = load_wine(as_frame=True), np.load(data / "mnist/mnist.npz")
    blocks = digits["x_train"][:, 2:-2, 2:-2].reshape(-1, 12, 2, 12, 2).mean((2, 4)).reshape(-1, 144) / 255
    for rows, labels, focus in (
        (wine.data.iloc[:, :7] / wine.data.iloc[:, :7].std(), wine.target == 1, None),
        (pd.DataFrame(blocks.round(3)).add_prefix("block "), digits["y_train"] % 2, 8),
    ):
        rows.to_csv(data := folder / f"{len(rows)}.csv", index=False)
        network = MLPClassifier((1024, 1024), max_iter=10, random_state=0).fit(rows[:2000], labels[:2000])
        for name, model in ("network", network), ("XGBoost", xgboost.XGBClassifier().fit(rows, labels)):
            joblib.dump(model, path := folder / f"{name}{len(rows)}.joblib")
            yield Case(f"{name}, {len(rows):,} × {rows.shape[1]}", "table", str(path), str(data), focus)


def _first_layer(name: str, kind: str, companion: str, folder: Path, **sizes) -> str:
    """A cheaper model leaves a larger share of the time to us, and lets the suite end in minutes."""
    transformers.set_seed(0)
    model = getattr(transformers, kind).from_pretrained(name, ignore_mismatched_sizes=True, **sizes)
    for part in model, getattr(transformers, companion).from_pretrained(name):
        part.save_pretrained(folder / kind)
    return str(folder / kind)


def cases(data: Path, folder: Path) -> Iterator[Case]:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    yield from _tables(data, folder)

    sentences = pd.read_csv(data / "cola/dev.tsv", sep="\t", quoting=3).sentence
    long = " ".join(" ".join(sentences).split()[:150])
    yield Case("text, 7 words", "text", DISTILBERT, "nobody could call this dull or predictable")
    cut = _first_layer(DISTILBERT, "AutoModelForSequenceClassification", "AutoTokenizer", folder, n_layers=1)
    yield Case("text, 150 words", "text", cut, long, 6, 1024)
    yield Case("prompt, 7 words", "completion", _GPT, "Salt and pepper stood on the kitchen")
    cut = _first_layer(_GPT, "AutoModelForCausalLM", "AutoTokenizer", folder, n_layer=1)
    yield Case("prompt, 150 words", "completion", cut, long, 6, 1024)

    rocket = data / "photos/rocket.jpg"
    yield Case("picture, 0.3 megapixels, 6 regions", "image", _RESNET, str(rocket), segments=6)
    Image.open(rocket).resize((4320, 2880)).save(large := folder / "large.jpg")
    sizes = {"depths": [1], "hidden_sizes": [256], "out_features": ["stage1"], "out_indices": [1]}
    cut = _first_layer(_RESNET, "AutoModelForImageClassification", "AutoImageProcessor", folder, **sizes)
    yield Case("picture, 12 megapixels, 240 regions", "image", cut, str(large), 6, 1536, 240)
