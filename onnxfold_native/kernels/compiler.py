"""From a form to object code that needs nothing of numba or Python."""

from __future__ import annotations

import re
from typing import Any

import numba
from llvmlite import binding
from numba import types

from onnxfold_native.kernels import gather, machine, reduce
from onnxfold_native.kernels import slice as slicing

_BUILDERS: dict[str, Any] = {"gather": gather.build, "slice": slicing.build, "reduce": reduce.build}


def compiled(form: str) -> bytes:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RuntimeError("NUMBA_DISABLE_JIT is set")
    family, *details = form.split("/")
    pointer, number = types.voidptr, types.int64
    signature = types.void(pointer, pointer, pointer, types.CPointer(number), number, number)
    function = numba.cfunc(signature, error_model="numpy")(_BUILDERS[family](*details))
    module = binding.parse_assembly(function.inspect_llvm())
    # Only the wrapper's way of reporting an exception refers to Python, so the wrapper is left out.
    module.get_function(function.native_name).linkage = "available_externally"
    kernel = module.get_function(function.native_name.removeprefix("cfunc."))
    kernel.name = machine.ENTRY
    # A name that cannot be resolved would end the process when the code is loaded.
    outside = {one.name for one in [*module.functions, *module.global_variables] if one.is_declaration}
    for one in module.functions:
        used = set(re.findall(r'@"?([\w.$]+)', str(one))) & outside if not one.is_declaration else set()
        if one.name != function.native_name and not all(name.startswith("llvm.") for name in used):
            raise RuntimeError(f"the kernel needs {', '.join(sorted(used))}")
    return bytes(machine.target().emit_object(module))
