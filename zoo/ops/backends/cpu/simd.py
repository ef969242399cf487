"""Float32 vectors of a fixed length for numba, lowered to LLVM's portable vector type.

Numba vectorises loops over memory, so a sum over a row's edges would load and store its total at
every edge. A value of these types stays in registers, split to fit whichever ones the CPU has.
Lengths must be compile-time constants, and a scalar operand stands for a vector of copies.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

_FLOAT = ir.FloatType()
_INT = ir.IntType(32)
_FLOATS_PER_CACHE_LINE = 16

# An intrinsic maps its arguments' types to a signature and a function that emits the code.
Lowering = tuple[Any, Callable[..., Any]]
# Kernels call one without its first parameter, which numba's own annotations get wrong.
intrinsic: Any = extending.intrinsic
_literal_intrinsic = intrinsic(prefer_literal=True)


class Vector(types.Type):
    """The numba type of ``length`` float32 lanes."""

    def __init__(self, length: int) -> None:
        self.length = length
        # LLVM breaks other sizes into scalars between loop iterations. Spare lanes hold anything.
        self.capacity = _next_power_of_two(length)
        self.llvm = ir.VectorType(_FLOAT, self.capacity)
        super().__init__(f"float32x{length}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


@_literal_intrinsic
def load(_: Any, pointer: Any, offset: Any, length: Any) -> Lowering:
    """Read ``pointer[offset : offset + length]``."""
    vector = Vector(length.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(_address(builder, args[0], args[1], vector), align=4)
        return _pad(builder, lanes)

    return vector(pointer, types.intp, length), emit


@intrinsic
def store(_: Any, pointer: Any, offset: Any, vector: Any) -> Lowering:
    """Write the lanes to ``pointer[offset:]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = _pick(builder, args[2], range(vector.length))
        builder.store(lanes, _address(builder, args[0], args[1], vector), align=4)

    return types.void(pointer, types.intp, vector), emit


@_literal_intrinsic
def prefetch(_: Any, pointer: Any, offset: Any, length: Any) -> Lowering:
    """Start to bring ``pointer[offset : offset + length]`` into the cache."""
    count = length.literal_value
    lines = set(range(0, count, _FLOATS_PER_CACHE_LINE))
    if count % _FLOATS_PER_CACHE_LINE and _FLOATS_PER_CACHE_LINE % count:
        lines.add(count - 1)  # Rows of this length straddle lines.

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [args[0].type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, every_level, data = _INT(0), _INT(3), _INT(1)
        first = builder.gep(args[0], [args[1]])
        for line in sorted(lines):
            builder.call(hint, [builder.gep(first, [_INT(line)]), read, every_level, data])

    return types.void(pointer, types.intp, length), emit


@_literal_intrinsic
def full(_: Any, value: Any, length: Any) -> Lowering:
    """Return ``length`` copies of a scalar."""
    vector = Vector(length.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, args[0], vector.capacity)

    return vector(types.float32, length), emit


@_literal_intrinsic
def repeat(_: Any, vector: Any, times: Any) -> Lowering:
    """Repeat each lane: ``[a, b]`` twice is ``[a, a, b, b]``."""
    count = times.literal_value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = (lane // count for lane in range(vector.length * count))
        return _pad(builder, _pick(builder, args[0], lanes))

    return Vector(vector.length * count)(vector, times), emit


@_literal_intrinsic
def sum_groups(_: Any, vector: Any, groups: Any) -> Lowering:
    """Cut the lanes into ``groups`` equal runs and sum each, pairwise."""
    count = groups.literal_value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = _pick(builder, args[0], range(vector.length))
        while (size := sums.type.count // count) > 1:
            half, zero = _next_power_of_two(size) // 2, sums.type.count
            lanes = [(group * size, lane) for group in range(count) for lane in range(half)]
            low = (first + lane for first, lane in lanes)
            high = (first + half + lane if half + lane < size else zero for first, lane in lanes)
            sums = builder.fadd(_pick(builder, sums, low), _pick(builder, sums, high))
        return _pad(builder, sums)

    return Vector(count)(vector, groups), emit


@intrinsic
def any_nonzero(_: Any, vector: Any) -> Lowering:
    """Tell whether any lane differs from zero, as NaN does."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _pick(builder, args[0], range(vector.length))
        nonzero = builder.fcmp_unordered("!=", lanes, lanes.type(None))
        bits = ir.IntType(vector.length)
        return builder.icmp_unsigned("!=", builder.bitcast(nonzero, bits), bits(0))

    return types.boolean(vector), emit


@intrinsic
def clear_first(_: Any, vector: Any, count: Any) -> Lowering:
    """Zero the first ``count`` lanes, a number that may vary at run time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.VectorType(_INT, vector.capacity)(list(range(vector.capacity)))
        cleared = builder.icmp_signed("<", lanes, _broadcast(builder, args[1], vector.capacity))
        return builder.select(cleared, vector.llvm(None), args[0])

    return vector(vector, types.int32), emit


@intrinsic
def where_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Lowering:
    """Return ``then`` in the lanes where ``left > right``, and ``otherwise`` in the rest."""

    def choose(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return _lanewise(choose, left, right, then, otherwise)


@intrinsic
def maximum(_: Any, vector: Any, bound: Any) -> Lowering:
    """Raise each lane to at least ``bound``; a NaN lane stays NaN."""
    return _lanewise(lambda builder, x, y: _clip(builder, x, "<", y), vector, bound)


@intrinsic
def minimum(_: Any, vector: Any, bound: Any) -> Lowering:
    """Lower each lane to at most ``bound``; a NaN lane stays NaN."""
    return _lanewise(lambda builder, x, y: _clip(builder, x, ">", y), vector, bound)


@intrinsic
def exp(_: Any, vector: Any) -> Lowering:
    """Exponentiate lanes of at most 88 to float32's precision, flushing those below -87 to zero."""

    def emit(builder: Any, x: Any) -> Any:
        def constant(value: float) -> Any:
            return vector.llvm([value] * vector.capacity)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        # exp(x) = 2^n exp(r), where n = round(x / ln 2). Adding 1.5 * 2^23 rounds, and with the
        # exponent's bias added too, the sum's lowest bits are the exponent field of 2^n.
        rounder = constant(1.5 * 2**23 + 127)
        shifted = multiply_add(x, constant(1 / math.log(2)), rounder)
        n = builder.fsub(shifted, rounder)
        ints = ir.VectorType(_INT, vector.capacity)
        power = builder.shl(builder.bitcast(shifted, ints), ints([23] * vector.capacity))
        ln2_head = 355 / 512  # So few bits that its product with n is exact.
        r = multiply_add(n, constant(-ln2_head), x)
        r = multiply_add(n, constant(ln2_head - math.log(2)), r)
        series = constant(1 / math.factorial(7))
        for degree in reversed(range(7)):
            series = multiply_add(series, r, constant(1 / math.factorial(degree)))
        result = builder.fmul(series, builder.bitcast(power, vector.llvm))
        return builder.select(builder.fcmp_ordered("<", x, constant(-87)), constant(0), result)

    return _lanewise(emit, vector)


def _define_operator(instruction: str, *operators: Callable[..., Any]) -> None:
    def emit(builder: Any, x: Any, y: Any) -> Any:
        return getattr(builder, instruction)(x, y, flags=["contract"])

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Lowering:
        return _lanewise(emit, left, right)

    def implement(left: Any, right: Any) -> Callable[..., Any] | None:
        def operate(left: Any, right: Any) -> Any:
            return apply(left, right)

        # Numba links functions by name, and must not confuse one operator's with another's.
        operate.__qualname__ = instruction
        return operate if isinstance(left, Vector) or isinstance(right, Vector) else None

    for function in operators:
        overload(function)(implement)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub)
_define_operator("fmul", operator.mul)
_define_operator("fdiv", operator.truediv)


def _lanewise(operation: Callable[..., Any], *operands: Any) -> Lowering:
    """Lower an operation on vectors of one length, broadcasting the scalars among them."""
    (vector,) = {operand for operand in operands if isinstance(operand, Vector)}

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = (_broadcast(builder, x, vector.capacity) if x.type == _FLOAT else x for x in args)
        return operation(builder, *lanes)

    return vector(*(vector if kind == vector else types.float32 for kind in operands)), emit


def _address(builder: Any, pointer: Any, offset: Any, vector: Vector) -> Any:
    unpadded = ir.VectorType(_FLOAT, vector.length)
    return builder.bitcast(builder.gep(pointer, [offset]), unpadded.as_pointer())


def _pick(builder: Any, vector: Any, lanes: Iterable[int]) -> Any:
    """Gather the given lanes, where one past the last reads as zero."""
    mask = list(lanes)
    return builder.shuffle_vector(vector, vector.type(None), ir.VectorType(_INT, len(mask))(mask))


def _pad(builder: Any, vector: Any) -> Any:
    length = vector.type.count
    return _pick(builder, vector, (min(lane, length) for lane in range(_next_power_of_two(length))))


def _next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def _broadcast(builder: Any, scalar: Any, length: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT(0))
    return _pick(builder, single, [0] * length)


def _clip(builder: Any, x: Any, beyond: str, bound: Any) -> Any:
    return builder.select(builder.fcmp_ordered(beyond, x, bound), bound, x)
