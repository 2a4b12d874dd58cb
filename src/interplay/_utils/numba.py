"""How Numba kernels are compiled, and the memory they work on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

_CACHE_LINE = 64


def kernel(function: Callable[..., Any]) -> Any:
    """Compile without reference counts (kernels allocate nothing), cached on disk where a folder is writable."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Numba's word for "nowhere to cache"
        return njit(**options)(function)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)
