"""What a mask of a prompt costs: against a batched loop and Captum, and after a long context. Processor time."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from captum.attr import FeatureAblation, LLMAttribution, TextTokenInput

import interplay as ip
from benchmarks.data import SMOLLM
from benchmarks.measuring import Row, faster, processor_seconds
from interplay.core.subsets import all_masks

_SHORT_PROMPT = "She had lived abroad for many years. When the old woman saw the tower over the river she"
_PROMPT = (
    "The harbour town of Whitby lies on the north-east coast of England, where the River Esk meets the sea. Its ruined "
    "abbey, founded in 657, stands above a flight of 199 steps, and inspired Bram Stoker while he stayed there in "
    "1890. Visitors still climb the hill each autumn, dressed in black, to remember the famous vampire who was called"
)
_CONTEXT = "".join(f"Note {i}: the ferry to the island leaves at dawn, unless the wind is strong. " for i in range(50))
_N_PLAYERS = 60
_N_MASKS = 64


def _load(name: str):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    return model, transformers.AutoTokenizer.from_pretrained(name)


def _against_loops():
    """All sides compute in float32."""
    model, tokenizer = _load("distilbert/distilgpt2")
    ids = torch.tensor(tokenizer(_SHORT_PROMPT)["input_ids"])
    masks = all_masks(10)
    kept = torch.tensor(np.pad(masks, ((0, 0), (len(ids) - 10, 0)), constant_values=True))

    def score_masks():
        options = {"players": range(8, 18), "target": " smiled", "precision": "float32"}
        game = ip.completion(model, _SHORT_PROMPT, tokenizer=tokenizer, **options)
        assert game.players == tuple(tokenizer.decode(token).strip() for token in ids[-10:])
        game(masks)

    @torch.no_grad()
    def loop():
        for length in kept.sum(1).unique():
            same = kept[kept.sum(1) == length]
            for batch in ids.expand_as(same)[same].reshape(len(same), -1).split(128):
                model(input_ids=batch, logits_to_keep=1, use_cache=False).logits[:, -1].log_softmax(1)

    ours = processor_seconds(score_masks, 2)
    what = "All masks of a prompt's last 10 words of 18, DistilGPT-2, against a batched loop"
    yield faster(what, ours, processor_seconds(loop, 1))
    captum = LLMAttribution(FeatureAblation(model), tokenizer)
    theirs = processor_seconds(lambda: captum.attribute(TextTokenInput(_SHORT_PROMPT, tokenizer), target=" smiled"), 2)
    yield faster("The same for one mask, against Captum's LLMAttribution", ours / len(masks), theirs / (len(ids) + 1))


def _milliseconds(model, tokenizer, context: str, precision: str) -> float:
    """Of a second batch. The first has the checks that every game starts with."""
    n_words = len(ip.text(lambda texts: [0.0] * len(texts), context + _PROMPT).players)
    players = range(n_words - _N_PLAYERS, n_words)
    game = ip.completion(model, context + _PROMPT, tokenizer=tokenizer, players=players, precision=precision)
    game, _ = game.quickened(1000)
    rng = np.random.default_rng(0)
    first, second = rng.random((2, _N_MASKS, _N_PLAYERS)) < rng.random((2, _N_MASKS, 1))
    game(first)
    return 1000 * processor_seconds(partial(game, second), 1) / _N_MASKS


def run(data: Path):
    yield from _against_loops()
    model, tokenizer = _load(SMOLLM)
    for context in "", _CONTEXT:
        what = f"A mask of {_N_PLAYERS} words after {len(tokenizer.tokenize(context))} tokens of context, SmolLM2"
        for precision in "float32", "auto":
            yield Row(f"{what}, {precision}", f"{_milliseconds(model, tokenizer, context, precision):.0f} ms")
