"""How each kind of image model is given pixels."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.types import Model, ModelInput, ModelOutput, Preprocessor, ScoreFunction
from interplay.adapters.image import pictures
from interplay.backends import huggingface
from interplay.backends.torch import evaluating, is_module, placement
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Integers, Masks

if TYPE_CHECKING:
    import torch

Normalisation: TypeAlias = tuple[ArrayLike, ArrayLike]  # Each channel's mean and standard deviation.


class ImageModel:
    """A function from float32 pictures of shape (m, height, width, 3) to outputs. Subclasses wrap other models."""

    is_on_cpu = True

    def __init__(self, model: Model, score: ScoreFunction | None) -> None:
        self.model = model
        self._score = score

    def resize(self, pixels: np.ndarray) -> np.ndarray:
        """The pixels at the size and crop that the model sees, as floats."""
        return pictures.as_floats(pixels) if pixels.dtype == np.uint8 else pixels

    def resize_labels(self, labels: Integers) -> Integers:
        return labels

    def to_device(self, array: np.ndarray) -> ModelInput:
        return array

    def to_inputs(self, pixels: np.ndarray) -> ModelInput:
        """Model input from pictures of shape (m, height, width, 3), or of a shape that broadcasts to that."""
        return pixels

    def over_pixels(self, chosen: Masks, labels: ModelInput, context: bool) -> ModelInput:
        """Turn a mask over players into one over model input. `labels` are on the device, and −1 gets `context`."""
        return _with_context(chosen, context)[..., None].repeat(3, -1).take(labels, 1)

    def where(self, chosen: ModelInput, first: ModelInput, second: ModelInput) -> ModelInput:
        return np.where(chosen, first, second)

    def outputs(self, inputs: ModelInput) -> Floats:
        outputs = self._call(inputs)
        return as_outputs(outputs if self._score is None else self._score(outputs), len(inputs))

    def settings(self) -> object:
        """What decides the outputs for some pixels, besides the model."""
        return self._score

    def _call(self, inputs: ModelInput) -> ModelOutput:
        return self.model(inputs)


class ModuleImageModel(ImageModel):
    """A PyTorch module. Masked inputs are put together on its device, from pixels that are normalised once."""

    def __init__(self, model: Model, score: ScoreFunction | None, normalise: Normalisation | None) -> None:
        import torch

        super().__init__(model, score)
        self._placement = placement(model)
        self.is_on_cpu = self._placement["device"].type == "cpu"
        first_convolution = next((part for part in model.modules() if isinstance(part, torch.nn.Conv2d)), None)
        self._is_grey = first_convolution is not None and first_convolution.in_channels == 1
        mean, std = (0, 1) if normalise is None else normalise
        self._mean = np.asarray(mean, np.float32)
        self._std = np.asarray(std, np.float32)

    def to_device(self, array: np.ndarray) -> "torch.Tensor":
        import torch

        return torch.from_numpy(array).to(self._placement["device"])

    def to_inputs(self, pixels: np.ndarray) -> "torch.Tensor":
        import torch

        if self._is_grey:
            pixels = pixels.mean(-1, keepdims=True)
        channels_first = ((pixels - self._mean) / self._std).transpose(0, 3, 1, 2)
        return torch.from_numpy(np.ascontiguousarray(channels_first)).to(**self._placement)

    def over_pixels(self, chosen: Masks, labels: "torch.Tensor", context: bool) -> "torch.Tensor":
        return self.to_device(_with_context(chosen, context))[:, None, labels]

    def where(self, chosen: "torch.Tensor", first: "torch.Tensor", second: "torch.Tensor") -> "torch.Tensor":
        return first.where(chosen, second)

    def settings(self) -> object:
        return self._score, self._mean, self._std

    def _call(self, inputs: "torch.Tensor") -> ModelOutput:
        with evaluating(self.model):
            return self.model(inputs)


class ProcessorImageModel(ModuleImageModel):
    """A Hugging Face model, whose processor resizes, crops and normalises."""

    def __init__(self, model: Model, score: ScoreFunction | None, processor: Preprocessor) -> None:
        self._processor = processor
        # Its arithmetic is affine, so a black and a white picture tell it.
        black, white = (self._process(np.full((64, 64, 3), level, np.uint8))[0, 0] for level in (0, 255))
        super().__init__(model, score, normalise=(-black / (white - black), 1 / (white - black)))

    def resize(self, pixels: np.ndarray) -> np.ndarray:
        normalised = self._process(pictures.as_bytes(pixels))
        return np.ascontiguousarray(normalised * self._std + self._mean).clip(0, 1)

    def resize_labels(self, labels: Integers) -> Integers:
        """The labels go through the processor as the three bytes of a colour, without interpolation."""
        values, codes = np.unique(labels, return_inverse=True)
        colours = (codes[..., None] >> np.array([0, 8, 16]) & 255).astype(np.uint8)
        resized = self._process(colours, resample=0, do_rescale=False, do_normalize=False)
        return values[(resized.round() @ [1, 256, 65536]).astype(np.intp)]

    def settings(self) -> object:
        return self._score, self._processor

    def _process(self, pixels: np.ndarray, **options: object) -> np.ndarray:
        processed = self._processor(images=pixels, return_tensors="np", input_data_format="channels_last", **options)
        return np.asarray(processed["pixel_values"][0], np.float32).transpose(1, 2, 0)


def _with_context(chosen: Masks, context: bool) -> Masks:
    """One more column, which the label −1 indexes."""
    return np.pad(chosen, ((0, 0), (0, 1)), constant_values=context)


def wrap_model(
    model: Model, processor: Preprocessor, normalise: Normalisation | None, score: ScoreFunction | None
) -> ImageModel:
    model, processor = huggingface.load(model, processor, huggingface.IMAGE_CLASSIFICATION)
    if processor is not None:
        return ProcessorImageModel(model, score, processor)
    if huggingface.is_transformer(model):
        raise ValueError("A Hugging Face model needs its image processor, as processor=.")
    if is_module(model):
        return ModuleImageModel(model, score, normalise)
    if not callable(model):
        raise TypeError(
            f"The model must be a name, a pipeline, a PyTorch module or a function, not {type(model).__name__}."
        )
    return ImageModel(model, score)
