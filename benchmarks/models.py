"""python benchmarks/models.py FOLDER: gets the real models, runs every installed tool on them, and draws the chart."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

import onnx
from chart import draw
from common import RESULTS, best_seconds, save
from corpus import FEEDS, fetch

import onnxfold_native as ofn
from onnxfold_native.bench import format_measurements
from onnxfold_native.bench.measure import ENVIRONMENT, installed_tools, measure


def in_memory(path: Path) -> dict[str, float]:
    model = onnx.load(path)
    return {
        "fold": best_seconds(lambda: ofn.fold(model)),
        "serialize_and_parse": best_seconds(lambda: onnx.ModelProto.FromString(model.SerializeToString())),
    }


def whole_commands(path: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:

        def seconds(name: str) -> float:
            command = [name, str(path), f"{folder}/{name}.onnx"]
            return best_seconds(
                lambda: subprocess.run(command, env=os.environ | ENVIRONMENT, capture_output=True, check=True)
            )

        return {name: seconds(name) for name in ("onnxfold", "onnxsim") if shutil.which(name)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tools", default=",".join(installed_tools()))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    tools, results = arguments.tools.split(","), {}
    for path in fetch(arguments.folder):
        results[path.stem] = measure(str(path), tools, arguments.runs, checks={"verify_inputs": FEEDS.get(path.stem)})
        print(format_measurements(path.stem, results[path.stem]), end="\n\n", flush=True)

    for tool in tools:
        pairs = [(one[tool], one["native"]) for one in results.values()]
        calls = [
            theirs.call_seconds / ours.call_seconds
            for theirs, ours in pairs
            if theirs.call_seconds and ours.call_seconds
        ]
        whole = [
            theirs.process_seconds / ours.process_seconds
            for theirs, ours in pairs
            if theirs.process_seconds and ours.process_seconds
        ]
        nodes = sum(theirs.nodes or 0 for theirs, _ in pairs)
        print(
            f"{tool}: {geometric_mean(calls):.2f} x native's call, {geometric_mean(whole):.1f} x its process, "
            f"{nodes} nodes, {len(calls)} models"
        )
    memory = in_memory(arguments.folder / "bert_script_dynamic.onnx")
    commands = whole_commands(arguments.folder / "silero_vad.onnx")
    print(f"bert as a ModelProto, in seconds: {memory}\nthe whole command on silero_vad, in seconds: {commands}")
    save("models", {"models": results, "in_memory": memory, "commands": commands})
    draw(results, RESULTS / "models.png")


if __name__ == "__main__":
    main()
