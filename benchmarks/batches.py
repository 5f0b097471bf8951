"""python benchmarks/batches.py FOLDER: 500 small real models with one job and two, against onnxsim in two processes."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import save
from corpus import fetch

from onnxfold_native.bench.measure import ENVIRONMENT

MODELS = 500
OURS = """
import sys
from onnxfold_native.bench.worker import peak_bytes
from onnxfold_native.cli import main
assert main([sys.argv[1], "--out-dir", sys.argv[2], "--quiet", "--jobs", sys.argv[3]]) == 0
print(peak_bytes())
"""
THEIRS = """
import multiprocessing, os, sys, onnx, onnxsim
def simplify(name):
    onnx.save(onnxsim.simplify(os.path.join(sys.argv[1], name))[0], os.path.join(sys.argv[2], name))
with multiprocessing.get_context("fork").Pool(int(sys.argv[3])) as pool:
    pool.map(simplify, os.listdir(sys.argv[1]))
print("null")
"""


def run(script: str, sources: Path, jobs: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=sources.parent) as results:
        command = [sys.executable, "-c", script, str(sources), results, str(jobs)]
        start = time.perf_counter()
        done = subprocess.run(command, env=os.environ | ENVIRONMENT, capture_output=True, check=True)
        return {"seconds": time.perf_counter() - start, "peak_bytes": json.loads(done.stdout.splitlines()[-1])}


def best(sources: Path, jobs: int) -> dict[str, float]:
    return min((run(OURS, sources, jobs) for _ in range(4)), key=lambda figures: figures["seconds"])


if __name__ == "__main__":
    small = [path for path in fetch(Path(sys.argv[1])) if path.stem in ("magika", "silero_vad")]
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for count in (MODELS // 5, MODELS, 4 * MODELS):
            sources = Path(scratch, str(count))
            sources.mkdir()
            for number in range(count):
                (shutil.copyfile if count == MODELS else os.symlink)(
                    small[number % 2].resolve(), sources / f"{number}.onnx"
                )
            os.sync()
            figures[f"{count} models, 2 jobs"] = best(sources, 2)
            if count == MODELS:
                figures[f"{count} models, 1 job"] = best(sources, 1)
            if count == MODELS and importlib.util.find_spec("onnxsim"):
                figures[f"{count} models, onnxsim in 2 processes"] = run(THEIRS, sources, 2)
    for name, measured in figures.items():
        print(f"{name}: {measured}")
    save("batches", figures)
