"""python worker.py TOOL SOURCE TARGET: one timed run, from file to file, with the tool's default settings.

It runs as a script, so that a peer's process does not pay for importing this package.
"""

from __future__ import annotations

import importlib
import json
import shutil
import sys
import time
from collections.abc import Callable
from types import ModuleType

Call = Callable[..., object]


def _onnx_runtime(runtime: ModuleType, source: str, target: str) -> None:
    settings = runtime.SessionOptions()
    settings.log_severity_level = 4
    settings.optimized_model_filepath = target
    settings.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    runtime.InferenceSession(source, settings, providers=["CPUExecutionProvider"])


# Each tool's modules, which are imported before the clock starts, and its call on them and on the two paths.
TOOLS: dict[str, tuple[list[str], Call]] = {
    "copy": ([], shutil.copyfile),
    "native": (["onnxfold_native"], lambda ofn, source, target: ofn.fold_file(source, target)),
    "reference": (
        ["onnxfold_native", "onnx", "onnxfold_native.reference.walk"],
        lambda ofn, onnx, _, source, target: onnx.save(ofn.reference.fold(onnx.load(source)), target),
    ),
    "onnxruntime": (["onnxruntime"], _onnx_runtime),
    "onnxsim": (["onnxsim", "onnx"], lambda sim, onnx, source, target: onnx.save(sim.simplify(source)[0], target)),
    "onnxslim": (["onnxslim", "onnx"], lambda slim, onnx, source, target: onnx.save(slim.slim(source), target)),
    "onnxscript": (
        ["onnxscript.optimizer", "onnx_ir"],
        lambda optimizer, ir, source, target: ir.save(optimizer.optimize(ir.load(source)), target),
    ),
    "polygraphy": (
        ["polygraphy.backend.onnx", "onnx"],
        lambda backend, onnx, source, target: onnx.save(backend.fold_constants(onnx.load(source)), target),
    ),
}


def peak_bytes() -> int:
    if sys.platform == "win32":
        import ctypes

        counters = (ctypes.c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS, whose second word is the peak
        ctypes.windll.psapi.GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, ctypes.sizeof(counters))
        return counters[1]
    if sys.platform != "linux":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, that figure would include the parent's memory from before the exec.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


if __name__ == "__main__":
    names, call = TOOLS[sys.argv[1]]
    modules = [importlib.import_module(name) for name in names]
    start = time.perf_counter()
    call(*modules, *sys.argv[2:])
    print("\n" + json.dumps([time.perf_counter() - start, peak_bytes()]))
