"""Games from a classifier and the regions of a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.types import Label, Model, ModelInput, Preprocessor, ScoreFunction, Target
from interplay._utils.validation import check_float
from interplay.adapters.image import pictures
from interplay.adapters.image.maskers import ImputerOption, make_masker
from interplay.adapters.image.models import ImageModel, Normalisation, wrap_model
from interplay.backends.huggingface import describe_outputs
from interplay.backends.torch import is_module, rounding
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.batching import FIRST_PAID_BATCH, Batcher
from interplay.core.evaluator import Evaluator
from interplay.core.facts import NETWORK_SALIENCE, Facts
from interplay.core.game import Game
from interplay.core.imputed_game import ImputedGame, draw_samples
from interplay.core.outputs import require_repeatable
from interplay.core.readout import Returns
from interplay.core.readout_choice import choose_readout
from interplay.core.subsets import Floats, Integers

# A batch has about this many pixels, and at most this many pictures.
_CPU_BATCH_PIXELS = 1 << 19
_GPU_BATCH_PIXELS = 1 << 22
_MAX_BATCH_PICTURES = 1024


def image(
    model: Model,
    picture: ModelInput,
    *,
    segments: int | tuple[int, int] | ArrayLike = 24,
    imputer: ImputerOption | None = None,
    target: Target = None,
    output: str | None = None,
    noise: float = 0.05,
    processor: Preprocessor = None,
    normalise: Normalisation | None = None,
    score: ScoreFunction | None = None,
    returns: Returns | None = None,
    classes: Sequence[Label] | None = None,
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """Make the game of a picture's regions.

    Args:
        model: A Hugging Face name, folder or pipeline, or such a model with `processor`; a PyTorch module, which gets
            (m, channels, height, width); or a function, which gets float32 pictures (m, height, width, 3) from 0 to 1.
        picture: A file, a PIL image, an array or a tensor.
        segments: A count of SLIC superpixels, a grid's (rows, columns), or a label for each pixel, negative for
            context.
        imputer: "mean" (the default), "blur", "histogram", "inpainting", a list of other pictures, a `Masker`, or an
            object with `sample(picture, removed, draws, rng)`.
        target: A class or an output, or a pair to contrast; by default the predicted class.
        output: The scale: "log-odds", "probability", "margin" or "prediction".
        noise: How far the picture is perturbed, as a share of its pixels' standard deviation.
        processor: The image processor of a Hugging Face model, or its name.
        normalise: The (mean, std) that a PyTorch module's input is normalised with.
        score: Turns the model's outputs into the number to explain.
        returns: What the model returns: "logits", "probabilities", "votes", "labels", "margins" or "values".
        classes: The names of the model's outputs.
        seed: Picks the imputer's draws.
        batch_size: The most pictures that the model gets at once.

    Returns:
        A game with one player for each region.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> def both_corners_bright(pictures):
        ...     return (pictures[:, 0, 0, 0] > 0.9) & (pictures[:, -1, -1, 0] > 0.9)
        >>> game = ip.image(both_corners_bright, np.eye(8), segments=(2, 2), noise=0)
        >>> ip.explain(game).terms.players[0]
        ('region 0', 'region 3')
    """
    full_size = pictures.as_pixels(picture)
    users_labels = pictures.check_labels(segments, full_size.shape)
    image_model = wrap_model(model, processor, normalise, score)
    pixels = image_model.resize(full_size)
    labels = pictures.segment(pixels, segments if users_labels is None else image_model.resize_labels(users_labels))
    noise = check_float("noise", noise, minimum=0)
    batcher = _batcher(image_model, labels.size, batch_size)
    masker = make_masker(
        "mean" if imputer is None else imputer, pixels, labels, partial(_prepare, image_model, pixels.shape)
    )
    adapter = _PictureAdapter(image_model, batcher, labels, noise, noise * float(pixels.std()), pixels, pixels)

    original_output, again = (image_model.outputs(image_model.to_inputs(pixels[None].copy())) for _ in range(2))
    precision = rounding(image_model.model, original_output)
    require_repeatable(original_output, again, precision)
    if score is None:
        returns, classes = describe_outputs(image_model.model, returns, classes)
    readout = choose_readout(original_output, target, output, "values" if score else returns, classes)
    facts = Facts(
        noise=f"{noise:g} of the pixels' spread" if adapter.noise_std else None,
        salience=NETWORK_SALIENCE,
        values=pictures.region_positions(labels),
        picture=pictures.as_png(pixels),
        segments=pictures.as_png(labels),
        rounding=precision,
    )
    players = [f"region {index}" for index in range(labels.max() + 1)]
    evaluator = Evaluator(adapter, masker, draw_samples(masker, seed), batcher)
    return ImputedGame(players, evaluator, readout, facts, original_output[0])


def _batcher(image_model: ImageModel, n_pixels: int, batch_size: int | None) -> Batcher:
    batch_pixels = _CPU_BATCH_PIXELS if image_model.is_on_cpu else _GPU_BATCH_PIXELS
    size = min(max(batch_pixels // n_pixels, 1), _MAX_BATCH_PICTURES)
    return Batcher(size, batch_size, None if is_module(image_model.model) else FIRST_PAID_BATCH)


def _prepare(image_model: ImageModel, shape: tuple[int, ...], picture: ModelInput) -> np.ndarray:
    """Another picture as the model sees it, at the size of the one explained."""
    return pictures.resized(image_model.resize(pictures.as_pixels(picture)), shape)


@dataclass(frozen=True, eq=False)
class _PictureAdapter(Adapter):
    """`pixels` may be perturbed. Stand-ins are always made from the `original`."""

    image_model: ImageModel
    batcher: Batcher
    labels: Integers
    noise_share: float
    noise_std: float
    original: np.ndarray
    pixels: np.ndarray

    @cached_property
    def _on_device(self) -> tuple[ModelInput, ModelInput]:
        return self.image_model.to_inputs(self.pixels[None]), self.image_model.to_device(self.labels)

    def outputs(self, batch: Batch) -> Floats:
        model = self.image_model
        picture, labels = self._on_device
        stand_ins = batch.stand_ins(
            lambda samples: model.to_inputs(batch.masker.fill(self.original, batch.hidden, samples)),
            lambda chosen: model.over_pixels(chosen, labels, context=False),
            model.where,
        )
        return model.outputs(model.where(model.over_pixels(batch.kept, labels, context=True), picture, stand_ins))

    def predict(self, inputs: ModelInput) -> Floats:
        def work(part: slice) -> Floats:
            pixels = np.stack([_prepare(self.image_model, self.pixels.shape, picture) for picture in inputs[part]])
            return self.image_model.outputs(self.image_model.to_inputs(pixels))

        return self.batcher.run(len(inputs), work)

    def perturbed(self, rng: np.random.Generator) -> "_PictureAdapter":
        noisy = self.pixels + self.noise_std * rng.standard_normal(self.pixels.shape, np.float32)
        return replace(self, pixels=noisy.clip(min(self.pixels.min(), 0), max(self.pixels.max(), 1)))

    def identity(self) -> Identity:
        setup = self.image_model.settings(), self.noise_share
        return Identity(self.image_model.model, setup, (self.original, self.pixels, self.labels))
