"""Sentences as batches, the on-manifold paper's LSTM for SST-2, and the games of words."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import nn

import interplay as ip
from experiments.lab import Lab, fast_precision, train

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SPECIAL_WORDS = ["<pad>", "<unk>"]
BATCH_SIZE = 64


class Batch(NamedTuple):
    """Sentences of one length, so that nothing is padded."""

    ids: torch.Tensor
    labels: torch.Tensor


class Classifier(NamedTuple):
    """A trained LSTM, the id of each word, and the LSTM's figures on the development set."""

    model: nn.Module
    vocabulary: dict[str, int]
    quality: dict


class SentimentLstm(nn.Module):
    """Three layers in one direction, read at the last word."""

    def __init__(self, n_words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_words, 100, padding_idx=0)
        self.layers = nn.LSTM(100, 256, num_layers=3, batch_first=True)
        self.head = nn.Linear(256, 2)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        states, _ = self.layers(self.embedding(ids))
        return self.head(states[:, -1])


def read(lab: Lab, name: str, part: str) -> pd.DataFrame:
    """The "train" or "dev" part of "sst2" or "cola", with each sentence's lower-case `words`."""
    frame = pd.read_csv(lab.data / name / f"{part}.tsv", sep="\t", quoting=3, keep_default_na=False)
    frame["words"] = frame.sentence.str.lower().str.findall(r"[a-z0-9]+")
    return frame[frame.words.str.len() > 0]


def shuffled_training_set(lab: Lab, name: str) -> pd.DataFrame:
    """The training sentences in a fixed random order."""
    frame = read(lab, name, "train").sample(frac=1, random_state=0)
    return frame.head(lab.size(len(frame), toy=200))


def batches_of(frame: pd.DataFrame, vocabulary: dict[str, int]) -> list[Batch]:
    """The sentences, grouped by length."""
    unknown = vocabulary["<unk>"]
    batches = []
    for _, same_length in frame.groupby(frame.words.str.len()):
        ids = torch.tensor([[vocabulary.get(word, unknown) for word in words] for words in same_length.words])
        labels = torch.tensor(same_length.label.tolist())
        batches += map(Batch, ids.split(BATCH_SIZE), labels.split(BATCH_SIZE))
    return batches


def shuffled(batches: list[Batch]) -> list[Batch]:
    """One epoch: the batches in a new order."""
    return [batches[position] for position in torch.randperm(len(batches))]


@torch.no_grad()
def logits_and_labels(model: nn.Module, batches: list[Batch]) -> tuple[torch.Tensor, torch.Tensor]:
    """The model's logits for all sentences, and their labels in the same order."""
    logits = torch.cat([model(batch.ids) for batch in batches])
    labels = torch.cat([batch.labels for batch in batches])
    return logits, labels


def sentiment_classifier(lab: Lab) -> Classifier:
    """The LSTM after two epochs on SST-2. Words that occur only once are unknown to it."""
    torch.manual_seed(0)
    frame = shuffled_training_set(lab, "sst2")
    counts = Counter(word for words in frame.words for word in words)
    known = SPECIAL_WORDS + [word for word, count in counts.items() if count > 1]
    vocabulary = {word: position for position, word in enumerate(known)}
    model = SentimentLstm(len(vocabulary))

    def loss(batch: Batch) -> torch.Tensor:
        with fast_precision():
            logits = model(batch.ids)
        return nn.functional.cross_entropy(logits.float(), batch.labels)

    batches = batches_of(frame, vocabulary)
    train(model, loss, [batch for _ in range(lab.size(2, toy=1)) for batch in shuffled(batches)])
    logits, labels = logits_and_labels(model, batches_of(read(lab, "sst2", "dev"), vocabulary))
    is_right = logits.argmax(1) == labels
    return Classifier(model, vocabulary, {"accuracy": 100 * is_right.float().mean().item()})


def lstm_games(lab: Lab, name: str, classifier: Classifier) -> list[ip.Game]:
    """The log-odds of the true class, for random development sentences of 10 to 16 words."""
    frame = read(lab, name, "dev")
    long_enough = frame[frame.words.str.len().between(10, 16)]
    chosen = long_enough.sample(lab.size(20, toy=2), random_state=0)
    game = partial(ip.text, tokenizer=classifier.vocabulary, masking="padding", noise=0.05, output="log-odds")
    return [game(classifier.model, " ".join(row.words), target=row.label) for row in chosen.itertuples()]


def prompt_games(lab: Lab) -> list[ip.Game]:
    """The log-odds of the language model's next word, after the first 11 words of random SST-2 sentences."""
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    sentences = read(lab, "sst2", "dev").sentence
    starts_with_plain_words = sentences.str.match(r"(?:[a-z]+ ){12}")
    rng = np.random.default_rng(0)
    chosen = rng.choice(sentences[starts_with_plain_words].to_numpy(), lab.size(10, toy=2), replace=False)
    prompts = [" ".join(sentence.split()[:11]) for sentence in chosen]
    return [ip.completion(model, prompt, tokenizer=tokenizer, noise=0.01) for prompt in prompts]
