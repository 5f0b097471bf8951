"""A result loads and runs wherever its original did, whatever a loader infers."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from support import (
    INDICES,
    INT64_MAX,
    NUMBERS,
    annotation,
    check,
    choice,
    dims,
    fold_with_report,
    model,
    normal,
    ops,
    run,
    session,
    stored,
)
from support.draw import Draw
from support.systems import needs_current_onnx

import onnxfold_native as ofn


@pytest.mark.parametrize(
    "failing",
    [
        "z = Sub(two,two) q = Div(one,z) b = Cast<to=1>(q)",
        "z = Identity(zero) q = Mod(one,z) b = Cast<to=1>(q)",
        "q = Squeeze(r,axis) b = ReduceSum<keepdims=0>(q)",
        (
            "f = NonZero(x) t = Transpose(f) p = Abs(halves) u = Mul(p,signs) q = Reshape(t,u) c2 = Cast<to=1>(q) "
            "b = ReduceSum<keepdims=0>(c2)"
        ),
        "q = MatMul(r,r) b = ReduceSum<keepdims=0>(q)",
        "q = Add(r,x) b = ReduceSum<keepdims=0>(q)",
    ],
)
def test_a_branch_that_would_fail_does_not_stop_the_model_loading(failing):
    text = f"""(float[6] x, bool c) => (float y, float k) {{ s = Abs(n) r = Reshape(x,s) k = Neg(half)
        {choice("a = ReduceSum<keepdims=0>(r)", failing)} }}"""
    folded = check(
        model(text, **NUMBERS, n=[-2, -3], axis=[1], halves=[0, -2, -1], signs=[1, 1, -1]),
        feeds=[{"x": normal(6), "c": True}],
    )
    assert stored(folded, "k") == -0.5


def test_a_failing_branch_inside_a_function_does_not_stop_the_model_loading():
    inner = choice("a = Squeeze(v,axis)", "b = Identity(v)", result="r")
    text = f"""(float[6] x) => (float y) {{ s = Abs(n) m = Reshape(x,s) y = local.F(m) }}
        <domain: "local", opset_import: ["": 18]> F (v) => (o) {{ axis = Constant<value_ints=[1]>()
        d = Shape<start=1>(v) c = Equal(d,axis) {inner} o = ReduceSum<keepdims=0>(r) }}"""
    check(model(text, n=[-2, -3]))


def test_branches_of_two_shapes_still_load_before_opset_11():
    branches = choice("s = Abs(n) a = Reshape(x,s)", "b = Flatten<axis=0>(x)")
    check(model(f"(float[6] x, bool c) => (float[?,?] y) {{ {branches} }}", opset=10, n=[-2, -3]))


def test_a_size_that_only_one_branch_fixes_is_not_revealed_before_opset_11():
    branches = choice("s = Abs(n) a = Reshape(x,s)", "b = Neg(z)", result="r")
    text = f"(float[6] x, float[N,3] z, bool c) => (float[?,?] y) {{ {branches} y = Neg(r) }}"
    assert dims(check(model(text, opset=10, n=[-2, -3])).graph.output[0]) == [None, None]


def test_a_failing_node_that_folding_removes_costs_nothing():
    branches = choice("a = Neg(r)", "q = Squeeze(r,axis) b = Neg(r)", result="u")
    text = f"(float[6] x, bool c) => (int64[2] y) {{ s = Abs(n) r = Reshape(x,s) {branches} y = Shape(u) }}"
    check(model(text, n=[-2, -3], axis=[1]), "", [{"x": normal(6), "c": True}])


def test_the_results_of_a_scan_always_have_a_shape():
    text = """(float[N,M] h, float[T,3] x) => (float[?] last, float[?,?] all) { i = Identity(h) s = Squeeze(i)
        last, all = Scan(s,x) <num_scan_inputs=1, body = b (float[] v, float[] e) => (float[?] w, float[] o)
        { w = Add(v,e) o = Neg(e) }> }"""
    for skip in ([], ["infer_types"]):
        folded = check(text, feeds=[{"h": normal(1, 3), "x": normal(2, 3)}], skip=skip)
        assert [dims(info) for info in folded.graph.node[-1].attribute[1].g.output] == [[None], [3]]


def test_a_scan_that_would_fail_does_not_stop_the_model_loading():
    scan = """s = Abs(n) h = Reshape(x,s) l = Scan(h,z) <num_scan_inputs=1,
        body = g (float[] v, float[] e) => (float[?,?] w) { w = Add(v,e) }> b = ReduceSum<keepdims=0>(l)"""
    text = f"(float[6] x, float[1,5] z, bool c) => (float y) {{ {choice('a = ReduceSum<keepdims=0>(x)', scan)} }}"
    check(model(text, n=[-2, -3]), feeds=[{"x": normal(6), "z": normal(1, 5), "c": True}])


def test_declarations_stay_where_a_scan_needs_them_for_its_shapes():
    original = model(
        f"""(float x, float[N,M] m, bool c) => (float y) {{ v = Squeeze(m)
        {choice("a = Neg(v)", "b = Abs(v)", result="rows", kind="float[?]")}
        y = Scan(x,rows) <num_scan_inputs=1, body = s (float[] sum, float[] row) => (float[] next) {{
            next = Add(sum,row) }}> }}""",
        **NUMBERS,
    )
    check(original, feeds=[{"x": 1.0, "m": normal(1, 3), "c": True}])


@pytest.mark.parametrize(
    "unknown", ["com.microsoft.Inverse(r)", 'ConvTranspose<auto_pad="SAME_LOWER", strides=[3]>(r,w)']
)
def test_a_squeeze_of_a_size_that_only_a_loader_infers_does_not_stop_the_model_loading(unknown):
    text = f"""(float[4] x, bool c) => (float[?] y) {{ s = Abs(n) r = Reshape(x,s) v = {unknown}
        {choice("a = Neg(v)", "b = Squeeze(v,axis)", result="z")} y = Reshape(z,flat) }}"""
    original = model(text, n=[-1, -2, -2], axis=[2], flat=[-1], w=normal(2, 1, 1))
    check(original, feeds=[{"x": normal(4), "c": True}])


@pytest.mark.parametrize("guarded", [True, False])
def test_what_follows_a_node_that_would_fail_does_not_stop_the_model_loading(guarded):
    squeeze = (
        choice("a2 = Neg(p)", "b2 = Squeeze(p,axis)", result="z").replace("] a)", "] a2)").replace("] b)", "] b2)")
    )
    failing = f"""r = Reshape(hidden,target) amounts = Abs(n) p = Pad(r,amounts)
        {squeeze if guarded else "z = MatMul(p,w)"} b = Reshape(z,flat)"""
    text = f"""(float[6] x, bool c) => (float[?] y) {{ s = Abs(flat) hidden = Expand(x,s)
        {choice("a = Neg(x)", failing)} }}"""
    check(
        model(text, target=[4, 2], n=[0, 0, 0, -1], w=normal(2, 2), axis=[0], flat=[-1]),
        feeds=[{"x": normal(6), "c": True}],
    )


def test_placeholder_names_go_when_the_graph_is_edited():
    folded = check('(float["?","?",N] x) => (float["?","?",N] y) { a = Identity(x) y = Neg(a) }', "Neg")
    assert dims(folded.graph.input[0]) == dims(folded.graph.output[0]) == [None, None, "N"]


def test_a_sliced_dimension_does_not_pass_for_the_whole_at_opset_10():
    folded = check(model("(float[N] x) => (float[?] y) { s = Slice(x,i1,i2) y = Neg(s) }", opset=10, **INDICES))
    assert session(folded).get_outputs()[0].shape == ["s_size_0"]


@pytest.mark.parametrize(
    ("misread", "opset"),
    [
        ("MaxPool<kernel_shape=[2], strides=[2], pads=[1,1], ceil_mode=1>(r)", 18),
        ('ConvTranspose<strides=[2], output_padding=[1], auto_pad="SAME_LOWER">(r,w)', 18),
        ("Slice(r,i1,last,i2,back)", 18),
    ],
)
def test_a_node_whose_shape_a_loader_would_get_wrong_is_restated(misread, opset):
    constants = INDICES | {"n": [-1, -1, -5], "w": normal(1, 1, 2), "last": [INT64_MAX], "back": [-1], "half": 0.5}
    text = f"(float[5] x) => (float[?,?,?] d) {{ s = Abs(n) r = Reshape(x,s) d = {misread} }}"
    size = run(model(text, opset, **constants), {"x": normal(5)})[0].shape[2]
    text = text.replace("?] d)", "?] y, float k)").replace("}", "y = MatMul(d,v) k = Neg(half) }")
    assert stored(check(model(text, opset, **constants, v=normal(size, 2))), "k") == -0.5


def test_non_zero_of_a_scalar_has_a_row():
    text = "(float x) => (int64[?,?] y) { found = NonZero(x) s = Abs(n) y = Expand(found,s) }"
    check(model(text, n=[-2, -1]), feeds=[{"x": 1.0}, {"x": 0.0}])


def test_a_negative_axis_before_opset_11_is_counted_from_the_front():
    folded = check(
        model("(float[N,2] x) => (float[?] y) { u = Unsqueeze<axes=[-1]>(x) y = Reshape(u,all) }", 10, all=[-1]),
        passes=["infer_types"],
    )
    assert (dims(annotation(folded, "u")), folded.graph.node[0].attribute[0].ints) == (["N", 2, 1], [2])


def test_a_resize_with_scales_that_are_empty_only_at_run_time_still_loads():
    text = """(float[4] x, float[0] scales, int64[2] sizes) => (float[?,?] y) {
        s = Abs(n) r = Reshape(x,s) y = Resize(r,"",scales,sizes) }"""
    check(model(text, 13, n=[-2, -2]), feeds=[{"x": normal(4), "scales": normal(0), "sizes": [2, 4]}])


def test_an_einsum_that_broadcasts_is_restated():
    text = """(float[1] x, float[N] z) => (float[?] y) { e = Einsum<equation="i,i->i">(x,z) s = Shape(z)
        r = Reshape(e,s) y, i = TopK(r,i2) }"""
    check(model(text, **INDICES), feeds=[{"x": [2.0], "z": normal(4)}])


def test_an_empty_input_of_reshape_proves_nothing_of_a_size_that_only_a_loader_knows():
    text = """(int8[3,1] q) => (float[?,?,?] y) { w = DequantizeLinear(q,half) never = Sub(one,one)
        steps = Loop(never,"") <body = b (int64 i, bool go) => (bool on, float[?,?] step)
            { on = Identity(go) step = Neg(w) }>
        y = Reshape(steps,target) }"""
    original = model(text, 14, half=np.float32(0.5), one=1, target=[15, 0, 2])
    session(original)
    folded, _ = fold_with_report(original)
    onnx.checker.check_model(folded, full_check=True)
    assert dims(folded.graph.output[0])[1] != 0


def test_a_rest_beside_a_zero_is_worked_out():
    text = "(float[N,3] x) => (float[?,?] y) { target = Neg(negated) y = Reshape<allowzero=1>(x,target) }"
    check(model(text, negated=[0, 1]), feeds=[{"x": normal(0, 3)}])


def test_a_failing_branch_after_an_old_comparison_does_not_stop_the_model_loading():
    text = f"""(float[3] x, bool c) => (float[] y) {{ t = LessOrEqual(x,x) f = Cast<to=1>(t)
        {choice("a = Squeeze(f,zero)", "b = Neg(f)")} }}"""
    check(model(text, 13, zero=[0]), feeds=[{"x": normal(3), "c": False}])


def test_a_function_does_not_come_to_end_in_a_cast():
    text = f"""(float[N] x, bool c) => (float[] y) {{ u = local.F(x) v = local.F(u)
        {choice("a = Neg(v)", "b = Abs(v)")} }}
        <domain: "local", opset_import: ["": 18]> F (p) => (r) {{ n = Neg(p) q = CastLike(p,n) r = Identity(q) }}"""
    check(model(text))


def test_a_resize_whose_sizes_have_no_length_gets_one():
    text = """(float[2,2] x, int64[K] sizes) => (float[?,?] y) { t = LessOrEqual(x,x) f = Cast<to=1>(t)
        y = Resize(f,"","",sizes) }"""
    check(model(text, 13), feeds=[{"x": normal(2, 2), "sizes": [3, 4]}])


@pytest.mark.parametrize("annotation", ["", "<int64[K] s>"])
def test_a_loader_that_learns_the_rank_of_a_resize_learns_the_length_of_its_sizes(annotation):
    text = f"""(float[N,2] x) => (float[?,?] shown, float[?,?] y) {annotation} {{ t = LessOrEqual(x,x)
        f = Cast<to=1>(t) shown = Cast<to=1>(t) s = Shape(t) y = Resize(f,"","",s) }}"""
    check(model(text, 13), passes=["deduplicate"])


def test_a_second_fold_leaves_a_restated_einsum_alone():
    text = """(float[N] x) => (int64[2] sizes, int64[2] y) { cut = Slice(x,one,end) n = Shape(cut)
        target = Concat<axis=0>(one,n) row = Unsqueeze(cut,zero) r = Reshape(row,target) sizes = Shape(r)
        e = Einsum<equation="ab,ba->ba">(r,r) y = Shape(e) }"""
    check(model(text, zero=[0], one=[1], end=[-1]), feeds=[{"x": normal(5)}])


def test_a_shared_name_does_not_spread_through_an_output():
    text = """(float[N,N] x) => (float[?,?] same, float[?,?] y, int64[2] s) {
        same = Tile(x,ones) a = Neg(same) y = Sin(a) t = Transpose(same) p = MatMul(same,t) q = Abs(p) s = Shape(q) }"""
    check(model(text, ones=[1, 1]), feeds=[{"x": normal(1, 2)}], skip=["fold_shapes"])


def test_a_concat_whose_axis_fits_only_an_input_that_may_be_empty_would_fail():
    original = model("(float[N,N,1] x, float[1] z) => (float[] y) { y = Concat<axis=-1>(x,z) s = Shape(y) }")
    original.graph.output.add(name="s")
    folded, report = fold_with_report(original)
    assert [node.op_type for node in folded.graph.node] == ["Concat", "Shape"]
    assert "its inputs differ in rank" in str(report.explanations[0])


def test_a_size_that_a_loader_takes_from_an_empty_input_of_concat_does_not_stop_the_model_loading():
    text = f"""(float[1,N,1] x, bool c) => (int64 size) {{
        s = Abs(sizes) e = ConstantOfShape(s) both = Concat<axis=-1>(e,x)
        rows = ReduceSum<keepdims=0>(both,ends)
        {choice("a = Squeeze(rows,i0)", "b = Identity(rows)")} size = Size(y) }}"""
    proto = model(text, **INDICES, sizes=[1, 0, 1], ends=[0, 2])
    check(proto, feeds=[{"x": normal(1, 0, 1), "c": False}])


def test_a_result_of_unknown_rank_is_not_taken_for_the_scalar_of_the_other_branch():
    text = f"""(float[3] x, bool c, int64[K] s) => (float[] z) {{ k = Abs(none)
        {choice("r = ReduceSum<keepdims=0>(x) a = Reshape(r,k)", "b = Reshape(x,s)")} z = Concat<axis=0>(y,x) }}"""
    check(model(text, none=np.zeros(0, np.int64)), feeds=[{"x": normal(3), "c": False, "s": [3]}])


def test_an_axis_that_is_named_twice_does_not_stop_the_model_loading():
    text = f"""(float[3] x, bool c) => (float[] y) {{
        {choice("a = Neg(x)", "twice = Concat<axis=0>(i0,i0) b = Unsqueeze(x,twice)")} }}"""
    check(model(text, **INDICES), feeds=[{"x": normal(3), "c": True}])


@needs_current_onnx
def test_a_rest_beside_a_zero_is_not_moved_to_another_input():
    text = """(float[N,2,3] x) => (float[?,?] y) {
        n = Shape<end=1>(x) f = Flatten<axis=2>(x) s = Concat<axis=0>(n,rest) y = Reshape<allowzero=1>(f,s) }"""
    check(model(text, rest=[-1]), feeds=[{"x": normal(rows, 2, 3)} for rows in (0, 2)])


FAILING = f"""(float[N,3] x, bool c) => (float[] y, int64[] sizes) {{
    s = Shape(x) n = Neg(s) t = Abs(n) r = Reshape(x,t)
    {choice("q = Squeeze(r,i1) m = Sin(q) a = Cos(m)", "b = Sin(r)")} sizes = Shape(y) }}"""


def test_a_branch_that_must_fail_becomes_a_stub_that_still_fails():
    folded = check(model(FAILING, **INDICES), "If Cast Add Gather Sin Shape", [{"x": normal(2, 3), "c": False}])
    for optimizes in (False, True):
        with pytest.raises(Exception, match="out of data bounds"):
            session(folded, optimizes).run(None, {"x": normal(2, 3), "c": np.array(True)})


@pytest.mark.parametrize(
    ("kind", "make", "read"),
    [
        ("seq(float[])", "SequenceConstruct({})", "SequenceAt(u,zero)"),
        ("optional(float[])", "Optional({})", "OptionalGetElement(u)"),
        ("string[]", "Cast<to=8>({})", "Cast<to=1>(u)"),
        ("float", "ReduceSum<keepdims=0>({})", "Identity(u)"),
    ],
)
def test_a_stub_has_the_type_of_the_other_branch(kind, make, read):
    branches = choice(f"a = {make.format('r')}", f"q = Squeeze(r,i1) b = {make.format('q')}", result="u", kind=kind)
    text = f"(float[6] x, bool[1] c) => (float[] y) {{ s = Abs(n) r = Reshape(x,s) {branches} y = {read} }}"
    assert not ops(check(model(text, **INDICES, n=[-2, -3]), None, [{"x": normal(6), "c": [True]}]))["Squeeze"]


def test_a_node_that_a_runtime_lets_pass_still_runs_in_its_branch():
    branches = choice("a = Neg(x)", "twice = Concat<axis=0>(i0,i0) b = Squeeze(x,twice)")
    check(model(f"(float[1,3] x, bool c) => (float[] y) {{ {branches} }}", **INDICES))


def test_a_body_that_must_fail_lets_a_loop_that_never_starts_pass():
    text = """(float[6] x, int64 turns) => (float[] y) { s = Abs(n) r = Reshape(x,s) y = Loop(turns,,r)
        <body = g (int64 i, bool go, float[] v) => (bool on, float[] u) { on = Identity(go) u = MatMul(r,r) }> }"""
    folded = check(model(text, n=[-2, -3]), None, [{"x": normal(6), "turns": 0}])
    with pytest.raises(Exception, match="MatMul"):
        run(folded, {"x": normal(6), "turns": 1})


def test_a_pin_under_which_every_branch_must_fail_is_refused():
    text = f"(float[N] x, bool c) => (float[] y) {{ {choice('a = Squeeze(x,i0)', 'b = Add(x,two)')} }}"
    with pytest.raises(ofn.OptionError, match="If 'y' must fail, since each of its branches"):
        ofn.fold(model(text, **INDICES, two=[1.0, 2.0]), dims={"N": 3})


@needs_current_onnx
@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool", "LpPool"])
def test_every_pool_that_rounds_up_gets_a_form_whose_size_all_agree_on(op_type):
    compared = 0
    for seed in range(400):
        draw = Draw(seed)
        kernel, strides, sizes = draw.ints(2, 1, 4), draw.ints(2, 1, 4), draw.ints(2, 1, 7)
        pads = [draw.int(0, size - 1) for size in kernel * 2]
        padding = draw.one_of(f"pads={pads}", f"pads={pads}", 'auto_pad="VALID"', 'auto_pad="SAME_UPPER"')
        counts = draw.int(0, 1) * (op_type == "AveragePool")
        window = f"kernel_shape={kernel}, strides={strides}, ceil_mode=1, {padding}{', count_include_pad=1' * counts}"
        height = draw.one_of(sizes[0], sizes[0], "H")
        text = f"(float[1,1,{height},{sizes[1]}] x) => (float[?,?,?,?] y) {{ y = {op_type}<{window}>(x) }}"
        original, feed = model(text, draw.one_of(18, 19, 22)), {"x": normal(1, 1, *sizes)}
        try:
            (wanted,) = run(original, feed)
        except Exception:  # ONNX Runtime refuses this window
            continue
        folded = check(original, op_type, [feed])
        inferred = dims(onnx.shape_inference.infer_shapes(folded, strict_mode=True).graph.output[0])
        compared += 1
        may_stay = counts or wanted.size == 0 or (height == "H" and (strides[1] > kernel[1] or sizes[1] < kernel[1]))
        assert inferred[3] == wanted.shape[3] or may_stay, text
    assert compared > 200


def test_no_fold_opens_onnx_runtime(tmp_path):
    onnx.save(model(FAILING, **INDICES), tmp_path / "in.onnx")
    script = """import sys, onnxfold_native as ofn
ofn.fold_file("in.onnx", "out.onnx", dims={"N": 2}, opset=21)
print(sorted({"onnxruntime", "onnx", "subprocess"} & sys.modules.keys()))"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "[]"


def test_a_dead_branch_that_stays_does_not_stop_the_model_loading():
    text = f"""(float[0] x) => (float[] y) {{ s = Abs(n) r = Reshape<allowzero=1>(x,s) k = Size(r) c = Equal(k,one)
        {choice("a = Squeeze(r,i0)", "b = Identity(r)")} }}"""
    passes = [name for name in ofn.PASSES if name != "fold_if"]
    assert ops(check(model(text, n=[0, -3], one=1, i0=[0]), passes=passes))["If"] == 1


def test_a_restated_pool_stays_empty_on_an_input_that_is_smaller_than_its_window():
    window = 'kernel_shape=[3,4], strides=[2,4], ceil_mode=1, auto_pad="VALID"'
    original = model(f"(float[1,1,H,6] x) => (float[?,?,?,?] y) {{ y = MaxPool<{window}>(x) }}")
    folded = check(original, "MaxPool", [{"x": normal(1, 1, height, 6)} for height in range(1, 6)])
    assert dims(folded.graph.output[0])[3] == 2


@pytest.mark.parametrize("passes", [[], ofn.PASSES])
def test_scales_that_must_be_empty_are_dropped_at_an_opset_that_takes_only_one_of_scales_and_sizes(passes):
    text = "(float[1,1,2,2] x, float[N] none, int64[4] sizes) => (float[] y) { y = Resize(x,none,none,sizes) }"
    feed = {"x": normal(1, 1, 2, 2), "none": normal(0), "sizes": [1, 1, 4, 6]}
    check(model(text, 11), "Resize", [feed], opset=19, passes=passes)


def test_a_stub_does_without_a_gather_that_is_forbidden():
    folded = check(model(FAILING, **INDICES), None, [{"x": normal(2, 3), "c": False}], forbid_ops=["Gather"])
    with pytest.raises(Exception, match="invalid index"):
        run(folded, {"x": normal(2, 3), "c": True})


def test_a_stub_that_needs_what_is_forbidden_is_refused():
    with pytest.raises(ofn.FoldError, match="forbidden operators remain: 1 Cast"):
        ofn.fold(model(FAILING, **INDICES), forbid_ops=["Cast"])
