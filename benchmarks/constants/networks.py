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

_FILLER = "distilbert/distilbert-base-uncased"
_T5 = "google-t5/t5-small"


@cache
def loaded(name: str, task: str, **shape: int) -> tuple[object, object]:
    import transformers

    transformers.logging.set_verbosity_error()  # It would list the weights of the layers that are cut.
    model = getattr(transformers, f"AutoModelFor{task}").from_pretrained(name, dtype="float32", **shape)
    reader = transformers.AutoImageProcessor if name == RESNET else transformers.AutoTokenizer
    return model, reader.from_pretrained(name)


def words(data: Path, seed: int, n_words: int) -> str:
    return " ".join(" ".join(reviews(data)[50 * seed :]).split()[:n_words])


def _scoring(make: Callable[[], ip.Game], n_masks: int) -> Figures:
    """The time of some masks in the precision that an explanation would take, checks of shortcuts included."""
    game, _ = make().quickened(1000)
    rng = np.random.default_rng(0)
    masks = rng.random((n_masks, len(game.players))) < rng.uniform(0.2, 0.8, (n_masks, 1))
    return {"seconds": timed(lambda: game(masks))[1]}


def _classifier_cases(data: Path, seed: int) -> Iterator[Case]:
    model, tokenizer = loaded(DISTILBERT, "SequenceClassification", n_layers=2)
    for n_words, n_masks, masking in (15, 256, None), (30, 256, "deletion"), (120, 48, None):
        make = partial(ip.text, model, words(data, seed, n_words), tokenizer=tokenizer, masking=masking)
        yield partial(_scoring, make, n_masks)


def _prompt_cases(data: Path, seed: int, shares: bool = True) -> Iterator[Case]:
    model, tokenizer = loaded(SMOLLM, "CausalLM", num_hidden_layers=2)
    for n_words, n_masks in (20, 192), (60, 64), (400, 16):
        make = partial(ip.completion, model, words(data, seed, n_words), tokenizer=tokenizer, share_prefixes=shares)
        yield partial(_scoring, make, n_masks)


def _few_prompt_cases(data: Path, seed: int) -> Iterator[Case]:
    model, tokenizer = loaded(SMOLLM, "CausalLM", num_hidden_layers=2)
    for n_masks in 2, 3, 4:
        yield partial(_scoring, partial(ip.completion, model, words(data, seed, 60), tokenizer=tokenizer), n_masks)


def _translation_cases(data: Path, seed: int) -> Iterator[Case]:
    model, tokenizer = loaded(_T5, "Seq2SeqLM", num_layers=2, num_decoder_layers=1)
    for n_words, n_masks in (20, 192), (60, 96), (150, 48):
        make = partial(ip.completion, model, words(data, seed, n_words), tokenizer=tokenizer, target="Ein Film")
        yield partial(_scoring, make, n_masks)


def _picture_cases(data: Path, seed: int) -> Iterator[Case]:
    model, processor = loaded(RESNET, "ImageClassification")
    for name in "chelsea.png", "coffee.png":
        yield partial(_scoring, partial(ip.image, model, photo(data, name), processor=processor), 20)


def perceptron(width: int, seed: int, n_inputs: int = 32, n_outputs: int = 2) -> object:
    import torch

    torch.manual_seed(seed)
    layers = [torch.nn.Linear(n_inputs, width), torch.nn.ReLU(), torch.nn.Linear(width, width), torch.nn.ReLU()]
    return torch.nn.Sequential(*layers, torch.nn.Linear(width, n_outputs)).eval()


def _table_cases(data: Path, seed: int) -> Iterator[Case]:
    rows = np.random.default_rng(seed).normal(size=(500, 32))
    for width, n_masks in (32, 1500), (100, 700), (300, 350):
        yield partial(_scoring, partial(ip.tabular, perceptron(width, seed), rows[0], rows, returns="logits"), n_masks)


def _unit_cases(data: Path, seed: int) -> Iterator[Case]:
    inputs = np.random.default_rng(seed).normal(size=(64, 32)).astype(np.float32)
    for width, n_masks in (32, 2000), (100, 1000), (300, 400):
        yield partial(_scoring, partial(ip.units, perceptron(width, seed), inputs, returns="logits"), n_masks)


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
        yield partial(_explaining, perceptron(width, seed), rows, budget)


def _filling_cases(data: Path, seed: int) -> Iterator[Case]:
    filler = ip.MaskedLanguageModel(*loaded(_FILLER, "MaskedLM", n_layers=1), draws=2)
    for n_words, n_masks in (10, 48), (30, 24):
        make = partial(ip.text, lambda texts: list(map(len, texts)), words(data, seed, n_words), imputer=filler)
        yield partial(_scoring, partial(make, returns="values"), n_masks)


def _small_convnet(seed: int) -> object:
    import torch
    from torch import nn

    torch.manual_seed(seed)
    layers = [nn.Conv2d(3, 32, 3, 2), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64, 2)).eval()


def _slopes(make: Callable[[], ip.Game]) -> Figures:
    game = make()
    presences = np.random.default_rng(0).random((16, len(game.players)))
    return {"seconds": timed(lambda: game.slopes(presences))[1]}


def _slope_cases(data: Path, seed: int) -> Iterator[Case]:
    model, tokenizer = loaded(DISTILBERT, "SequenceClassification", n_layers=2)
    for n_words in 30, 80:
        yield partial(_slopes, partial(ip.text, model, words(data, seed, n_words), tokenizer=tokenizer))
    for side in 128, 224:
        picture = np.random.default_rng(seed).random((3, side, side), np.float32)
        yield partial(_slopes, partial(ip.image, _small_convnet(seed), picture, segments=(4, 4), returns="logits"))


def _data_set(make: Callable[[], object]) -> Figures:
    return {"seconds": timed(lambda: ip.explain_many(make(), ip.Shapley(), parallel=False))[1]}


def _data_set_cases(data: Path, seed: int) -> Iterator[Case]:
    """Inputs with so few masks that they fill a pass only together."""
    model, tokenizer = loaded(DISTILBERT, "SequenceClassification", n_layers=2)
    for n_words in 2, 3:
        texts = [" ".join(review.split()[:n_words]) for review in reviews(data)[64 * seed :][:64]]
        yield partial(_data_set, partial(ip.text_many, model, texts, tokenizer=tokenizer))
    for side in 32, 64:
        pictures = list(np.random.default_rng(seed).random((32, 3, side, side), np.float32))
        make = partial(ip.image_many, _small_convnet(seed), pictures, segments=(1, 2), returns="logits")
        yield partial(_data_set, make)


# A loss of 0.15 is a tenth of the time.
_time_of = partial(Objective, doublings={"seconds": 1}, margin=0.15)
CLASSIFIERS = _time_of(_classifier_cases)
PROMPTS = _time_of(_prompt_cases)
TRANSLATIONS = _time_of(_translation_cases)
UNITS = _time_of(_unit_cases)
WHOLE_PROMPTS = _time_of(partial(_prompt_cases, shares=False))
SLOPES = _time_of(_slope_cases)
DATA_SETS = _time_of(_data_set_cases)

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
    *sweeps(WHOLE_PROMPTS, f"{_TEXT}.continuation_scores", "_CPU_TOKENS _PASSES_PER_BATCH"),
    *sweeps(_time_of(_few_prompt_cases), f"{_TEXT}.continuation_scores", "_FEW_PROMPTS"),
    *sweeps(_time_of(_filling_cases), f"{_TEXT}.maskers", "_TOKENS_PER_PASS"),
    *sweeps(SLOPES, f"{_TEXT}.slopes", "_TOKENS_PER_PASS"),
    *sweeps(SLOPES, "adapters.image.slopes", "_PIXELS_PER_PASS"),
    *sweeps(DATA_SETS, f"{_TEXT}.merging", "CPU_FILLING_TOKENS"),
    *sweeps(DATA_SETS, "adapters.image.merging", "_CPU_FILLING_PIXELS"),
    *sweeps(DATA_SETS, "batch.inputs", "_RUNNING_TEXTS _RUNNING_PICTURES"),
]
