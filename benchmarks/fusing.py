"""python benchmarks/fusing.py FOLDER: nodes and time with --fuse-operators --opset 23, against the default."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from common import save
from corpus import FEEDS, fetch

import onnxfold_native as ofn

FUSED: ofn.Options = {"fuse_operators": True, "opset": 23}


def compare(path: Path, target: Path) -> dict[str, float | str]:
    def fold(options: ofn.Options) -> ofn.Report:
        target.unlink(missing_ok=True)
        return ofn.fold_file(path, target, **options)

    runs = [(fold({}), fold(FUSED)) for _ in range(5)]
    default, fused = (min(column, key=lambda report: report.seconds) for column in zip(*runs, strict=True))
    # The answers are compared at the highest opset that ONNX Runtime runs the model at.
    opset = 21 if any(one.cause == "no_kernel" for one in fused.explanations) else 23
    checked = fold({**FUSED, "opset": opset, "verify": True, "verify_inputs": FEEDS.get(path.stem)})
    return {
        "default": default.nodes_after,
        "fused": fused.nodes_after,
        "time": round(fused.seconds / default.seconds, 2),
        "difference": f"{max(one.max_absolute for one in checked.differences):.0e} at opset {opset}",
    }


if __name__ == "__main__":
    table = {}
    print("| Model | Nodes by default | Fused | Time, over the default's | Largest difference |")
    for path in fetch(Path(sys.argv[1])):
        with tempfile.TemporaryDirectory() as folder:
            table[path.stem] = row = compare(path, Path(folder, "result.onnx"))
        print("| {} | {} | {} | {} | {} |".format(path.stem, *row.values()), flush=True)
    save("fusing", table)
