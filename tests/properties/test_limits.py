"""Files past a limit are refused, folds past one are left, and large graphs need no deep stack."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from support import field, model, ops, run, stored
from support.long_run import how_many

import onnxfold_native as ofn

# AddressSanitizer reserves far more address space than any cap.
needs_a_memory_cap = pytest.mark.skipif(
    sys.platform != "linux" or "san" in os.environ.get("LD_PRELOAD", ""),
    reason="only Linux caps memory, and not with a sanitizer",
)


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
        (with_graph(field(1, field(4, b"Neg") + field(5, b"") * 1025)), "1025 attributes; the limit is 1024"),
    ],
    ids=["graphs", "types", "calls", "recursion", "rank", "attributes"],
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
    import resource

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


def graph_of(nodes, *outputs, x="float", body=(), opset=18, **initializers):
    """`body` is that of the function F, from v to o."""
    original = model(f"({x} x) => () {{ }}", opset, one=1.0, **initializers)
    original.graph.node.extend(nodes)
    original.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs))
    original.opset_import.add(domain="local", version=1)
    original.functions.append(
        onnx.helper.make_function("local", "F", ["v"], ["o"] * bool(body), body, original.opset_import)
    )
    return original


def test_a_very_long_chain_in_reverse_order():
    count = how_many(200_000, 1_000_000)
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


def test_a_constant_that_is_split_in_two_hundred_thousand():
    parts = [f"v{index}" for index in range(200_000)]
    nodes = [make_node("Split", ["w"], parts, num_outputs=len(parts)), make_node("Sum", ["x", *parts], ["y"])]
    folded = ofn.fold(graph_of(nodes, "y", w=np.arange(len(parts))), max_growth=2**30)
    assert (ops(folded), stored(folded, parts[-1]).tolist()) == ({"Sum": 1}, [len(parts) - 1])


MANY = 50_000
NAMES = [f"v{index}" for index in range(MANY)]
LONG = "n" * 10**6


def in_a_row(op_type, *operands, first="x", **attributes):
    pairs = zip([first, *NAMES], NAMES, strict=False)
    return [make_node(op_type, [old, *operands], [new], **attributes) for old, new in pairs]


def side_by_side(op_type, *inputs, **attributes):
    return [make_node(op_type, inputs, [name], **attributes) for name in NAMES]


def calls(body, *before, first="x", **initializers):
    return graph_of([*before, *in_a_row("F", first=first, domain="local")], NAMES[-1], body=body, **initializers)


def on_copies_of_a_long_string(op_type, count, *outputs, **attributes):
    nodes = [make_node("Expand", ["s", "n"], ["e"]), make_node(op_type, ["e"], outputs, **attributes)]
    return graph_of(nodes, *outputs, opset=20, s=np.array(["0" * 10**6], object), n=[count])


# Files of a few megabytes in which many things each refer to one large thing.
MULTIPLIED = {
    "nested optionals": lambda: graph_of(in_a_row("Optional"), NAMES[-1]),
    "a shared divisor": lambda: graph_of(in_a_row("Div", "w"), NAMES[-1], x="int32[N]", w=np.ones(4 * 10**6, np.int32)),
    "a shared operand": lambda: graph_of(
        in_a_row("Add", "w"), NAMES[-1], x="float[4000000]", w=np.float32(np.arange(4 * 10**6) == 4 * 10**6 - 1)
    ),
    "a shared input": lambda: graph_of(side_by_side("Cast", "w", to=6), *NAMES, w=np.ones(4 * 10**6, np.float32)),
    "a long permutation": lambda: graph_of([make_node("Transpose", ["x"], ["y"], perm=range(10**6))], "y", x="float[]"),
    "a long name": lambda: graph_of(
        [make_node("Neg", ["x"], [LONG]), make_node("Identity", [LONG], ["a"]), *in_a_row("Add", "a")], NAMES[-1]
    ),
    "a long dimension": lambda: graph_of(in_a_row("Neg"), NAMES[-1], x=f"float[{LONG}]"),
    "calls of a wide node": lambda: calls([make_node("Sum", ["v"] * 200_000, ["o"])]),
    "calls of a long list": lambda: calls(
        [make_node("Constant", [], ["c"], value_floats=[1.0] * 10**6), make_node("Add", ["v", "c"], ["o"])]
    ),
    "calls on a sequence": lambda: calls(
        [make_node("Identity", ["v"], ["o"])], make_node("SplitToSequence", ["w"], ["s"]), first="s", w=np.arange(1000)
    ),
    "strings to parse": lambda: on_copies_of_a_long_string("Cast", 10**6, "y", to=1),
    "strings to split": lambda: on_copies_of_a_long_string("StringSplit", 30_000, "y", "z"),
}


@needs_a_memory_cap
@pytest.mark.parametrize("case", MULTIPLIED)
def test_cost_is_not_the_product_of_two_sizes_in_a_file(case, tmp_path):
    original = MULTIPLIED[case]()
    onnx.save(original, tmp_path / "model.onnx")
    done = fold_under_a_cap(tmp_path / "model.onnx", 2048)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "model.onnx").stat().st_size <= 1.01 * original.ByteSize() + 2**16
