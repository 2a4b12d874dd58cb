"""The processor time of one row of model input in each precision: `OMP_NUM_THREADS=1 python -m benchmarks.passes`."""

import time

import numpy as np
import skimage.data

import interplay as ip
from benchmarks.network_cases import DISTILBERT

SENTENCE = "The plot was thin, but the acting was not bad at all."
# Each game, and how many masks are timed.
CASES = {
    "DistilBERT, 16 tokens": (lambda: ip.text(DISTILBERT, SENTENCE), 256),
    "DistilBERT, 254 tokens": (lambda: ip.text(DISTILBERT, " ".join([SENTENCE] * 18)), 24),
    "ResNet-50": (lambda: ip.image("microsoft/resnet-50", skimage.data.coffee()), 30),
    "ViT-base": (lambda: ip.image("google/vit-base-patch16-224", skimage.data.coffee()), 20),
}


def timed(game: ip.Game, masks: np.ndarray) -> tuple[np.ndarray, float]:
    """The scores, and the milliseconds for each row."""
    n_before = game.n_model_rows
    started = time.process_time()
    scores = game(masks)
    return scores, 1000 * (time.process_time() - started) / (game.n_model_rows - n_before)


if __name__ == "__main__":
    for name, (make, n_masks) in CASES.items():
        game = make()
        quick, _ = game.quickened(1000)
        if quick is game:
            print(f"| {name} | stays in float32 |")
            continue
        masks = np.random.default_rng(1).random((n_masks, len(game.players))) < 0.5
        own, own_ms = timed(game, masks)
        found, quick_ms = timed(quick, masks)
        error = np.sqrt(np.mean((found - own) ** 2)) / own.std()
        print(f"| {name} | {own_ms:.3g} ms | {quick_ms:.3g} ms | {100 * error:.1f} % |")
