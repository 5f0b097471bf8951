"""python benchmarks/inference.py FOLDER: how long ONNX Runtime takes to load and to run each result, over its original.

Its optimizations are on. The two models take turns, so that both meet the same noise.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import onnxruntime
from common import best_seconds, save
from corpus import fetch, sample_feed

import onnxfold_native as ofn


def load(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options)


def compare(original: Path, folded: Path, seconds: float) -> dict[str, float]:
    feed = sample_feed(original)
    loading = [best_seconds(partial(load, path), 2) for path in (original, folded)]
    runs = [partial(load(path).run, None, feed) for path in (original, folded)]
    times: list[tuple[float, float]] = []
    end = time.perf_counter() + seconds
    while len(times) < 15 or time.perf_counter() < end:
        times.append((best_seconds(runs[0], 2), best_seconds(runs[1], 2)))
    return {
        "load_ms": 1e3 * loading[0],
        "load_ratio": loading[1] / loading[0],
        "run_ms": 1e3 * median(before for before, _ in times),
        "run_ratio": median(after / before for before, after in times),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=3, help="for each model")
    arguments, table = parser.parse_args(), {}
    print("| Model | Original loads in, ms | Result, over that | Original runs in, ms | Result, over that |")
    for path in fetch(arguments.folder):
        with tempfile.TemporaryDirectory() as folder:
            ofn.fold_file(path, Path(folder, "folded.onnx"))
            table[path.stem] = row = compare(path, Path(folder, "folded.onnx"), arguments.seconds)
        print("| {} | {:.0f} | {:.2f} | {:.2f} | {:.2f} |".format(path.stem, *row.values()), flush=True)
    save("inference", table)


if __name__ == "__main__":
    main()
