"""The versions and the hardware that a run's figures belong to."""

import os
import platform
import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import interplay

_PEERS = ("shap", "shapiq", "woodelf-explainer", "captum", "context-cite")
_LIBRARIES = ("xgboost", "lightgbm", "catboost", "scikit-learn", "torch", "transformers", "numpy", "numba", "pandas")
# The instructions that decide the speed of kernels and of bfloat16, as Linux names them.
_INSTRUCTIONS = ("avx2", "avx512f", "avx512_bf16", "amx_bf16", "bf16")


def _version(name: str) -> str:
    # XGBoost's build without GPU code has a name of its own.
    for distribution in name, f"{name}-cpu":
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            continue
    return "not installed"


def _versions(names: Sequence[str]) -> str:
    return ", ".join(f"{name} {_version(name)}" for name in names)


def _processor() -> str:
    path = Path("/proc/cpuinfo")
    details = path.read_text() if path.exists() else ""
    model = re.search(r"model name\s*: (.*)", details)
    name = model[1] if model else platform.processor() or platform.machine()
    instructions = [each for each in _INSTRUCTIONS if each in details.split()]
    return f"{name} ({', '.join(instructions)})" if instructions else name


def describe() -> str:
    return (
        f"- interplay {interplay.__version__}, Python {platform.python_version()}, {platform.system()}\n"
        f"- Hardware: {_processor()}, {os.cpu_count()} cores; OMP_NUM_THREADS={os.environ.get('OMP_NUM_THREADS')}\n"
        f"- Peers: {_versions(_PEERS)}\n"
        f"- Libraries: {_versions(_LIBRARIES)}"
    )
