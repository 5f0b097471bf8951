"""python benchmarks/lowering.py MODEL...: the time of each lowering and consumer, over a default fold's."""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

from common import save

import onnxfold_native as ofn
from onnxfold_native._job.profiles import BUILT_IN

LOWERINGS: dict[str, ofn.Options] = {
    "opset 13": {"opset": 13},
    "rank 4": {"max_rank": 4},
    "operators": {"forbid_ops": ["Where", "Expand", "Trilu", "GridSample", "GatherElements", "LayerNormalization"]},
    "com.microsoft": {"forbid_ops": ["com.microsoft.*"], "opset": 23},
}
LOWERINGS |= {name: ofn.Options(consumer=name) for name in BUILT_IN}


def ratios(path: Path, target: Path) -> dict[str, float]:
    """Without the lowerings that change nothing. Each is the best of nine runs, in turn with the default."""

    def fold(options: ofn.Options) -> ofn.Report:
        target.unlink(missing_ok=True)
        return ofn.fold_file(path, target, **options)

    default, found = fold({}), {}
    for name, options in LOWERINGS.items():
        if name == "com.microsoft" and not any(op_type.startswith(name) for op_type in default.ops_after):
            continue
        if "consumer" in options or fold(options).rules != default.rules:
            runs = [(fold({}).seconds, fold(options).seconds) for _ in range(9)]
            found[name] = min(lowered for _, lowered in runs) / min(plain for plain, _ in runs)
    return found


def row(label: str, figures: dict[str, float]) -> str:
    return f"| {label} | {' | '.join(f'{figures[name]:.2f}' if name in figures else '' for name in LOWERINGS)} |"


if __name__ == "__main__":
    table = {}
    print(f"| Model | {' | '.join(LOWERINGS)} |")
    for path in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            table[path.stem] = ratios(path, Path(folder, "result.onnx"))
        print(row(path.stem, table[path.stem]), flush=True)
    columns = {name: [one[name] for one in table.values() if name in one] for name in LOWERINGS}
    for label, summary in (("Geometric mean", statistics.geometric_mean), ("Worst", max)):
        print(row(label, {name: summary(column) for name, column in columns.items() if column}))
    save("lowering", table)
