"""SIMD values for kernels: 128 bytes of an array, held in registers.

LLVM's own vectoriser keeps a sum of rows in memory and gives each short loop a scalar tail, which costs more than the
arithmetic. Nothing here checks bounds, so arrays are padded to whole lanes.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from streamer.jit import kernel

LANE_BYTES = 128
DOUBLES = LANE_BYTES // 8


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


def _vector(dtype: Any) -> Any:
    return ir.VectorType(ir.DoubleType() if dtype.bitwidth == 64 else ir.FloatType(), 8 * LANE_BYTES // dtype.bitwidth)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _vector(lanes.dtype))


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _vector(array_type.dtype).as_pointer())


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Lanes(array.dtype)(array, types.int64), generate


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return types.none(array, types.int64, Lanes(array.dtype)), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Starts to bring the lanes at this position into the cache."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        start = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for offset in range(0, LANE_BYTES, 64):
            read_keep_data = map(cgutils.int32_t, (0, 3, 1))
            builder.call(function, [builder.gep(start, [cgutils.int32_t(offset)]), *read_keep_data])

    return types.none(array, types.int64), generate


@intrinsic
def splat(_: Any, array: Any, number: Any) -> Any:
    """`number` in every lane, in the precision of `array`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = _vector(array.dtype)
        first = builder.insert_element(vector(ir.Undefined), values[1], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, vector.count)(None))

    return Lanes(array.dtype)(array, array.dtype), generate


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.fadd(builder.fmul(values[0], values[1], flags=["contract"]), values[2], flags=["contract"])

    return total(total, total, total), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.cttz(values[0], cgutils.true_bit)


@kernel
def padded(n: int) -> int:
    """A row length for n doubles: whole lanes, and no multiple of a large power of two, which would thrash caches."""
    stride = (n + DOUBLES - 1) // DOUBLES * DOUBLES
    return stride + 8 if stride % 64 == 0 else stride
