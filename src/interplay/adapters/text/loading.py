"""Loading a text model by name, for the task that its own files state."""

import json
import os
from pathlib import Path

from interplay._utils.extras import import_extra
from interplay._utils.types import FilePath, Model, Preprocessor
from interplay.backends import devices, huggingface

_TASKS = (huggingface.TEXT_CLASSIFICATION, huggingface.TOKEN_CLASSIFICATION, huggingface.QUESTION_ANSWERING)
_LIBRARY_CLASSES = ("SentenceTransformer", "CrossEncoder")


def load_text_model(
    model: Model, tokenizer: Preprocessor, has_score: bool, device: str, precision: str, has_query: bool = False
) -> tuple[Model, Preprocessor]:
    """Load what is given by name. With a score to read from it, a model need have no head."""
    if not huggingface.is_name(model):
        return devices.on_device(model, device), huggingface.load_preprocessor(tokenizer, _TASKS[0])
    library_class = _saved_library_class(model) if has_query else None
    if library_class is not None:
        return _load_from_library(model, library_class, device), tokenizer
    try:
        return huggingface.load(model, tokenizer, huggingface.saved_task(model, _TASKS), device, precision)
    except huggingface.OtherTaskError as error:
        if has_score:
            return huggingface.load(model, tokenizer, huggingface.TEXT_ENCODER, device, precision)
        if _saved_library_class(model) is not None:
            raise ValueError(
                f"{os.fspath(model)!r} is a model of sentence-transformers. Pass the query to match the text with as "
                "query=, or say what to explain with score=."
            ) from error
        raise


def _saved_library_class(name: FilePath) -> str | None:
    """The class of sentence-transformers that saved this model, if one did. Old models name none."""
    if _saved_file(name, "modules.json") is None:
        return None
    settings = _saved_file(name, "config_sentence_transformers.json")
    return json.loads(settings.read_text("utf-8") if settings else "{}").get("model_type", _LIBRARY_CLASSES[0])


def _saved_file(name: FilePath, file_name: str) -> Path | None:
    try:
        path = import_extra("transformers", "text").utils.cached_file(os.fspath(name), file_name)
    except (OSError, ValueError):
        return None
    return None if path is None else Path(path)


def _load_from_library(name: FilePath, library_class: str, device: str) -> Model:
    if library_class not in _LIBRARY_CLASSES:
        raise ValueError(
            f"{os.fspath(name)!r} is a {library_class}, which query= does not support. Pass a function from a list of "
            "texts to their scores as the model."
        )
    if device != "auto":
        devices.named_device(device)  # Refuse a wrong one before the wait.
    library = import_extra("sentence_transformers", "embeddings")
    with import_extra("torch", "embeddings").random.fork_rng(devices=[]):  # The user's random state stays as it is.
        model = getattr(library, library_class)(os.fspath(name), device="cpu", trust_remote_code=False)
    model = model.float().eval()
    return model.to(devices.device_for_loaded(model, device))
