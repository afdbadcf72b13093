"""Vectors of a fixed length for compiled code, which the processor keeps in its SIMD registers.

Numba leaves short loops over neighbouring numbers scalar, which makes the network several times slower.
Every operation here works lane by lane, so the results are the same on any processor. Numba's cache
doesn't notice an edit to this file: delete models/parts/__pycache__ after one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils as _cgutils
from numpy.typing import NDArray

# Numba's low-level interface is untyped, and an intrinsic's first parameter is not its caller's.
cgutils: Any = _cgutils
low_level: Any = extending


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    function: Callable[..., Any] = low_level.intrinsic(prefer_literal=True)(definition)
    return function


def aligned(array: NDArray[np.int8]) -> NDArray[np.int8]:
    """A copy that starts on a cache line. Numpy also asks for huge pages for a large one."""
    memory = np.empty(array.size + 64, np.int8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@low_level.register_model(Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        vector = ir.VectorType(manager[lanes.dtype].get_value_type(), lanes.count)
        super().__init__(manager, lanes, vector)  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, array_type: Any, values: Any, lanes: Lanes) -> Any:
    array, row = context.make_array(array_type)(context, builder, values[0]), values[1]
    first = builder.mul(row, row.type(lanes.count))
    if context.enable_boundscheck:
        for index in (first, builder.add(first, row.type(lanes.count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [first]), context.get_value_type(lanes).as_pointer())


@_intrinsic
def load(_: Any, array: Any, row: Any, count: Any) -> Any:
    """That row of a contiguous array, seen as rows of `count` numbers. `count` must be a constant."""
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, lanes), align=1)

    return lanes(array, types.intp, count), generate


@_intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, lanes), align=1)

    return types.void(array, types.intp, Lanes(array.dtype, lanes.count)), generate


@_intrinsic
def prefetch(_: Any, array: Any, row: Any, count: Any) -> Any:
    """Start fetching a row that will soon be read."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values, Lanes(array.dtype, count.literal_value))
        arguments = [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)

    return types.void(array, types.intp, count), generate


@_intrinsic
def widen(_: Any, lanes: Any, to: Any) -> Any:
    """Signed integers as wider ones, or as floats."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convert = builder.sitofp if to.instance_type in types.real_domain else builder.sext
        return convert(values[0], context.get_value_type(signature.return_type))

    return Lanes(to.instance_type, lanes.count)(lanes, to), generate


@_intrinsic
def repeat(_: Any, value: Any, count: Any) -> Any:
    """`count` lanes of `value`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        blank = ir.Constant(context.get_value_type(signature.return_type), None)
        first = builder.insert_element(blank, values[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, blank, ir.VectorType(cgutils.int32_t, count.literal_value)(None))

    return Lanes(value, count.literal_value)(value, count), generate


@_intrinsic
def rectify(_: Any, lanes: Any) -> Any:
    """Negative lanes become 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compare = builder.fcmp_ordered if lanes.dtype in types.real_domain else builder.icmp_signed
        zero = values[0].type(None)
        return builder.select(compare(">", values[0], zero), values[0], zero)

    return lanes(lanes), generate


def _define(operation: Any, instruction: str) -> None:
    low_level.type_callable(operation)(lambda _: lambda a, b: a if isinstance(a, Lanes) and a == b else None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        real = signature.return_type.dtype in types.real_domain
        return getattr(builder, "f" * real + instruction)(*values)

    low_level.lower_builtin(operation, Lanes, Lanes)(generate)


_define(operator.add, "add")
_define(operator.mul, "mul")
