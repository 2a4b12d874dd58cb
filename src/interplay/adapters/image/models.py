"""How each kind of image model is given pixels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from interplay._utils.validation import (
    import_extra,
)
from interplay.adapters.image import pictures
from interplay.backends import huggingface
from interplay.backends.torch import evaluating, is_torch, placement
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Integers, Masks


class Viewer:
    """A function from float32 pictures of shape (m, height, width, 3) to outputs."""

    def __init__(self, model: Any, score: Callable[[Any], Any] | None) -> None:
        self.model, self._score = model, score

    def view(self, pixels: np.ndarray) -> np.ndarray:
        """The pixels at the size and crop that the model sees, as floats."""
        return pictures.as_floats(pixels) if pixels.dtype == np.uint8 else pixels

    def view_labels(self, labels: Integers) -> Integers:
        return labels

    def place(self, array: np.ndarray) -> Any:
        """Where the model computes."""
        return array

    def inputs(self, pixels: np.ndarray) -> Any:
        """Model input from pictures (m, height, width, 3), which may broadcast."""
        return pixels

    def over_pixels(self, chosen: Masks, labels: Any, context: bool) -> Any:
        """A mask over players as one over model input. `labels` is placed."""
        return np.pad(chosen, ((0, 0), (0, 1)), constant_values=context)[..., None].repeat(3, -1).take(labels, 1)

    def where(self, chosen: Any, first: Any, second: Any) -> Any:
        return np.where(chosen, first, second)

    def run(self, inputs: Any) -> Any:
        return self.model(inputs)

    def outputs(self, inputs: Any) -> Floats:
        outputs = self.run(inputs)
        return as_outputs(outputs if self._score is None else self._score(outputs), len(inputs))


class ModuleViewer(Viewer):
    """A PyTorch module. Masked inputs are put together on its device, from pixels that are normalised once."""

    def __init__(self, model: Any, score: Callable[[Any], Any] | None, normalise: Sequence[Any] | None) -> None:
        import torch

        super().__init__(model, score)
        self._torch, self._placement = torch, placement(model)
        first = next((part for part in model.modules() if isinstance(part, torch.nn.Conv2d)), None)
        self._grey = first is not None and first.in_channels == 1
        self._mean, self._spread = (
            np.asarray(part, np.float32) for part in ((0, 1) if normalise is None else normalise)
        )

    def place(self, array: np.ndarray) -> Any:
        return self._torch.from_numpy(array).to(self._placement["device"])

    def inputs(self, pixels: np.ndarray) -> Any:
        normal = ((pixels.mean(-1, keepdims=True) if self._grey else pixels) - self._mean) / self._spread
        return self._torch.from_numpy(np.ascontiguousarray(normal.transpose(0, 3, 1, 2))).to(**self._placement)

    def over_pixels(self, chosen: Masks, labels: Any, context: bool) -> Any:
        return self.place(np.pad(chosen, ((0, 0), (0, 1)), constant_values=context))[:, None, labels]

    def where(self, chosen: Any, first: Any, second: Any) -> Any:
        return self._torch.where(chosen, first, second)

    def run(self, inputs: Any) -> Any:
        with evaluating(self.model):
            return self.model(inputs)


class ProcessorViewer(ModuleViewer):
    """A Hugging Face model, whose processor resizes, crops and normalises."""

    def __init__(self, model: Any, score: Callable[[Any], Any] | None, processor: Any) -> None:
        super().__init__(model, score, None)
        self._processor = processor
        # Its arithmetic is affine, so a black and a white picture tell it.
        black, white = (self._processed(np.full((64, 64, 3), level, np.uint8))[0, 0] for level in (0, 255))
        self._mean, self._spread = -black / (white - black), 1 / (white - black)

    def _processed(self, pixels: np.ndarray, **options: Any) -> np.ndarray:
        found = self._processor(images=pixels, return_tensors="np", input_data_format="channels_last", **options)
        return np.asarray(found["pixel_values"][0], np.float32).transpose(1, 2, 0)

    def view(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self._processed(pictures.as_bytes(pixels)) * self._spread + self._mean).clip(0, 1)

    def view_labels(self, labels: Integers) -> Integers:
        values, codes = np.unique(labels, return_inverse=True)
        digits = (codes[..., None] >> np.array([0, 8, 16]) & 255).astype(np.uint8)
        seen = self._processed(digits, resample=0, do_rescale=False, do_normalize=False)
        return values[(seen.round() @ [1, 256, 65536]).astype(np.intp)]


def load(model: Any, processor: Any) -> tuple[Any, Any]:
    """From a name, a folder, a pipeline, or a model with its processor."""
    if huggingface.is_name(model):
        model, processor = (
            huggingface.load_model(model, "AutoModelForImageClassification", "an image classifier", "image"),
            processor or model,
        )
    elif hasattr(model, "image_processor") and hasattr(model, "model"):
        model, processor = model.model, processor or model.image_processor
    if huggingface.is_name(processor):
        processor = import_extra("transformers", "image").AutoImageProcessor.from_pretrained(
            processor, trust_remote_code=False
        )
    return model, processor


def viewer(model: Any, processor: Any, normalise: Sequence[Any] | None, score: Callable[[Any], Any] | None) -> Viewer:
    model, processor = load(model, processor)
    if processor is not None:
        return ProcessorViewer(model, score, processor)
    if huggingface.is_transformer(model):
        raise ValueError("A Hugging Face model needs its image processor, as processor=.")
    if is_torch(model):
        return ModuleViewer(model, score, normalise)
    if not callable(model):
        raise TypeError(
            f"The model must be a name, a pipeline, a PyTorch module or a function, not {type(model).__name__}."
        )
    return Viewer(model, score)
