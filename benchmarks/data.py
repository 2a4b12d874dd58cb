"""The data sets, games and public models that several suites use. README.md describes the data folder."""

import errno
import json
from pathlib import Path

import pandas as pd

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
RESNET = "microsoft/resnet-50"
VIT = "google/vit-base-patch16-224"


def files(data: Path, pattern: str) -> list[Path]:
    """The files that match, in order. There must be some."""
    paths = sorted(data.glob(pattern))
    if not paths:
        raise FileNotFoundError(errno.ENOENT, "No such file", str(data / pattern))
    return paths


def photo(data: Path, name: str) -> Path:
    return files(data, f"photos/{name}")[0]


def adult(data: Path) -> tuple[pd.DataFrame, pd.Series]:
    rows = pd.read_csv(data / "adult/train.csv", na_values="?")
    return rows, rows.pop("income")


def adult_as_numbers(data: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Its 14 columns with codes for categories, and whether the income is high."""
    rows, incomes = adult(data)
    codes = rows.apply(lambda column: column if column.dtype.kind == "i" else column.astype("category").cat.codes)
    return codes, incomes == ">50K"


def nhanes(data: Path) -> tuple[pd.DataFrame, pd.Series]:
    people = pd.read_csv(data / "nhanes1/nhanes1.csv")
    return people, people.pop("y")


def reviews(data: Path) -> pd.Series:
    """The sentences of SST-2's development set."""
    return pd.read_csv(data / "sst2/dev.tsv", sep="\t", quoting=3).sentence.str.strip()


def count_words(sentences: pd.Series) -> pd.Series:
    return sentences.str.count(r"\w[\w'-]*")


def questions(data: Path) -> list[dict]:
    """HotpotQA's. Constants were tuned on some of the first ten."""
    return json.loads((data / "hotpotqa/questions.json").read_bytes())


def unseen_questions(data: Path) -> list[dict]:
    """Those with ten passages that no constant was tuned on."""
    return [question for question in questions(data)[10:] if len(question["context"]) == 10]


def cut_passages(question: dict) -> dict[str, str]:
    """By title, each passage's first sentence and its supporting ones, which suits models with a short context."""
    passages = {}
    for title, sentences in question["context"]:
        places = {0} | {place for source, place in question["supporting_facts"] if source == title}
        passages[title] = f"{title}: " + "".join(text for place, text in enumerate(sentences) if place in places)
    return passages
