"""Building small models, running them, and holding a result to the promise in docs/guarantees.md."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest

import onnxfold_native as ofn
from onnxfold_native import _core
from onnxfold_native.options import DECLARED, TARGET
from support.systems import HAS_CURRENT_ONNX

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
ort.set_default_logger_severity(4)


def parse(text):
    try:
        return onnx.parser.parse_model(text)
    except onnx.parser.ParseError:
        if HAS_CURRENT_ONNX:
            raise
        pytest.skip("this onnx cannot parse the test's model", allow_module_level=True)


def model(text, opset=18, ir=9, **initializers):
    """From ONNX's text format, starting at the graph's signature. Python floats become float32."""
    domains = "".join(
        f', "{name}": 1' for name in ("local", "custom", "com.microsoft", "ai.onnx.ml") if f"{name}." in text
    )
    parsed = parse(f'<ir_version: {ir}, opset_import: ["": {opset}{domains}]> main {text}')
    parsed.graph.initializer.extend(tensor(value, name) for name, value in initializers.items())
    return parsed


NUMBERS = {"zero": 0, "one": 1, "two": 2, "three": 3, "yes": True, "half": 0.5}


def choice(then, otherwise, condition="c", result="y", kind="float[]"):
    """The first branch computes a, and the second b."""
    return (
        f"{result} = If({condition}) <then_branch = t () => ({kind} a) {{ {then} }}, else_branch = e () => "
        f"({kind} b) {{ {otherwise} }}>"
    )


INDICES = {"i0": [0], "i1": [1], "i2": [2], "zero": 0, "one": 1}


def field(number, payload):
    """One field of protobuf's wire format. By hand, since protobuf's own code refuses to nest this deep."""
    length, size = b"", len(payload)
    while size >= 128:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def array(value):
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    converted = np.asarray(value)
    return converted.astype(np.float32) if converted.dtype == np.float64 else converted


def tensor(value, name=""):
    return onnx.numpy_helper.from_array(array(value), name)


def normal(*shape, seed=0, dtype=np.float32):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), dtype)


def constant_call(op_type, inputs, outputs=1, opset=18, domain="", **attributes):
    """A model of one node whose inputs are initializers (None leaves one out) and whose outputs are untyped."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    results = [f"y{index}" for index in range(outputs)]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op_type, names, results, domain=domain, **attributes)],
        "call",
        [],
        [onnx.helper.make_empty_tensor_value_info(name) for name in results],
        [tensor(value, name) for name, value in zip(names, inputs, strict=True) if name],
    )
    version = 1 if domain != "ai.onnx.ml" else 3 if opset < 21 else 5
    opsets = [onnx.helper.make_opsetid("", opset)] + [onnx.helper.make_opsetid(domain, version)] * bool(domain)
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10)


def nodes(body):
    for node in body.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes(attribute.g)


def all_nodes(proto):
    """Of the main graph and the functions, with their subgraphs."""
    return [node for body in [proto.graph, *proto.functions] for node in nodes(body)]


def ops(proto):
    """Operators everywhere in the model. Constant nodes are data."""
    found = Counter(node.op_type for node in all_nodes(proto))
    del found["Constant"]
    return found


def stored(proto, name):
    """The array that the main graph holds as `name`."""
    aliases = {node.output[0]: node.input[0] for node in proto.graph.node if node.op_type == "Identity"}
    tensors = {initializer.name: initializer for initializer in proto.graph.initializer}
    return onnx.numpy_helper.to_array(tensors[aliases.get(name, name)])


def constant_outputs(proto):
    """The outputs' values, or None if a node is left to compute them."""
    if set(ops(proto)) - {"Identity"}:
        return None
    return [stored(proto, output.name) for output in proto.graph.output]


def dims(info):
    """A declared shape, with a name or None for a dynamic dimension. None for an unknown rank."""
    declared = info.type.tensor_type if isinstance(info, onnx.ValueInfoProto) else info.tensor_type
    if not declared.HasField("shape"):
        return None
    return [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in declared.shape.dim]


def highest_rank(proto):
    """As ONNX's inference sees it."""

    def ranks(graph):
        yield from (len(dims(info) or ()) for info in [*graph.input, *graph.output, *graph.value_info])
        yield from (len(weight.dims) for weight in graph.initializer)
        for attribute in (one for node in graph.node for one in node.attribute):
            yield from (
                ranks(attribute.g) if attribute.HasField("g") else [len(attribute.ints) * (attribute.name == "perm")]
            )

    return max(ranks(onnx.shape_inference.infer_shapes(proto).graph))


def annotation(proto, name):
    return next(info for info in [*proto.graph.output, *proto.graph.value_info] if info.name == name)


def session(proto, optimizes=False):
    options = ort.SessionOptions()
    if not optimizes:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    source = proto.SerializeToString() if isinstance(proto, onnx.ModelProto) else str(proto)
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def run(proto, feed=None):
    return session(proto).run(None, {name: array(value) for name, value in (feed or {}).items()})


def assert_same(got, wanted, rtol=1e-5, atol=1e-6):
    if isinstance(wanted, list):
        assert len(got) == len(wanted)
        for one, other in zip(got, wanted, strict=True):
            assert_same(one, other, rtol, atol)
        return
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert got.shape == wanted.shape
    if wanted.dtype.kind in "OU":
        assert got.tolist() == wanted.tolist()
        return
    assert got.dtype == wanted.dtype
    if got.tobytes() == wanted.tobytes():
        return
    if wanted.dtype.kind in "iub":
        np.testing.assert_array_equal(got, wanted)
    else:
        rounding = {"float16": 2**-9, "bfloat16": 2**-6}.get(wanted.dtype.name, 0)
        np.testing.assert_allclose(got.astype(np.complex128), wanted.astype(np.complex128), max(rtol, rounding), atol)


def is_valid(proto):
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def foreign_nodes(proto):
    return sum(not onnx.defs.has(node.op_type, node.domain) and node.domain != "local" for node in all_nodes(proto))


# Rules turn these into one another, so only their sum is bounded.
INTERCHANGED = (
    "Add Cast Clip Concat ConstantOfShape Div Expand Flatten Gather Identity Max Min Mul Range Relu Reshape Shape "
    "Slice Split Squeeze Transpose Unsqueeze"
)


def work(proto):
    """By kind of operator and depth, how many nodes lie within that many loops or more. Calls count in full."""
    functions, found = {(one.domain, one.name): one for one in proto.functions}, Counter()

    def visit(body, loops):
        for node in body.node:
            if (node.domain, node.op_type) in functions:
                visit(functions[node.domain, node.op_type], loops)
            elif node.op_type != "Constant":
                own = [] if node.op_type in INTERCHANGED.split() else [node.op_type.replace("Gemm", "MatMul")]
                found.update((kind, depth) for kind in ["all", *own] for depth in range(loops + 1))
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    visit(attribute.g, loops + (node.op_type != "If"))

    visit(proto.graph, 0)
    return found


def interface(proto):
    weights = {initializer.name for initializer in proto.graph.initializer} if proto.ir_version < 4 else set()
    sides = [[info for info in proto.graph.input if info.name not in weights], proto.graph.output]
    typed = [
        [(info.name, info.type.WhichOneof("value"), info.type.tensor_type.elem_type) for info in side] for side in sides
    ]
    return typed, proto.ir_version, list(proto.opset_import)


def fold_with_report(proto, **options):
    """From file to file."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.onnx"), Path(folder, "out.onnx")
        source.write_bytes(proto.SerializeToString())
        report = ofn.fold_file(source, target, **options)
        return onnx.ModelProto.FromString(target.read_bytes()), report


def assert_has_the_versions(folded, proto, options):
    if options.get("consumer"):
        assert interface(folded)[0] == interface(proto)[0]
        return
    if (
        not options.get("opset")
        and not options.get("ir_version")
        and "com.microsoft.*" not in options.get("forbid_ops", ())
    ):
        assert interface(folded) == interface(proto)
        return
    assert interface(folded)[0] == interface(proto)[0]
    before, after = ({one.domain: one.version for one in side.opset_import} for side in (proto, folded))
    assert after.items() <= (before | {"": options.get("opset") or before[""]}).items()
    assert {node.domain for node in all_nodes(folded)} | {""} <= after.keys()


def fold_as_promised(proto, **options):
    """Folds, and checks all of the promise but the answers."""
    folded, report = fold_with_report(proto, **options)
    assert_has_the_versions(folded, proto, options)
    was_mended = any(_core.passes_of_rules().get(rule) in ("mend", "inline_functions") for rule in report.rules)
    is_aimed = any(options.get(name) for name, option in DECLARED.items() if option.group is TARGET)
    if not is_aimed and not was_mended and "einsum_by_products" not in report.rules:
        assert ops(folded).total() <= ops(proto).total(), "it has more nodes"
        assert work(folded) - work(proto) == Counter(), "it runs a node more often"
        assert folded.ByteSize() <= proto.ByteSize() + options.get("max_growth", proto.ByteSize() // 100 + 2**16)
    # The checker reports nothing after an operator that it does not know, so removing one can uncover an old fault.
    if not is_valid(folded) and is_valid(proto) and foreign_nodes(folded) >= foreign_nodes(proto):
        onnx.checker.check_model(folded, full_check=True)
    assert ofn.fold(proto, **options | {"threads": 3}) == folded, "another run gives other bytes"
    if not report.budget_ran_out:
        assert ofn.fold(folded, **options).SerializeToString() == folded.SerializeToString(), "it folds further"
    return folded, report


def signed_feeds(proto):
    """Seeded inputs of both signs, at three sizes of the dynamic dimensions. A condition goes both ways."""
    weights = {initializer.name for initializer in proto.graph.initializer}
    for case, sizes in enumerate([(2, 3, 4), (3, 1, 2), (1, 5, 3)]):
        feed, named = {}, {}
        for place, info in enumerate(info for info in proto.graph.input if info.name not in weights):
            shape = [
                size if isinstance(size, int) else named.setdefault(size or (place, axis), sizes[len(named) % 3])
                for axis, size in enumerate(dims(info))
            ]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
            values = 3 * normal(*shape, seed=10 * case + place)
            feed[info.name] = (
                np.asarray(values > 0 if shape else case % 2 == 0)
                if dtype.kind == "b"
                else np.asarray(values).astype(dtype)
            )
        yield feed


def check(proto, left=None, feeds=None, rtol=1e-5, atol=1e-5, **options):
    """Holds the result to the whole promise. `left` names exactly the operators that remain."""
    if isinstance(proto, str):
        proto = model(proto)
    folded, _ = fold_as_promised(proto, **options)
    for feed in signed_feeds(proto) if feeds is None else feeds:
        assert_same(run(folded, feed), run(proto, feed), rtol, atol)
    if left is not None:
        assert ops(folded) == Counter(left.split())
    return folded


def check_unchanged(proto, feeds=None, **options):
    """For a rule that must not fire."""
    proto = model(proto) if isinstance(proto, str) else proto
    return check(proto, " ".join(ops(proto).elements()), feeds, **options)
