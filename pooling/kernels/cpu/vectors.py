"""A Numba type for 32 adjacent channels, which LLVM keeps in the machine's vector registers.

A bin has few cells, so a loop that the compiler vectorises spends its time on starting up and on
storing partial results. With this type a reduction reads like scalar code and does neither.
Arithmetic and comparisons work between vectors, and between a vector and a number.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES, CACHE_LINE = 32, 64
I32 = ir.IntType(32)

Vector = Any


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(VectorType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def splat(builder: Any, scalar: Any) -> Any:
    empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, scalar, I32(0)), empty, [0] * LANES)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(picks))(picks))


def call(builder: Any, name: str, *arguments: Any, returns: Any = None) -> Any:
    """Call one of LLVM's intrinsics on the kind of vector that it takes or returns."""
    returns = returns or arguments[0].type
    vector = returns if isinstance(returns, ir.VectorType) else arguments[0].type
    signature = ir.FunctionType(returns, [each.type for each in arguments])
    name = f"llvm.{name}.v{LANES}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def address(context: Any, builder: Any, kind: Any, array: Any, index: list[Any], lanes: int) -> Any:
    """Point to `lanes` values from `array[index]` on."""
    array = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(first, vector.as_pointer())


def lanewise(emit: Callable[..., Any], function: Any = None, arity: int = 0) -> Callable[..., Any]:
    """Turn `emit(builder, *vectors)` into a function for kernels, which may pass numbers too."""
    function, arity = function or emit, arity or emit.__code__.co_argcount - 1
    compares = function in (operator.gt, operator.eq, operator.ne)

    def floats(kinds: tuple[Any, ...]) -> Any:
        vectors = (each for each in kinds if isinstance(each, VectorType))
        return next((each for each in vectors if each.dtype != types.boolean), None)

    def typer(a: Any, b: Any = None, c: Any = None) -> Any:
        kind = floats((a, b, c))
        return VectorType(types.boolean) if kind and compares else kind

    def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        dtype = floats(signature.args).dtype
        vectors = [
            value
            if isinstance(kind, VectorType)
            else splat(builder, context.cast(builder, value, kind, dtype))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *vectors)

    type_callable(function)(lambda _: typer)
    for kinds in product([VectorType, types.Number], repeat=arity):
        if VectorType in kinds:
            lower_builtin(function, *kinds)(lower)
    return function


for _functions, _emit in {
    (operator.add, operator.iadd): ir.IRBuilder.fadd,
    (operator.sub, operator.isub): ir.IRBuilder.fsub,
    (operator.mul,): ir.IRBuilder.fmul,
    (operator.truediv,): ir.IRBuilder.fdiv,
    (operator.gt,): lambda builder, a, b: builder.fcmp_ordered(">", a, b),
    (operator.eq,): lambda builder, a, b: builder.fcmp_ordered("==", a, b),
    (operator.ne,): lambda builder, a, b: builder.fcmp_unordered("!=", a, b),
}.items():
    for _function in _functions:
        lanewise(_emit, _function, arity=2)
lanewise(lambda builder, a: call(builder, "fabs", a), abs)


@lanewise
def where(builder: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(condition, chosen, otherwise)


@lanewise
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c. Nothing else is fused, so two passes over a bin see the same bits."""
    return call(builder, "fmuladd", a, b, c)


@lanewise
def larger(builder: Any, old: Any, new: Any) -> Any:
    """The maximum, where `old` wins a tie and NaN wins always. All bits set are a NaN."""
    bits = integers_like(old)
    best = builder.bitcast(builder.select(builder.fcmp_ordered(">", new, old), new, old), bits)
    nan = builder.sext(builder.fcmp_unordered("uno", new, new), bits)
    return builder.bitcast(builder.or_(best, nan), old.type)


def integers_like(vector: Any) -> Any:
    return ir.VectorType(ir.IntType(32 if vector.type.element == ir.FloatType() else 64), LANES)


@intrinsic
def full(_: Any, like: Any, value: Any) -> Any:
    """Return `value` in every lane, in the dtype of the array `like`."""

    def emit(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        return splat(builder, context.cast(builder, values[1], value, like.dtype))

    return VectorType(like.dtype)(like, value), emit


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read along the last axis from `array[index]` on. Lanes past its end are 0."""

    def emit(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        pointer, whole, inside = _locate(context, builder, array, *values)
        vector = ir.VectorType(context.get_data_type(array.dtype), LANES)
        result = cgutils.alloca_once(builder, vector)
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(builder.load(pointer, align=1), result)
            with otherwise:
                masked = pointer, I32(1), inside(), vector(None)
                builder.store(call(builder, "masked.load", *masked, returns=vector), result)
        return builder.load(result)

    return VectorType(array.dtype)(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write along the last axis from `array[index]` on, but not past its end."""

    def emit(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        pointer, whole, inside = _locate(context, builder, array, *values[:2])
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(values[2], pointer, align=1)
            with otherwise:
                masked = values[2], pointer, I32(1), inside()
                call(builder, "masked.store", *masked, returns=ir.VoidType())

    return types.void(array, index, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch the vector at a flat index of a contiguous array. No index is an error."""

    def emit(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        first = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [first.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for offset in range(0, LANES * array.dtype.bitwidth // 8, CACHE_LINE):
            builder.call(function, [builder.gep(first, [I32(offset)]), I32(0), I32(2), I32(1)])

    return types.void(array, types.intp), emit


def _locate(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> tuple[Any, ...]:
    """Return a vector's address, whether it is all inside the array, and a maker of its mask."""
    index = cgutils.unpack_tuple(builder, index)
    shape = cgutils.unpack_tuple(builder, context.make_array(kind)(context, builder, array).shape)
    room = builder.sub(shape[-1], index[-1])

    def inside() -> Any:
        lanes = ir.VectorType(I32, LANES)(list(range(LANES)))
        return builder.icmp_signed("<", lanes, splat(builder, builder.trunc(room, I32)))

    whole = builder.icmp_signed(">=", room, room.type(LANES))
    return address(context, builder, kind, array, index, LANES), whole, inside
