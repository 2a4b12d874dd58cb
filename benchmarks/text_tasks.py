"""The text tasks beside a plain batched loop over the same masks.

`python -m benchmarks.text_tasks` prints processor time as a share of the loop's, checks included. The loop gets its
texts ready-made, pads batches of 32 and computes in float32. Name some tasks to run only those.
"""

import sys
import time
from functools import partial

import numpy as np
import torch
import transformers

import interplay as ip

_QUERY = "who built the bridge"
_PASSAGE = (
    "The old stone bridge over the river was built by Ada Keller in 1901 and it still carries the road from London "
    "to the coast"
)
_WORDS = _PASSAGE.split()
_N_MASKS = 96
_BATCH = 32


def _texts(masks, tokenizer, stand_in):
    stand_ins = [stand_in * len(tokenizer.tokenize(word)) for word in _WORDS]
    return [" ".join(filter(None, np.where(mask, _WORDS, stand_ins))) for mask in masks]


def _loaded(name, auto_class):
    return getattr(transformers, auto_class).from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)


def _encoder_task(name, auto_class, **options):
    model, tokenizer = _loaded(name, auto_class)

    def run_batch(texts):
        inputs = [[_QUERY] * len(texts), texts] if "query" in options else [texts]
        model(**tokenizer(*inputs, padding=True, return_tensors="pt"))

    return partial(ip.text, model, _PASSAGE, tokenizer=tokenizer, **options), run_batch, tokenizer, "[MASK]"


def _embeddings():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    return partial(ip.text, model, _PASSAGE, query=_QUERY), model.encode_document, model.tokenizer, "[MASK]"


def _encoder_decoder():
    model, tokenizer = _loaded("google/flan-t5-small", "AutoModelForSeq2SeqLM")
    target = "Ada Keller built the old bridge."
    labels = tokenizer(text_target=target, return_tensors="pt")["input_ids"]

    def run_batch(texts):
        model(**tokenizer(texts, padding=True, return_tensors="pt"), labels=labels.repeat(len(texts), 1))

    return partial(ip.completion, model, _PASSAGE, tokenizer=tokenizer, target=target), run_batch, tokenizer, ""


_TASKS = {
    "encoder-decoder": _encoder_decoder,
    "span": partial(
        _encoder_task, "distilbert/distilbert-base-cased-distilled-squad", "AutoModelForQuestionAnswering", query=_QUERY
    ),
    "tag": partial(_encoder_task, "dslim/bert-base-NER", "AutoModelForTokenClassification", tag_of="London"),
    "reranker": partial(
        _encoder_task, "cross-encoder/ms-marco-MiniLM-L6-v2", "AutoModelForSequenceClassification", query=_QUERY
    ),
    "embeddings": _embeddings,
}


def _seconds(work, *arguments) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


@torch.no_grad()
def _loop(run_batch, texts) -> None:
    for start in range(0, len(texts), _BATCH):
        run_batch(texts[start : start + _BATCH])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    masks = rng.random((_N_MASKS, len(_WORDS))) < rng.uniform(0.2, 0.8, (_N_MASKS, 1))
    for task in sys.argv[1:] or _TASKS:
        make_game, run_batch, tokenizer, stand_in = _TASKS[task]()
        texts = _texts(masks, tokenizer, stand_in)
        _loop(run_batch, texts[:4])
        plain = _seconds(_loop, run_batch, texts)
        shares = [
            f"{name} {_seconds(make_game(precision=name), masks) / plain:.2f}" for name in ("float32", "bfloat16")
        ]
        print(f"{task}: {', '.join(shares)}", flush=True)
