"""The default call on real networks: its processor time, loading aside, and its fidelity on fresh masks in float32.

No constant was tuned on these inputs.
"""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import transformers
from sklearn.metrics import r2_score

import interplay as ip
from benchmarks.data import DISTILBERT, RESNET, SMOLLM, count_words, photo, questions, reviews
from benchmarks.measuring import timed

HEADINGS = ("Input", "Players", "Masks", "Seconds an input", "Stated fidelity", "R² on fresh masks")
_N_SENTENCES = 6
_N_FRESH_MASKS = 128


def _load(name: str, model_class: type, preprocessor_class: type = transformers.AutoTokenizer):
    return model_class.from_pretrained(name, dtype="float32"), preprocessor_class.from_pretrained(name)


def _measure(what: str, make_games: Callable[..., Iterable[ip.Game]]) -> tuple[str, ...]:
    """The figures are means over the games."""
    seconds, results = timed(lambda: ip.explain_many(make_games(), parallel=False))
    figures = []
    for game, result in zip(make_games(precision="float32"), results, strict=True):
        masks = np.random.default_rng(99).random((_N_FRESH_MASKS, len(game.players))) < 0.5
        fresh = r2_score(game(masks), result.predict(masks))
        figures.append([len(game.players), result.masks, result.fidelity, fresh])
    n_players, n_masks, stated, fresh = np.mean(figures, axis=0)
    return what, f"{n_players:.0f}", f"{n_masks:,.0f}", f"{seconds / len(results):.1f}", f"{stated:.2f}", f"{fresh:.2f}"


def _texts(data: Path):
    sentences = reviews(data)[600:]
    n_words = count_words(sentences)
    model, tokenizer = _load(DISTILBERT, transformers.AutoModelForSequenceClassification)
    games = partial(ip.text_many, model, tokenizer=tokenizer)
    chosen = list(sentences[n_words.between(10, 25)][:_N_SENTENCES])
    yield _measure(f"{_N_SENTENCES} sentences, DistilBERT", partial(games, chosen))
    review = " ".join(sentences[n_words.cumsum().shift(fill_value=0) < 195])
    yield _measure("A 200-word review, DistilBERT", partial(games, [review]))


def _prompt(data: Path):
    passages = " ".join(sentence for _, sentences in questions(data)[7]["context"] for sentence in sentences)
    prompt = " ".join(passages.split()[:60])
    model, tokenizer = _load(SMOLLM, transformers.AutoModelForCausalLM)
    game = partial(ip.completion, model, prompt, tokenizer=tokenizer)
    return _measure("A 60-word prompt, SmolLM2", lambda **options: [game(**options)])


def _photo(data: Path):
    path = photo(data, "chelsea.png")
    model, processor = _load(RESNET, transformers.AutoModelForImageClassification, transformers.AutoImageProcessor)
    game = partial(ip.image, model, path, processor=processor)
    return _measure("A photo of a cat, ResNet-50", lambda **options: [game(**options)])


def run(data: Path):
    yield from _texts(data)
    yield _prompt(data)
    yield _photo(data)
