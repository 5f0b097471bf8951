"""python benchmarks/kernel_speed.py: the numba kernels against NumPy, the plain loops, and memory itself.

Every contender reads the same bytes and allocates its own result. The core's time is a whole fold in memory.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from common import best_seconds, build, save
from numpy.typing import NDArray

from onnxfold_native import _core
from onnxfold_native._job.cores import usable_cores
from onnxfold_native._job.settings import Settings
from onnxfold_native.bench.measure import run_once
from onnxfold_native.options import KERNEL_THRESHOLD

Array = NDArray[Any]
COLUMNS, THREADS = 1024, usable_cores()


@dataclass
class Case:
    name: str
    node: str
    arguments: dict[str, Any]
    spellings: list[Callable[[Array], Array]]
    copies: bool = False


def cases(rows: int) -> Iterator[Case]:
    random = np.random.default_rng(0)
    for name, axis, order in (("rows", 0, random.permutation(rows)), ("last axis", 1, random.permutation(COLUMNS))):
        spellings = [partial(np.take, indices=order, axis=axis, mode=mode) for mode in ("raise", "clip")]
        yield Case(f"Gather {name}", f"Gather<axis={axis}>(x,i)", {"i": order}, list(spellings), True)
    for name, (start, end, step) in {
        "inner": (8, COLUMNS - 8, 1),
        "strided": (0, COLUMNS, 2),
        "reversed": (-1, -COLUMNS - 1, -1),
    }.items():
        arguments = {"s": [start], "e": [end], "a": [1], "t": [step]}
        yield Case(f"Slice {name}", "Slice(x,s,e,a,t)", arguments, [partial(_sliced, np.s_[:, start:end:step])], True)
    for name, along in {"first": 0, "last": 1, "all": None}.items():
        for op_type, ways in _reductions(along).items():
            yield Case(
                f"{op_type} {name}", f"{op_type}<keepdims=0>(x,a)", {"a": [0, 1] if along is None else [along]}, ways
            )


def _sliced(index: Any, x: Array) -> Array:
    return np.ascontiguousarray(x[index])


def _reductions(axis: int | None) -> dict[str, list[Callable[[Array], Array]]]:
    kept = {0: "j", 1: "i", None: ""}[axis]

    def by_blas(x: Array) -> Array:
        sums: Array = np.ones(len(x), x.dtype) @ x if axis == 0 else x @ np.ones(COLUMNS, x.dtype)
        return sums.sum() if axis is None else sums

    def dot(x: Array) -> Array:
        rows = x.T if axis == 0 else x
        return np.asarray(np.sqrt(np.vdot(x, x) if axis is None else np.vecdot(rows, rows)))

    return {
        "ReduceSum": [lambda x: x.sum(axis), lambda x: np.einsum(f"ij->{kept}", x), by_blas],
        "ReduceL1": [lambda x: np.abs(x).sum(axis)],
        "ReduceL2": [lambda x: np.sqrt(np.einsum(f"ij,ij->{kept}", x, x)), dot],
        "ReduceMax": [lambda x: x.max(axis)],
    }


def serialized(case: Case, x: Array) -> tuple[bytes, Array]:
    """The model, and `x` as an aligned view of its bytes."""
    model = build("() => (float y)", f"y = {case.node}", **case.arguments, x=x)
    model.graph.output[0].ClearField("type")
    model.producer_name = " " * 64
    data = model.SerializeToString()
    offset = data.index(x[0].tobytes())
    model.producer_name += " " * (-(np.frombuffer(data, np.uint8).ctypes.data + offset) % 64)
    data = model.SerializeToString()
    return data, np.frombuffer(data, x.dtype, x.size, data.index(x[0].tobytes())).reshape(x.shape)


def fold(data: bytes, threshold: int) -> object:
    """Without the copy into a bytes object that `fold` ends with."""
    return _core.Job(data, None, None, Settings({}).for_core(["constant_fold"]), THREADS, threshold, None).serialize()


def memory_floor(x: Array, copies: bool, pool: ThreadPoolExecutor) -> object:
    parts = np.array_split(x.view(np.int32), THREADS)
    if not copies:
        return list(pool.map(np.max, parts))
    result = np.empty_like(x)
    return result, list(pool.map(np.copyto, np.array_split(result.view(np.int32), THREADS), parts))


def warm_speeds(size: int, dtype: type, against_numpy: bool) -> dict[str, dict[str, float]]:
    x: Array = (
        np.random.default_rng(1)
        .standard_normal((size // np.dtype(dtype).itemsize // COLUMNS, COLUMNS), np.float32)
        .astype(dtype)
    )
    figures = {}
    with ThreadPoolExecutor(THREADS) as pool, np.errstate(all="ignore"):
        for case in cases(len(x)):
            # A copy touches its bytes twice, and that is what the threshold counts.
            halved = case.copies and not against_numpy
            case = next(one for one in cases(len(x) // 2) if one.name == case.name) if halved else case
            data, view = serialized(case, x[: len(x) // 2] if halved else x)
            runs = 5 if against_numpy else 25
            seconds = {
                name: best_seconds(partial(fold, data, threshold), runs)
                for name, threshold in (("numba", 0), ("plain", 2**62))
            }
            seconds["memory"] = best_seconds(partial(memory_floor, view, case.copies, pool), runs)
            if against_numpy:  # last, since BLAS leaves its threads spinning
                seconds["numpy"] = min(
                    best_seconds(partial(spelling, view), 3 if dtype is np.float32 else 1)
                    for spelling in case.spellings
                )
            figures[case.name] = seconds
            ratios = ", ".join(
                f"{name} {other / seconds['numba']:5.2f} x" for name, other in seconds.items() if name != "numba"
            )
            print(
                f"{size >> 20:3} MiB {x.dtype} {case.name:17} numba {seconds['numba'] * 1000:5.1f} ms; {ratios}",
                flush=True,
            )
    return figures


def start_up() -> dict[str, float]:
    """The seconds of a fold that needs one kernel, in a new process."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = f"{folder}/in.onnx", f"{folder}/out.onnx"
        onnx.save(build("() => (float[1] y)", "y = ReduceL2(x)", x=np.ones(KERNEL_THRESHOLD // 4, np.float32)), source)
        cache = {"NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
        first, *cached = (run_once("native", source, target, 600, cache)[0] for _ in range(4))
    return {"first_compile": first, "from_cache": min(cached)}


if __name__ == "__main__":
    results: dict[str, Any] = {"start_up": start_up()}
    print(results)
    results |= {np.dtype(dtype).name: warm_speeds(256 << 20, dtype, True) for dtype in (np.float32, np.float16)}
    results["at_the_threshold"] = warm_speeds(KERNEL_THRESHOLD, np.float32, False)
    save("kernels", results)
