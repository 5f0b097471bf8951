"""python benchmarks/large.py FOLDER: one heavy fold of a 256 MiB weight each, and 3.2 GB of external weights."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from common import best_seconds, build, save

from onnxfold_native.bench import format_measurements
from onnxfold_native.bench.measure import installed_tools, measure

ROWS, COLUMNS, SIDE, LAYERS = 65536, 1024, 4096, 48
HEAVY = {
    "gather": "t = Gather(w,half) y = Gather(t,i)",
    "slice": "a = Slice(w,zero,end,one,two) b = Slice(w,one,end,one,two) p = Gather(a,i) q = Gather(b,i) y = Sub(p,q)",
    "reduce": "r = ReduceL2(w,one) c = ReduceL1(w,zero) g = Gather(r,i) y = Mul(g,c)",
    "transpose": "t = Transpose(w) y = Gather(t,i)",
}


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


def copy_seconds(path: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return best_seconds(lambda: shutil.copyfile(path, f"{folder}/copy"), 1)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    results = {}
    for name in [*HEAVY, "huge"]:
        path = folder / f"{name}.onnx"
        if not path.exists():
            (write_huge if name == "huge" else write_heavy)(path)
        # The peers need 7 GB and more for the huge model.
        tools = (
            ["native"]
            if name == "huge"
            else [
                tool for tool in installed_tools() if tool in ("copy", "native", "onnxruntime", "onnxsim", "onnxslim")
            ]
        )
        results[name] = measure(str(path), tools, 2, checks={})
        print(format_measurements(name, results[name]), end="\n\n", flush=True)
    copy = min(copy_seconds(f"{folder}/huge.onnx.data") for _ in range(2))
    print(f"copying the huge model's data takes {copy:.2f} s")
    save("large", {"models": results, "copy_of_huge": copy})
