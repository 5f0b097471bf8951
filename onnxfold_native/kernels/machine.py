"""This processor, as llvmlite knows it. That part of numba starts quickly, and needs no NumPy."""

from __future__ import annotations

import mmap
import sys
from typing import Any

import llvmlite
from llvmlite import binding

ENTRY = "onnxfold_kernel"


def _features() -> str:
    try:
        return str(binding.get_host_cpu_features().flatten())
    except RuntimeError:  # on some systems LLVM goes by the processor's name alone
        return ""


def description() -> list[str]:
    return [llvmlite.__version__, binding.get_process_triple(), binding.get_host_cpu_name(), _features()]


def target() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    host = binding.Target.from_triple(binding.get_process_triple())
    return host.create_target_machine(binding.get_host_cpu_name(), _features(), opt=3, jit=True)


def check_may_run_new_code() -> None:
    """Raises where the system forbids that, as systemd can. LLVM would go on, and the kernel would crash."""
    if sys.platform == "linux":
        mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_WRITE | mmap.PROT_EXEC).close()


def loaded(code: bytes) -> Any:
    """The engine that holds this object code."""
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
