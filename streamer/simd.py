"""Vectors as values inside kernels: LANES numbers, or a strip of STRIP_BYTES.

LLVM maps them to the machine's widest registers. Its automatic vectoriser cannot keep a running minimum or sum in
registers across a short inner loop, which is the shape of matching, scoring and elimination.
Nothing here checks bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 32
# Two cache lines, and few enough registers that three running sums fit.
STRIP_BYTES = 128
DOUBLES = STRIP_BYTES // 8


class _Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"vector({dtype}, {lanes})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = ir.IntType(1) if vector.dtype == types.boolean else manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, pointee: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), pointee.as_pointer())


def _load_and_splat(vector_of: Callable[[Any], _Vector]) -> tuple[Any, Any]:
    def load(_: Any, array: Any, start: Any) -> Any:
        """The items of a contiguous array from array.flat[start] on."""

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = context.get_value_type(signature.return_type)
            return builder.load(_address(context, builder, array, args[0], args[1], vector), align=1, typ=vector)

        return vector_of(array.dtype)(array, types.int64), generate

    def splat(_: Any, array: Any, value: Any) -> Any:
        """`value` in every lane, in the type of `array`'s items."""

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            blank = ir.Constant(context.get_value_type(signature.return_type), None)
            first = builder.insert_element(blank, context.cast(builder, args[1], value, array.dtype), ir.IntType(32)(0))
            return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), blank.type.count)(None))

        return vector_of(array.dtype)(array, value), generate

    return intrinsic(load), intrinsic(splat)


load, splat = _load_and_splat(_Vector)
load_strip, splat_strip = _load_and_splat(lambda dtype: _Vector(dtype, 8 * STRIP_BYTES // dtype.bitwidth))


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], args[2].type), align=1)

    return (types.void(array, types.int64, vector), generate) if vector.dtype == array.dtype else None


def _prefetcher(n_bytes: int) -> Any:
    def prefetch(_: Any, array: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            first = _address(context, builder, array, args[0], args[1], cgutils.int8_t)
            function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
            function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
            for offset in range(0, n_bytes, 64):
                read_keep_data = map(cgutils.int32_t, (0, 3, 1))
                builder.call(function, [builder.gep(first, [cgutils.int32_t(offset)]), *read_keep_data])

        return types.void(array, types.int64), generate

    return intrinsic(prefetch)


prefetch, prefetch_strip = _prefetcher(1), _prefetcher(STRIP_BYTES)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    """left * right + total in floating point, fused where the machine can."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(builder.fmul(args[0], args[1], flags=["contract"]), args[2], flags=["contract"])

    return total(total, total, total), generate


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
def popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest bit of a word that is not 0."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


def _lanewise(floating: Callable[..., Any], unsigned: Callable[..., Any], compares: bool = False) -> Any:
    def typer(_: Any, left: Any, right: Any) -> Any:
        emit = floating if isinstance(left.dtype, types.Float) else unsigned
        result = _Vector(types.boolean) if compares else left
        return result(left, left), lambda context, builder, signature, args: emit(builder, *args)

    return intrinsic(typer)


add = _lanewise(ir.IRBuilder.fadd, ir.IRBuilder.add)
subtract = _lanewise(ir.IRBuilder.fsub, ir.IRBuilder.sub)
multiply = _lanewise(ir.IRBuilder.fmul, ir.IRBuilder.mul)
minimum = _lanewise(
    lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y),
    lambda b, x, y: b.select(b.icmp_unsigned("<", x, y), x, y),
)
equal = _lanewise(lambda b, x, y: b.fcmp_ordered("==", x, y), lambda b, x, y: b.icmp_unsigned("==", x, y), True)
bit_and, bit_or, bit_xor = (_lanewise(emit, emit) for emit in (ir.IRBuilder.and_, ir.IRBuilder.or_, ir.IRBuilder.xor))
shift_left, shift_right = (_lanewise(emit, emit) for emit in (ir.IRBuilder.shl, ir.IRBuilder.lshr))
