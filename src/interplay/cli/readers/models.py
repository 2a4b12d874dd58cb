"""Loading models."""

import importlib
import json
import sys
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

from interplay.cli import input_files

if TYPE_CHECKING:
    from interplay._utils.types import Model


def load_model(source: str) -> "Model":
    """Load a model from a file, or import the one that `module:name` names."""
    path = Path(source)
    if not path.is_file() and ":" not in source:
        raise ValueError(f"There is no model file {source}.")
    if "" not in sys.path:
        # The working folder is where the module, or a pickled model's own classes, most likely are.
        sys.path.append("")
    try:
        if path.is_file():
            return _from_file(path)
        module, _, name = source.rpartition(":")
        return _from_module(module, name)
    except ModuleNotFoundError as error:
        raise ValueError(f"Loading {source} needs the module {error.name}, which is not installed.") from error
    except Exception as error:
        lines = str(error).splitlines()
        reason = lines[0] if lines else ""
        raise ValueError(f"Could not load a model from {source} ({type(error).__name__}: {reason})") from error


def _from_module(module: str, name: str) -> "Model":
    return reduce(getattr, name.split("."), importlib.import_module(module))


def _from_file(path: Path) -> "Model":
    match path.suffix.lower():
        case ".json" | ".ubj":
            return _load_xgboost(path)
        case ".txt":
            return importlib.import_module("lightgbm").Booster(model_file=path)
        case ".cbm":
            return _load_catboost(path)
        case ".onnx":
            return importlib.import_module("onnxruntime").InferenceSession(path, providers=["CPUExecutionProvider"])
        case ".keras":  # An absolute path is never taken for a URL.
            return importlib.import_module("keras").saving.load_model(path.resolve(), compile=False)
        case ".skops":  # Its loader refuses types that could run code.
            return importlib.import_module("skops.io").load(path)
    return importlib.import_module("joblib").load(path)  # It reads plain pickles too, such as statsmodels saves.


def _load_xgboost(path: Path) -> "Model":
    """The wrapper that saved the file, if one did. Unlike a bare booster, it stops at the best iteration."""
    xgboost = importlib.import_module("xgboost")
    booster = xgboost.Booster(model_file=path)
    saved = booster.attr("scikit_learn")
    if saved is None:
        return booster
    kinds = {"classifier": xgboost.XGBClassifier, "regressor": xgboost.XGBRegressor}
    wrapper = kinds.get(json.loads(saved).get("_estimator_type"), xgboost.XGBRanker)()
    wrapper.load_model(path)
    return wrapper


def _load_catboost(path: Path) -> "Model":
    """The class that goes with the loss. A bare CatBoost model applies no link function and no threshold."""
    catboost = importlib.import_module("catboost")
    model = catboost.CatBoost().load_model(str(path))
    for convert in catboost.to_classifier, catboost.to_regressor:
        with suppress(catboost.CatBoostError):  # Each refuses the losses of the other, and those of rankers.
            return convert(model)
    return model


def prepare_huggingface(extra: str) -> None:
    """Get ready to load Hugging Face models. `extra` is the package's extra to suggest if a library is missing."""
    from interplay._utils.extras import import_extra

    # Keep the bar for downloads, but not the one for reading weights that are already here.
    import_extra("transformers", extra).utils.logging.disable_progress_bar()
    import_extra("huggingface_hub.utils", extra).enable_progress_bars()
    # A model that is given by its name is read from this folder.
    input_files.add_folder(import_extra("huggingface_hub.constants", extra).HF_HUB_CACHE)
