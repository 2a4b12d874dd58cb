"""The user's own function or transform, which must get each masked picture as it would get theirs."""

from typing import NamedTuple

from interplay._utils.types import ModelInput, Preprocessor
from interplay.adapters.image.files import is_file
from interplay.adapters.image.models import Inputs
from interplay.adapters.image.picture import Picture
from interplay.adapters.image.preprocessing import as_inputs
from interplay.adapters.image.reading import Channels, one_picture, read_picture
from interplay.adapters.image.transformers_processors import is_image_processor
from interplay.backends.torch import is_tensor


class OwnCall(NamedTuple):
    """The picture as the user holds it, and what their processor makes of it."""

    picture: Picture
    inputs: Inputs


def own_call(processor: Preprocessor, source: ModelInput, channels: Channels | None) -> OwnCall | None:
    """The user's own call of their processor. There is none if it does not take the picture as it came."""
    from PIL import Image

    if not callable(processor) or is_image_processor(processor) or is_file(source):
        return None
    picture = read_picture(source, channels, as_given=True)
    # A processor may write into what it gets.
    values: ModelInput = source if isinstance(source, Image.Image) else one_picture(source)
    duplicate = values.detach().cpu().clone() if is_tensor(values) else values.copy()
    try:
        return OwnCall(picture, as_inputs(processor(duplicate)))
    except Exception:  # The picture's other forms are tried next, and their errors are reported.
        return None


def as_opened(source: ModelInput, processor: Preprocessor) -> ModelInput:
    """A grey file of more than 8 bits as Pillow opens it, since the user's processor may scale it by itself."""
    from PIL import Image

    if not callable(processor) or is_image_processor(processor) or not is_file(source):
        return source
    picture = read_picture(source)
    is_deep_grey = picture.n_bands == 1 and picture.values.dtype.name in ("uint16", "int32", "float32")
    return Image.fromarray(picture.values[..., 0]) if is_deep_grey else source
