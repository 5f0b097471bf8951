"""python benchmarks/library.py BERT MODEL...: a dynamic batch, the shapes of all tensors, and a user's rule.

pip install onnxruntime onnxscript sympy
"""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

import onnx
import onnx.parser
from common import best_seconds, build, save

import onnxfold_native as ofn

NODES = 100_000


def batch_over_default(path: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "result.onnx")

        def seconds(dynamic_batch: bool) -> float:
            target.unlink(missing_ok=True)
            return ofn.fold_file(path, target, dynamic_batch=dynamic_batch).seconds

        runs = [(seconds(False), seconds(True)) for _ in range(9)]
    return min(dynamic for _, dynamic in runs) / min(plain for plain, _ in runs)


def shapes(path: Path) -> tuple[float, float]:
    """We read the file, and the peer gets the model in memory."""
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    model = onnx.load(path)
    theirs = best_seconds(lambda: SymbolicShapeInference.infer_shapes(model, auto_merge=True), 2)
    return best_seconds(lambda: ofn.inspect(path).tensors), theirs


def rule() -> tuple[float, float]:
    """From ModelProto to ModelProto. Ours includes a whole fold."""
    from onnxscript import rewriter

    body = " ".join(f"s{n} = Sigmoid(v{n}) v{n + 1} = Mul(v{n},s{n})" for n in range(NODES // 2))
    model = build(f"(float[N] v0) => (float[N] v{NODES // 2})", body)
    head = '<domain: "rule", opset_import: ["": 18, "acme": 1]>'
    find = onnx.parser.parse_function(head + "find (a) => (b) { s = Sigmoid(a) b = Mul(a,s) }")
    put = onnx.parser.parse_function(head + "put (a) => (b) { b = acme.Silu(a) }")
    their_rule = rewriter.pattern.RewriteRule(
        lambda op, a: op.Mul(a, op.Sigmoid(a)), lambda op, a: op.Silu(a, _domain="acme")
    )
    results = []
    ours = best_seconds(lambda: results.append(ofn.fold(model, rules=[(find, put)])), 3)
    theirs = best_seconds(lambda: results.append(rewriter.rewrite(model, [their_rule])), 1)
    assert all(len(result.graph.node) == NODES // 2 for result in results)
    return ours, theirs


if __name__ == "__main__":
    bert, *models = map(Path, sys.argv[1:])
    batches = {path.stem: batch_over_default(path) for path in models}
    print(*(f"{name} {ratio:.2f}" for name, ratio in batches.items()), sep=", ")
    print(f"A dynamic batch takes {statistics.geometric_mean(batches.values()):.2f} default folds")
    pairs = {"shapes": shapes(bert), "rule": rule()}
    for name, (ours, theirs) in pairs.items():
        print(f"{name}: {ours:.4f} s, the peer {theirs:.2f} s, {theirs / ours:.0f} times")
    save("library", {"batch": batches} | pairs)
