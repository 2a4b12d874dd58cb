"""The on-manifold paper's LSTMs, and prompts for its language model."""

from collections import Counter

import numpy as np
import pandas as pd
import torch

import interplay as ip
from experiments.lab import Lab, train


class Lstm(torch.nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(words, 100, padding_idx=0)
        self.layers, self.head = torch.nn.LSTM(100, 256, 3, batch_first=True), torch.nn.Linear(256, 2)

    def forward(self, ids):
        return self.head(self.layers(self.embedding(ids))[0][:, -1])


def read(lab: Lab, name: str, part: str) -> pd.DataFrame:
    frame = pd.read_csv(lab.data / name / f"{part}.tsv", sep="\t", quoting=3, keep_default_na=False)
    frame["words"] = frame.sentence.str.lower().str.findall(r"[a-z0-9]+")
    return frame[frame.words.str.len() > 0]


def _batches(frame: pd.DataFrame, vocabulary: dict[str, int]) -> list:
    """Of equal length, so that nothing is padded."""
    batches = []
    for _, same in frame.groupby(frame.words.str.len()):
        ids = torch.tensor([[vocabulary.get(word, 1) for word in words] for words in same.words])
        batches += zip(ids.split(64), torch.tensor(same.label.tolist()).split(64), strict=True)
    return batches


def _trained(lab: Lab, name: str):
    torch.manual_seed(0)
    frame = read(lab, name, "train").sample(frac=1, random_state=0).head(lab.size(100_000, 200))
    counts = Counter(word for words in frame.words for word in words)
    vocabulary = {word: place for place, word in enumerate(["<pad>", "<unk>", *(w for w in counts if counts[w] > 1)])}
    model, batches = Lstm(len(vocabulary)), _batches(frame, vocabulary)
    order = (
        batches[place] for _ in range(lab.size(2 if name == "sst2" else 6, 1)) for place in torch.randperm(len(batches))
    )
    train(model, lambda batch: torch.nn.functional.cross_entropy(model(batch[0]), batch[1]), order)
    with torch.no_grad():
        right = torch.cat(
            [model(ids).argmax(1) == labels for ids, labels in _batches(read(lab, name, "dev"), vocabulary)]
        )
    return model, vocabulary, 100 * right.float().mean().item()


def lstm_games(lab: Lab, name: str):
    model, vocabulary, accuracy = lab.once(f"{name} model", lambda: _trained(lab, name))
    frame = read(lab, name, "dev")
    chosen = frame[frame.words.str.len().between(10, 16)].sample(lab.size(20, 2), random_state=0)
    options = {"tokenizer": vocabulary, "masking": "padding", "noise": 0.05, "output": "log-odds"}
    return [ip.text(model, " ".join(row.words), target=row.label, **options) for row in chosen.itertuples()], accuracy


def prompt_games(lab: Lab):
    import transformers

    name, sentences = "HuggingFaceTB/SmolLM2-135M-Instruct", read(lab, "sst2", "dev").sentence
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    plain = sentences[sentences.str.match(r"(?:[a-z]+ ){12}")].to_numpy()
    chosen = np.random.default_rng(0).choice(plain, lab.size(10, 2), replace=False)
    return [ip.completion(model, " ".join(text.split()[:11]), tokenizer=name, noise=0.01) for text in chosen], None
