"""Citing each sentence of an answer among ten passages, against context-cite. Processor time, set-up included.

The answer is a HotpotQA question's first three supporting sentences, so that neither side spends time writing it. Both
sides run in both precisions: context-cite gets bfloat16 from a model that is loaded in it. Each is judged by the rank
correlation of its predictions with the float32 scores of unseen masks.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import transformers
from scipy.stats import spearmanr

import interplay as ip
from benchmarks.data import SMOLLM, unseen_questions
from benchmarks.measuring import timed
from interplay.adapters.answer.spans import sentences_of

with patch("nltk.download"):  # It would fetch a sentence splitter, which passages as sources do not need.
    from context_cite import ContextCiter
    from context_cite.context_partitioner import BaseContextPartitioner

HEADINGS = ("Side", "Precision", "Tokens", "Seconds", "Rank correlation, by sentence")
_N_SENTENCES = 3
# The first question that is this short is timed, so that the suite ends in minutes.
_MAX_WORDS = 700
_UNSEEN_MASKS = np.random.default_rng(1234).random((32, 10)) < 0.5


def _is_suitable(question: dict) -> bool:
    n_words = sum(len(part.content.split()) for part in _parts(question))
    return n_words <= _MAX_WORDS and len(question["supporting_facts"]) >= _N_SENTENCES


def _parts(question: dict) -> list[ip.Part]:
    return [ip.Part(title, f"{title}: {''.join(sentences)}") for title, sentences in question["context"]]


def _context_cite(model, tokenizer, parts: list[ip.Part], query: str, game: ip.AnswerGame) -> list[np.ndarray]:
    """Its scores for each sentence of the game's answer."""

    class Passages(BaseContextPartitioner):
        num_sources = len(parts)

        def split_context(self):
            pass

        def get_source(self, index):
            return parts[index].content

        def get_context(self, mask=None):
            return "".join(f"{part.content}\n\n" for index, part in enumerate(parts) if mask is None or mask[index])

    context = "".join(f"{part.content}\n\n" for part in parts)
    citer = ContextCiter(
        model, tokenizer, context, query, prompt_template="{context}{query}", partitioner=Passages(context)
    )
    citer._cache["output"] = game.prompt() + game.text
    return [citer.get_attributions(start, end, verbose=False) for start, end in sentences_of(game.text).values()]


def run(data: Path) -> Iterator[tuple[str, ...]]:
    question = next(filter(_is_suitable, unseen_questions(data)))
    passages = dict(question["context"])
    text = " ".join(passages[title][place].strip() for title, place in question["supporting_facts"][:_N_SENTENCES])
    parts = _parts(question)
    load = partial(transformers.AutoModelForCausalLM.from_pretrained, SMOLLM)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM)
    chat = [*parts, question["question"]]
    make_game = partial(ip.answer, load(dtype="float32"), chat, text=text, tokenizer=tokenizer)
    judge = make_game(precision="float32")
    truths = [sentence(_UNSEEN_MASKS) for sentence in judge.for_targets().values()]
    n_tokens = len(tokenizer.tokenize(judge.prompt()))

    def row(side: str, precision: str, seconds: float, predictions: list[np.ndarray]) -> tuple[str, ...]:
        correlations = [f"{spearmanr(*pair)[0]:.2f}" for pair in zip(predictions, truths, strict=True)]
        return side, precision, f"{n_tokens:,}", f"{seconds:.0f}", ", ".join(correlations)

    def ours(precision: str):
        return ip.explain_each(make_game(precision=precision))

    for precision in "auto", "float32":
        seconds, results = timed(partial(ours, precision))
        yield row("interplay", precision, seconds, [result.predict(_UNSEEN_MASKS) for result in results.values()])
    for precision in "bfloat16", "float32":
        model = load(dtype=precision)
        seconds, weights = timed(partial(_context_cite, model, tokenizer, parts, question["question"], judge))
        yield row("context-cite", precision, seconds, [_UNSEEN_MASKS @ each for each in weights])
