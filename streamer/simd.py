"""Vectors of LANES numbers as values inside kernels.

LLVM maps them to the machine's widest registers. Its automatic vectoriser cannot keep a running minimum or sum in
registers across a short inner loop, which is the shape of both matching and scoring. Nothing here checks bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 32


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = ir.IntType(1) if vector.dtype == types.boolean else manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), context.get_value_type(_Vector(array_type.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """array.flat[start : start + LANES] of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=1, typ=context.get_value_type(result))

    result = _Vector(array.dtype)
    return result(array, types.int64), generate


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=1)

    return (types.void(array, types.int64, vector), generate) if vector.dtype == array.dtype else None


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, in the type of `array`'s items."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = ir.Constant(context.get_value_type(signature.return_type), None)
        first = builder.insert_element(blank, context.cast(builder, args[1], value, array.dtype), ir.IntType(32)(0))
        return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))

    return _Vector(array.dtype)(array, value), generate


@intrinsic
def widen(_: Any, array: Any, vector: Any) -> Any:
    """Unsigned lanes in the wider integer type of `array`'s items."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(args[1], context.get_value_type(signature.return_type))

    return _Vector(array.dtype)(array, vector), generate


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return chosen(mask, chosen, other), lambda context, builder, signature, args: builder.select(*args)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


def _lanewise(floating: Callable[..., Any], unsigned: Callable[..., Any], compares: bool = False) -> Any:
    def typer(_: Any, left: Any, right: Any) -> Any:
        emit = floating if isinstance(left.dtype, types.Float) else unsigned
        result = _Vector(types.boolean) if compares else left
        return result(left, left), lambda context, builder, signature, args: emit(builder, *args)

    return intrinsic(typer)


def _comparison(symbol: str) -> Any:
    return _lanewise(lambda b, x, y: b.fcmp_ordered(symbol, x, y), lambda b, x, y: b.icmp_unsigned(symbol, x, y), True)


add = _lanewise(ir.IRBuilder.fadd, ir.IRBuilder.add)
subtract = _lanewise(ir.IRBuilder.fsub, ir.IRBuilder.sub)
multiply = _lanewise(ir.IRBuilder.fmul, ir.IRBuilder.mul)
minimum = _lanewise(
    lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y),
    lambda b, x, y: b.select(b.icmp_unsigned("<", x, y), x, y),
)
less, equal = _comparison("<"), _comparison("==")
