"""Networks on a processor: the size of a pass, and when bfloat16 pays. The results hold for this machine alone.

The time of a pass depends on the layers' shapes and not on their number, so the transformers are cut to one or two.
"""

import copy
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants.harness import Case, Figures, Objective, sweeps, timed
from benchmarks.data import DISTILBERT, RESNET, SMOLLM, photo, reviews

_T5 = "google-t5/t5-small"


@cache
def _loaded(name: str, task: str, **shape: int) -> tuple[object, object]:
    import transformers

    transformers.logging.set_verbosity_error()  # It would list the weights of the layers that are cut.
    model = getattr(transformers, f"AutoModelFor{task}").from_pretrained(name, dtype="float32", **shape)
    reader = transformers.AutoImageProcessor if name == RESNET else transformers.AutoTokenizer
    return model, reader.from_pretrained(name)


def _text(data: Path, seed: int, n_words: int) -> str:
    return " ".join(" ".join(reviews(data)[50 * seed :]).split()[:n_words])


def _scoring(make: Callable[[], ip.Game], n_masks: int) -> Figures:
    """The time of some masks in the precision that an explanation would take, checks of shortcuts included."""
    game, _ = make().quickened(1000)
    rng = np.random.default_rng(0)
    masks = rng.random((n_masks, len(game.players))) < rng.uniform(0.2, 0.8, (n_masks, 1))
    return {"seconds": timed(lambda: game(masks))[1]}


def _classifier_cases(data: Path, seed: int) -> Iterator[Case]:
    model, tokenizer = _loaded(DISTILBERT, "SequenceClassification", n_layers=2)
    for n_words, n_masks, masking in (15, 256, None), (30, 256, "deletion"), (120, 48, None):
        make = partial(ip.text, model, _text(data, seed, n_words), tokenizer=tokenizer, masking=masking)
        yield partial(_scoring, make, n_masks)


def _prompt_cases(data: Path, seed: int) -> Iterator[Case]:
    model, tokenizer = _loaded(SMOLLM, "CausalLM", num_hidden_layers=2)
    for n_words, n_masks in (20, 192), (60, 64), (400, 16):
        yield partial(_scoring, partial(ip.completion, model, _text(data, seed, n_words), tokenizer=tokenizer), n_masks)


def _translation_cases(data: Path, seed: int) -> Iterator[Case]:
    model, tokenizer = _loaded(_T5, "Seq2SeqLM", num_layers=2, num_decoder_layers=1)
    for n_words, n_masks in (20, 192), (60, 96), (150, 48):
        make = partial(ip.completion, model, _text(data, seed, n_words), tokenizer=tokenizer, target="Ein Film")
        yield partial(_scoring, make, n_masks)


def _picture_cases(data: Path, seed: int) -> Iterator[Case]:
    model, processor = _loaded(RESNET, "ImageClassification")
    for name in "chelsea.png", "coffee.png":
        yield partial(_scoring, partial(ip.image, model, photo(data, name), processor=processor), 20)


def _perceptron(width: int, seed: int) -> object:
    import torch

    torch.manual_seed(seed)
    layers = [torch.nn.Linear(32, width), torch.nn.ReLU(), torch.nn.Linear(width, width), torch.nn.ReLU()]
    return torch.nn.Sequential(*layers, torch.nn.Linear(width, 2)).eval()


def _table_cases(data: Path, seed: int) -> Iterator[Case]:
    rows = np.random.default_rng(seed).normal(size=(500, 32))
    for width, n_masks in (32, 1500), (100, 700), (300, 350):
        yield partial(_scoring, partial(ip.tabular, _perceptron(width, seed), rows[0], rows, returns="logits"), n_masks)


def _unit_cases(data: Path, seed: int) -> Iterator[Case]:
    inputs = np.random.default_rng(seed).normal(size=(64, 32)).astype(np.float32)
    for width, n_masks in (32, 2000), (100, 1000), (300, 400):
        yield partial(_scoring, partial(ip.units, _perceptron(width, seed), inputs, returns="logits"), n_masks)


def _series_cases(data: Path, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for shape, n_masks in ((48, 4), 600), ((256, 8), 200), ((2048, 8), 40):
        windows = rng.normal(size=(40, *shape))
        yield partial(_scoring, partial(ip.series, lambda x: np.tanh(x).sum((1, 2)), windows[0], windows), n_masks)


def _explaining(model: object, rows: np.ndarray, budget: int) -> Figures:
    # A model is converted only once, so each run gets a copy of its own.
    game = ip.tabular(copy.deepcopy(model), rows[0], rows, imputer="mean", returns="logits")
    result, seconds = timed(lambda: ip.explain(game, ip.Concise(budget=budget), reruns=0))
    return {"in bfloat16": float(result.facts.precision == "bfloat16"), "seconds": seconds}


def _precision_cases(data: Path, seed: int) -> Iterator[Case]:
    """Networks and budgets on both sides of where bfloat16 begins."""
    rows = np.random.default_rng(seed).normal(size=(100, 32))
    for width, budget in (1200, 2000), (1800, 2000), (2500, 300), (2500, 600):
        yield partial(_explaining, _perceptron(width, seed), rows, budget)


# A loss of 0.15 is a tenth of the time.
_time_of = partial(Objective, doublings={"seconds": 1}, margin=0.15)
CLASSIFIERS = _time_of(_classifier_cases)
PROMPTS = _time_of(_prompt_cases)
TRANSLATIONS = _time_of(_translation_cases)
UNITS = _time_of(_unit_cases)

_TEXT = "adapters.text"
SWEEPS = [
    *sweeps(CLASSIFIERS, f"{_TEXT}.token_model", "_CPU_TRANSFORMER_TOKENS _PASSES_PER_MIXED_BATCH"),
    *sweeps(PROMPTS, f"{_TEXT}.tree_runner", "_CPU_TOKENS _WIDTH_PER_ROOT _MIN_WIDTH _MAX_KEYS_PER_TOKEN"),
    *sweeps(PROMPTS, f"{_TEXT}.continuation_scores", _PASSES_PER_SHARING_BATCH=(4, 16)),
    *sweeps(TRANSLATIONS, f"{_TEXT}.encoder_decoder", "_CPU_TOKENS _MAX_PADDED_SHARE"),
    *sweeps(_time_of(_picture_cases), "adapters.image.game", "_CPU_BATCH_PIXELS"),
    *sweeps(_time_of(_table_cases), "adapters.tabular.row_model", "_NETWORK_BATCH_ROWS"),
    *sweeps(UNITS, "adapters.units.setup", "_CPU_PASS_VALUES"),
    *sweeps(UNITS, "adapters.units.adapter", "_PASSES_PER_BATCH"),
    *sweeps(_time_of(_series_cases), "adapters.series.game", "_BATCH_VALUES _MAX_BATCH_WINDOWS"),
    *sweeps(_time_of(_precision_cases), "backends.bfloat16", "_MIN_WEIGHTS _USES_PER_CONVERSION"),
]
