"""Answers to HotpotQA's questions from ten passages, beside context-cite and leave-one-out.

`timing` runs context-cite itself on the same model, whole passages and three-sentence answer, and needs it installed.
Times are processor seconds, set-up included. `ranking` uses its estimator on our scores, which is quicker.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import transformers
from scipy.stats import spearmanr

import interplay as ip
from benchmarks.context_peers import context_cite_masks, context_cite_scores, leave_one_out
from interplay.adapters.answer.spans import sentences_of

HEADINGS = ("What", "Ours", "ContextCite", "Leave-one-out")
_TIMED_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_RANKED_MODEL = "google/flan-t5-base"
_N_PASSAGES = 10
_N_SENTENCES = 3
_UNSEEN_MASKS = np.random.default_rng(1234).random((32, _N_PASSAGES)) < 0.5


def _questions(data: Path) -> list[dict]:
    """The first ten are left out, since the method was tuned on some of them."""
    questions = json.loads((data / "hotpotqa/questions.json").read_text())[10:]
    return [question for question in questions if len(question["context"]) == _N_PASSAGES]


def _parts(question: dict) -> list[ip.Part]:
    return [ip.Part(title, f"{title}: {''.join(sentences)}") for title, sentences in question["context"]]


def _short_parts(question: dict) -> list[ip.Part]:
    """Each passage's first sentence and its supporting ones, which is about the length that T5 was trained on."""
    parts = []
    for title, sentences in question["context"]:
        kept = [
            text for place, text in enumerate(sentences) if not place or [title, place] in question["supporting_facts"]
        ]
        parts.append(ip.Part(title, f"{title}: {''.join(kept)}"))
    return parts


def _context_cite(model, tokenizer, parts: list[ip.Part], query: str, game: ip.AnswerGame) -> list[np.ndarray]:
    """Its scores for each sentence of the game's answer."""
    with patch("nltk.download"):  # It would fetch a sentence splitter, which passages as sources do not need.
        from context_cite import ContextCiter
        from context_cite.context_partitioner import BaseContextPartitioner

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


def timing(data: Path, n_questions: int) -> Iterator[tuple[str, ...]]:
    """The answer is the question's first three supporting sentences, so that neither side spends time writing it."""
    model = transformers.AutoModelForCausalLM.from_pretrained(_TIMED_MODEL, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(_TIMED_MODEL)
    questions = [question for question in _questions(data) if len(question["supporting_facts"]) >= _N_SENTENCES]
    for question in questions[:n_questions]:
        passages = dict(question["context"])
        text = " ".join(passages[title][place].strip() for title, place in question["supporting_facts"][:_N_SENTENCES])
        parts = _parts(question)

        started = time.process_time()
        game = ip.answer(model, [*parts, question["question"]], text=text, tokenizer=tokenizer)
        results = ip.explain_each(game)
        ours = time.process_time() - started
        weights = _context_cite(model, tokenizer, parts, question["question"], game)
        theirs = time.process_time() - started - ours
        n_tokens = len(tokenizer.tokenize(game.prompt()))
        yield f"Seconds, {n_tokens:,} tokens", f"{ours:.0f} ({ours / theirs:.2f})", f"{theirs:.0f}", "–"

        truths = [each.quickened(1000)[0](_UNSEEN_MASKS) for each in game.for_targets().values()]
        predictions = (
            [result.predict(_UNSEEN_MASKS) for result in results.values()],
            [_UNSEEN_MASKS @ w for w in weights],
        )
        correlations = [[spearmanr(*pair)[0] for pair in zip(side, truths, strict=True)] for side in predictions]
        yield "Rank correlation, by sentence", *(", ".join(f"{x:.2f}" for x in side) for side in correlations), "–"


def ranking_figures(model, tokenizer, question: dict) -> np.ndarray:
    """For each method: the recall of the two supporting passages, the drops for the top 1 and 3, and the LDS."""
    parts = _short_parts(question)
    game = ip.answer(model, [*parts, f"Question: {question['question']}"], tokenizer=tokenizer, max_tokens=24)
    result = ip.explain(game)
    score, _ = game.quickened(1000)
    masks = context_cite_masks(_N_PASSAGES)
    weights, _ = context_cite_scores(masks, score(masks), len(tokenizer.tokenize(game.text)))
    losses = leave_one_out(score, _N_PASSAGES)
    is_supporting = np.isin(game.players, [title for title, _ in question["supporting_facts"]])
    predictions = result.predict(_UNSEEN_MASKS), _UNSEEN_MASKS @ weights, _UNSEEN_MASKS @ losses
    figures = []
    for totals, predicted in zip([result.totals.to_numpy(), weights, losses], predictions, strict=True):
        ranks = (-totals).argsort().argsort()
        drops = game.prediction() - score([ranks >= 1, ranks >= 3])
        figures.append([is_supporting[ranks < 2].mean(), *drops, spearmanr(predicted, score(_UNSEEN_MASKS))[0]])
    return np.array(figures)


def ranking(data: Path, n_questions: int) -> Iterator[tuple[str, ...]]:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(_RANKED_MODEL, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(_RANKED_MODEL)
    means = np.mean([ranking_figures(model, tokenizer, each) for each in _questions(data)[:n_questions]], 0)
    names = "Supporting passages among the top 2", "Drop for the top 1", "Drop for the top 3", "Rank correlation"
    for name, figures in zip(names, means.T, strict=True):
        yield name, *(f"{figure:.2f}" for figure in figures)


def run(data: Path) -> Iterator[tuple[str, ...]]:
    yield from timing(data, n_questions=2)
    yield from ranking(data, n_questions=18)
