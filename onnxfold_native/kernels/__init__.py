"""The numba kernels for large Gather, Slice and Reduce.

The core checks a call, reduces it to a simple form, asks `address` for that form's kernel, and calls it from its own
threads on ranges of the work. Every kernel has the arguments

    (const void* source, void* extra, void* target, const int64_t* parameters, begin, end)

where `target` is the place of the work item `begin`. A kernel cannot raise, and no address need be aligned.

numba compiles a form once. Its machine code is kept, and later processes load it without importing numba or NumPy.
"""

from __future__ import annotations

import os
import threading
from typing import Any

from onnxfold_native._text.words import printable

_found: dict[str, int | str] = {}
_engines: list[Any] = []  # they own the code
_finding = threading.Lock()

if hasattr(os, "register_at_fork"):  # a child must not inherit numba's own lock from the middle of a compilation
    os.register_at_fork(before=_finding.acquire, after_in_parent=_finding.release, after_in_child=_finding.release)


def address(form: str) -> int | str:
    """Of the kernel for "gather/WIDTH", "slice/WIDTH" or "reduce/HOW/TYPE", or else why there is none."""
    with _finding:
        if form not in _found:
            try:
                _found[form] = _load(form)
            except Exception as error:  # numba fails to start in many ways, and the plain loops do the same work
                _found[form] = printable(f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}")
        return _found[form]


def _load(form: str) -> int:
    from onnxfold_native.kernels import cache, machine

    machine.check_may_run_new_code()
    key = cache.key_of(form, machine.description())
    code = cache.read(key)
    if code is None:
        from onnxfold_native.kernels.compiler import compiled

        code = compiled(form)
        cache.write(key, code)
    _engines.append(machine.loaded(code))
    return int(_engines[-1].get_function_address(machine.ENTRY))
