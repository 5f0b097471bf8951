"""Partial reductions of the middle axis of [outer, length, inner].

A work item is a block of rows by a tile of columns, as csrc/ops/reduction.h lays them out and in the order
that it gives. It writes one tile of
float64, int64 or uint64 results, which the core combines.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from onnxfold_native.kernels.intrinsics import load, store

SUM, ABS_SUM, SQUARE_SUM, PRODUCT, MAX, MIN = range(6)
PLAIN, FLOAT16, BFLOAT16, BOOL = range(4)
_HOWS = {"sum": SUM, "abs_sum": ABS_SUM, "square_sum": SQUARE_SUM, "product": PRODUCT, "max": MAX, "min": MIN}
_ENCODED = {"float16": (FLOAT16, np.uint16), "bfloat16": (BFLOAT16, np.uint16), "bool": (BOOL, np.uint8)}

_inlined = njit(forceinline=True, error_model="numpy")


@_inlined
def _from_float16(bits: Any) -> Any:
    """By integer steps, since not every processor converts halves."""
    magnitude = np.int32(bits & 0x7FFF)
    normal = np.int32((magnitude << 13) + (0x70000000 if magnitude >= 0x7C00 else 0x38000000))
    subnormal = np.float32(np.float32(magnitude) * np.float32(2.0**-24)).view(np.int32)
    return np.uint32((subnormal if magnitude < 0x400 else normal) | np.int32(bits & 0x8000) << 16).view(np.float32)


@_inlined
def _term(how: int, encoding: int, stored: Any, total: Any, source: Any, index: int) -> Any:
    raw = load(stored, source, index)
    if encoding == FLOAT16:
        value = total(_from_float16(np.uint16(raw)))
    elif encoding == BFLOAT16:
        value = total(np.uint32(np.uint32(raw) << 16).view(np.float32))
    else:
        value = total(raw != 0) if encoding == BOOL else total(raw)
    return total(abs(value)) if how == ABS_SUM else total(value * value) if how == SQUARE_SUM else value


@_inlined
def _combine(how: int, total: Any, a: Any, b: Any) -> Any:
    if how >= MAX:  # a NaN wins
        return b if ((a < b) if how == MAX else (b < a)) | (b != b) else a
    return total(a * b) if how == PRODUCT else total(a + b)


def build(how_name: str, type_name: str) -> Callable[..., None]:
    how = _HOWS[how_name]
    encoding, stored = _ENCODED.get(type_name) or (PLAIN, np.dtype(type_name).type)
    wide: Any = np.float64 if "float" in type_name else np.uint64 if type_name == "uint64" else np.int64

    # It is one function, since each further one with loops costs numba another second.
    def kernel(source: Any, lanes: Any, target: Any, parameters: Any, begin: int, end: int) -> None:
        length, inner, block_rows, tile = parameters[0], parameters[1], parameters[2], parameters[3]
        blocks, tiles = (length + block_rows - 1) // block_rows, (inner + tile - 1) // tile
        block, group = begin % blocks, begin // blocks
        for item in range(end - begin):
            rows, first_column = min(block_rows, length - block * block_rows), group % tiles * tile
            start = (group // tiles * length + block * block_rows) * inner + first_column
            block, group = (0, group + 1) if block + 1 == blocks else (block + 1, group)
            if inner == 1 and rows < parameters[4]:
                found = _term(how, encoding, stored, wide, source, start)
                for row in range(1, rows):
                    found = _combine(how, wide, found, _term(how, encoding, stored, wide, source, start + row))
                store(target, item, found)
                continue
            totals, out, stride, columns, tail = target, item * tile, inner, min(tile, inner - first_column), 0
            if inner == 1:
                totals, out, stride, columns = lanes, 0, parameters[4], parameters[4]
                rows, tail = rows // columns, rows % columns
            for column in range(columns):
                store(totals, out + column, _term(how, encoding, stored, wide, source, start + column))
            # Four rows to each visit of the totals, and then the rows that are left.
            for row in range(1, rows - 3, 4):
                for column in range(columns):
                    found, at = load(wide, totals, out + column), start + row * stride + column
                    for step in range(4):
                        found = _combine(
                            how, wide, found, _term(how, encoding, stored, wide, source, at + step * stride)
                        )
                    store(totals, out + column, found)
            for row in range(rows - (rows - 1) % 4, rows + 1):
                for column in range(columns if row < rows else tail):
                    found = _term(how, encoding, stored, wide, source, start + row * stride + column)
                    store(totals, out + column, _combine(how, wide, load(wide, totals, out + column), found))
            if inner == 1:
                while (columns := columns // 2) > 0:
                    for lane in range(columns):
                        store(
                            lanes, lane, _combine(how, wide, load(wide, lanes, lane), load(wide, lanes, columns + lane))
                        )
                store(target, item, load(wide, lanes, 0))

    return kernel
