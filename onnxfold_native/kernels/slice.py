"""A strided copy. The parameters are the rank, an offset, the shape and the strides; a work item is an element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnxfold_native.kernels.intrinsics import UNSIGNED_OF_WIDTH, copy_bytes, load, store


def build(width: str) -> Callable[..., None]:
    element, size = UNSIGNED_OF_WIDTH[width], int(width)

    def kernel(source: Any, _: Any, target: Any, parameters: Any, begin: int, end: int) -> None:
        rank = parameters[0]
        columns, stride = parameters[1 + rank], parameters[1 + 2 * rank]
        rows, row_stride = (parameters[rank], parameters[2 * rank]) if rank > 1 else (1, 0)
        done, total = 0, end - begin
        while done < total:
            # One matrix of the last two axes at a time, so that the divisions are rare.
            column, rest = (begin + done) % columns, (begin + done) // columns
            row, row_start = rest % rows, parameters[1]
            for axis in range(rank - 2, -1, -1):
                row_start += rest % parameters[2 + axis] * parameters[2 + rank + axis]
                rest //= parameters[2 + axis]
            while row < rows and done < total:
                run, start = min(columns - column, total - done), row_start + column * stride
                # A stride that the compiler can see becomes vector loads and shuffles.
                if stride == 1:
                    copy_bytes(target, done * size, source, start * size, run * size)
                elif stride == -1:
                    for step in range(run):
                        store(target, done + step, load(element, source, start - step))
                elif stride == 2:
                    for step in range(run):
                        store(target, done + step, load(element, source, start + 2 * step))
                else:
                    for step in range(run):
                        store(target, done + step, load(element, source, start + stride * step))
                done, row, row_start, column = done + run, row + 1, row_start + row_stride, 0

    return kernel
