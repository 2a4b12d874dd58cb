"""Loading Hugging Face models, and reading from their configuration what their outputs are."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from interplay._utils.types import FilePath, Label, Model, Preprocessor
from interplay._utils.validation import format_names, import_extra
from interplay.core.readout import Returns


class Task(NamedTuple):
    """How Transformers loads the models of one task."""

    description: str
    auto_model: str
    auto_preprocessor: str = "AutoTokenizer"
    pipeline_attribute: str = "tokenizer"
    extra: str = "text"


TEXT_CLASSIFICATION = Task("a text classifier", "AutoModelForSequenceClassification")
CAUSAL_LM = Task("a causal language model", "AutoModelForCausalLM")
MASKED_LM = Task("a masked language model", "AutoModelForMaskedLM")
IMAGE_CLASSIFICATION = Task(
    "an image classifier", "AutoModelForImageClassification", "AutoImageProcessor", "image_processor", "image"
)


def is_name(model: object) -> bool:
    """Whether this is a name on the Hub, or a folder."""
    return isinstance(model, str | os.PathLike)


def is_transformer(model: object) -> bool:
    return hasattr(model, "config") and hasattr(model, "get_input_embeddings")


def load(model: Model, preprocessor: Preprocessor, task: Task) -> tuple[Model, Preprocessor]:
    """A model and its tokenizer or image processor, from a name, a folder or a pipeline. Anything else is kept."""
    if is_name(model):
        own_preprocessor = model
        model = _load_weights(model, task)
    elif is_transformer(getattr(model, "model", None)) and hasattr(model, task.pipeline_attribute):
        own_preprocessor = getattr(model, task.pipeline_attribute)
        model = model.model
    else:
        own_preprocessor = None
    if preprocessor is None:
        preprocessor = own_preprocessor
    if is_name(preprocessor):
        auto_class = getattr(import_extra("transformers", task.extra), task.auto_preprocessor)
        preprocessor = auto_class.from_pretrained(os.fspath(preprocessor), trust_remote_code=False)
    return model, preprocessor


def _load_weights(name: FilePath, task: Task) -> Model:
    """Load in full precision. A model that would need a part made up at random is refused."""
    transformers = import_extra("transformers", task.extra)
    torch = import_extra("torch", task.extra)
    name = os.fspath(name)
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    try:
        logging.set_verbosity_error()
        with torch.random.fork_rng(devices=[]):  # Loading must not move the user's random state.
            model, report = getattr(transformers, task.auto_model).from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
    except (OSError, ValueError) as error:
        raise ValueError(f"Could not load {name!r} as {task.description}: {str(error).splitlines()[0]}") from error
    finally:
        logging.set_verbosity(verbosity)
    if report["missing_keys"]:
        missing = format_names(sorted(report["missing_keys"]), 3)
        raise ValueError(f"{name!r} was not trained as {task.description}: it has no weights for {missing}.")
    return model


def describe_outputs(
    model: Model, returns: Returns | None, classes: Sequence[Label] | None
) -> tuple[Returns | None, Sequence[Label] | None]:
    """What a classifier's outputs are, and their labels: as the user says, or else as its configuration does."""
    if not is_transformer(model):
        return returns, classes
    config = model.config
    if classes is None:
        classes = [config.id2label[index] for index in range(config.num_labels)]
    if returns is not None:
        return returns, classes
    if config.problem_type == "multi_label_classification":
        return "labels", classes
    is_regression = config.problem_type == "regression" or config.num_labels == 1
    return "values" if is_regression else "logits", classes
