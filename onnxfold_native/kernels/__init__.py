"""The numba kernels for large Gather, Slice and Reduce.

The core checks a call, reduces it to a simple form, asks `address` for that form's kernel, and calls it from its own
threads on ranges of the work. Every kernel is a C function

    void kernel(const void* source, const void* indices, void* target, const int64_t* parameters, begin, end)

where `target` is the place of the work item `begin`. A kernel cannot raise, and no address need be aligned.
"""

from __future__ import annotations

import os
import threading
from typing import Any

from numba import cfunc, types

from onnxfold_native.kernels import gather, reduce
from onnxfold_native.kernels import slice as slicing

_SIGNATURE = types.void(
    types.voidptr, types.voidptr, types.voidptr, types.CPointer(types.int64), types.int64, types.int64
)
_BUILDERS: dict[str, Any] = {"gather": gather.build, "slice": slicing.build, "reduce": reduce.build}
_compiled: dict[str, Any] = {}
_compiling = threading.Lock()

# A child must not inherit numba's own lock from the middle of a compilation.
os.register_at_fork(before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release)


def address(form: str) -> int:
    """The kernel for "gather/WIDTH", "slice/WIDTH" or "reduce/HOW/TYPE"."""
    with _compiling:
        if form not in _compiled:
            _compiled[form] = _compile(form)
        return int(_compiled[form].address)


def _compile(form: str) -> Any:
    family, *details = form.split("/")
    function = _BUILDERS[family](*details)
    # numba names cache files after the function. Forms that shared one could be mixed up by concurrent processes.
    function.__name__ = function.__qualname__ = form.replace("/", "_")
    options: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc"}}
    try:
        return cfunc(_SIGNATURE, cache=True, **options)(function)
    except Exception:  # no folder is writable, or the cache is damaged
        return cfunc(_SIGNATURE, **options)(function)
