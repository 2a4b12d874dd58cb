"""Games from a classifier and the regions of a picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.types import Label, Model, ModelInput, Preprocessor, ScoreFunction, Target
from interplay._utils.validation import check_float
from interplay.adapters.image import regions
from interplay.adapters.image.loading import load_model
from interplay.adapters.image.maskers import ImputerOption, is_list_of_pictures, make_masker
from interplay.adapters.image.merging import queue_shared
from interplay.adapters.image.models import ImageModel, Inputs, TorchModel
from interplay.adapters.image.pixels import is_plain_colour, labels_png, picture_png
from interplay.adapters.image.reading import Channels, check_channels, read_picture
from interplay.adapters.image.route_choice import choose_route, view_of_other
from interplay.adapters.image.routes import Normalisation, ProcessorRoute, Scene, as_arithmetic
from interplay.backends import huggingface
from interplay.backends.activations import last_activation
from interplay.backends.bfloat16 import Bfloat16Copy, bfloat16_copy, gains_from_bfloat16
from interplay.backends.compute_options import in_precision
from interplay.backends.passes import Passes, Queued, collect
from interplay.backends.torch import is_module, rounding
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.batch_context import spot_check
from interplay.core.batching import FIRST_PAID_BATCH, Batcher
from interplay.core.evaluator import Evaluator
from interplay.core.facts import NETWORK_SALIENCE, Facts
from interplay.core.game import Game
from interplay.core.imputed_game import ImputedGame, draw_samples
from interplay.core.loss_game import with_label
from interplay.core.masker import Masker
from interplay.core.outputs import require_repeatable
from interplay.core.precision import check_precision
from interplay.core.readout import Returns
from interplay.core.readout_choice import Evidence, choose_readout
from interplay.core.slopes import ScoreGradient
from interplay.core.subsets import Floats

# A pass has about this many pixels, and at most this many pictures. On a GPU it starts there, and may grow.
_CPU_BATCH_PIXELS = 1 << 19
_GPU_BATCH_PIXELS = 1 << 22
_MAX_BATCH_PICTURES = 1024
# A vision transformer uses each weight once for this many pixels, and a convolutional network about as often.
_PIXELS_PER_PATCH = 256


def image(
    model: Model,
    picture: ModelInput,
    *,
    segments: int | tuple[int, int] | ArrayLike = 24,
    imputer: ImputerOption | None = None,
    target: Target = None,
    label: Label = None,
    output: str | None = None,
    noise: float = 0.05,
    processor: Preprocessor = None,
    normalise: Normalisation | None = None,
    channels: Channels | None = None,
    score: ScoreFunction | None = None,
    returns: Returns | None = None,
    classes: Sequence[Label] | None = None,
    device: str = "auto",
    precision: str = "auto",
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """Make the game of a picture's regions.

    Args:
        model: A Hugging Face name, folder or pipeline, or such a model with `processor`; a PyTorch module, which gets
            (m, channels, height, width); a Keras model or an ONNX session, which gets what it declares; or a
            function, which gets float32 pictures (m, height, width, channels).
        picture: A path, an open file, a PIL image, an array or a tensor. Integers are divided by their type's white,
            and floats are kept as they are.
        segments: A count of SLIC superpixels, a grid's (rows, columns), or a label for each pixel, negative for
            context.
        imputer: "mean" (the default), "blur", "histogram", "inpainting", a list of other pictures, a `Masker`, or an
            object with `sample(picture, removed, draws, rng)`.
        target: A class or an output, or a pair to contrast; by default the predicted class.
        label: The true class, or a regressor's true number. With it the game is that of the loss, as from `loss`.
        output: The scale: "log-odds", "probability", "margin" or "prediction".
        noise: How far the picture is perturbed, as a share of its pixels' standard deviation.
        processor: The model's own preprocessing: a Hugging Face image processor or its name, a transform of
            torchvision or timm, or a function from one picture to one input.
        normalise: The (mean, std) that a network's input is normalised with, where it has no `processor`.
        channels: "first" or "last", for an array or a tensor whose shape does not tell where they are.
        score: Turns what the model returns into the number to explain.
        returns: What the model returns: "logits", "probabilities", "votes", "labels", "margins" or "values".
        classes: The names of the model's outputs.
        device: Where a PyTorch model runs, such as "cpu" or "cuda:1". By default a name is loaded on a GPU if there is
            one, and a module runs where it is. For another device it is copied.
        precision: "float32" or "bfloat16". By default `Concise` takes bfloat16 where that is fast and hardly changes
            the scores.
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
    noise = check_float("noise", noise, minimum=0)
    check_channels(channels, picture)
    check_precision(precision)
    if score is not None and returns not in (None, "values"):
        raise ValueError("returns= cannot apply with score=, whose number is explained as it is. Leave out one.")
    if hasattr(picture, "read") and not picture.seekable():  # A stream can be read only once.
        picture = picture.read()
    model, processor = load_model(model, processor, score is not None, device, precision)
    has_examples = is_list_of_pictures(imputer) and len(imputer)
    example = read_picture(imputer[0], channels, as_given=True) if has_examples else None  # type: ignore[index]
    route, original_output, is_repeated = choose_route(model, processor, normalise, score, picture, channels, example)
    users_labels = regions.check_labels(segments, route.picture.values.shape)

    image_model, pixels = route.model, route.pixels
    labels = regions.segment(pixels, segments if users_labels is None else route.geometry.view_labels(users_labels))
    passes = _passes(image_model, labels.size, batch_size)
    batcher = _batcher(image_model, passes, batch_size)
    view = partial(view_of_other, route, channels)
    masker = make_masker("mean" if imputer is None else imputer, pixels, labels, view)
    options = noise, processor, None if normalise is None else as_arithmetic(normalise)
    scene = Scene(route, pixels, labels)
    noise_std = noise * _spread(pixels)
    adapter = _PictureAdapter(scene, image_model, bfloat16_copy(image_model.model), passes, view, options, noise_std)

    def run_on(views: np.ndarray) -> Floats:
        return passes.run(len(views), lambda part: image_model.outputs(route.inputs(views[part].copy())))

    run_on_original = partial(run_on, pixels[None])
    half_rounding = rounding(image_model.model, original_output)
    if not is_repeated:
        spot_check("repeatable", lambda: require_repeatable(original_output, run_on_original(), half_rounding))
    if score is None:
        returns, classes = image_model.describe(returns, classes)
        if huggingface.is_pipeline(model) and target is None:
            target = huggingface.pipeline_target(model)
        if returns is None and is_module(image_model.model):
            returns, inner_classes = huggingface.describe_wrapped(image_model.model, run_on_original)
            classes = inner_classes if classes is None else classes
    evidence = Evidence(partial(last_activation, image_model.model, run_on_original), lambda: run_on(_varied(pixels)))
    readout = choose_readout(
        original_output, target, output, "values" if score else returns, classes, evidence=evidence
    )
    facts = Facts(
        noise=f"{noise:g} of the pixels' spread" if adapter.noise_std.any() else None,
        salience=NETWORK_SALIENCE,
        values=regions.region_positions(labels),
        picture=picture_png(pixels),
        segments=labels_png(labels),
        rounding=half_rounding,
        notes=huggingface.pipeline_notes(model),
    )
    players = [f"region {index}" for index in range(labels.max() + 1)]
    evaluator = Evaluator(adapter, masker, draw_samples(masker, seed), batcher)
    game = ImputedGame(players, evaluator, readout, facts, original_output[0])
    return with_label(in_precision(game, image_model.model, precision), label)


def _passes(image_model: ImageModel, n_pixels: int, batch_size: int | None) -> Passes:
    batch_pixels = _CPU_BATCH_PIXELS if image_model.is_on_cpu else _GPU_BATCH_PIXELS
    size = min(max(batch_pixels // n_pixels, 1), _MAX_BATCH_PICTURES)
    return Passes(size, batch_size, image_model.is_on_cpu)


def _batcher(image_model: ImageModel, passes: Passes, batch_size: int | None) -> Batcher:
    """On a processor a batch is one pass."""
    if not image_model.is_on_cpu:
        return Batcher(passes.max_batch, first_paced=passes.size)
    return Batcher(passes.size, batch_size, FIRST_PAID_BATCH if image_model.is_function else None)


def _varied(pixels: np.ndarray) -> np.ndarray:
    """Pictures far from this one, within its range: flat at either end, its negative, upside down, and speckled."""
    low, high = pixels.min(), pixels.max()
    speckles = np.random.default_rng(0).choice([low, high], pixels.shape)
    flat = [np.full_like(pixels, level) for level in (low, high)]
    return np.stack([*flat, low + high - pixels, pixels[::-1], speckles])


def _spread(pixels: np.ndarray) -> np.ndarray:
    """The standard deviation of the colours together, or else of each band, since bands may differ in their units."""
    return np.asarray(pixels.std() if is_plain_colour(pixels) else pixels.std((0, 1), dtype=float), np.float32)


@dataclass(frozen=True, eq=False)
class _PictureAdapter(Adapter):
    """The scene's pixels may be perturbed. Stand-ins are always made from the route's, which are not.

    Attributes:
        model: The route's, or else its copy in bfloat16.
        view: Makes pixels like the scene's of another picture.
        options: Those of the user's options that decide the outputs, besides the score.
    """

    scene: Scene
    model: ImageModel
    copy: Bfloat16Copy
    passes: Passes
    view: Callable[[ModelInput], np.ndarray]
    options: object
    noise_std: np.ndarray

    def outputs(self, batch: Batch) -> Floats:
        def launch(part: slice) -> Queued:
            inputs = self._inputs(batch.take(np.arange(part.start, part.stop)), part.start == 0)
            is_in_bfloat16 = self.model is not self.scene.route.model
            return queue_shared(self.model, inputs, self.passes.size, self.scene.labels.size, is_in_bfloat16)

        return collect(self.passes.queue(len(batch), launch))

    def _inputs(self, batch: Batch, is_first_pass: bool) -> Inputs:
        route = self.scene.route
        stand_ins = batch.stand_ins(
            lambda samples: batch.masker.fill(route.pixels, batch.hidden, samples),
            lambda chosen: regions.over_pixels(chosen, self.scene.labels, context=False)[..., None],
        )
        return route.masked_inputs(self.scene, batch.kept, stand_ins, is_first_pass)

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        return gains_from_bfloat16(self.model.model, n_rows, max(self.scene.labels.size / _PIXELS_PER_PATCH, 1))

    def in_bfloat16(self) -> "_PictureAdapter":
        route = self.scene.route
        example = route.with_constants(self.scene.prepared) if route.is_arithmetic else route.inputs(route.pixels[None])
        return replace(self, model=cast(TorchModel, self.model).in_bfloat16(self.copy, example))

    def slopes(self, presences: Floats, masker: Masker, score_gradient: ScoreGradient) -> Floats | None:
        if not isinstance(self.model, TorchModel):
            return None
        from interplay.adapters.image.slopes import interpolate_pixels

        interpolation = interpolate_pixels(self.scene, self.model, masker, self.passes.size)
        return None if interpolation is None else interpolation.slopes(presences, score_gradient)

    def predict(self, inputs: ModelInput) -> Floats:
        def work(part: slice) -> Floats:
            return route.model.outputs(route.inputs(np.stack([self.view(picture) for picture in inputs[part]])))

        route = self.scene.route
        return self.passes.run(len(inputs), work)

    def perturbed(self, rng: np.random.Generator) -> "_PictureAdapter":
        pixels = self.scene.pixels
        noisy = pixels + self.noise_std * rng.standard_normal(pixels.shape, np.float32)
        # Noise stays between black and white, or within the picture's own range where that is wider.
        noisy = noisy.clip(min(pixels.min(), 0), max(pixels.max(), 1))
        return replace(self, scene=replace(self.scene, pixels=noisy))

    @property
    def has_format_1_inputs(self) -> bool:
        """Format 1 turned every picture into colour from 0 to 1, and cut files and a processor's input to 8 bits."""
        route = self.scene.route
        was_cut = route.picture.kind == "image" or isinstance(route, ProcessorRoute)
        keeps_depth = route.picture.white == 255 or not was_cut
        return (
            keeps_depth and route.picture.given is None and is_plain_colour(route.pixels) and route.describe() is None
        )

    @property
    def is_network(self) -> bool:
        return isinstance(self.scene.route.model, TorchModel)

    def route(self) -> str | None:
        return self.scene.route.describe()

    def identity(self) -> Identity:
        route = self.scene.route
        # The route depends on the picture's type and bands, so it is part of the input.
        picture = route.settings(), route.pixels, self.scene.pixels, self.scene.labels
        return Identity(route.model.model, (self.options, route.model.score), picture)
