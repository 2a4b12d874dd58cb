"""Finding the form in which a model takes a picture: by what it declares, and then by a trial call."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from interplay._utils.types import Model, ModelInput, Preprocessor, ScoreFunction
from interplay.adapters.image.graph_models import GraphModel
from interplay.adapters.image.loading import wrap_model
from interplay.adapters.image.models import ImageModel
from interplay.adapters.image.own_processors import OwnCall, as_opened, own_call
from interplay.adapters.image.picture import Picture, UnsuitableError
from interplay.adapters.image.pipelines import PipelineModel, PipelineParts, gives_own_answer
from interplay.adapters.image.pixels import resized, runs_to
from interplay.adapters.image.preprocessing import Preprocessing, are_same
from interplay.adapters.image.reading import Channels, read_picture
from interplay.adapters.image.routes import Arithmetic, DirectRoute, Normalisation, ProcessorRoute, as_arithmetic
from interplay.adapters.image.torchvision_transforms import Transforms, own_transform, steps_of
from interplay.adapters.image.transformers_processors import TransformersProcessor, is_image_processor
from interplay.backends import huggingface
from interplay.core.subsets import Floats


class Trial(NamedTuple):
    """A route that works, and the model's outputs (1, width) for the picture."""

    route: DirectRoute
    original_output: Floats
    is_repeated: bool = False  # Whether a second call has given the same.


def choose_route(
    model: Model,
    processor: Preprocessor,
    normalise: Normalisation | None,
    score: ScoreFunction | None,
    source: ModelInput,
    channels: Channels | None,
    example: Picture | None,
) -> Trial:
    """The route from this picture to a loaded model.

    Args:
        example: One of the pictures that stand-ins come from. Grey must become colour to take their colours.
    """
    if not huggingface.is_pipeline(model):
        image_model = wrap_model(model, score)
        _check_options(image_model, processor, normalise)
        own = own_call(processor, as_opened(source, processor), channels)
        trial = None if own is None else _as_the_user_calls(image_model, processor, own)
        return trial or _first_that_runs(image_model, processor, normalise, read_picture(source, channels), example)
    _check_options(PipelineModel(model, score), model.image_processor, normalise)
    opaque = next(read_picture(source, channels).forms(drop_alpha=True))  # As the pipeline loads it.
    if score is None and huggingface.is_stock_pipeline(model):
        trial = _first_that_runs(PipelineParts(model.model, None, model), model.image_processor, None, opaque, example)
        explained = trial.route.picture
        if explained.white != 255 or explained.n_bands != 3:  # The pipeline would first make it 8-bit colour.
            return trial
        if gives_own_answer(model, explained, trial.original_output):
            return trial._replace(is_repeated=True)
    return _first_that_runs(PipelineModel(model, score), None, None, opaque, example)


def _as_the_user_calls(model: ImageModel, processor: Preprocessor, own: OwnCall) -> Trial | None:
    """The route on which the processor gets pictures as the user's came, unless the model fails on their own call."""
    try:
        returned = model.call(model.as_one_batch({name: values.copy() for name, values in own.inputs.items()}))
        output = model.read(returned, model.fixed_batch or 1)[:1].copy()
    except MemoryError:
        raise
    except Exception:  # It may run on another form of the picture.
        return None
    route = ProcessorRoute(model, _preprocessing(processor, own.picture), None)
    if not are_same(route.inputs(route.pixels[None]), own.inputs):
        raise ValueError(
            "The processor needs more of the picture than its pixels, such as a palette or a colour mode, and masked "
            "pictures lack that. Convert the picture first, as with picture.convert('RGB')."
        )
    return Trial(route, output)


def _first_that_runs(
    model: ImageModel,
    processor: Preprocessor,
    normalise: Normalisation | None,
    picture: Picture,
    example: Picture | None,
) -> Trial:
    """The route for the first of the picture's forms that the model runs on."""
    note = None
    if processor is None and huggingface.is_transformer(model.model) and not _may_be_pixel_values(picture):
        raise ValueError("A Hugging Face model needs its image processor, as processor=, or ready pixel_values.")
    if processor is None and normalise is None:
        processor = own_transform(huggingface.unwrap(model.model), picture)
        note = processor and "through the transform that timm records for the model"
    arithmetic = None if normalise is None else as_arithmetic(normalise)
    preferred = _preferred_bands(model, picture, example)
    drop_alpha = _drops_alpha(processor)

    failures: list[tuple[Picture, Exception]] = []
    unreadable: list[ValueError] = []
    for form in picture.forms(drop_alpha, preferred):
        for candidate in [model] if processor is not None else _layouts(model, form, arithmetic):
            try:
                if processor is None:
                    route = _direct_route(candidate, form, arithmetic)
                else:
                    route = ProcessorRoute(candidate, _preprocessing(processor, form), note)
                returned = route.call_on_original()
            except (UnsuitableError, OSError, MemoryError, ImportError):  # No other form would help.
                raise
            except Exception as error:  # Each library has its own errors for a wrong shape.
                failures.append((form, error))
                continue
            try:
                return Trial(route, candidate.read(returned, candidate.fixed_batch or 1)[:1].copy())
            except ValueError as error:  # A model that flattens its input may take each band for a picture.
                unreadable.append(error)
    raise unreadable[0] if unreadable else _refusal(model, picture, arithmetic, failures)


def _may_be_pixel_values(picture: Picture) -> bool:
    """Whether these are floats as a processor gives them: in a tensor, or normalised."""
    return picture.white == 1 and (picture.kind == "tensor" or bool(picture.values.min() < 0))


def _check_options(model: ImageModel, processor: Preprocessor, normalise: Normalisation | None) -> None:
    if processor is not None and not callable(processor):
        raise TypeError(f"processor must be a name or something to call, not {type(processor).__name__}.")
    if processor is not None and normalise is not None:
        raise ValueError("normalise= cannot apply to a model with a processor, which normalises by itself.")
    if model.is_function and (processor is not None or normalise is not None):
        name = "normalise" if processor is None else "processor"
        raise ValueError(f"{name}= cannot apply to a function. Do that step inside the function.")


def _preferred_bands(model: ImageModel, picture: Picture, example: Picture | None) -> int | None:
    if huggingface.is_transformer(model.model):
        config = huggingface.unwrap(model.model).config
        return int(getattr(getattr(config, "vision_config", config), "num_channels", 3))
    return 3 if example is not None and example.n_bands - example.has_alpha == 3 > picture.n_bands else None


def _drops_alpha(processor: Preprocessor) -> bool:
    """Transformers loads a picture without its alpha. Only a processor that converts to RGB puts it on white."""
    if processor is None or not is_image_processor(processor):
        return False
    return not getattr(processor, "do_convert_rgb", False)


def _layouts(model: ImageModel, form: Picture, arithmetic: Arithmetic | None) -> Iterator[ImageModel]:
    if arithmetic is None or len(arithmetic.mean) in (1, form.n_bands):
        yield from model.layouts(form)


def _direct_route(model: ImageModel, form: Picture, arithmetic: Arithmetic | None) -> DirectRoute:
    if isinstance(model, PipelineModel):
        return DirectRoute(model, form, None, "each masked picture through the pipeline")
    if not isinstance(model, GraphModel):
        return DirectRoute(model, form, arithmetic, None)
    if model.declared.dtype.kind in "iu":
        if arithmetic is not None:
            raise UnsuitableError(f"normalise= cannot apply to a model that takes {model.declared.dtype}.")
        model.declared.cast(form.stored())
    if arithmetic is not None:
        return DirectRoute(model, form, arithmetic, "on normalised pixels")
    if model.takes_levels() and form.white > 1:
        to_levels = as_arithmetic((0, 1 / form.white))
        return DirectRoute(model, form, to_levels, f"on pixels from 0 to {form.white:,}, which the model asks for")
    return DirectRoute(model, form, None, None)


def _preprocessing(processor: Preprocessor, picture: Picture) -> Preprocessing:
    steps = steps_of(processor)
    if steps is None and is_image_processor(processor):
        return TransformersProcessor(processor, picture)
    preprocessing = Preprocessing(processor, picture) if steps is None else Transforms(processor, steps, picture)
    preprocessing.require_repeatable()
    return preprocessing


def _refusal(
    model: ImageModel, picture: Picture, arithmetic: Arithmetic | None, failures: list[tuple[Picture, Exception]]
) -> Exception:
    height, width, n_bands = picture.values.shape
    given = f"{width} × {height} pixels with {_channels(n_bands)}"
    if not failures and arithmetic is not None and len(arithmetic.mean) not in (1, n_bands):
        return ValueError(f"normalise= is for {_channels(len(arithmetic.mean))}, but the picture has {given}.")
    if not failures and isinstance(model, GraphModel):
        return ValueError(
            f"The model takes shape {model.declared.shape}, but the picture has {given}. Resize or convert it as in "
            "training, or pass a function that does as processor=."
        )
    if not failures:
        return ValueError(f"A pipeline takes grey or colour, but the picture has {given}.")
    first_form, first_error = failures[0]
    if model.is_function and first_form.n_bands in (1, 3):
        return first_error  # It is most likely a fault in the function.
    causes = {form.n_bands: str(error).strip().splitlines() or [repr(error)] for form, error in reversed(failures)}
    message = f"The model does not run on the picture, which has {given}."
    for count, lines in reversed(causes.items()):
        message += f"\nWith {_channels(count)}: {lines[-1]}"
    if n_bands in (2, 4) and not picture.has_alpha:
        message += "\nIf the last channel is alpha, pass a PIL image. In an array it is a band like the others."
    elif n_bands == 3:
        message += "\nIf the model takes grey, or another size, convert the picture as in training."
    refusal = ValueError(message)
    refusal.__cause__ = first_error
    return refusal


def _channels(count: int) -> str:
    return "1 channel" if count == 1 else f"{count} channels"


def view_of_other(route: DirectRoute, channels: Channels | None, source: ModelInput) -> np.ndarray:
    """Another picture as the model sees it, with the size and the bands of the one explained."""
    explained = route.picture
    other = read_picture(source, channels, as_given=explained.given is not None)
    form = next(other.forms(preferred=explained.n_bands))
    if explained.has_alpha and form.n_bands != explained.n_bands:
        form = next(other.forms(preferred=explained.n_bands - 1)).with_opaque_alpha()
    if form.n_bands != explained.n_bands:
        raise ValueError(
            f"Another picture has {_channels(other.n_bands)}, but the one explained has {explained.n_bands}. "
            "Convert them alike."
        )
    form = route.geometry.adopt(form)
    floats = [picture for picture in (form, explained) if picture.white == 1]
    if len(floats) == 1 and not runs_to(floats[0].values, 1):
        raise ValueError(
            "Some pictures are integers, which are scaled to run from 0 to 1, and others are floats beyond that "
            "range, which are kept as they are. Pass them all in one type."
        )
    return resized(route.geometry.view(form), route.pixels.shape)
