"""Gather from [outer, length, inner] into [outer, count, inner]. A work item is an element of the result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from onnxfold_native.kernels.intrinsics import UNSIGNED_OF_WIDTH, copy_bytes, load, prefetch, store

_PREFETCHED_BYTES = 1024
_SHORT_ROW = 16384  # two such rows stay in the cache


def build(width: str) -> Callable[..., None]:
    element, size = UNSIGNED_OF_WIDTH[width], int(width)

    def kernel(source: Any, indices: Any, target: Any, parameters: Any, begin: int, end: int) -> None:
        """The indices are int64, checked, and not negative."""
        length, count, inner = parameters[0], parameters[1], parameters[2]
        within, which, outer = begin % inner, begin // inner % count, begin // inner // count
        done, total = 0, end - begin
        while done < total:
            if inner == 1:
                run = min(count - which, total - done)
                if length <= _SHORT_ROW and 4 * count >= length:  # the processor cannot guess that the next row follows
                    for line in range(0, length * size, 64):
                        prefetch(source, (outer + 1) * length * size + line)
                for step in range(run):
                    index = load(np.int64, indices, which + step)
                    store(target, done + step, load(element, source, outer * length + index))
                which += run
            else:
                run = min(inner - within, total - done)
                start = (outer * length + load(np.int64, indices, which)) * inner + within
                if which + 1 < count:  # the processor cannot guess where the next row is
                    ahead = (outer * length + load(np.int64, indices, which + 1)) * inner * size
                    for line in range(0, min(inner * size, _PREFETCHED_BYTES), 64):
                        prefetch(source, ahead + line)
                copy_bytes(target, done * size, source, start * size, run * size)
                which += 1
            done += run
            within = 0
            if which == count:
                which, outer = 0, outer + 1

    return kernel
