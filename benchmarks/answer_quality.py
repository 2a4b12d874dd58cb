"""How well passages are ranked for flan-t5-base's answers to HotpotQA, against ContextCite and leave-one-out.

ContextCite's estimator runs on our scores of its masks, which is quicker than its own loop. A drop is in the answer's
log-probability.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import transformers
from scipy.stats import spearmanr

import interplay as ip
from benchmarks.context_peers import context_cite_masks, context_cite_scores, leave_one_out
from benchmarks.data import cut_passages, unseen_questions

_N_QUESTIONS = 18
HEADINGS = (f"Mean over {_N_QUESTIONS} questions", "Ours", "ContextCite", "Leave-one-out")
_MODEL = "google/flan-t5-base"
_N_PASSAGES = 10
_UNSEEN_MASKS = np.random.default_rng(1234).random((32, _N_PASSAGES)) < 0.5


def _figures(model, tokenizer, question: dict) -> np.ndarray:
    """For each method: the recall of the two supporting passages, the drops for the top 1 and 3, and the LDS."""
    parts = [ip.Part(title, text) for title, text in cut_passages(question).items()]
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


def run(data: Path) -> Iterator[tuple[str, ...]]:
    questions = unseen_questions(data)[:_N_QUESTIONS]
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(_MODEL, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(_MODEL)
    means = np.mean([_figures(model, tokenizer, question) for question in questions], 0)
    names = "Supporting passages among the top 2", "Drop for the top 1", "Drop for the top 3", "Rank correlation"
    for name, figures in zip(names, means.T, strict=True):
        yield name, *(f"{figure:.2f}" for figure in figures)
