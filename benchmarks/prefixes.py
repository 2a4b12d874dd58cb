"""What a mask of a prompt costs, with and without context before its players.

`python -m benchmarks.prefixes` prints processor milliseconds for each mask, checks included. With `sweep`, it also
tries other sizes of a pass and widths of a row than those in `adapters/text/tree_runner.py`.
"""

import sys
import time
from unittest.mock import patch

import numpy as np
import transformers

import interplay as ip
from interplay.adapters.text import tree_runner

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PROMPT = (
    "The harbour town of Whitby lies on the north-east coast of England, where the River Esk meets the sea. Its ruined "
    "abbey, founded in 657, stands above a flight of 199 steps, and inspired Bram Stoker while he stayed there in "
    "1890. Visitors still climb the hill each autumn, dressed in black, to remember the famous vampire who was called"
)
_CONTEXT = "".join(f"Note {i}: the ferry to the island leaves at dawn, unless the wind is strong. " for i in range(50))
_N_PLAYERS = 60
_N_MASKS = 64
_SWEEP = {"_CPU_TOKENS": (384, 1536), "_MIN_WIDTH": (32, 96), "_WIDTH_PER_ROOT": (2, 8)}


def _milliseconds(model, tokenizer, context: str, precision: str) -> float:
    """Of a second batch. The first has the checks that every game starts with."""
    n_words = len(ip.text(lambda texts: [0.0] * len(texts), context + _PROMPT).players)
    players = range(n_words - _N_PLAYERS, n_words)
    game = ip.completion(model, context + _PROMPT, tokenizer=tokenizer, players=players, precision=precision)
    game, _ = game.quickened(1000)
    rng = np.random.default_rng(0)
    first, second = rng.random((2, _N_MASKS, _N_PLAYERS)) < rng.random((2, _N_MASKS, 1))
    game(first)
    started = time.process_time()
    game(second)
    return 1000 * (time.process_time() - started) / _N_MASKS


if __name__ == "__main__":
    model = transformers.AutoModelForCausalLM.from_pretrained(_MODEL, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(_MODEL)
    for context in "", _CONTEXT:
        label = f"{len(tokenizer.tokenize(context))} tokens of context"
        for precision in "float32", "auto":
            print(f"{label}, {precision}: {_milliseconds(model, tokenizer, context, precision):.0f}", flush=True)
        for name, values in _SWEEP.items() if "sweep" in sys.argv else ():
            for value in values:
                with patch.object(tree_runner, name, value):
                    print(f"{label}, {name} = {value}: {_milliseconds(model, tokenizer, context, 'auto'):.0f}")
