"""How the library's Numba kernels are compiled, and the aligned memory that they work on."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_CACHE_LINE_BYTES = 64

# Numba does not document the last two options, which is one reason for its upper bound in pyproject.toml.
_OPTIONS = {
    "nogil": True,  # Other threads run while a kernel does.
    "error_model": "numpy",  # Divisions do not check for zero.
    "_nrt": False,  # Arrays have no reference counts, so a kernel cannot allocate one.
    "no_cfunc_wrapper": True,  # No kernel is called from C, so that wrapper is not compiled.
}


def kernel(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Compile a function that allocates nothing, and cache the machine code on disk if some folder is writable.

    Numba renews a cached kernel only when its own file changes. After editing a kernel that is called from another
    file, delete the `__pycache__` folder of the caller.
    """
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found nowhere to cache.
        return njit(**_OPTIONS)(function)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """In a kernel, `prefetch(array, index)` starts to load an entry of a flat array. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        entry = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        # To read, into the nearest cache, as data.
        builder.call(function, [builder.bitcast(entry, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.int64), generate


def inner_kernel(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Like `kernel`, but quicker to compile. Only kernels of the same file may call it, and it is cached with them."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that SIMD vectors read from them do not straddle lines needlessly."""
    n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    padded = np.zeros(n_bytes + _CACHE_LINE_BYTES, np.uint8)
    start = -padded.ctypes.data % _CACHE_LINE_BYTES
    return padded[start : start + n_bytes].view(dtype).reshape(shape)
