"""SIMD vectors of WIDTH floats for Numba kernels. LLVM maps them to whatever registers the processor has.

The solver's loops are too short for automatic vectorisation to pay, so its kernels use vectors explicitly:

    for i in range(0, x.size, WIDTH):  # x *= 2
        store(x, i, load(x, i) * broadcast(x, 2))

Vectors support `+`, `+=`, `-`, `*` and the functions defined here, and exist only inside kernels. Loads and stores
check no bounds.

Each function is a Numba *intrinsic*. It is called while compiling, with the types of its arguments, and returns its
signature and a function that emits its LLVM instructions.
"""

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

# Sixteen single-precision values fill one cache line.
WIDTH = 16
# LLVM may fuse a multiplication and an addition into one instruction, but may not reorder operations.
_FLOAT_FLAGS = ("contract",)
# A vector may start at any element, so LLVM may assume only the alignment of a single-precision value, in bytes.
_ALIGNMENT = 4

_Values = Sequence[ir.Value]
_Codegen = Callable[[BaseContext, ir.IRBuilder, Signature, _Values], ir.Value | None]
_Definition = tuple[Signature, _Codegen]


class Vector(types.Type):
    """Numba's type for WIDTH values of `dtype`."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """Tells Numba to represent a `Vector` as an LLVM vector."""

    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element_type, WIDTH))


def _vector_pointer(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values) -> ir.Value:
    """A pointer to the vector that starts at the flat index `args[1]` of the array `args[0]`."""
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, args[0])
    element_pointer = builder.gep(array.data, [args[1]])
    vector_type = context.get_value_type(Vector(array_type.dtype))
    return builder.bitcast(element_pointer, vector_type.as_pointer())


def _shuffle(builder: ir.IRBuilder, left: ir.Value, right: ir.Value, indices: list[int]) -> ir.Value:
    """The entries at `indices` of `left` followed by `right`."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), indices)
    return builder.shuffle_vector(left, right, mask)


@intrinsic
def load(_: TypingContext, array: types.Array, index: types.Integer) -> _Definition:
    """The WIDTH values that start at a flat index of a contiguous array."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values) -> ir.Value:
        return builder.load(_vector_pointer(context, builder, signature, args), align=_ALIGNMENT)

    return Vector(array.dtype)(array, types.intp), codegen


@intrinsic
def store(_: TypingContext, array: types.Array, index: types.Integer, vector: Vector) -> _Definition:
    """Write a vector to the WIDTH values that start at a flat index of a contiguous array."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values) -> None:
        builder.store(args[2], _vector_pointer(context, builder, signature, args), align=_ALIGNMENT)

    return types.void(array, types.intp, Vector(array.dtype)), codegen


@intrinsic
def broadcast(_: TypingContext, like: types.Array, value: types.Number) -> _Definition:
    """WIDTH copies of a number, in the precision of the array `like`."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values) -> ir.Value:
        zeros = ir.Constant(context.get_value_type(signature.return_type), None)
        value_first = builder.insert_element(zeros, args[1], ir.IntType(32)(0))
        return _shuffle(builder, value_first, zeros, [0] * WIDTH)

    return Vector(like.dtype)(like, like.dtype), codegen


def _binary_intrinsic(emit: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Callable[..., Vector]:
    """An intrinsic from two vectors to one, whose instructions `emit` writes."""

    def codegen(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values) -> ir.Value:
        return emit(builder, args[0], args[1])

    def operation(_: TypingContext, left: Vector, right: Vector) -> _Definition:
        return left(left, left), codegen

    return intrinsic(operation)


def _shuffle_intrinsic(indices: list[int]) -> Callable[..., Vector]:
    return _binary_intrinsic(lambda builder, left, right: _shuffle(builder, left, right, indices))


def _select_intrinsic(comparison: str) -> Callable[..., Vector]:
    """An intrinsic that takes each entry from the left vector where the comparison holds, and else from the right."""

    def emit(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered(comparison, left, right), left, right)

    return _binary_intrinsic(emit)


def _overload_operator(python_operator: Callable[..., object], instruction: str) -> None:
    """Make an operator on two vectors of one precision compile to an LLVM instruction."""

    def emit(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        return getattr(builder, instruction)(left, right, flags=_FLOAT_FLAGS)

    operation = _binary_intrinsic(emit)

    # Numba requires the next two functions to have the same parameters, annotations included.
    def implementation(left: types.Type, right: types.Type) -> Vector:
        return operation(left, right)

    @overload(python_operator)
    def choose_implementation(left: types.Type, right: types.Type) -> Callable[..., Vector] | None:
        if isinstance(left, Vector) and left == right:
            return implementation
        return None


def _interleaved(start: int) -> list[int]:
    """The shuffle indices of left[start], right[start], left[start + 1], right[start + 1], and so on."""
    indices = []
    for i in range(start, start + WIDTH // 2):
        indices += [i, WIDTH + i]
    return indices


_overload_operator(operator.add, "fadd")
_overload_operator(operator.iadd, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")

minimum = _select_intrinsic("<")
maximum = _select_intrinsic(">")

# The entries at the even, or the odd, positions of two consecutive vectors.
evens = _shuffle_intrinsic(list(range(0, 2 * WIDTH, 2)))
odds = _shuffle_intrinsic(list(range(1, 2 * WIDTH, 2)))

# The inverse: given the even and the odd entries, the first, or the second, of the two vectors.
interleave_low = _shuffle_intrinsic(_interleaved(0))
interleave_high = _shuffle_intrinsic(_interleaved(WIDTH // 2))
