"""Loading Hugging Face models, and reading from their configuration what their outputs are."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from interplay._utils.extras import import_extra, require_extra
from interplay._utils.hooks import ThreadHook
from interplay._utils.types import FilePath, Label, Model, Preprocessor, Target
from interplay._utils.validation import format_names
from interplay.backends import devices
from interplay.backends.torch import is_module, rounding
from interplay.core.outputs import as_real_array, pick_output
from interplay.core.readout import Returns, as_probabilities
from interplay.core.readout_choice import PREDICTED, lie_in_unit_range
from interplay.core.subsets import Floats


class Task(NamedTuple):
    """How Transformers loads the models of one task.

    Attributes:
        names: The pipeline tasks whose models will do, as the Hub names them.
    """

    description: str
    names: tuple[str, ...]
    auto_model: str
    auto_preprocessor: str = "AutoTokenizer"
    pipeline_attribute: str = "tokenizer"
    extra: str = "text"


TEXT_CLASSIFICATION = Task("a text classifier", ("text-classification",), "AutoModelForSequenceClassification")
TOKEN_CLASSIFICATION = Task("a token classifier", ("token-classification",), "AutoModelForTokenClassification")
QUESTION_ANSWERING = Task("a question-answering model", ("question-answering",), "AutoModelForQuestionAnswering")
# A masked language model is how most encoders are published.
TEXT_ENCODER = Task("a text classifier or an encoder", ("fill-mask",), "AutoModel")
CAUSAL_LM = Task("a causal language model", ("text-generation", "image-text-to-text"), "AutoModelForCausalLM")
SEQ2SEQ_LM = Task("an encoder-decoder language model", ("text2text-generation",), "AutoModelForSeq2SeqLM")
MASKED_LM = Task("a masked language model", ("fill-mask",), "AutoModelForMaskedLM")
IMAGE_CLASSIFICATION = Task(
    "an image classifier",
    ("image-classification",),
    "AutoModelForImageClassification",
    "AutoImageProcessor",
    "image_processor",
    "image",
)
IMAGE_ENCODER = IMAGE_CLASSIFICATION._replace(
    description="an image classifier or an encoder", names=("masked-image-modeling",), auto_model="AutoModel"
)

# Transformers lists the classes of each task as MODEL_FOR_<KEY>_MAPPING_NAMES. The Hub names some tasks differently.
_TASK_LIST = re.compile(r"MODEL_FOR_(\w+)_MAPPING_NAMES")
_HUB_NAMES = {
    "SEQUENCE_CLASSIFICATION": "text-classification",
    "CAUSAL_LM": "text-generation",
    "MASKED_LM": "fill-mask",
    "SEQ_TO_SEQ_CAUSAL_LM": "text2text-generation",
}
# These lists hold models without a head, or with several. Only their weights can tell what they are good for.
_LISTS_OF_NO_TASK = {"PRETRAINING", "TEXT_ENCODING", "IMAGE", "BACKBONE"}
# A model agrees with its pipeline if their scores are this close, plus this many units of half precision.
_SCORE_TOLERANCE = 1e-4
_ROUNDING_UNITS = 4


class OtherTaskError(ValueError):
    """A model was trained for another task."""


def is_name(model: object) -> bool:
    """Whether this is a name on the Hub, or a folder."""
    return isinstance(model, str | os.PathLike)


def require_library_for_name(model: object) -> None:
    """Call this before the words are found, so that the error names the one extra that has all that is needed."""
    if is_name(model):
        require_extra("transformers", "text")


def unwrap(model: Model) -> Model:
    """What PEFT, `torch.compile` and the parallel wrappers hold. Ask this about the model, but call the wrapper."""
    while is_module(model):
        if hasattr(type(model), "get_base_model"):
            inner = model.get_base_model()
        else:
            inner = dict(model.named_children()).get("_orig_mod", without_parallelism(model))
        if inner is model:
            break
        model = inner
    return model


def without_parallelism(model: Model) -> Model:
    """The module in a `DataParallel` or a `DistributedDataParallel`, which computes the same in one thread."""
    parallel = sys.modules["torch"].nn.parallel
    return model.module if isinstance(model, parallel.DataParallel | parallel.DistributedDataParallel) else model


def is_transformer(model: object) -> bool:
    """Whether this is a model of Transformers, wrapped or not. Its configuration is `unwrap(model).config`."""
    inner = unwrap(model)
    return hasattr(inner, "config") and hasattr(inner, "get_input_embeddings")


def inner_transformers(model: Model) -> list[Model]:
    """The outermost models of Transformers among a module's parts."""
    found = []
    for child in model.children():
        found += [unwrap(child)] if is_transformer(child) else inner_transformers(child)
    return found


def is_own_class(thing: object) -> bool:
    """Whether the class is from Transformers, and not a user's subclass."""
    return type(thing).__module__.startswith("transformers.")


def is_stock_classifier(model: Model) -> bool:
    return is_transformer(model) and is_own_class(model) and type(model).__name__.endswith("Classification")


def is_pipeline(model: object) -> bool:
    base = sys.modules.get("transformers.pipelines.base")
    return base is not None and isinstance(model, base.Pipeline)


def pipeline_task(pipeline: Model) -> str:
    """A pipeline's task. Its class tells, as its attribute may be empty or an alias such as "sentiment-analysis"."""
    registry = sys.modules["transformers.pipelines"].SUPPORTED_TASKS
    # An entry holds its class, or the path to it.
    tasks = {
        getattr(entry["impl"], "__name__", entry["impl"]).rpartition(".")[2]: name for name, entry in registry.items()
    }
    known = (tasks[parent.__name__] for parent in type(pipeline).__mro__ if parent.__name__ in tasks)
    return next(known, pipeline.task or type(pipeline).__name__)


def is_stock_pipeline(pipeline: Model) -> bool:
    """Whether a pipeline is neither a user's subclass nor patched, so that its parts tell what it does."""
    is_patched = any(hasattr(type(pipeline), name) and callable(value) for name, value in vars(pipeline).items())
    return is_own_class(pipeline) and not is_patched


def pipeline_returns(pipeline: Model) -> Returns:
    """What a classification pipeline takes its model's outputs for, by the function that it applies to them."""
    config = pipeline.model.config
    # A pipeline has no public way to its stored parameters, so check what this gives against its answers.
    chosen = pipeline._postprocess_params.get("function_to_apply")
    if chosen is not None:
        return "logits" if chosen.value == "softmax" else "labels" if chosen.value == "sigmoid" else "values"
    if config.problem_type == "regression":
        return "values"
    return "labels" if config.problem_type == "multi_label_classification" or config.num_labels == 1 else "logits"


def pipeline_target(pipeline: Model) -> Target:
    """A pipeline predicts a class even where its scores are plain values, unless its model is a regressor."""
    config = pipeline.model.config
    return PREDICTED if config.num_labels > 1 and config.problem_type != "regression" else None


def pipeline_notes(model: Model) -> tuple[str, ...]:
    """A pipeline leaves its model's mode alone, so after training its own answers may differ from ours."""
    if is_pipeline(model) and getattr(model.model, "training", False):
        return (
            "The pipeline's model is in training mode, and is explained in evaluation mode, without dropout. "
            "To get these scores from the pipeline, call its model.eval().",
        )
    return ()


def gives_scores(model: Model, outputs: Floats, returns: Returns, scores: Floats) -> bool:
    """Whether these outputs of a pipeline's model come to the pipeline's scores."""
    found = as_probabilities(outputs, returns)
    tolerance = _SCORE_TOLERANCE + _ROUNDING_UNITS * (rounding(model, outputs) or 0)
    return found.shape == scores.shape and np.allclose(found, scores, _SCORE_TOLERANCE, tolerance)


def tasks_of(architectures: Iterable[str]) -> list[str]:
    """The tasks that Transformers lists these model classes under. There are none for a class that it does not know."""
    from transformers.models.auto import modeling_auto

    tasks = []
    wanted = set(architectures)
    for attribute, classes in vars(modeling_auto).items():
        match = _TASK_LIST.fullmatch(attribute)
        if match is None or match[1] in _LISTS_OF_NO_TASK:
            continue
        if any(wanted.intersection([names] if isinstance(names, str) else names) for names in classes.values()):
            tasks.append(_HUB_NAMES.get(match[1], match[1].lower().replace("_", "-")))
    return tasks


def is_for(model: Model, task: Task) -> bool:
    """Whether a pipeline, or a model of one of Transformers' own classes, is for this task."""
    if is_pipeline(model):
        return pipeline_task(model) in task.names
    inner = unwrap(model)
    return is_transformer(model) and is_own_class(inner) and _is_any(task, [type(inner).__name__])


def saved_task(name: FilePath, tasks: Sequence[Task]) -> Task:
    """The one of these tasks that a name's configuration states, or else the first."""
    architectures = _saved_config(name, tasks[0]).get("architectures") or []
    return next((task for task in tasks if _is_any(task, architectures)), tasks[0])


def _is_any(task: Task, architectures: Iterable[str]) -> bool:
    return not set(task.names).isdisjoint(tasks_of(architectures))


def require_task(subject: str, found: Sequence[str], task: Task) -> None:
    """Refuse a model or a pipeline that is known to be for other tasks."""
    if found and not set(found) & set(task.names):
        raise OtherTaskError(
            f"{subject} is for {' or '.join(found)}, and is not {task.description}. To explain a number that it gives, "
            "pass the loaded model with score=, or a function that returns this number for each input."
        )


def load(
    model: Model, preprocessor: Preprocessor, task: Task, device: str = "auto", precision: str = "auto"
) -> tuple[Model, Preprocessor]:
    """A model and its tokenizer or image processor, from a name, a folder or a pipeline. Anything else is kept.

    A name or a pipeline for another task is refused. A name is loaded on the `device`, which by default is an
    accelerator if there is one. For any other model, the `device` is as in `on_device`. Weights are loaded in
    float32, unless they were saved in bfloat16 and that is the `precision`.
    """
    if is_name(model):
        own_preprocessor = model
        if device != "auto":
            devices.named_device(device)  # Refuse a wrong one before the wait.
        model = _load_weights(model, task, precision)
        model = model.to(devices.device_for_loaded(model, device))
    elif is_pipeline(model):
        require_task("The pipeline", [pipeline_task(model)], task)
        own_preprocessor = getattr(model, task.pipeline_attribute)
        model = devices.on_device(model.model, device)
    else:
        own_preprocessor = None
        model = devices.on_device(model, device)
    return model, load_preprocessor(own_preprocessor if preprocessor is None else preprocessor, task)


def load_language_model(
    model: Model, tokenizer: Preprocessor, device: str, precision: str
) -> tuple[Model, Preprocessor]:
    """As `load`, for a causal model or an encoder-decoder. A name's configuration says which it is."""
    if is_pipeline(model) and tokenizer is not None:
        raise ValueError("A pipeline has its own tokenizer. Leave tokenizer= out, or pass pipeline.model.")
    is_encoder_decoder = is_name(model) and _saved_config(model, SEQ2SEQ_LM).get("is_encoder_decoder")
    return load(model, tokenizer, SEQ2SEQ_LM if is_encoder_decoder else CAUSAL_LM, device, precision)


def require_tokenizer(tokenizer: Preprocessor) -> None:
    if not hasattr(tokenizer, "added_tokens_decoder"):
        raise TypeError("A model that is loaded already needs tokenizer=: its Hugging Face tokenizer, or the name.")


def load_preprocessor(preprocessor: Preprocessor, task: Task) -> Preprocessor:
    """The tokenizer or image processor of a name or a folder. Anything else is kept."""
    if not is_name(preprocessor):
        return preprocessor
    auto_class = getattr(import_extra("transformers", task.extra), task.auto_preprocessor)
    return auto_class.from_pretrained(os.fspath(preprocessor), trust_remote_code=False)


def _saved_config(name: FilePath, task: Task) -> dict[str, Any]:
    transformers = import_extra("transformers", task.extra)
    try:
        config, _ = transformers.PreTrainedConfig.get_config_dict(os.fspath(name))
    except (OSError, ValueError):  # Loading the weights names the cause.
        return {}
    return dict(config)


def _load_weights(name: FilePath, task: Task, precision: str) -> Model:
    """A model that would need a part made up at random is refused."""
    transformers = import_extra("transformers", task.extra)
    torch = import_extra("torch", task.extra)
    name = os.fspath(name)
    config = _saved_config(name, task)
    require_task(repr(name), tasks_of(config.get("architectures") or []), task)
    keeps_bfloat16 = precision == "bfloat16" == config.get("dtype", config.get("torch_dtype"))
    dtype = torch.bfloat16 if keeps_bfloat16 else torch.float32
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    try:
        logging.set_verbosity_error()
        with torch.random.fork_rng(devices=[]):  # Loading must not move the user's random state.
            model, report = getattr(transformers, task.auto_model).from_pretrained(
                name, dtype=dtype, output_loading_info=True, trust_remote_code=False
            )
    except (OSError, ValueError) as error:
        raise ValueError(f"Could not load {name!r} as {task.description}: {str(error).splitlines()[0]}") from error
    finally:
        logging.set_verbosity(verbosity)
    missing_keys = sorted(report["missing_keys"])
    if (
        task in (TEXT_ENCODER, IMAGE_ENCODER)
        and missing_keys
        and all(key.startswith("pooler.") for key in missing_keys)
    ):
        model.pooler = None  # It was never trained, so its output is left out.
    elif missing_keys:
        missing = format_names(missing_keys, 3)
        raise OtherTaskError(f"{name!r} was not trained as {task.description}: it has no weights for {missing}.")
    return model


def labels_of(model: Model) -> list[Label]:
    config = unwrap(model).config
    return [config.id2label[index] for index in range(config.num_labels)]


def describe_outputs(
    model: Model, returns: Returns | None, classes: Sequence[Label] | None
) -> tuple[Returns | None, Sequence[Label] | None]:
    """What a classifier's outputs are, and their labels: as the user says, or else as its configuration does."""
    if not is_transformer(model):
        return returns, classes
    config = unwrap(model).config
    if classes is None:
        classes = labels_of(model)
    if returns is not None:
        return returns, classes
    if config.problem_type == "multi_label_classification":
        return "labels", classes
    is_regression = config.problem_type == "regression" or config.num_labels == 1
    return "values" if is_regression else "logits", classes


def describe_wrapped(module: Model, run: Callable[[], Floats]) -> tuple[Returns | None, Sequence[Label] | None]:
    """What a user's module returns, if it holds a classifier whose outputs are not meant for a softmax.

    Args:
        run: Calls the module on one input.
    """
    classifiers = [inner for inner in inner_transformers(module) if type(inner).__name__.endswith("Classification")]
    described = [describe_outputs(inner, None, None) for inner in classifiers]
    if not described or any(returns == "logits" or len(classes or ()) < 2 for returns, classes in described):
        return None, None
    returns, classes = described[0]
    seen = []
    with classifiers[0].register_forward_hook(ThreadHook(lambda module, inputs, returned: seen.append(returned))):
        outputs = run()
    if outputs.shape[1] != len(classes or ()):
        return None, None
    own = [each[0] if isinstance(each, tuple) else pick_output(each) for each in seen]
    if any(np.array_equal(as_real_array(logits), outputs) for logits in own):
        return returns, classes
    return None if lie_in_unit_range(outputs) else "values", classes
