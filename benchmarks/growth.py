"""python benchmarks/growth.py: how the time for each node changes with the size of the graph."""

from __future__ import annotations

from functools import partial

import onnx
from common import best_seconds, build, save

import onnxfold_native as ofn


def dependent_ifs(nodes: int) -> onnx.ModelProto:
    """Each condition is known only once the If before it has gone."""
    blocks = [
        f"""shape{n} = Shape(v{n}) rows{n} = Gather(shape{n},first) target{n} = Concat<axis=0>(rest,rows{n})
        turned{n} = Reshape(v{n},target{n}) some{n} = Less(first,rows{n})
        v{n + 1} = If(some{n}) <then_branch = yes () => (float[] a) {{ a = Tanh(turned{n}) }},
        else_branch = no () => (float[] b) {{ b = Abs(v{n}) }}>"""
        for n in range(nodes // 8)
    ]
    return build(f"(float[3,5] v0) => (float[?,?] v{nodes // 8})", " ".join(blocks), first=[0], rest=[-1])


def chain(nodes: int) -> onnx.ModelProto:
    return build(f"(float[N] v0) => (float[N] v{nodes})", " ".join(f"v{n + 1} = Sin(v{n})" for n in range(nodes)))


def constant_chain(nodes: int) -> onnx.ModelProto:
    return build(f"() => (int64 v{nodes})", " ".join(f"v{n + 1} = Add(v{n},v0)" for n in range(nodes)), v0=1)


def many_readers(nodes: int) -> onnx.ModelProto:
    readers = " ".join(f"v{n} = LeakyRelu<alpha={n}.5>(same)" for n in range(nodes))
    return build(
        "(float[N] x) => (float[N] y)",
        f"same = Identity(x) {readers} y = Sum({','.join(f'v{n}' for n in range(nodes))})",
    )


if __name__ == "__main__":
    results: dict[str, dict[int, float]] = {}
    for make in (dependent_ifs, chain, constant_chain, many_readers):
        sizes = (16_000, 160_000, 1_000_000)
        seconds = results[make.__name__] = {
            nodes: best_seconds(partial(ofn.fold, make(nodes).SerializeToString()), 3) for nodes in sizes
        }
        print(
            f"{make.__name__:15}",
            *(f"{nodes:,} nodes: {spent / nodes * 1e6:.1f} us each;" for nodes, spent in seconds.items()),
            flush=True,
        )
    save("growth", results)
