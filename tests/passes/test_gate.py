"""What no rule can do: make an illegal node, add nodes, move work into a loop, or lose what something refers to."""

import re
import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def
from support import (
    assert_same,
    check,
    check_unchanged,
    choice,
    dims,
    fold_as_promised,
    fold_with_report,
    model,
    normal,
    ops,
    run,
    session,
    tensor,
)
from support.systems import needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native import _core

CSRC = Path(__file__).parents[2] / "csrc"


@needs_current_onnx
def test_the_table_of_schemas_is_that_of_onnx():
    assert runpy.run_path(str(CSRC / "ops/make_schemas.py"))["table"]() == (CSRC / "ops/schemas.inc").read_text()


def test_onnx_runtime_has_every_kernel_that_we_take_as_common():
    kernels = {}
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            kernels.setdefault(kernel.op_name, set()).update(*kernel.type_constraints.values())
    claimed = [
        (op_type, f"tensor({name.lower()})")
        for op_type in kernels
        for name, number in onnx.TensorProto.DataType.items()
        if name not in ("FLOAT", "FLOAT16") and _core.has_common_kernel(op_type, number)
    ]
    assert len(claimed) > 100
    assert [(op_type, name) for op_type, name in claimed if name not in kernels[op_type]] == []


@pytest.mark.parametrize(
    ("outside", "inside"),
    [
        ("p = MatMul(x,w)", "s = Add(p,v)"),
        ("p = MatMul(x,w)", "s = Mul(p,k)"),
        ("p = Gemm(x,w)", "s = Sub(p,k)"),
        ("r = Reshape(x,flat) p = Exp(r)", "s = Reshape(p,back)"),
        ("p = Concat<axis=0>(row,row)", "s0 = Concat<axis=0>(p,row) s = Slice(s0,one,three)"),
    ],
)
def test_work_stays_outside_a_loop(outside, inside):
    text = f"""(float[2,3] x, float[1,3] row, int64 n) => (float[2,3] y) {{ {outside}
        y = Loop(n,go,x) <body = b (int64 i, bool c, float[2,3] v) => (bool d, float[2,3] u)
        {{ d = Identity(c) {inside} u = Max(s,v) }}> }}"""
    original = model(text, w=normal(3, 3), k=0.5, go=True, flat=[6], back=[2, 3], one=[1], three=[3])
    folded = check_unchanged(original, [{"x": normal(2, 3), "row": normal(1, 3), "n": 3}])
    assert [node.op_type for node in folded.graph.node] == [node.op_type for node in original.graph.node]


def test_one_node_never_becomes_two():
    check_unchanged("(float[N] x) => (int64 y) { y = Size(x) }")


def test_a_sequence_that_must_stay_is_not_split_as_well():
    text = "(float[2,3] x) => (float[1,3] y, seq(float[1,3]) s) { s = SplitToSequence(x) y = SequenceAt(s,first) }"
    check_unchanged(model(text, first=0))


@pytest.mark.parametrize(
    ("text", "opset", "left"),
    [
        ("(uint4[N,4] q) => (int64[2] y) { d = Cast<to=1>(q) y = Shape(d) }", 21, "Cast Shape"),
        ("(float8e5m2[N] q, float s) => (int64[1] y) { d = DequantizeLinear(q,s) y = Shape(d) }", 19, None),
        ("(int4[2,2] x) => (int4[2,2] y) { a = Transpose(x) y = Transpose(a) }", 21, None),
        ("(int32[2,2] x, int32[2,2] b) => (int32[2,2] y) { p = MatMul(x,x) y = Add(p,b) }", 18, "MatMul Add"),
    ],
)
def test_no_node_is_made_on_a_type_without_a_kernel(text, opset, left):
    folded, _ = fold_as_promised(model(text, opset, 10))
    session(folded)
    assert "Identity" not in ops(folded)
    assert left is None or sorted(ops(folded)) == sorted(left.split())


@pytest.mark.parametrize(("opset", "left"), [(13, "If SequenceConstruct " + "SequenceConstruct " * 2), (16, None)])
def test_a_sequence_gets_an_identity_only_where_the_opset_has_one(opset, left):
    text = """(float[2] x) => (seq(float[2]) y, seq(float[2]) z) { y, z = If(c) <
        then_branch = t () => (seq(float[2]) a, seq(float[2]) a) { a = SequenceConstruct(x) },
        else_branch = e () => (seq(float[2]) b, seq(float[2]) d)
        { b = SequenceConstruct(x) d = SequenceConstruct(x,x) }> }"""
    folded, _ = fold_as_promised(model(text, opset, c=True))
    assert sorted(ops(folded).elements()) == sorted((left or "SequenceConstruct Identity").split())
    if not left:
        assert [len(one) for one in session(folded).run(None, {"x": normal(2)})] == [1, 1]


def test_no_node_comes_to_read_a_later_one():
    # Both Gathers could read w once the MatMul has proved N to be K, but by then the first has a reader.
    text = """(float[3,K] w, float[N,3] x) => (float[3,3] p, int64 y, int64 z) { s = Shape(x)
        n = Gather(s,zero) y = Div(n,three) p = MatMul(w,x) m = Gather(s,back) z = Mul(m,three) }"""
    check(model(text, zero=0, back=-2, three=3), feeds=[{"w": normal(3, 7), "x": normal(7, 3)}])


@pytest.mark.parametrize("bound", [np.array("text", object), np.complex64(1)])
def test_a_constant_of_the_wrong_type_stays(bound):
    original = model("(float[2] x) => (float[2] y) { r = Relu(x) y = Clip(r,bound) }", bound=bound)
    assert ofn.fold(original).graph.node == original.graph.node


def test_clamps_on_mixed_types_stay():
    original = model("(int64[2] x) => (float[2] y) { m = Max(low,x) y = Clip(m) }", low=0.5)
    assert ofn.fold(original).graph.node == original.graph.node


def test_the_bounds_of_clip_stay_scalars():
    text = """(float[1,1] x, float[1,1] low) => (float[1] y)
        { a = Squeeze(x) b = Squeeze(low) c = Clip(a,b) y = Unsqueeze(c,axes) }"""
    check_unchanged(model(text, axes=[0]))


@pytest.mark.parametrize(("opset", "left"), [(18, "F Identity"), (19, "F Transpose Transpose")])
def test_an_edit_in_a_function_holds_at_the_models_opset_too(opset, left):
    text = """(float[2,3] x) => (float[2,3] y) { y = local.F(x) }
        <domain: "local", opset_import: ["": 18]> F (a) => (b) { t = Transpose(a) b = Transpose(t) }"""
    check(model(text, opset), left)


def test_what_a_default_graph_calls_and_reads_stays():
    text = """(bool c, float[2] x) => (float[2] y) { y = local.F(c,x) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        F <g: graph = t () => (float[2] o) { o = local.G(same) }> (c, a) => (b)
        { same = Identity(a) b = If(c) <then_branch: graph = @g, else_branch: graph = @g> }
        <domain: "local", opset_import: ["": 18]> G (a) => (b) { b = Neg(a) }"""
    original = model(text, ir=10)
    assert ofn.fold(original).functions == original.functions


def test_a_branchs_quantization_annotation_keeps_its_outer_scale():
    original = model(f"(float[2] x, bool c) => (float[2] y) {{ {choice('a = Relu(x)', 'b = Neg(x)')} }}", s=0.5)
    note = original.graph.node[0].attribute[0].g.quantization_annotation.add(tensor_name="a")
    note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="s")
    assert [one.name for one in check(original).graph.initializer] == ["s"]


@pytest.mark.parametrize("shape", ["1,2,5,5", "N,2,5,5"])
def test_a_misread_pool_stops_no_rule_around_it(shape):
    text = f"""(float[{shape}] x) => (float[?,?,?,?] y) {{ t = Transpose<perm=[1,0,2,3]>(w) c = Conv(x,t)
        n = BatchNormalization(c,k,k,k,v) i = Identity(n)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(i)
        d = Conv(p,w) y = BatchNormalization(d,k,k,k,v) }}"""
    check(model(text, 17, w=normal(2, 2, 1, 1), k=normal(2), v=[1.0, 2.0]), "Conv MaxPool Conv")


@pytest.mark.parametrize(
    ("inputs", "call"),
    [
        ("float[2,3] x", "Cast<to=10>(x)"),
        ("float[2,3] x", "Transpose(x)"),
        ("float[N,M] x", "Transpose(x)"),
        ("float[N,3] x", "ReduceSum<keepdims=0>(x)"),
        ("float[N] x", "Concat<axis=0>(x,two)"),
        ("float[N] x", "SequenceConstruct(x)"),
    ],
)
def test_a_rule_that_lies_about_a_type_or_a_shape_is_stopped(inputs, call):
    op_type = re.match(r"\w+", call)[0]
    original = model(f"({inputs}) => (y) {{ lied = {call} sine = Sin(x) y = custom.Both(lied,sine) }}", two=[1.0, 2.0])
    folded = onnx.load_from_string(_core.fold_with_a_lie(original.SerializeToString(), f"{op_type} Sin"))
    assert [node.op_type for node in folded.graph.node] == [op_type, "Both"]  # only the value of the sine is a lie


@needs_current_onnx
def test_a_new_attribute_of_every_kind_is_written():
    body = onnx.helper.make_graph([], "body", [], [])
    kind = onnx.helper.make_tensor_type_proto(1, [2, "N"])
    sparse = onnx.helper.make_sparse_tensor(tensor([1.0], "s"), tensor([1]), [3])
    singles = {"f": -0.5, "i": -3, "s": "text", "t": tensor(np.ones(2)), "g": body, "sp": sparse, "tp": kind}
    node = onnx.helper.make_node("Op", [], ["y"], domain="custom", **singles)
    node.attribute.extend(onnx.helper.make_attribute(f"{name}s", [one, one]) for name, one in singles.items())
    node.attribute.append(onnx.helper.make_attribute_ref("r", onnx.AttributeProto.FLOAT))
    original = model("() => (float y) { y = custom.Op() }")
    original.graph.node[0].CopyFrom(node)
    assert onnx.load_from_string(_core.with_attributes_written_anew(original.SerializeToString())) == original


@pytest.mark.parametrize("op_type", ["ReduceSum", "ReduceLogSumExp"])
def test_a_reduction_of_a_scalar_whose_axes_are_no_integers_stays(op_type):
    original = model(f"() => (float y) {{ y = {op_type}(k,axes) }}", k=2.0, axes=[0.5])
    assert ofn.fold(original).graph.node == original.graph.node


def test_declarations_in_branches_give_way_before_the_fold_does():
    steps = " ".join(choice(f"a = Sin(x{i})", f"b = Cos(x{i})", result=f"x{i + 1}") for i in range(20))
    original = model(f"(float[N,8] x0, bool c) => (float[] y) {{ {steps} same = Identity(x20) y = Sin(same) }}")
    folded, report = fold_with_report(original, max_growth=0)
    assert ("Identity" in ops(folded), dims(folded.graph.output[0]), report.budget_ran_out) == (False, ["N", 8], True)
    feed = {"x0": normal(3, 8), "c": True}
    assert_same(run(folded, feed), run(original, feed))
