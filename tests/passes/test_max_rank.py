"""`max_rank` leaves no tensor with more axes."""

import itertools

import numpy as np
import onnx
import pytest
from support import check, highest_rank, model, normal, ops
from support.long_run import how_many

import onnxfold_native as ofn
from onnxfold_native.cli import main

NUMBERS = {
    "zero": 0,
    "one": 1,
    "two": 2,
    "i0": [0],
    "i1": [1],
    "i2": [2],
    "ends": [2, 2, 2],
    "starts": [1, 0, 1],
    "odd": [1, 3, 5],
}


def lowered(text, most=4, left=None, opset=18, feeds=None, **weights):
    folded = check(model(text, opset, **NUMBERS | weights), left, feeds, rtol=1e-4, max_rank=most)
    assert highest_rank(folded) <= most
    return folded


def in_six_axes(body, batch="N"):
    """`body` turns h, of [N,2,3,2,2,3], into r."""
    return f"(float[{batch},72] x) => (float[?] y) {{ h = Reshape(x,six) {body} y = Reshape(r,flat) }}"


SIX = {
    "six": [-1, 2, 3, 2, 2, 3],
    "flat": [-1],
    "w": normal(2, 1, 2, 1, 3),
    "m": normal(3, 1, 3, 4),
    "k": normal(3),
    "c": np.float32([1, 2]),
}


@pytest.mark.parametrize("most", [3, 4])
def test_any_permutation_is_done_in_steps(most):
    for order in list(itertools.permutations(range(6)))[1 :: how_many(41, 1)]:
        lowered(in_six_axes(f"r = Transpose<perm={list(order)}>(h)"), most, **SIX)


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize("batch", ["N", "1"])
@pytest.mark.parametrize(
    "body",
    [
        "s = Sin(h) r = Mul(s,w)",
        "b = Less(h,w) r = Where(b,w,h)",
        "r = PRelu(h,k)",
        "r = MatMul(h,m)",
        "r = MatMul(h,k)",
        "r = Softmax<axis=3>(h)",
        "r = CumSum(h,two)",
        "a = ArgMax<axis=2,keepdims=0>(h) r = Cast<to=1>(a)",
        "r, at = TopK<axis=2>(h,i2)",
        "r = ReduceSum(h,odd)",
        "r = ReduceSum<keepdims=0>(h,i2)",
        "r = BatchNormalization(h,c,c,c,c)",
        "r = InstanceNormalization(h,c,c)",
        "s = Neg(h) r = Concat<axis=3>(h,s)",
        "p, r = Split<axis=2>(h,parts)",
        "r = Slice(h,starts,ends,odd)",
        "r = Pad(h,pads)",
        "r = Tile(h,times)",
        "r = Gather<axis=2>(h,places)",
        "u = ReduceSum(h,odd) s = Shape(h) r = Expand(u,s)",
        "s = Shape(h) f = ConstantOfShape(s) n = Size(h) g = Cast<to=1>(n) r = Add(f,g)",
    ],
)
def test_work_at_a_high_rank_is_carried_along(body, batch, opset):
    lists = {
        "parts": [1, 2],
        "pads": [0, 1, 0, 1, 0, 1, 0, 0, 0, 2, 0, 0],
        "times": [1, 2, 1, 2, 1, 2],
        "places": [[0, -1], [1, 1]],
    }
    lowered(in_six_axes(body, batch), opset=opset, **SIX | lists)


@pytest.mark.parametrize(
    ("shape", "order", "back", "op_type"),
    [
        ([-1, 2, 2, 2, 4, 6], [0, 1, 4, 2, 5, 3], [-1, 2, 8, 12], "DepthToSpace"),
        ([-1, 2, 2, 2, 4, 6], [0, 3, 4, 1, 5, 2], [-1, 2, 8, 12], "DepthToSpace"),
        ([-1, 8, 2, 2, 3, 2], [0, 3, 5, 1, 2, 4], [-1, 32, 2, 3], "SpaceToDepth"),
        ([-1, 8, 2, 2, 3, 2], [0, 1, 3, 5, 2, 4], [-1, 32, 2, 3], "Reshape SpaceToDepth Reshape"),
    ],
)
def test_pixels_are_shuffled_by_their_own_operators(shape, order, back, op_type):
    text = f"""(float[N,8,4,6] x) => (float[N,?,?,?] y) {{ h = Reshape(x,t) p = Transpose<perm={order}>(h)
        y = Reshape(p,u) }}"""
    lowered(text, left=op_type, t=shape, u=back)
    assert "Transpose" in ops(
        check(model(text, t=shape, u=back), max_rank=4, forbid_ops=["DepthToSpace", "SpaceToDepth"])
    )


def test_packed_heads_are_split_before_their_transposes():
    text = """(float[B,S,24] x) => (float[B,2,S,4] y) { h = Reshape(x,t) p = Transpose<perm=[2,0,3,1,4]>(h)
        a, b, c = Split<num_outputs=3>(p) q = Squeeze(a,i0) k = Squeeze(b,i0) v = Squeeze(c,i0) y = Where(m,k,v)
        z = Mul(q,y) }"""
    text = text.replace("(float[B,2,S,4] y)", "(float[B,2,S,4] z)")
    folded = lowered(text, t=[0, 0, 3, 2, 4], m=np.arange(4) > 1)
    assert (folded.graph.node[0].op_type, ops(folded).keys()) == (
        "Split",
        {"Split", "Reshape", "Transpose", "Where", "Mul"},
    )


def test_repeated_key_heads_need_no_sizes():
    text = """(float[B,2,S,4] x) => (float[B,6,S,4] y) { u = Unsqueeze(x,i2) e = Expand(u,by)
        b = Shape<end=1>(x) rest = Shape<start=2>(x) t = Concat<axis=0>(b,heads,rest) y = Reshape<allowzero=1>(e,t) }"""
    lowered(text, left="Gather", by=[1, 1, 3, 1, 1], heads=[6])


@pytest.mark.parametrize("opset", [13, 18])
def test_windows_of_an_image_of_any_size(opset):
    text = """(float[B,H,W,3] x) => (float[?,4,3] y) { s = Shape(x) b = Slice(s,i0,i1) h = Slice(s,i1,i2)
        w = Slice(s,i2,i3)
        rows = Div(h,i2) columns = Div(w,i2) t = Concat<axis=0>(b,rows,i2,columns,i2,i3)
        r = Reshape(x,t) p = Transpose<perm=[0,1,3,2,4,5]>(r) y = Reshape(p,u) }"""
    feeds = [{"x": normal(*shape, 3)} for shape in ((2, 4, 6), (1, 2, 2), (0, 4, 2), (3, 0, 2))]
    lowered(text, opset=opset, feeds=feeds, i3=[3], u=[-1, 4, 3])


def test_a_function_and_a_branch_are_lowered_too():
    text = """(float[N,72] x, bool c) => (float[?] y) { y = If(c) <then_branch = t () => (float[?] a) {
        a = local.F(x,six,flat) },
        else_branch = e () => (float[?] b) { b = Reshape(x,flat) }> }
        <domain: "local", opset_import: ["": 18]> F (p, s, f) => (q) { h = Reshape(p,s) t = Transpose(h)
        q = Reshape(t,f) }"""
    assert not lowered(text, six=SIX["six"], flat=[-1]).functions


def test_what_needs_its_axes_is_refused_by_name(tmp_path, capsys):
    volume = model(
        "(float[N,16] x) => (float[?] y) { h = Reshape(x,t) [volume] c = Conv(h,w) y = Reshape(c,flat) }",
        t=[-1, 2, 2, 2, 2],
        w=normal(1, 2, 2, 2, 2),
        flat=[-1],
    )
    with pytest.raises(ofn.FoldError, match="more than 4 axes remain at Conv 'volume'") as caught:
        ofn.fold(volume, max_rank=4)
    assert caught.value.kind == "max_rank"
    onnx.save(model("(float[1,2,3,4,5] video) => (float[1,2,3,4,5] y) { y = Relu(video) }"), tmp_path / "m.onnx")
    assert main([str(tmp_path / "m.onnx"), str(tmp_path / "out.onnx"), "--max-rank", "4"]) == 1
    assert "input 'video'" in capsys.readouterr().err
