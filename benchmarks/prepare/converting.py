"""Data sets and games, from their publishers' form. Each function reads the downloads and writes into a new folder."""

import io
import json
import shutil
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import fetch_california_housing, load_svmlight_file

from benchmarks.data import files

_ADULT_COLUMNS = (
    "age,workclass,fnlwgt,education,education_num,marital_status,occupation,relationship,race,sex,capital_gain,"
    "capital_loss,hours_per_week,native_country,income"
)
# Each measure has a mean and then a variance. This is the mean's feature number, which counts from 1.
_TV_MEASURES = {
    "motion_distribution": 2,
    "frame_difference": 4,
    "short_time_energy": 6,
    "zcr": 8,
    "spectral_centroid": 10,
    "spectral_roll_off": 12,
    "spectral_flux": 14,
    "fundamental_frequency": 16,
    "edge_change_ratio": 4124,
}
_TV_FEATURES = 4125
_CIFAR_SHAPE = (3, 32, 32)
_N_QUESTIONS = 103
_SHAPIQ_GAMES = {
    "sentiment": "SentimentAnalysis_Game/14/mask_strategy=mask",
    "resnet": "ImageClassifier_Game/14/model_name=resnet_18_n_superpixel_resnet=14",
    "vit9": "ImageClassifier_Game/9/model_name=vit_9_patches",
    "vit16": "ImageClassifier_Game/16/model_name=vit_16_patches",
    "adult_boosting": "AdultCensus_LocalExplanation_Game/14/model_name=gradient_boosting_imputer=marginal",
    "bike_forest": "BikeSharing_LocalExplanation_Game/12/model_name=random_forest_imputer=marginal",
    "housing_net": "CaliforniaHousing_LocalExplanation_Game/8/model_name=neural_network_imputer=marginal",
}


def _find(downloads: Path, name: str) -> Path:
    """At any depth, since archives unpack into folders of their own."""
    return files(downloads, f"**/{name}")[0]


def adult(downloads: Path, out: Path) -> None:
    rows = pd.read_csv(_find(downloads, "adult.data"), names=_ADULT_COLUMNS.split(","), skipinitialspace=True)
    rows.to_csv(out / "train.csv", index=False)


def tv_news(downloads: Path, out: Path) -> None:
    numbers = {"shot_length": 1}
    for measure, number in _TV_MEASURES.items():
        numbers |= {f"{measure}_mean": number, f"{measure}_var": number + 1}
    frames = []
    for channel in "BBC", "NDTV":
        path = _find(downloads, f"{channel}.txt")
        features, labels = load_svmlight_file(path, n_features=_TV_FEATURES, zero_based=False)
        chosen = features[:, [number - 1 for number in numbers.values()]].toarray()
        frames.append(pd.DataFrame(chosen, columns=list(numbers)).assign(channel=channel, label=labels.astype(int)))
    pd.concat(frames).astype({"shot_length": int}).to_csv(out / "tv_news.csv", index=False)


def sst2(downloads: Path, out: Path) -> None:
    for name in "train.tsv", "dev.tsv":
        text = _find(downloads, f"SST-2/{name}").read_text(encoding="utf-8")
        (out / name).write_text(text.replace(" \t", "\t"), encoding="utf-8")


def cola(downloads: Path, out: Path) -> None:
    for name in "train.tsv", "dev.tsv":
        (out / name).write_bytes(
            b"source\tlabel\toriginal_mark\tsentence\n" + _find(downloads, f"CoLA/{name}").read_bytes()
        )


def _png(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels.reshape(_CIFAR_SHAPE).transpose(1, 2, 0)).save(file, "PNG")
    return file.getvalue()


def cifar10(downloads: Path, out: Path) -> None:
    """A record is a label and then the pixels. The reader takes any picture format, so nothing is lost to JPEG."""
    parts = {"train": [f"data_batch_{number}.bin" for number in range(1, 6)], "test": ["test_batch.bin"]}
    for part, names in parts.items():
        content = np.concatenate([np.fromfile(_find(downloads, name), np.uint8) for name in names])
        records = content.reshape(-1, 1 + np.prod(_CIFAR_SHAPE))
        pictures = [_png(pixels) for pixels in records[:, 1:]]
        offsets = np.cumsum([0, *map(len, pictures)])
        np.savez(
            out / f"{part}.npz", jpeg=np.frombuffer(b"".join(pictures), np.uint8), offsets=offsets, labels=records[:, 0]
        )


def mnist(downloads: Path, out: Path) -> None:
    shutil.copyfile(_find(downloads, "mnist.npz"), out / "mnist.npz")


def california_housing(downloads: Path, out: Path) -> None:
    """scikit-learn downloads it."""
    fetch_california_housing(as_frame=True).frame.to_csv(out / "california_housing.csv", index=False)


def nhanes(downloads: Path, out: Path) -> None:
    paths = (_find(downloads, f"NHANESI_subset_{part}.csv") for part in "Xy")
    people, years = (pd.read_csv(path, index_col=0) for path in paths)
    people.join(years).to_csv(out / "nhanes1.csv", index=False)


def hotpotqa(downloads: Path, out: Path) -> None:
    questions = json.loads(_find(downloads, "hotpot_dev_distractor_v1.json").read_bytes())
    (out / "questions.json").write_text(json.dumps(questions[:_N_QUESTIONS]))


def photos(downloads: Path, out: Path) -> None:
    """They come with scikit-image."""
    for name in "chelsea.png", "coffee.png", "rocket.jpg":
        (out / name).write_bytes((resources.files("skimage.data") / name).read_bytes())


def _shapiq_table(path: Path) -> np.ndarray:
    """The file has a score for each coalition, such as "0,3". In the table, player i is bit i of the place."""
    game = json.loads(path.read_bytes())
    table = np.full(1 << game["metadata"]["n_players"], np.nan)
    for coalition, score in game["data"].items():
        players = [] if coalition == "Empty" else coalition.split(",")
        table[sum(1 << int(player) for player in players)] = score
    if np.isnan(table).any():
        raise ValueError(f"{path} lacks the scores of some coalitions. Download it again.")
    return table


def shapiq_games(downloads: Path, out: Path) -> None:
    for kind, stem in _SHAPIQ_GAMES.items():
        for number in 1, 2, 3:
            np.save(out / f"{kind}_{number}.npy", _shapiq_table(_find(downloads, f"{stem}_{number}.json")))
