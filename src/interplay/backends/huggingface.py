"""Loading Hugging Face models by name or folder."""

import os
from typing import Any

from interplay._utils.validation import (
    format_names,
    import_extra,
)
from interplay.core.readout import Returns


def is_name(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def is_transformer(model: Any) -> bool:
    return hasattr(model, "config") and hasattr(model, "get_input_embeddings")


def load_model(name: Any, auto_class: str, purpose: str, extra: str = "text") -> Any:
    """Weights in full precision. One that would need a part made up at random is refused."""
    transformers, torch = import_extra("transformers", extra), import_extra("torch", extra)
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    try:
        logging.set_verbosity_error()
        with torch.random.fork_rng(devices=[]):
            model, report = getattr(transformers, auto_class).from_pretrained(
                os.fspath(name), dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
    except (OSError, ValueError) as error:
        raise ValueError(f"Could not load {os.fspath(name)!r} as {purpose}: {str(error).splitlines()[0]}") from error
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(
            f"{os.fspath(name)!r} was not trained as {purpose}: it has no weights for {format_names(missing, 3)}."
        )
    return model


def model_and_tokenizer(model: Any, tokenizer: Any, auto_class: str, purpose: str) -> tuple[Any, Any]:
    """From a name, a folder, a pipeline, or a model with its tokenizer."""
    if is_name(model):
        model, tokenizer = load_model(model, auto_class, purpose), model if tokenizer is None else tokenizer
    elif is_transformer(getattr(model, "model", None)) and hasattr(model, "tokenizer"):
        model, tokenizer = model.model, model.tokenizer if tokenizer is None else tokenizer
    if is_name(tokenizer):
        tokenizer = import_extra("transformers", "text").AutoTokenizer.from_pretrained(
            os.fspath(tokenizer), trust_remote_code=False
        )
    return model, tokenizer


def returns(config: Any) -> Returns:
    if config.problem_type == "multi_label_classification":
        return "labels"
    return "values" if config.problem_type == "regression" or config.num_labels == 1 else "logits"


def labels(config: Any) -> list[str]:
    return [config.id2label[place] for place in range(config.num_labels)]
