"""When the error of bfloat16 is accepted, and which layers stay in float32. It needs a processor with bfloat16."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import interplay as ip
from benchmarks.constants.fits import MARGIN
from benchmarks.constants.harness import Case, Figures, Objective, sweeps, timed
from benchmarks.constants.networks import loaded, perceptron, words
from benchmarks.data import DISTILBERT, SMOLLM


def _measure(adapter: Callable[..., ip.Game], model: object, masks: np.ndarray, truth: np.ndarray) -> Figures:
    """The time includes the conversion and its trial. A model is converted only once, so each run gets a copy."""
    game = adapter(copy.deepcopy(model))
    scores, seconds = timed(lambda: game.quickened(len(masks))[0](masks))
    return {"misfit": np.mean((scores - truth) ** 2) / truth.var(), "seconds": seconds}


def _case(adapter: Callable[..., ip.Game], model: object, n_masks: int) -> Case:
    exact = adapter(model, precision="float32")
    masks = np.random.default_rng(0).random((n_masks, len(exact.players))) < 0.5
    return partial(_measure, adapter, model, masks, exact(masks))


def _table_cases(data: Path, seed: int) -> Iterator[Case]:
    """The less the rows differ, the larger is the error beside the scores' spread."""
    rng = np.random.default_rng(seed)
    for spread, n_inputs, n_outputs in (1, 12, 150), (0.3, 24, 300), (0.1, 12, 2), (0.03, 24, 2), (0.003, 24, 2):
        rows = rng.normal(size=n_inputs) + spread * rng.normal(size=(100, n_inputs))
        adapter = partial(ip.tabular, row=rows[0], background=rows, imputer="mean", returns="logits")
        yield _case(adapter, perceptron(1800, seed, n_inputs, n_outputs), 1500)


def _text_cases(data: Path, seed: int) -> Iterator[Case]:
    model, tokenizer = loaded(DISTILBERT, "SequenceClassification", n_layers=2)
    for n_masks in 16, 24, 36:
        yield _case(partial(ip.text, text=words(data, seed, 80), tokenizer=tokenizer), model, n_masks)


def _answer_cases(data: Path, seed: int) -> Iterator[Case]:
    """The model is whole, since one that is cut hardly reads its context."""
    model, tokenizer = loaded(SMOLLM, "CausalLM")
    for place, name in enumerate(["Ada Byron", "Tom Weller"]):
        passages = [words(data, 5 * seed + number, 6) for number in range(5)]
        passages.insert(3 * place, f"{name} made the film.")
        chat = [*(ip.Part(f"passage {number}", text) for number, text in enumerate(passages)), "Who made the film?"]
        yield _case(partial(ip.answer, chat=chat, text=f"{name} made it.", tokenizer=tokenizer), model, 32)


# Half the time is worth 0.02 of R², as half of a network's masks are.
_TRADE = partial(Objective, prices={"misfit": 1}, doublings={"seconds": 0.02}, margin=MARGIN)
TABLES = _TRADE(_table_cases)

_SHARES = [((3, 0.04 * factor), (6, 0.08 * factor), (12, 0.125 * factor)) for factor in (0.5, 2)]
SWEEPS = [
    *sweeps(TABLES, "core.precision", "_HOPELESS", _ACCEPTED_SHARES=_SHARES),
    *sweeps(TABLES, "backends.bfloat16_conversion", "_MAX_STEM_SHARE _MAX_HEAD_SHARE"),
    *sweeps(_TRADE(_text_cases), "backends.bfloat16", "_TRIAL_ROWS"),
    *sweeps(_TRADE(_answer_cases), "adapters.answer.game", _MAX_TOKEN_ERROR=(0.01, 0.3)),
]
