"""Games from a classifier and the regions of a picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_float,
    check_int,
)
from interplay.adapters.image import pictures
from interplay.adapters.image.maskers import Painter, painter
from interplay.adapters.image.models import Viewer, viewer
from interplay.backends import huggingface
from interplay.backends.torch import require_repeatable, rounding
from interplay.core.batching import Batcher
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.core.imputed_game import Batch, ImputedGame
from interplay.core.readout import Readout, Returns, choose_readout
from interplay.core.subsets import Floats, Integers

_PIXELS_A_BATCH = 1 << 19


def image(
    model: Any,
    picture: Any,
    *,
    segments: Any = 24,
    imputer: Any = None,
    target: Any = None,
    output: str | None = None,
    noise: float = 0.05,
    processor: Any = None,
    normalise: tuple[Any, Any] | None = None,
    score: Callable[[Any], Any] | None = None,
    returns: Returns | None = None,
    classes: Sequence[Any] | None = None,
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """The game of a picture's regions. The picture is a file, a PIL image, an array or a tensor.

    `model` is a Hugging Face name, folder or pipeline, or such a model with `processor=`; a PyTorch module, which
    gets (m, channels, height, width) after `normalise=(mean, std)`; or a function, which gets float32 pictures
    (m, height, width, 3) from 0 to 1. `segments` is a count of SLIC superpixels, a grid's (rows, columns), or a
    label for each pixel, negative for context. `imputer` is "mean" (the default), "blur", "histogram",
    "inpainting", a list of other pictures, or an object with `sample`. `noise` is a share of the pixels' spread.
    """
    whole = pictures.as_pixels(picture)
    own_labels = pictures.check_labels(segments, whole.shape)
    eye = viewer(model, processor, normalise, score)
    pixels = eye.view(whole)
    labels = pictures.segment(pixels, segments if own_labels is None else eye.view_labels(own_labels))
    if huggingface.is_transformer(eye.model) and score is None:
        returns, classes = (
            returns or huggingface.returns(eye.model.config),
            huggingface.labels(eye.model.config) if classes is None else classes,
        )
    on_cpu = getattr(getattr(eye.place(labels), "device", "cpu"), "type", "cpu") == "cpu"
    size = min(max(_PIXELS_A_BATCH * (1 if on_cpu else 8) // labels.size, 1), 1024)
    scene = _Scene(
        eye,
        labels,
        pixels.shape,
        check_float("noise", noise, 0) * float(pixels.std()),
        Batcher(size if batch_size is None else batch_size),
    )
    source = painter("mean" if imputer is None else imputer, pixels, labels, scene.prepare)
    own, again = (eye.outputs(eye.inputs(pixels[None].copy())) for _ in range(2))
    require_repeatable(eye.model, own, again)
    facts = Facts(
        noise=f"{noise:g} of the pixels' spread" if scene.sigma else None,
        salience=0.05,
        values=pictures.whereabouts(labels),
        picture=pictures.as_png(pixels),
        segments=pictures.as_png(labels),
        rounding=rounding(eye.model, own),
    )
    readout = choose_readout(own, target, output, "values" if score else returns, classes)
    game = ImageGame(
        scene,
        pixels,
        facts,
        readout,
        source,
        source.draw_for_game(np.random.default_rng(check_int("seed", seed, 0))),
    )
    game.own = own[0]
    return game


@dataclass(frozen=True)
class _Scene:
    eye: Viewer
    labels: Integers
    shape: tuple[int, ...]
    sigma: float
    batcher: Batcher

    def prepare(self, picture: Any) -> np.ndarray:
        return pictures.resized(self.eye.view(pictures.as_pixels(picture)), self.shape)


class ImageGame(ImputedGame):
    def __init__(
        self, scene: _Scene, pixels: np.ndarray, facts: Facts, readout: Readout, source: Painter, seeds: Floats
    ) -> None:
        self._scene, self._pixels, self._painter = scene, pixels, source
        players = [f"region {place}" for place in range(scene.labels.max() + 1)]
        super().__init__(players, facts, readout, source, seeds, scene.batcher)

    def _noisy(self, seed: int, redraw: bool = False) -> "ImageGame":
        rng = np.random.default_rng(seed)
        pixels = self._pixels + self._scene.sigma * rng.standard_normal(self._pixels.shape, np.float32)
        pixels = pixels.clip(min(self._pixels.min(), 0), max(self._pixels.max(), 1))
        seeds = self.source.draw_for_game(rng) if redraw else self.seeds
        return ImageGame(self._scene, pixels, self.facts, self.readout, self._painter, seeds)

    @cached_property
    def _placed(self) -> tuple[Any, Any]:
        return self._scene.eye.inputs(self._pixels[None]), self._scene.eye.place(self._scene.labels)

    def outputs(self, batch: Batch) -> Floats:
        eye, (picture, labels) = self._scene.eye, self._placed
        fills = batch.drawn(
            lambda seeds: eye.inputs(batch.source.paint(batch.hidden, seeds)),
            lambda chosen: eye.over_pixels(chosen, labels, False),
            eye.where,
        )
        return eye.outputs(eye.where(eye.over_pixels(batch.kept, labels, True), picture, fills))

    def other_outputs(self, inputs: Any) -> Floats:
        eye = self._scene.eye
        return self.batcher.run(
            len(inputs),
            lambda rows: eye.outputs(eye.inputs(np.stack([self._scene.prepare(one) for one in inputs[rows]]))),
        )
