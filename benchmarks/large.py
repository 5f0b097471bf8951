"""python benchmarks/large.py FOLDER: one heavy fold of a 256 MiB weight each, and 3.2 GB of external weights."""

from __future__ import annotations

import filecmp
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from common import best_seconds, build, save

import onnxfold_native as ofn
from onnxfold_native.bench import format_measurements
from onnxfold_native.bench.measure import installed_tools, measure

ROWS, COLUMNS, SIDE, LAYERS = 65536, 1024, 4096, 48
HEAVY = {
    "gather": "t = Gather(w,half) y = Gather(t,i)",
    "slice": "a = Slice(w,zero,end,one,two) b = Slice(w,one,end,one,two) p = Gather(a,i) q = Gather(b,i) y = Sub(p,q)",
    "reduce": "r = ReduceL2(w,one) c = ReduceL1(w,zero) g = Gather(r,i) y = Mul(g,c)",
    "transpose": "t = Transpose(w) y = Gather(t,i)",
}
FOLD_IN_A_PROCESS = """
import json, sys, onnxfold_native as ofn
report = ofn.fold_file(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3]))
print(json.dumps([report.seconds, len(report.numba_nodes), sorted({"numba", "numpy"} & sys.modules.keys())]))
"""


def write_heavy(path: Path) -> None:
    random = np.random.default_rng(0)
    lists = {
        "zero": [0],
        "one": [1],
        "two": [2],
        "end": [COLUMNS],
        "half": random.choice(ROWS, ROWS // 2, replace=False),
    }
    weight = random.standard_normal((ROWS, COLUMNS), np.float32)
    onnx.save(build("(int64[N] i) => (float[N,?] y)", HEAVY[path.stem], **lists, w=weight), path)


def write_huge(path: Path) -> None:
    """Every other weight is transposed."""
    layers = (
        f"t{n} = {'Transpose' if n % 2 else 'Identity'}(w{n}) v{n + 1} = MatMul(v{n},t{n})" for n in range(LAYERS)
    )
    model = build(f"(float[1,{SIDE}] v0) => (float[1,{SIDE}] v{LAYERS})", " ".join(layers))
    with open(f"{path}.data", "wb") as data:
        for layer in range(LAYERS):
            weight = np.random.default_rng(layer).standard_normal((SIDE, SIDE), np.float32) / np.float32(64)
            tensor = onnx.numpy_helper.from_array(weight, f"w{layer}")
            onnx.external_data_helper.set_external_data(tensor, f"{path.name}.data", data.tell(), weight.nbytes)
            data.write(tensor.raw_data)
            tensor.ClearField("raw_data")
            model.graph.initializer.append(tensor)
    path.write_bytes(model.SerializeToString())


def kernel_against_plain_loop(path: Path) -> dict[str, Any]:
    """Each run is a new process, so the kernel's start from its cache is counted."""
    with tempfile.TemporaryDirectory() as folder:

        def run(name: str, **options: int) -> Any:
            Path(folder, name).unlink(missing_ok=True)
            command = [sys.executable, "-c", FOLD_IN_A_PROCESS, str(path), f"{folder}/{name}", json.dumps(options)]
            return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

        runs = [(run("kernel"), run("plain", kernel_threshold=2**62)) for _ in range(4)]
        (seconds, nodes, imports), plain = min(kernel for kernel, _ in runs), min(plain for _, plain in runs)
        same = filecmp.cmp(f"{folder}/kernel", f"{folder}/plain", shallow=False)
    return {"kernel": seconds, "plain": plain[0], "kernel_nodes": nodes, "imports": imports, "same_bytes": same}


def huge_against_its_copy(path: Path) -> dict[str, float]:
    """The result is then folded again in place, with nodes to remove and no weight to change."""
    times: dict[str, list[float]] = {"copy": [], "elsewhere": [], "in_place": []}
    with tempfile.TemporaryDirectory() as folder:
        copy, result = Path(folder, "copy"), Path(folder, path.name)
        for _ in range(3):
            for old in Path(folder).iterdir():
                old.unlink()
            times["copy"].append(best_seconds(lambda: shutil.copyfile(f"{path}.data", copy), 1))
            copy.unlink()
            times["elsewhere"].append(ofn.fold_file(path, result).seconds)
        for _ in range(3):
            model = onnx.load(result, load_external_data=False)
            model.graph.node[0].input[0] = "same"
            model.graph.node.insert(0, onnx.helper.make_node("Identity", ["v0"], ["same"]))
            result.write_bytes(model.SerializeToString())
            times["in_place"].append(ofn.fold_file(result, result).seconds)
    return {name: min(seconds) for name, seconds in times.items()}


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    tools = [tool for tool in installed_tools() if tool in ("copy", "native", "onnxruntime", "onnxsim", "onnxslim")]
    results: dict[str, Any] = {}
    for name in [*HEAVY, "huge"]:
        path = folder / f"{name}.onnx"
        if not path.exists():
            (write_huge if name == "huge" else write_heavy)(path)
        own = huge_against_its_copy(path) if name == "huge" else kernel_against_plain_loop(path)
        # The peers need 7 GB and more for the huge model.
        measured = measure(str(path), ["native"] if name == "huge" else tools, 2, checks={})
        results[name] = {"tools": measured, **own}
        print(format_measurements(name, measured), own, sep="\n", end="\n\n", flush=True)
    save("large", results)


if __name__ == "__main__":
    main()
