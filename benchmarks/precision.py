"""The processor time of one row of model input, in float32 and in the precision that "auto" chooses."""

from pathlib import Path

import numpy as np
import skimage.data

import interplay as ip
from benchmarks.data import DISTILBERT, RESNET, VIT
from benchmarks.measuring import timed

HEADINGS = ("One row of", "float32", "bfloat16", "Error ÷ the scores' standard deviation")
SENTENCE = "The plot was thin, but the acting was not bad at all."
# Each game, and how many masks are timed.
CASES = {
    "DistilBERT, 16 tokens": (lambda: ip.text(DISTILBERT, SENTENCE), 256),
    "DistilBERT, 254 tokens": (lambda: ip.text(DISTILBERT, " ".join([SENTENCE] * 18)), 24),
    "ResNet-50": (lambda: ip.image(RESNET, skimage.data.coffee()), 30),
    "ViT-base": (lambda: ip.image(VIT, skimage.data.coffee()), 20),
}


def _scored(game: ip.Game, masks: np.ndarray) -> tuple[np.ndarray, str]:
    """The scores, and the time for each row."""
    n_before = game.n_model_rows
    seconds, scores = timed(lambda: game(masks))
    return scores, f"{1000 * seconds / (game.n_model_rows - n_before):.3g} ms"


def run(data: Path):
    for name, (make, n_masks) in CASES.items():
        game = make()
        quick, _ = game.quickened(1000)
        masks = np.random.default_rng(1).random((n_masks, len(game.players))) < 0.5
        exact, exact_time = _scored(game, masks)
        if quick is game:
            yield name, exact_time, "not chosen", "–"
            continue
        found, quick_time = _scored(quick, masks)
        error = np.sqrt(np.mean((found - exact) ** 2)) / exact.std()
        yield name, exact_time, quick_time, f"{error:.1%}"
