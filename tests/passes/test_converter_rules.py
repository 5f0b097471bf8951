"""The rules that remove what converters reject. Each case names what is left, or None where nothing may change."""

import numpy as np
import pytest
from support import INDICES, INT64_MAX, NUMBERS, check, check_unchanged, model, normal, ops

import onnxfold_native as ofn

CONSTANTS = {
    **INDICES,
    **NUMBERS,
    "i3": [3],
    "m1": [-1],
    "end": [INT64_MAX],
    "nil": 0.0,
    "six": 6.0,
    "third": 3.0,
    "huge": 1e30,
    "row": normal(3),
    "w": normal(3, 3),
}


def run_case(inputs, body, left, opset=18, feeds=None, options=None, **more):
    result = "int64" if "ArgMax" in body or "NonZero" in body else "float"
    proto = model(f"({inputs}) => ({result}[] y) {{ {body} }}", opset=opset, **CONSTANTS | more)
    if left is None:
        return check_unchanged(proto, feeds, **options or {})
    return check(proto, left, feeds, **options or {})


IMAGE = "float[N,3,H,4] x"
TO_LAST, TO_FIRST = "Transpose<perm=[0,2,3,1]>", "Transpose<perm=[0,3,1,2]>"


@pytest.mark.parametrize(
    ("between", "left"),
    [
        ("a = Add(t,row) u = Elu(a)", "Add Elu"),
        ("s = Sigmoid(t) u = Mul(t,s)", "Sigmoid Mul"),
        ("s = Sin(t) u = Concat<axis=-1>(t,s)", "Sin Concat"),
        ("a, b = Split<axis=2,num_outputs=2>(t) u = Sub(a,b)", "Split Sub"),
        ("u = Slice(t,i1,i3,i3)", "Slice"),
        ("u = Pad(t,pads)", "Pad"),
        ("u = Softmax(t)", "Softmax"),
        ("u = ReduceMax(t,i1)", "ReduceMax"),
        ("u = ArgMax<axis=3>(t)", "ArgMax"),
        ("u = MatMul(t,w)", None),
        ("u = CumSum(t,one)", None),
        ("m = ReduceMean(t,m1) u = Sub(t,m)", None),
    ],
)
def test_transposes_cancel_across(between, left):
    run_case(IMAGE, f"t = {TO_LAST}(x) {between} y = {TO_FIRST}(u)", left, pads=[0, 1, 0, 2, 0, 0, 3, 0])


def test_no_transpose_passes_an_old_softmax_which_takes_several_axes():
    run_case(IMAGE, f"t = {TO_LAST}(x) u = Softmax<axis=2>(t) y = {TO_FIRST}(u)", None, opset=12)


def test_transposes_stay_where_moving_them_gains_nothing():
    inputs = f"{IMAGE}, float[N,H,4,3] p, float[N,H,4,3] q"
    run_case(inputs, f"t = {TO_LAST}(x) u = Sum(t,p,q) y = {TO_FIRST}(u)", None)


def test_a_reduction_forgets_the_layout():
    run_case(IMAGE, f"t = {TO_LAST}(x) y = ReduceMax<keepdims=0>(t,both)", "ReduceMax", both=[1, 2])
    run_case(IMAGE, f"t = {TO_LAST}(x) y = ReduceMax<keepdims=0>(t,i1)", None)


@pytest.mark.parametrize(("scale", "axis"), [(0.5, 1), ([0.5, 2.0], 0), ([0.5, 2.0, 4.0], -1)])
def test_a_quantized_weight_is_stored_transposed(scale, axis):
    body = f"d = DequantizeLinear<axis={axis}>(q,scale) t = Transpose(d) y = MatMul(x,t)"
    run_case("float[N,3] x", body, "DequantizeLinear MatMul", q=np.arange(6, dtype=np.int8).reshape(2, 3), scale=scale)


ONES = "s = Shape(x) o = ConstantOfShape<value=float[1]{1}>(s)"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (f"{ONES} y = Sub(o,x)", "Sub"),
        (f"{ONES} h = Mul(o,half) y = Max(x,h)", "Max"),
        ("s = Shape(x) e = Expand(row,s) y = Mul(x,e)", "Mul"),
        ("s = Shape(z) e = Expand(row,s) r = ReduceSum(x,i0) y = Mul(r,e)", None),
        ("s = Shape(z) o = ConstantOfShape(s) y = Max(x,o)", None),
    ],
)
def test_broadcasting_does_the_filling(body, left):
    feeds = [{"x": normal(rows, 3), "z": normal(4, 3)} for rows in (1, 4)]
    run_case("float[N,3] x, float[M,3] z", body, left, feeds=feeds)


def test_a_large_uniform_weight_becomes_a_scalar():
    folded = run_case("float[300,300] x", "y = Add(x,k)", "Add", k=np.full((300, 300), 2, np.float32))
    assert folded.ByteSize() < 1000


@pytest.mark.parametrize(
    ("batch", "filler", "after", "forbidden", "left"),
    [
        ("B", 0, "y = Sin(r)", [], "GRU Sin"),
        ("B", 1, "y = Sin(r)", [], None),
        ("2", 0, "y = Squeeze(r,i1)", [], "GRU Squeeze"),
        ("B", 0, "y = Squeeze(r,i1)", [], None),  # tract needs it
        ("B", 0, "y = Squeeze(r,i1)", ["Shape"], "GRU Squeeze"),
    ],
)
def test_a_first_state_of_zeros_goes(batch, filler, after, forbidden, left):
    body = f"""b = Shape<start=1,end=2>(x) d = Concat<axis=0>(i1,b,i2)
        h = ConstantOfShape<value=float[1]{{{filler}}}>(d) r = GRU<hidden_size=2>(x,wx,wh,,,h) {after}"""
    options = {"forbid_ops": forbidden}
    run_case(f"float[T,{batch},3] x", body, left, options=options, wx=normal(1, 6, 3), wh=normal(1, 6, 2))


COUNT = "s = Shape(x) n = Gather(s,zero) m = Gather(s,one) rows = Range(zero,n,one) columns = Range(zero,m,one)"
GRID = f"""{COUNT} r = Unsqueeze(rows,i1) a = Expand(r,s) b = Expand(columns,s)
    c = Unsqueeze(a,m1) d = Unsqueeze(b,m1)"""


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (f"{COUNT} g = Gather<axis=1>(x,columns) y = Sin(g)", "Sin"),
        (f"{GRID} at = Concat<axis=-1>(c,d) g = GatherND(x,at) y = Sin(g)", "Sin"),
        (f"{GRID} at = Concat<axis=-1>(c,d) u = Sin(x) y = ScatterND(x,at,u)", "Sin"),
        (
            "s = Shape<end=1>(x) o = ConstantOfShape<value=int64[1]{1}>(s) f = NonZero(o) t = Transpose(f) "
            "y = Squeeze(t,i1)",
            "Shape Squeeze Range",
        ),
    ],
)
def test_indexing_that_moves_nothing_goes(body, left):
    run_case("float[N,M] x", body, left, feeds=[{"x": normal(*shape)} for shape in [(3, 3), (2, 5), (1, 1)]])


@pytest.mark.parametrize(
    ("body", "stays"),
    [
        (f"{GRID} at = Concat<axis=-1>(d,c) y = GatherND(x,at)", "GatherND"),
        (f'{GRID} at = Concat<axis=-1>(c,d) y = ScatterND<reduction="add">(x,at,x)', "ScatterND"),
        (f"{COUNT} y = GatherND(x,swapped)", "GatherND"),
        (f"{COUNT} y = Gather<axis=1>(x,rows)", "Range"),
        (f"{COUNT} odd = Range(one,m,two) y = Gather<axis=1>(x,odd)", "Range"),
    ],
)
def test_indexing_that_moves_something_stays(body, stays):
    proto = model(f"(float[N,M] x) => (float[] y) {{ {body} }}", **CONSTANTS, swapped=[[1], [0]])
    assert ops(check(proto, feeds=[{"x": normal(3, 3)}]))[stays] == 1


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_takes_scales_where_they_are_exact(mode):
    body = f's = Shape(x) t = Mul(s,factors) y = Resize<mode="{mode}">(x,,,t)'
    run_case("float[N,3,H,W] x", body, "Resize", factors=[1, 1, 2, 2])
    run_case("float[N,3,H,W] x", body.replace("Mul", "Add"), None, factors=[0, 0, 1, 1])
    run_case("float[N,3,L] x", body, None, factors=[1, 1, 2])


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("a = Relu(x) y = Min(a,six)", "Clip"),
        ("a = Max(half,x) y = Relu(a)", "Max"),
        ("a = Clip(x,nil,half) y = Clip(a,third,six)", "Clip"),
        ("a = Relu(x) y = Relu(a)", "Relu"),
        ("a = Relu(x) y = Min(a,row)", None),
        ("a = Clip(x,six,nil) y = Relu(a)", None),
        ("c = Less(x,nil) n = Not(c) y = Where(n,x,six)", "Less Where"),
        ("r = ReduceSum<keepdims=0>(x,i1) y = Unsqueeze(r,i1)", "ReduceSum"),
        ("r = ReduceSum(x,i1) y = Squeeze(r,i1)", "ReduceSum"),
        ("r = ReduceSum<keepdims=0>(x,i1) y = Unsqueeze(r,i0)", None),
        ("a = Mul(x,half) y = Div(a,row)", "Mul"),
        ("a = Mul(x,huge) y = Div(a,huge)", None),
        ("a = Div(x,third) b = Mul(a,third) y = Floor(b)", None),
        ("a = Mul(x,row) y = MatMul(a,w)", "MatMul"),
        ("a = Mul(x,half) b = Add(a,six) y = MatMul(b,w)", "Add MatMul"),
        ("e = Erf(x) a = Add(e,half) b = Mul(x,a) c = Mul(b,half) y = MatMul(c,w)", None),
        ("a = Slice(x,i0,i1,i1) b = Slice(x,i1,i2,i1) c = Slice(x,m1,end,m1) y = Sum(a,b,c)", "Split Sum"),
        ("a = Slice(x,i0,i1,i1) b = Slice(x,i0,i2,i1) c = Slice(x,m1,end,m1) y = Sum(a,b,c)", None),
        ("a = Slice(x,i0,i1,i1) b = Slice(x,i1,end,i1) y = Add(a,b)", None),
    ],
)
def test_small_chains(body, left):
    run_case("float[N,3] x", body, left)


@pytest.mark.parametrize(
    ("pads", "filler", "left"),
    [([0, 0, 1, 0, 0, 1], "nil", "AveragePool"), ([0, 0, 1, 0, 0, 1], "six", None), ([0, 0, 1, 0, 0, 0], "nil", None)],
)
def test_a_pool_takes_over_even_padding_with_zeros(pads, filler, left):
    run_case("float[N,3,5] x", f"p = Pad(x,pads,{filler}) y = AveragePool<kernel_shape=[3]>(p)", left, pads=pads)


def test_a_product_needs_no_reshapes():
    body = "r = Reshape(x,rows) p = MatMul(r,w) s = Shape(x) y = Reshape<allowzero=1>(p,s)"
    run_case("float[N,S,3] x", body, "MatMul", rows=[-1, 3])


@pytest.mark.parametrize(("order", "left"), [("0,2,1", "Transpose"), ("1,0,2", "Reshape Transpose Reshape")])
def test_a_transpose_needs_no_merged_axes(order, left):
    body = f"""n = Shape<end=1>(x) r = Reshape(x,merged) t = Transpose<perm=[{order}]>(r)
        s = Concat<axis=0>(n,rest) y = Reshape(t,s)"""
    feeds = [{"x": normal(size, 2, 3, 4)} for size in (0, 1, 5)[order != "0,2,1" :]]
    run_case("float[N,2,3,4] x", body, left, feeds=feeds, merged=[-1, 3, 4], rest=[2, 4, 3])


def test_the_layout_of_idioms_stays_as_it_is_spelled():
    body = "g = Reshape(x,groups) n = InstanceNormalization(g,k,k) s = Shape(x) r = Reshape(n,s) y = Reshape(r,flat)"
    folded = run_case("float[1,4,3] x", body, "Reshape InstanceNormalization Reshape Reshape", **GROUP_NORM)
    assert folded.graph.node[0].input[1] == "groups"


GROUP_NORM = {"groups": [0, 2, -1], "k": normal(2), "flat": [1, 12]}


def loop(body, count="n", results="y"):
    return f"""{results} = Loop({count},yes,x,row) <body = b (int64 i, bool go, float[2,3] v, float[3] k) =>
        (bool on, float[2,3] next, float[3] kept) {{ on = Identity(go) {body} }}>"""


def carried(proto):
    return [len(node.input) - 2 for node in proto.graph.node if node.op_type == "Loop"]


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("next = Mul(v,k) kept = Identity(k)", 1),
        ("next = Sin(v) kept = Cos(k)", 1),
        ("next = Mul(v,k) kept = Cos(k)", 2),
    ],
)
def test_a_loop_carries_only_what_changes_and_is_read(body, count):
    proto = model(f"(float[2,3] x, int64 n) => (float[2,3] y) {{ {loop(body, results='y, z')} }}", **CONSTANTS)
    assert carried(check(proto, feeds=[{"x": normal(2, 3), "n": turns} for turns in (0, 1, 3)])) == [count]


@pytest.mark.parametrize(("count", "outside"), [("three", ["Tanh", "Loop"]), ("n", ["Loop"]), ("zero", ["Identity"])])
def test_work_leaves_a_loop_that_is_known_to_run(count, outside):
    body = loop("t = Tanh(x) next = Mul(v,t) kept = Identity(k)", count, "y, z")
    proto = model(f"(float[2,3] x, int64 n) => (float[2,3] y) {{ {body} }}", **CONSTANTS)
    folded = check(proto, feeds=[{"x": normal(2, 3), "n": turns} for turns in (0, 2)])
    assert [node.op_type for node in folded.graph.node] == outside


def test_noise_stays_in_its_loop():
    body = loop("t = RandomNormalLike(x) next = Add(v,t) kept = Identity(k)", "three", "y, z")
    folded = ofn.fold(model(f"(float[2,3] x) => (float[2,3] y) {{ {body} }}", **CONSTANTS))
    assert [node.op_type for node in folded.graph.node] == ["Loop"]


def test_a_changed_weight_keeps_the_name_of_its_source():
    body = "a = Mul(x,half) p = MatMul(a,w) y = Mul(p,row)"
    assert [one.name for one in run_case("float[N,2,3] x", body, "MatMul").graph.initializer] == ["w"]
