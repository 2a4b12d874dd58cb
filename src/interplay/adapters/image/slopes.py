"""A picture between its stand-ins and itself: each pixel moves along the line between the two."""

import numpy as np
import torch

from interplay._utils.types import ModelOutput
from interplay.adapters.image.models import ImageModel
from interplay.adapters.image.routes import Scene
from interplay.backends.gradients import Interpolation
from interplay.core.masker import Masker

# The pixels in one backward pass.
_PIXELS_PER_PASS = 1 << 17


def interpolate_pixels(scene: Scene, model: ImageModel, masker: Masker, max_batch: int) -> Interpolation | None:
    """For a PyTorch model. It is None if the way from pixels to the model's input is more than arithmetic.

    Stand-ins that depend on the regions that are kept are those of the empty mask.
    """
    route = scene.route
    if not route.is_arithmetic or model.fixed_batch not in (None, 1):
        return None

    def forward(shares: torch.Tensor) -> ModelOutput:
        everyone = np.ones((1, scene.labels.max() + 1), bool)
        stand_ins = route.prepare(masker.fill(route.pixels, everyone, np.zeros((1, 0))))
        pixels = stand_ins + shares[:, None] * (scene.prepared - stand_ins)
        returned = model.call(route.with_constants(pixels))
        return returned if model.score is None else model.score(returned)

    batch_size = model.fixed_batch or min(max(_PIXELS_PER_PASS // scene.labels.size, 1), max_batch)
    return Interpolation(model.model, forward, scene.labels, batch_size)
