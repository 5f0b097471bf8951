"""python benchmarks/halving.py MODEL...: the time of converting to float16, file to file, in copies of the source.

pip install onnxconverter-common onnxruntime sympy
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
from common import best_seconds, save

import onnxfold_native as ofn


def _onnxruntime(source: Path, target: Path) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def _common(source: Path, target: Path) -> None:
    from onnxconverter_common.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


# With the number of runs, of which the best counts.
TOOLS: dict[str, tuple[Callable[[Path, Path], object], int]] = {
    "copy": (shutil.copyfile, 5),
    "onnxfold": (lambda source, target: ofn.fold_file(source, target, precision="float16"), 5),
    "ONNX Runtime": (_onnxruntime, 1),
    "onnxconverter-common": (_common, 1),
}


def seconds(tool: str, source: Path) -> float:
    convert, runs = TOOLS[tool]
    times = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            times.append(best_seconds(lambda: convert(source, Path(folder, "result.onnx")), 1))
    return min(times)


if __name__ == "__main__":
    table = {}
    print(f"| Model | MB | {' | '.join(list(TOOLS)[1:])} |")
    for path in map(Path, sys.argv[1:]):
        table[path.stem] = row = {tool: seconds(tool, path) for tool in TOOLS}
        copies = " | ".join(f"{time / row['copy']:.1f}" for time in list(row.values())[1:])
        print(f"| {path.stem} | {path.stat().st_size / 1e6:.0f} | {copies} |", flush=True)
    save("halving", table)
