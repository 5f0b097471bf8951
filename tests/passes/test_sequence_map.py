"""ONNX Runtime cannot load a node that it runs by ONNX's definition within a SequenceMap."""

import numpy as np
import onnx
import pytest
from support import check, choice, fold_with_report, model, ops, run
from support.systems import needs_current_onnx

import onnxfold_native as ofn

MISH_IN_A_LOOP = """o = Loop(one,yes,v) <body = l (int64 i, bool go, T[1,1,2,2] a) => (bool on, T[1,1,2,2] next)
    { on = Identity(go) next = Mish(a) }>"""
OPERANDS = {"Attention": "v,v,v", "LayerNormalization": "v,v", "PRelu": "v,v", "RMSNormalization": "v,v"}


def mapped(body, element="float", called=None, opset=18):
    text = f"""(T[1,1,2,2] x) => (T[1,1,2,2] y) <int64 zero = {{0}}, int64 one = {{1}}, bool yes = {{1}}> {{
        s = SequenceConstruct(x,x) r = SequenceMap(s) <body = b (T[1,1,2,2] v) => (T[1,1,2,2] o) {{ {body} }}>
        y = SequenceAt(r,zero) }}"""
    if called:
        text += f'<domain: "local", opset_import: ["": {opset}]> F (a) => (b) {{ {called} }}'
    return model(text.replace("T[", f"{element}["), opset=opset, ir=11 if opset > 22 else 8)


def in_a_branch(call, result="a"):
    return f"""o = If(yes) <then_branch = t () => (T[1,1,2,2] {result}) {{ a = {call} }},
        else_branch = e () => (T[1,1,2,2] b) {{ b = Identity(v) }}>"""


def runs(original):
    element = onnx.helper.tensor_dtype_to_np_dtype(original.graph.input[0].type.tensor_type.elem_type)
    try:
        run(original, {"x": np.ones((1, 1, 2, 2), element)})
    except Exception:
        return False
    return True


def test_nothing_is_fused_into_such_a_node():
    check(mapped("p = Softplus(v) t = Tanh(p) o = Mul(v,t)"), fuse_operators=True)


def test_nor_in_a_branch_beside_a_cast_like():
    branch = in_a_branch("Neg(w) p = Softplus(a) q = Tanh(p) m = Mul(a,q)", "m")
    check(mapped(f"w = CastLike(v,v) {branch}"), fuse_operators=True, passes=[])


def test_a_call_is_not_moved_beside_a_branch_that_holds_one():
    undecided = in_a_branch("Neg(w) m = Mish(a)", "m").replace("If(yes)", "If(open)")
    calling = choice("a = local.F(v)", "b = Neg(v)", "yes", "w")
    body = f"{calling} top = ReduceMax<keepdims=0>(v) open = Cast<to=9>(top) {undecided}"
    check(mapped(body, called="b = Neg(a)"))


def test_a_loop_that_holds_one_is_not_unrolled():
    check(mapped(MISH_IN_A_LOOP))
    with pytest.raises(ofn.FoldError, match="Loop"):
        ofn.fold(mapped(MISH_IN_A_LOOP), forbid_ops=["Loop"])
    assert "Loop" not in ops(check(mapped(MISH_IN_A_LOOP.replace("Mish", "Neg")), forbid_ops=["Loop"]))


@needs_current_onnx
@pytest.mark.parametrize("opset", [18, 23, 26])
@pytest.mark.parametrize("element", ["float", "float16", "double", "int64"])
def test_every_operator_with_a_definition_still_loads_after_its_branch_is_decided(element, opset):
    schemas = [one for one in onnx.defs.get_all_schemas_with_history() if not one.domain]
    defined = {one.name for one in schemas if one.has_function or one.has_context_dependent_function} - {"Bernoulli"}
    originals = [mapped(in_a_branch(f"{op}({OPERANDS.get(op, 'v')})"), element, opset=opset) for op in sorted(defined)]
    originals = list(filter(runs, originals))
    assert originals
    for original in originals:
        check(original)


def test_other_branches_are_inlined():
    assert "If" not in ops(check(mapped(choice("a = Relu(v)", "b = Mish(v)", "yes", "o"))))


@pytest.mark.parametrize(("op_type", "element"), [("Mish", "float"), ("Softmax", "float16"), ("Elu", "double")])
def test_inlining_a_function_that_holds_one_is_refused(op_type, element):
    original = mapped("o = local.F(v)", element, f"b = {op_type}(a)")
    check(original)
    with pytest.raises(ofn.FoldError, match="not load it in the body of a SequenceMap"):
        ofn.fold(original, inline_functions=True)


@pytest.mark.parametrize("element", ["float", "double"])
def test_a_function_whose_types_have_kernels_is_inlined(element):
    assert not check(mapped("o = local.F(v)", element, "b = Softmax(a)"), inline_functions=True).functions


@needs_current_onnx
@pytest.mark.parametrize(
    ("call", "element", "opset", "higher"), [("Attention(v,v,v)", "float", 23, 25), ("Relu(v)", "float16", 17, 18)]
)
def test_an_opset_at_which_it_would_not_load_is_explained(call, element, opset, higher):
    original = mapped(f"o = {call}", element, opset=opset)
    raised, report = fold_with_report(original, opset=higher)
    assert runs(original) and not runs(raised)
    assert [(one.cause, one.ops) for one in report.explanations] == [("no_kernel", {"SequenceMap": 1})]


@needs_current_onnx
def test_an_opset_at_which_it_loads_is_not():
    original = mapped("o = Attention(v,v,v)", opset=23)
    check(original, opset=24)
    assert not fold_with_report(original, opset=24)[1].explanations
