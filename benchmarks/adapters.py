"""Scoring masks through an adapter, against the bare model on ready-made batches of the same inputs."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import interplay as ip
from benchmarks.measuring import seconds, share
from experiments import tables
from interplay.core.subsets import all_masks

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_TARGET = "1.15 at most"


def adult(shared: Path) -> tuple[pd.DataFrame, pd.Series]:
    rows = pd.read_csv(shared / "data/adult/train.csv", na_values="?")
    return rows, rows.pop("income")


def _compare(what: str, bare, make_game):
    """`make_game` takes the function to explain. The bare model gets the batches that a first game gave it."""
    batches = []
    game = make_game(lambda rows: batches.append(rows) or bare(rows))
    masks = all_masks(len(game.players))
    batches.clear()
    game(masks)
    games = [make_game(bare) for _ in range(3)]
    pairs = [
        (seconds(lambda game=game: game(masks), 1), seconds(lambda: [bare(rows) for rows in batches], 1))
        for game in games
    ]
    return share(what, *np.min(pairs, 0), _TARGET)


def run(shared: Path):
    rows, labels = adult(shared)
    encoder = make_column_transformer(
        (OrdinalEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    pipeline = make_pipeline(encoder, HistGradientBoostingClassifier(random_state=0)).fit(rows, labels)
    yield _compare(
        "tabular, a pipeline on raw Adult",
        lambda frame: pipeline.predict_proba(frame),  # as a function, so that it is not scored from its leaves
        lambda f: ip.tabular(f, rows.iloc[9], rows, imputer=ip.Marginal(500)),
    )

    split = tables.load("tv", shared / "data")
    network = torch.no_grad()(tables.perceptron(split, epochs=1).forward)
    train = torch.tensor(split.train, dtype=torch.float32)
    yield _compare(
        "tabular, MLP-5",
        network,
        lambda f: ip.tabular(f, split.test[0], train, imputer=ip.Marginal(2500), batch_size=8192),
    )

    classifier, sentence = (
        transformers.pipeline("text-classification", DISTILBERT),
        "a quiet film that never quite finds its heart",
    )
    ids = torch.tensor(classifier.tokenizer(sentence)["input_ids"])
    kept = torch.tensor(np.pad(all_masks(len(ids) - 2), ((0, 0), (1, 1)), constant_values=True))
    assert len(ids) == 11  # one token a word
    batches = torch.where(kept, ids, classifier.tokenizer.mask_token_id).split(128)
    with torch.no_grad():
        bare = seconds(lambda: [classifier.model(input_ids=batch) for batch in batches], 2)
    yield share("text, DistilBERT", seconds(lambda: ip.text(classifier, sentence)(all_masks(9)), 2), bare, _TARGET)
