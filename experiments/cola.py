"""The on-manifold paper's LSTM for CoLA, which tells grammatical sentences from others.

Always guessing "acceptable" is right for 69 % of the development set, and an LSTM that learns from CoLA's 8,551
sentences alone soon falls below that. So a few recipes are tried on a held-out part of the training set. The best
recipe and epoch are then trained on all of it, and only that model sees the development set.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.stats import binomtest
from sklearn.metrics import matthews_corrcoef
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from experiments import sentences
from experiments.lab import Lab, fast_precision, mean_and_margin, train
from experiments.sentences import Batch, Classifier

EMBEDDINGS_FROM = "distilbert/distilbert-base-uncased"
EMBEDDING_WIDTH = 200
HIDDEN_WIDTH = 128
HELD_OUT_SHARE = 0.15
ACCEPTABLE = 1
DAMAGE_WEIGHT = 2


class Recipe(NamedTuple):
    """How an LSTM is trained."""

    pretrained: bool  # Whether the word embeddings are DistilBERT's, and frozen.
    damaged_copies: bool  # Whether it also learns to tell acceptable sentences from damaged copies of them.
    most_epochs: int


RECIPES = {
    "from scratch": Recipe(pretrained=False, damaged_copies=False, most_epochs=6),
    "pretrained embeddings": Recipe(pretrained=True, damaged_copies=False, most_epochs=10),
    "pretrained embeddings and damaged copies": Recipe(pretrained=True, damaged_copies=True, most_epochs=20),
}


class AcceptabilityLstm(nn.Module):
    """Three layers in one direction. A fault can be anywhere, so each unit is read at the word where it is highest."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.embedding = embedding
        self.dropout = nn.Dropout(0.2)
        self.layers = nn.LSTM(EMBEDDING_WIDTH, HIDDEN_WIDTH, num_layers=3, batch_first=True)
        self.head = nn.Linear(2 * HIDDEN_WIDTH, 2)
        self.damage_head = nn.Linear(2 * HIDDEN_WIDTH, 2)

    def features(self, ids: torch.Tensor) -> torch.Tensor:
        states, _ = self.layers(self.dropout(self.embedding(ids)))
        return self.dropout(torch.cat([states.amax(1), states[:, -1]], dim=1))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(ids))


def _word_vectors(lab: Lab) -> tuple[dict[str, int], torch.Tensor]:
    """An id for each word, and the mean embedding of its word pieces, reduced to its leading principal components.

    A vector depends on the spelling alone and is never trained, so listing the development set's words leaks nothing.
    """
    import transformers

    training_words = sorted(set(sentences.read(lab, "cola", "train").words.explode()))
    other_words = sorted(set(sentences.read(lab, "cola", "dev").words.explode()) - set(training_words))
    words = training_words + other_words
    pieces = transformers.AutoTokenizer.from_pretrained(EMBEDDINGS_FROM)(words, add_special_tokens=False).input_ids
    table = transformers.AutoModel.from_pretrained(EMBEDDINGS_FROM).get_input_embeddings().weight.detach()
    vectors = torch.stack([table[ids].mean(0) for ids in pieces])

    vectors -= vectors[: len(training_words)].mean(0)
    _, directions = torch.linalg.eigh(vectors[: len(training_words)].T.cov())
    vectors = vectors @ directions[:, -EMBEDDING_WIDTH:]
    vectors /= vectors[: len(training_words)].std()
    special = torch.zeros(len(sentences.SPECIAL_WORDS), EMBEDDING_WIDTH)
    vocabulary = {word: position for position, word in enumerate(sentences.SPECIAL_WORDS + words)}
    return vocabulary, torch.cat([special, vectors])


def _damaged(ids: torch.Tensor) -> torch.Tensor:
    """Each sentence with one word either swapped with the next, or replaced by a random word of the batch."""
    n_sentences, length = ids.shape
    rows = torch.arange(n_sentences)
    places = torch.randint(length, (n_sentences,))
    next_places = (places + 1) % length
    is_swapped = torch.rand(n_sentences) < 0.5
    random_words = ids.flatten()[torch.randint(ids.numel(), (n_sentences,))]
    damaged = ids.clone()
    damaged[rows, places] = torch.where(is_swapped, ids[rows, next_places], random_words)
    damaged[rows, next_places] = torch.where(is_swapped, ids[rows, places], ids[rows, next_places])
    return damaged


def _loss(model: AcceptabilityLstm, recipe: Recipe, batch: Batch) -> torch.Tensor:
    """The loss on the labels and, if the recipe asks for it, that of telling damaged copies from their originals."""
    is_acceptable = batch.labels == ACCEPTABLE
    if not recipe.damaged_copies or not is_acceptable.any():
        with fast_precision():
            return nn.functional.cross_entropy(model(batch.ids).float(), batch.labels)
    damaged = _damaged(batch.ids[is_acceptable])
    with fast_precision():
        features = model.features(torch.cat([batch.ids, damaged])).float()
    of_real, of_damaged = features.split([len(batch.ids), len(damaged)])
    label_loss = nn.functional.cross_entropy(model.head(of_real), batch.labels)
    damage_logits = model.damage_head(torch.cat([of_real[is_acceptable], of_damaged]))
    is_damaged = torch.arange(2).repeat_interleave(len(damaged))
    return label_loss + DAMAGE_WEIGHT * nn.functional.cross_entropy(damage_logits, is_damaged)


def _epochs(recipe: Recipe, vectors: torch.Tensor, batches: list[Batch]) -> Iterator[nn.Module]:
    """The model after each epoch. Its weights are a moving average, since single steps are noisy."""
    torch.manual_seed(0)
    if recipe.pretrained:
        embedding = nn.Embedding.from_pretrained(vectors, padding_idx=0)
    else:
        embedding = nn.Embedding(*vectors.shape, padding_idx=0)
    model = AcceptabilityLstm(embedding)
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3, weight_decay=0.05, fused=True)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.99))
    optimiser.register_step_post_hook(lambda *_: average.update_parameters(model))
    while True:
        train(model, partial(_loss, model, recipe), sentences.shuffled(batches), optimiser)
        yield average.module.eval()


def _quality(model: nn.Module, batches: list[Batch]) -> dict:
    """How the model compares with always guessing "acceptable". The p-value is that of McNemar's exact test."""
    logits, labels = sentences.logits_and_labels(model, batches)
    predicted = logits.argmax(1).numpy()
    is_right = predicted == labels.numpy()
    is_majority_right = labels.numpy() == ACCEPTABLE
    lead = is_right.astype(int) - is_majority_right
    n_wins = int(np.sum(lead > 0))
    n_losses = int(np.sum(lead < 0))
    return {
        "accuracy": 100 * is_right.mean(),
        "majority class": 100 * is_majority_right.mean(),
        "lead": mean_and_margin(100 * lead),
        "p": binomtest(n_wins, n_wins + n_losses).pvalue if lead.any() else 1.0,
        "Matthews correlation": matthews_corrcoef(labels, predicted),
        "log loss": nn.functional.cross_entropy(logits, labels).item(),
    }


def trials(lab: Lab) -> pd.DataFrame:
    """Each recipe's figures after each epoch, on the held-out part of the training set."""
    vocabulary, vectors = lab.once("cola vectors", partial(_word_vectors, lab))
    frame = sentences.shuffled_training_set(lab, "cola")
    n_held_out = round(HELD_OUT_SHARE * len(frame))
    held_out = sentences.batches_of(frame[:n_held_out], vocabulary)
    training = sentences.batches_of(frame[n_held_out:], vocabulary)

    def trial(name: str) -> pd.DataFrame:
        models = _epochs(RECIPES[name], vectors, training)
        epochs = range(1, 1 + lab.size(RECIPES[name].most_epochs, toy=1))
        return pd.DataFrame([{"recipe": name, "epochs": epoch} | _quality(next(models), held_out) for epoch in epochs])

    return pd.concat([lab.once(f"cola trials/{name}", partial(trial, name)) for name in RECIPES], ignore_index=True)


def classifier(lab: Lab) -> Classifier:
    """The recipe and epoch with the highest held-out accuracy, trained on the whole training set."""
    tried = trials(lab)
    best_of_each = tried.loc[tried.groupby("recipe").accuracy.idxmax()]
    best = best_of_each.loc[best_of_each.accuracy.idxmax()]
    vocabulary, vectors = lab.once("cola vectors", partial(_word_vectors, lab))
    batches = sentences.batches_of(sentences.shuffled_training_set(lab, "cola"), vocabulary)
    models = _epochs(RECIPES[best.recipe], vectors, batches)
    for _ in range(best.epochs):
        model = next(models)
    quality = _quality(model, sentences.batches_of(sentences.read(lab, "cola", "dev"), vocabulary))
    choice = {"recipe": best.recipe, "epochs": best.epochs, "held out": tried.drop(columns="lead").to_dict("list")}
    return Classifier(model, vocabulary, quality | choice)
