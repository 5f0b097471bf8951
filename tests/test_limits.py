"""Files past a limit are refused, folds past one are left, and large graphs need no deep stack."""

import os
import resource
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from support import model, ops, run, stored

import onnxfold_native as ofn

# AddressSanitizer reserves far more address space than any cap.
needs_a_memory_cap = pytest.mark.skipif("san" in os.environ.get("LD_PRELOAD", ""), reason="a sanitizer is loaded")


def field(number, payload):
    """By hand, since protobuf's own code refuses to nest this deep."""
    length, size = b"", len(payload)
    while size >= 128:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def with_graph(graph):
    return b"\x08\x09" + field(7, graph) + field(8, b"\x10\x12")


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(6, graph)))
    return with_graph(graph)


def nested_types(depth):
    declared = b""
    for _ in range(depth):
        declared = field(4, field(1, declared))
    return with_graph(field(11, field(1, b"x") + field(2, declared)))


def functions(count, body):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    chain = "".join(
        f"{header} F{index} (v) => (o) {{ {body.format(next=f'local.F{index + 1}')} }}" for index in range(count)
    )
    return model(f"(float x) => (float y) {{ y = local.F0(x) }} {chain} {header} F{count} (v) => (o) {{ o = Neg(v) }}")


@pytest.mark.parametrize(
    ("serialized", "message"),
    [
        (nested_graphs(5000), "subgraphs are nested over 64 deep"),
        (nested_types(5000), "types are nested over 32 deep"),
        (functions(2000, "o = {next}(v)").SerializeToString(), "function calls and subgraphs are nested over 64 deep"),
        (functions(2, "o = local.F0(v)").SerializeToString(), "'F0' is recursive"),
        (
            model(f"(float[{','.join('1' * 65)}] x) => (float y) {{ y = ReduceSum(x) }}").SerializeToString(),
            "rank 65; the limit is 64",
        ),
    ],
    ids=["graphs", "types", "calls", "recursion", "rank"],
)
def test_a_file_past_a_limit_is_refused(serialized, message):
    with pytest.raises(ofn.FoldError, match=message):
        ofn.fold(serialized)


def chain(count, step, start, result="y = ReduceSum<keepdims=0>(v{count})"):
    steps = " ".join(step.format(old=f"v{index}", new=f"v{index + 1}") for index in range(count))
    return f"() => (float y) {{ {start} {steps} {result.format(count=count)} }}"


def nested_loops(depth):
    body = "w0 = Neg(v0)"
    for level in range(depth):
        body = f"""w{level + 1} = Loop(many,go,v{level + 1}) <body = b (int64 i{level}, bool c{level}, float[] v{level})
            => (bool k{level}, float[] w{level}) {{ k{level} = Identity(c{level}) {body} }}>"""
    return f"() => (float w{depth}) {{ v{depth} = Identity(one) {body} }}"


SIZES = {
    "huge": [2**40],
    "large": [50_000_000],
    "side": [8000, 8000],
    "two": [2],
    "one": 1.0,
    "many": 9999,
    "go": True,
    "word": np.array(["ab"], object),
}
GREEDY = {
    "an absurd fill": model(chain(0, "", "v0 = ConstantOfShape(huge)"), **SIZES),
    "a long chain of large values": model(chain(300, "{new} = Sin({old})", "v0 = ConstantOfShape(large)"), **SIZES),
    "values that double": model(chain(70, "{new} = Concat<axis=0>({old},{old})", "v0 = ConstantOfShape(two)"), **SIZES),
    "work that doubles": model(chain(70, "{new} = Add({old},{old})", "v0 = ConstantOfShape(large)"), **SIZES),
    "a large product": model(chain(1, "{new} = MatMul({old},{old})", "v0 = ConstantOfShape(side)"), **SIZES),
    "strings that double": model(
        chain(70, "{new} = StringConcat({old},{old})", "v0 = Identity(word)", "y = Cast<to=1>(v{count})"),
        opset=20,
        **SIZES,
    ),
    "loops in loops": model(nested_loops(12), **SIZES),
    "calls that double": functions(60, "t = {next}(v) o = {next}(t)"),
}


def fold_under_a_cap(source, megabytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    command = [sys.executable, "-m", "onnxfold_native", source, source, "--explain", "--threads=2"]
    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, timeout=120)


@needs_a_memory_cap
@pytest.mark.parametrize("case", GREEDY)
def test_a_tiny_file_that_asks_for_huge_work_is_left(case, tmp_path):
    onnx.save(GREEDY[case], tmp_path / "model.onnx")
    done = fold_under_a_cap(tmp_path / "model.onnx", 2048)
    assert (done.returncode, done.stderr) == (0, "")
    assert ops(onnx.load(tmp_path / "model.onnx"))
    assert "past a limit" in done.stdout or case == "calls that double"


@needs_a_memory_cap
def test_running_out_of_memory_is_an_error(tmp_path):
    onnx.save(
        model(chain(1, "{new} = ArgMax({old})", "v0 = ConstantOfShape(large)", "y = Cast<to=1>(v1)"), **SIZES),
        tmp_path / "model.onnx",
    )
    done = fold_under_a_cap(tmp_path / "model.onnx", 150)
    assert (done.returncode, done.stderr.split(": ")[-1]) == (1, "out of memory\n")


def graph_of(nodes, output):
    original = model(f"(float x) => (float {output}) {{ }}", one=1.0)
    original.graph.node.extend(nodes)
    return original


def test_a_chain_of_a_million_nodes_in_reverse_order():
    count = 1_000_000
    steps = (
        make_node("Add", [f"v{index}" if index else "one", "one"], [f"v{index + 1}"])
        for index in reversed(range(count))
    )
    assert stored(ofn.fold(graph_of(steps, f"v{count}")), f"v{count}") == count + 1


def test_one_value_with_a_hundred_thousand_readers():
    names = [f"v{index}" for index in range(100_000)]
    readers = [make_node("Identity", ["x"], ["same"]), *(make_node("Neg", ["same"], [name]) for name in names)]
    folded = ofn.fold(graph_of([*readers, make_node("Sum", names, ["y"])], "y"))
    assert (ops(folded), run(folded, {"x": 1.0})[0]) == ({"Neg": 1, "Sum": 1}, -100_000)
