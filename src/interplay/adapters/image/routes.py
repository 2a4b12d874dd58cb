"""The way from pixels to a model's outputs: directly, or through the model's own preprocessing."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.types import ModelInput, ModelOutput
from interplay.adapters.image.models import PIXELS, ImageModel, Inputs, TorchModel
from interplay.adapters.image.picture import Picture
from interplay.adapters.image.preprocessing import INPUT_TOLERANCE, Geometry, Preprocessing, are_same
from interplay.adapters.image.regions import combine
from interplay.core.fast_path import FastPathCheck
from interplay.core.subsets import Floats, Integers, Masks

Normalisation: TypeAlias = tuple[ArrayLike, ArrayLike]  # Each channel's mean and standard deviation.

# The check compares about this many numbers of each input, spread evenly over it.
_COMPARED_VALUES = 4096


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """(pixels − mean) / std, after putting the bands in this order."""

    mean: np.ndarray
    std: np.ndarray
    order: Integers | None = None

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        ordered = pixels if self.order is None else pixels[..., self.order]
        return (ordered - self.mean) / self.std


def as_arithmetic(normalise: Normalisation) -> Arithmetic:
    try:
        mean, std = np.broadcast_arrays(*(np.ravel(np.asarray(part, np.float32)) for part in normalise))
    except (TypeError, ValueError):
        raise ValueError("normalise must be (mean, std), each one number or one for each channel.") from None
    if not (np.isfinite(mean).all() and np.isfinite(std).all() and (std > 0).all()):
        raise ValueError("normalise needs a finite mean and a positive standard deviation.")
    return Arithmetic(mean.copy(), std.copy())


class DirectRoute:
    """The model gets the pixels at their own size.

    Attributes:
        picture: The one that is explained, with the bands that the model takes.
        geometry: How it, or another picture, becomes pixels.
        pixels: Its pixels, in which regions are masked.
    """

    def __init__(self, model: ImageModel, picture: Picture, arithmetic: Arithmetic | None, note: str | None) -> None:
        self.model = model
        self.picture = picture
        self.geometry = Geometry()
        self._arithmetic = arithmetic
        self._note = note

    @cached_property
    def pixels(self) -> np.ndarray:
        return self.geometry.view(self.picture)

    def call_on_original(self) -> ModelOutput:
        """What the model returns for the picture itself."""
        return self.model.call(self.model.as_one_batch(self.inputs(self.pixels[None].copy())))

    def inputs(self, views: np.ndarray) -> Inputs:
        """The model's inputs for whole pictures, by the plain route."""
        return {PIXELS: self.prepare(views)}

    def prepare(self, views: np.ndarray) -> ModelInput:
        """Views, or what broadcasts to them, in the form in which masked inputs are put together."""
        return self.model.arrange(views if self._arithmetic is None else self._arithmetic(views))

    @property
    def is_arithmetic(self) -> bool:
        """Whether `prepare` does all that happens to the pixels before the model gets them."""
        return True

    def with_constants(self, prepared: ModelInput) -> Inputs:
        """The model's inputs for a batch of prepared pixels."""
        return {PIXELS: prepared}

    def masked_inputs(self, scene: "Scene", kept: Masks, stand_ins: np.ndarray, is_first_pass: bool) -> Inputs:
        """The model's inputs for one pass. Only a batch's first pass is checked, as that waits for the device."""
        return {PIXELS: self._combine(scene, kept, stand_ins)}

    def _combine(self, scene: "Scene", kept: Masks, stand_ins: np.ndarray) -> ModelInput:
        return self.model.combine(kept, scene.labels_on_device, scene.prepared, self.prepare(stand_ins))

    def describe(self) -> str | None:
        """What results say about the route, unless it is the usual one."""
        return self._note

    def settings(self) -> object:
        """What decides the outputs for some pixels, besides the model and the score."""
        return self.model.settings(), self._arithmetic and (self._arithmetic.mean, self._arithmetic.std)


class ProcessorRoute(DirectRoute):
    """The model gets what its processor makes of each masked picture.

    Most processors end by a little arithmetic, which is faster on a whole batch on the model's device. A check
    holds that to the processor. It compares the model's inputs, so it costs no model call, and half precision in the
    model cannot blur the comparison.
    """

    def __init__(self, model: ImageModel, preprocessing: Preprocessing, note: str | None) -> None:
        super().__init__(model, preprocessing.picture, None, note)
        self.geometry = self._preprocessing = preprocessing
        self._check = FastPathCheck(INPUT_TOLERANCE)
        original = preprocessing.inputs(self.pixels[None])
        self._constants = {name: values for name, values in original.items() if name != PIXELS}
        if isinstance(model, TorchModel):
            self._arithmetic = _measure(preprocessing, self.pixels, original)

    def inputs(self, views: np.ndarray) -> Inputs:
        return self._preprocessing.inputs(views)

    @property
    def is_arithmetic(self) -> bool:
        return self._arithmetic is not None and not self._check.has_fallen_back

    def with_constants(self, prepared: ModelInput) -> Inputs:
        return {PIXELS: prepared} | {name: values.repeat(len(prepared), 0) for name, values in self._constants.items()}

    def masked_inputs(self, scene: "Scene", kept: Masks, stand_ins: np.ndarray, is_first_pass: bool) -> Inputs:
        def plain(rows: Integers) -> Inputs:
            of_rows = stand_ins if len(stand_ins) == 1 else stand_ins[rows]
            return self.inputs(combine(kept[rows], scene.labels, scene.pixels, of_rows))

        if self.is_arithmetic:
            fast = self.with_constants(self._combine(scene, kept, stand_ins))
            if is_first_pass:
                self._check.run(len(kept), lambda: _excerpt(fast), lambda rows: _excerpt(plain(rows)))
            if self.is_arithmetic:
                return fast
        return plain(np.arange(len(kept)))

    def describe(self) -> str | None:
        return self._note if self.is_arithmetic else "each masked picture through the processor"

    def settings(self) -> object:
        return self._preprocessing.processor, self.picture.white, self.picture.kind, self.picture.given


def _measure(preprocessing: Preprocessing, pixels: np.ndarray, original: Inputs) -> Arithmetic | None:
    """The arithmetic that the processor does, from three flat pictures. It is None if the processor does more."""
    n_bands = pixels.shape[-1]
    if PIXELS not in original or original[PIXELS].shape != (1, n_bands, *pixels.shape[:2]):
        return None
    white = max(float(np.abs(pixels).max()), 1)
    # These fall between 8-bit levels, so that a processor which rounds is found out.
    shares = np.linspace(0.23, 0.77, n_bands, dtype=np.float32)
    with np.errstate(all="ignore"):  # A processor that standardises each picture divides by 0 here.
        probes = np.stack([np.broadcast_to(white * level, pixels.shape) for level in (0, 1, shares)], dtype=np.float32)
        processed = preprocessing.inputs(probes)[PIXELS]
        dark, bright, coloured = processed[..., 0, 0].astype(np.float32)
        std = white / (bright - dark)
        order = np.abs(((coloured - dark) / (bright - dark))[:, None] - shares).argmin(1)
        arithmetic = Arithmetic(-dark * std, std, None if (order == np.arange(n_bands)).all() else order)
        found = arithmetic(np.stack([pixels, probes[2]])).transpose(0, 3, 1, 2)
        expected = np.concatenate([original[PIXELS], processed[2:]])
        return arithmetic if expected.dtype.kind == "f" and are_same({PIXELS: found}, {PIXELS: expected}) else None


def _excerpt(inputs: Inputs) -> Floats:
    """Some of the numbers of each row. An odd step does not keep to the same columns of a picture."""
    parts = []
    for name in sorted(inputs):
        rows = inputs[name].reshape(len(inputs[name]), -1)
        part = rows[:, :: rows.shape[1] // _COMPARED_VALUES | 1]
        parts.append(np.asarray(part.cpu() if hasattr(part, "cpu") else part, np.float32))
    return np.hstack(parts)


@dataclass(frozen=True, eq=False)
class Scene:
    """Pixels and their labels, with the copies on the model's device that every batch needs."""

    route: DirectRoute
    pixels: np.ndarray
    labels: Integers

    @cached_property
    def prepared(self) -> ModelInput:
        return self.route.prepare(self.pixels[None])

    @cached_property
    def labels_on_device(self) -> ModelInput:
        return self.route.model.to_device(self.labels)
