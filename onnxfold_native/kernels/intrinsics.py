"""What numba lacks: unaligned access through a raw pointer, and prefetching."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # its own annotations count the typing context as an argument

UNSIGNED_OF_WIDTH = {"1": np.uint8, "2": np.uint16, "4": np.uint32, "8": np.uint64}


def _element(context: Any, builder: Any, dtype: Any, pointer: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(pointer, context.get_data_type(dtype).as_pointer()), [index], inbounds=True)


@intrinsic
def load(_: Any, dtype: Any, pointer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_element(context, builder, dtype.instance_type, *arguments[1:]), align=1)

    return dtype.instance_type(dtype, pointer, types.int64), generate


@intrinsic
def store(_: Any, pointer: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _element(context, builder, value, *arguments[:2]), align=1)

    return types.void(pointer, types.int64, value), generate


@intrinsic
def copy_bytes(_: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        cgutils.raw_memcpy(
            builder,
            builder.gep(arguments[0], [arguments[1]]),
            builder.gep(arguments[2], [arguments[3]]),
            arguments[4],
            1,
        )

    return types.void(target, types.int64, source, types.int64, types.int64), generate


@intrinsic
def prefetch(_: Any, pointer: Any, offset: Any) -> Any:
    """A hint, so the address need not be valid."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        address, int32 = builder.gep(arguments[0], [arguments[1]]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [address, int32(0), int32(3), int32(1)],
        )

    return types.void(pointer, types.int64), generate
