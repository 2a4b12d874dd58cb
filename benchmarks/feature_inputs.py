"""Made-up inputs and tiny models for `benchmarks.features`, written to the current folder. Nothing was tuned on them.

Libraries are imported where they are needed, so that a cold process has only those of its own model.
"""

import json
import pickle
from pathlib import Path

import numpy as np

WORDS = [first + vowel + last for first in "bdfgklmnprst" for vowel in "aeiou" for last in ("la", "mo", "nu", "ri")]
QUERY = "bala damo fanu"
_TINY_WIDTH = 16


def write(name: str, content: object) -> None:
    Path(name).write_bytes(pickle.dumps(content))


def read(name: str):
    return pickle.loads(Path(name).read_bytes())


def sentence(n_words: int, seed: int) -> str:
    return " ".join(np.random.default_rng(seed).choice(WORDS, n_words)).capitalize() + "."


# Tables


def table(n_rows: int, n_classes: int = 2):
    """Writes rows of 12 columns and their label, and returns both."""
    import pandas as pd

    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(n_rows, 12)).round(3)).add_prefix("column ")
    hidden = np.tanh(rows.to_numpy() @ rng.normal(size=(12, 6)) / 2)
    score = hidden.sum(axis=1) + rows["column 0"] * rows["column 1"] + rng.normal(size=n_rows)
    labels = pd.qcut(score, n_classes, labels=False)
    rows.to_parquet("rows.parquet")
    rows.assign(label=labels).to_parquet("labelled.parquet")
    return rows, labels


def table_network(n_classes: int, n_rows: int = 2000) -> None:
    from sklearn.neural_network import MLPClassifier

    write("model.pkl", MLPClassifier([8], max_iter=20, random_state=0).fit(*table(n_rows, n_classes)))


def table_booster(n_rows: int) -> None:
    import lightgbm

    rows, labels = table(max(n_rows, 2000))
    write("model.pkl", lightgbm.LGBMClassifier(n_estimators=30, verbose=-1).fit(rows[:2000], labels[:2000]))


def sparse_rows(n_rows: int, n_columns: int, n_stored: int):
    """Counts of words, of which a few are common and most are rare."""
    from scipy import sparse

    columns = n_columns ** np.random.default_rng(0).random(n_rows * n_stored) - 1
    places = np.arange(n_rows).repeat(n_stored), columns.astype(np.int64)
    return sparse.csr_array((np.ones(n_rows * n_stored), places), (n_rows, n_columns))


def sparse_network(rows):
    """A model of any number of columns, whose weights repeat."""
    weights = np.sin(rows.indices % 1009) * rows.data
    sums = np.bincount(np.arange(rows.shape[0]).repeat(np.diff(rows.indptr)), weights, rows.shape[0])
    return np.tanh(sums / 20)


def sparse_linear(n_rows: int) -> None:
    from sklearn.linear_model import LogisticRegression

    rows = sparse_rows(n_rows, 50_000, 50)
    scores = sparse_network(rows)
    write("rows.pkl", rows)
    write("model.pkl", LogisticRegression(max_iter=20).fit(rows, scores > np.median(scores)))


# Answers


def chat(n_parts: int, seed: int = 0) -> list[dict]:
    """Passages of two sentences and a question, as a file holds them."""
    texts = [f"{sentence(8, seed + number)} {sentence(12, 10_000 + number)}" for number in range(n_parts)]
    parts = [{"part": f"passage {number}", "text": text} for number, text in enumerate(texts)]
    return [{"role": "user", "content": [*parts, f"{QUERY}?"]}]


def with_parts(messages: list[dict]) -> list:
    """Such a chat as Python takes it."""
    import interplay as ip

    *parts, question = messages[0]["content"]
    return [*(ip.Part(part["part"], part["text"]) for part in parts), question]


def write_chats(n_parts: int, n_chats: int = 1) -> None:
    Path("chat.json").write_text("\n".join(json.dumps(chat(n_parts, seed)) for seed in range(n_chats)))


def read_chats() -> list[list]:
    return [with_parts(json.loads(line)) for line in Path("chat.json").read_text().splitlines()]


def quoting(messages: list[dict], n_quoted: int | None = 3) -> str:
    """A model that repeats the first sentence of the first passages."""
    passages = messages[-1]["content"].split("\n\n")[:-1]
    return " ".join(passage.partition(".")[0] + "." for passage in passages[:n_quoted]) or "Nothing."


def quoting_all(messages: list[dict]) -> str:
    """A model that repeats all passages."""
    return messages[-1]["content"].rpartition("\n\n")[0] or "Nothing."


def write_long_passages(n_sentences: int) -> None:
    """Five passages, which have that many sentences together."""
    messages = chat(5)
    for number, part in enumerate(messages[0]["content"][:5]):
        part["text"] = " ".join(sentence(12, seed) for seed in range(number, n_sentences, 5))
    Path("chat.json").write_text(json.dumps(messages))


# Networks


def tokenizer():
    import tokenizers
    import transformers

    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "eos", "unk", "cls", "sep", "mask")}
    ids = {token: number for number, token in enumerate([*special.values(), ".", "?", *WORDS])}
    by_word = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, "[UNK]"))
    by_word.normalizer = tokenizers.normalizers.Lowercase()
    by_word.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    by_word.post_processor = tokenizers.processors.BertProcessing(("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"]))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=by_word, **special)


def transformer(kind: str, **options) -> None:
    """Writes a folder with an untrained model of one narrow layer."""
    import transformers

    transformers.set_seed(0)
    words = tokenizer()
    if kind.startswith("T5"):
        sizes = {"d_model": _TINY_WIDTH, "d_kv": 8, "d_ff": _TINY_WIDTH, "num_layers": 1, "num_heads": 2}
        sizes["decoder_start_token_id"] = 0
    else:
        sizes = {"hidden_size": _TINY_WIDTH, "intermediate_size": _TINY_WIDTH, "num_hidden_layers": 1}
        sizes |= {"num_attention_heads": 2, "max_position_embeddings": 1 << 15, "initializer_range": 0.3}
    if not kind.startswith("Bert"):
        words.backend_tokenizer.post_processor = None
    model_class = getattr(transformers, kind)
    model_class(model_class.config_class(vocab_size=len(words), **sizes, **options)).save_pretrained("model")
    words.save_pretrained("model")


def perceptron(n_hidden: int, n_classes: int = 10):
    import torch

    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(16, n_hidden), torch.nn.ReLU(), torch.nn.Linear(n_hidden, n_classes))


def text_pipeline() -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    texts = [sentence(12, seed) for seed in range(200)]
    write("model.pkl", make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, np.arange(200) % 2))


def picture(n_pixels: int, n_bands: int, dtype: type) -> np.ndarray:
    """Smooth waves."""
    places = np.linspace(0, 6, round(n_pixels**0.5))
    bands = [np.sin(places[:, None] * (1 + band / 3)) * np.cos(places + band) for band in range(n_bands)]
    return ((np.stack(bands, axis=-1) + 1) / 2 * np.iinfo(dtype).max).astype(dtype)


def picture_model(pictures: np.ndarray) -> np.ndarray:
    step = pictures.shape[1] // 8
    return np.tanh(pictures[:, ::step, ::step].reshape(len(pictures), -1) - 0.5).sum(axis=1) ** 2


def forecaster(windows: np.ndarray) -> np.ndarray:
    """It reads a few steps only, so that it costs the same for any window."""
    read = windows[:, :: -max(windows.shape[1] // 16, 1)].reshape(len(windows), -1)[:, :128]
    return np.tanh(read.mean(axis=1)) + read[:, 0] * read[:, -1]
