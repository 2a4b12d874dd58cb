"""Loading models."""

import importlib
import sys
from functools import reduce
from pathlib import Path
from typing import Any


def load_model(source: str) -> Any:
    path = Path(source)
    if not path.is_file() and ":" not in source:
        raise ValueError(f"There is no model file {source}.")
    if "" not in sys.path:  # where a model's own classes, and module:name, are most likely to be
        sys.path.append("")
    try:
        return _from_file(path) if path.is_file() else _from_module(*source.rsplit(":", 1))
    except ModuleNotFoundError as error:
        raise ValueError(f"Loading {source} needs the module {error.name}, which is not installed.") from error
    except Exception as error:
        reason = (str(error).splitlines() or [""])[0]
        raise ValueError(f"Could not load a model from {source} ({type(error).__name__}: {reason})") from error


def _from_module(module: str, name: str) -> Any:
    return reduce(getattr, name.split("."), importlib.import_module(module))


def _from_file(path: Path) -> Any:
    match path.suffix.lower():
        case ".json" | ".ubj":
            return importlib.import_module("xgboost").Booster(model_file=path)
        case ".txt":
            return importlib.import_module("lightgbm").Booster(model_file=path)
        case ".skops":  # refuses types that could run code
            return importlib.import_module("skops.io").load(path)
    return importlib.import_module("joblib").load(path)


def quiet_loading(extra: str) -> None:
    """Keep the bar for downloads, but not the one for reading weights that are already here."""
    from interplay._utils.validation import (
        import_extra,
    )

    import_extra("transformers", extra).utils.logging.disable_progress_bar()
    import_extra("huggingface_hub.utils", extra).enable_progress_bars()
