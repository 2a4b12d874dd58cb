"""Vectors of WIDTH floats for Numba kernels. LLVM maps them to whatever registers the processor has.

The solver's loops are too short for automatic vectorisation to pay. Loads and stores check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_FAST = ("contract",)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), WIDTH))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    start = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
    return builder.bitcast(start, context.get_value_type(Vector(array.dtype)).as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), picks))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The WIDTH values from a flat index of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def splat(_: Any, like: Any, value: Any) -> Any:
    """WIDTH copies of a number, in the precision of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), None)
        return _shuffle(builder, builder.insert_element(empty, args[1], ir.IntType(32)(0)), empty, [0] * WIDTH)

    return Vector(like.dtype)(like, like.dtype), generate


def _binary(build: Callable[[Any, Any, Any], Any]) -> Any:
    def operation(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda context, builder, signature, args: build(builder, *args)

    return intrinsic(operation)


def _shuffler(picks: list[int]) -> Any:
    return _binary(lambda builder, left, right: _shuffle(builder, left, right, picks))


def _chooser(comparison: str) -> Any:
    return _binary(
        lambda builder, left, right: builder.select(builder.fcmp_ordered(comparison, left, right), left, right)
    )


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    operation = _binary(lambda builder, left, right: getattr(builder, instruction)(left, right, flags=_FAST))

    @overload(symbol)
    def _(left, right):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's
        return (lambda left, right: operation(left, right)) if isinstance(left, Vector) and left == right else None


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
smaller, larger = _chooser("<"), _chooser(">")
evens, odds = (_shuffler(list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
zip_low, zip_high = (_shuffler([first + i // 2 + i % 2 * WIDTH for i in range(WIDTH)]) for first in (0, WIDTH // 2))
