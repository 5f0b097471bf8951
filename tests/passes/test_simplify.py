"""Each rewrite of `simplify`: where it fires, and each condition under which it must not."""

import numpy as np
import pytest
from support import INT64_MAX, INT64_MIN, check, check_unchanged, model, normal, ops

import onnxfold_native as ofn

CONSTANTS = {
    "zero": 0.0,
    "one": 1.0,
    "two": 2.0,
    "tiny": 1e-30,
    "almost_one": 1 + 2**-23,
    "zeros": np.zeros((2, 1), np.float32),
    "yes": True,
    "no": False,
    "i0": [0],
    "i1": [1],
    "i2": [2],
    "i3": [3],
    "m1": [-1],
    "end": [INT64_MAX],
    "front": [INT64_MIN],
    "first": 0,
    "last": -1,
    "bias": normal(3),
    "w": normal(3, 3),
    "k": normal(2, 3, 2),
    "empty": np.zeros((2, 0), np.float32),
}


def graph(body, rank=2, inputs="float[N,3] x", output="float", opset=18, **more):
    """`body` computes t from the inputs."""
    signature = f"({inputs}) => ({output}[{','.join('?' * rank)}] y)" if rank else f"({inputs}) => ({output} y)"
    return model(f"{signature} {{ {body} y = Abs(t) }}", opset=opset, **CONSTANTS | more)


NO_OPS = [
    "t = Identity(x)",
    "t = Cast<to=1>(x)",
    "t = CastLike(x,one)",
    "t = Dropout(x)",
    "t = Dropout(x,zero,no)",
    "s = Shape(x) t = Reshape(x,s)",
    "t = Flatten(x)",
    "t = Expand(x,i3)",
    "r = Concat<axis=0>(i1,i1) t = Tile(x,r)",
    "t = Slice(x,i0,end,i0)",
    "t = Slice(x,i0,i3,i1)",
    "p = Concat<axis=0>(i0,i0,i0,i0) t = Pad(x,p)",
    "t = Transpose<perm=[0,1]>(x)",
    "t = Concat<axis=1>(x)",
    "t = Split<num_outputs=1>(x)",
    "t = Sum(x)",
    "t = Add(zero,x)",
    "t = Sub(x,zero)",
    "t = Mul(one,x)",
    "t = Div(x,one)",
    "s = Shape(x) z = ConstantOfShape(s) t = Add(x,z)",
    "t = Where(yes,x,two)",
    "t = Where(no,two,x)",
    "a = Transpose(x) t = Transpose(a)",
    "a = Unsqueeze(x,i1) t = Squeeze(a,i1)",
    "a = Cast<to=11>(x) t = Cast<to=1>(a)",
    "s = SequenceConstruct(w,x) t = SequenceAt(s,last)",
    "o = Optional(x) t = OptionalGetElement(o)",
]


@pytest.mark.parametrize("body", NO_OPS)
def test_a_no_op_goes(body):
    check(graph(body), "Abs")


@pytest.mark.parametrize(
    ("body", "left", "settings"),
    [
        ("a = Unsqueeze(x,i0) t = Unsqueeze(a,m1)", "Unsqueeze", {"rank": 4}),
        ("a = Flatten<axis=0>(x) t = Reshape(a,m1)", "Reshape", {"rank": 1}),
        ("a = Unsqueeze(x,i0) t = Transpose<perm=[1,0,2]>(a)", "Unsqueeze", {"rank": 3}),
        (
            "a = Transpose<perm=[1,2,0]>(x) t = Transpose<perm=[1,2,0]>(a)",
            "Transpose",
            {"rank": 3, "inputs": "float[N,3,M] x"},
        ),
        ("a = Slice(x,i1,end,i0) t = Slice(a,i0,i2,i1)", "Slice", {}),
        ("a = Slice(x,i1,end,i0) t = Slice(a,i1,m1,i0)", "Slice", {}),
        ("a = Slice(x,m1,front,i1,m1) t = Slice(a,i1,end,i1)", "Slice", {}),
        ("a = Slice<starts=[1],ends=[9]>(x) t = Slice<starts=[0],ends=[2]>(a)", "Slice", {"opset": 9}),
        ("a = Concat<axis=1>(x,x) t = Concat<axis=-1>(a,x)", "Concat", {}),
        ("t = Concat<axis=1>(empty,x)", "", {"inputs": "float[2,3] x"}),
        ("a = Cast<to=7>(x) t = Cast<to=1>(a)", "Cast", {"inputs": "int32[N,3] x"}),
        ("t = CastLike(x,one)", "Cast", {"inputs": "int32[N,3] x"}),
        ("s = Shape(x) a = Reshape(x,m1) b = Relu(a) c = Mul(b,two) d = Add(c,a) t = Reshape(d,s)", "Relu Mul Add", {}),
        ("s = SplitToSequence<axis=1>(x) a = SequenceAt(s,first) b = SequenceAt(s,last) t = Sub(a,b)", "Split Sub", {}),
        ("s = SplitToSequence<axis=1,keepdims=0>(x) t = SequenceAt(s,last)", "Split Squeeze", {"rank": 1, "opset": 11}),
        ("s = SequenceConstruct(x,w) t = ConcatFromSequence<axis=0>(s)", "Concat", {}),
        ("a = Transpose(x) t = Gemm<transA=1,alpha=2.0>(a,w)", "Gemm", {}),
        ("a = Transpose(x) t = MatMul(x,a)", "Gemm", {}),
        ("a = MatMul(x,w) t = Add(bias,a)", "Gemm", {}),
        ("a = Gemm<beta=3.0>(x,w) t = Add(a,x)", "Gemm", {}),
        (
            "a = Pad(x,p) t = Conv<pads=[1,0]>(a,k)",
            "Conv",
            {"rank": 3, "inputs": "float[N,3,M] x", "p": [0, 0, 1, 0, 0, 2]},
        ),
        (
            'a = Pad<pads=[0,0,1,0,0,1]>(x) t = Conv<auto_pad="VALID">(a,k)',
            "Conv",
            {"rank": 3, "inputs": "float[N,3,M] x", "opset": 10},
        ),
    ],
)
def test_a_chain_merges(body, left, settings):
    check(graph(body, **settings), f"{left} Abs")


IMAGE = {"rank": 3, "inputs": "float[N,3,4] x", "p": [0, 0, 1, 0, 0, 1]}
MUST_NOT_FIRE = {
    "nearly zero": ("t = Add(x,tiny)", {}),
    "nearly one": ("t = Mul(x,almost_one)", {}),
    "zeros that broadcast": ("t = Add(x,zeros)", {"inputs": "float[1,3] x"}),
    "zeros that may broadcast": ("t = Add(x,zeros)", {"inputs": "float[N,3] x", "feed": (1, 3)}),
    "zero minus": ("t = Sub(zero,x)", {}),
    "one over": ("t = Div(one,x)", {}),
    "Where that broadcasts": ("t = Where(yes,two,x)", {}),
    "Expand that may grow": ("t = Expand(x,i3)", {"inputs": "float[N,M] x", "feed": (2, 1)}),
    "Slice that may cut": ("t = Slice(x,i0,i2,i0)", {}),
    "Slice that reverses": ("t = Slice(x,m1,front,i1,m1)", {}),
    "Pad that shifts": ("t = Pad(x,p)", {"p": [0, 1, 0, -1]}),
    "Transpose of a square": ("t = Transpose(x)", {"inputs": "float[3,3] x"}),
    "Slices whose order depends on the size": ("a = Slice(x,m2,end,i0) t = Slice(a,i0,i1,i0)", {"m2": [-2]}),
    "Concats on other axes": ("a = Concat<axis=0>(x,x) t = Concat<axis=1>(a,a)", {}),
    "Concat with another reader": ("a = Concat<axis=0>(x,x) b = Concat<axis=0>(a,x) s = ReduceSum(a) t = Add(b,s)", {}),
    "Cast that rounds": ("a = Cast<to=6>(x) t = Cast<to=1>(a)", {}),
    "Cast that loses the sign": ("a = Cast<to=2>(x) t = Cast<to=1>(a)", {"inputs": "int8[N,3] x"}),
    "Cast through too few bits": ("a = Cast<to=1>(x) t = Cast<to=7>(a)", {"inputs": "int32[N,3] x", "output": "int64"}),
    "Reshapes around a Softmax": ("a = Reshape(x,m1) b = Softmax(a) t = Reshape(b,s)", {"s": [-1, 3]}),
    "Reshapes around a vector": (
        "a = Reshape(x,s) b = Add(a,bias) t = Reshape(b,r)",
        {"inputs": "float[3,2] x", "s": [2, 3], "r": [3, 2]},
    ),
    "SequenceAt a computed place": (
        "s = SplitToSequence<axis=1>(x) i = Size(x) j = Mod(i,n) t = SequenceAt(s,j)",
        {"n": 2},
    ),
    "a sequence of unknown length": ("s = SplitToSequence(x) t = SequenceAt(s,first)", {}),
    "Pad with another value": ("a = Pad(x,p,two) t = Conv(a,k)", IMAGE),
    "Pad that reflects": ('a = Pad<mode="reflect">(x,p) t = Conv(a,k)', IMAGE),
    "Pad that crops": ("a = Pad(x,p) t = Conv(a,k)", IMAGE | {"p": [0, 0, -1, 0, 0, 1]}),
    "Pad of the batch": ("a = Pad(x,p) t = Conv(a,k)", IMAGE | {"p": [1, 0, 1, 0, 0, 1]}),
    "Conv that pads itself": ('a = Pad(x,p) t = Conv<auto_pad="SAME_UPPER">(a,k)', IMAGE),
    "Pad before a pool": ("a = Pad(x,p) t = MaxPool<kernel_shape=[2]>(a)", IMAGE),
    "MatMul of rank 3": ("a = MatMul(x,w) t = Add(a,bias)", {"inputs": "float[N,2,3] x", "rank": 3}),
    "MatMul of integers": ("a = MatMul(x,x) t = Add(a,x)", {"inputs": "int64[3,3] x", "output": "int64"}),
    "MatMul with another reader": ("a = MatMul(x,w) b = Add(a,bias) t = Mul(a,b)", {}),
    "a bias larger than the product": ("a = MatMul(x,w) t = Add(a,w)", {"inputs": "float[1,3] x"}),
    "MatMul of dequantized weights": (
        "d = DequantizeLinear(q,two) a = MatMul(x,d) t = Add(a,bias)",
        {"q": np.ones((3, 3), np.int8)},
    ),
    "Gemm without a bias before opset 11": ("a = Transpose(x) t = MatMul(x,a)", {"opset": 10}),
}


@pytest.mark.parametrize("case", MUST_NOT_FIRE)
def test_a_rule_does_not_fire(case):
    body, settings = MUST_NOT_FIRE[case]
    settings = dict(settings)
    feeds = [{"x": normal(*settings.pop("feed"))}] if "feed" in settings else None
    check_unchanged(graph(body, **settings), feeds, atol=0, rtol=1e-6)


def test_a_reshape_that_copies_a_size_is_not_moved_onto_other_sizes():
    original = graph("a = Flatten<axis=2>(x) t = Reshape(a,s)", 3, "float[N,M,K] x", s=[0, 0, 1])
    check_unchanged(original)


def test_dropout_stays_when_it_trains_or_its_mask_is_read():
    assert ops(ofn.fold(graph("t = Dropout(x,r,yes)", r=0.5)))["Dropout"] == 1
    assert ops(ofn.fold(graph("t = Dropout(x,r,c)", inputs="float[N,3] x, bool c", r=0.5)))["Dropout"] == 1
    check_unchanged(graph("a, m = Dropout(x) t = Where(m,a,two)"))


def test_a_merged_node_keeps_the_names_and_the_doc_string():
    original = graph("a = Unsqueeze(x,i0) [second] t = Unsqueeze(a,m1)", 4)
    original.graph.node[1].doc_string = "kept"
    merged = check(original).graph.node[0]
    assert (merged.name, merged.output[0], merged.doc_string) == ("second", "t", "kept")


EXAMPLES = {
    "constant_fold": graph("a = Neg(two) t = Mul(x,a)"),
    "fold_shapes": graph("s = Shape(x) n = Gather(s,i0) c = Concat<axis=0>(n,i1,i3) t = Reshape(x,c)", 3),
    "fold_if": graph(
        "t = If(yes) <then_branch = a () => (float[] p) { p = Sin(x) }, else_branch = b () => (float[] q) "
        "{ q = Cos(x) }>"
    ),
    "simplify": graph("t = Identity(x)"),
    "deduplicate": graph("a = Sin(x) b = Sin(x) t = Add(a,b)"),
    "fuse_weights": graph("a = MatMul(x,w) t = Mul(a,two)"),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_pass_makes_its_own_edits_and_no_other_pass_does(name):
    original = EXAMPLES[name]
    assert ops(check(original, passes=[name])).total() < ops(original).total()
    assert getattr(ofn.passes, name)(original) == ofn.fold(original, passes=[name])
    check_unchanged(original, skip=[name])


@pytest.mark.parametrize("opset", [18, 19])
@pytest.mark.parametrize(
    ("sizes", "left"), [("H,W", "Pad AveragePool"), ("3,2", "Pad AveragePool"), ("3,3", "AveragePool")]
)
def test_a_pad_stays_before_a_pool_whose_window_may_overhang(sizes, left, opset):
    text = f"""(float[1,1,{sizes}] x) => (float[1,1,?,?] y) {{
        a = Pad(x,p) y = AveragePool<kernel_shape=[3,3],strides=[2,2]>(a) }}"""
    feed = {"x": normal(1, 1, 3, 3 if sizes == "3,3" else 2)}
    check(model(text, opset, p=[0, 0, 1, 0, 0, 0, 1, 0]), left, [feed])


@pytest.mark.parametrize(
    ("resize", "left"),
    [
        ('s = Shape(x) u = Resize<mode="linear">(r,,,s)', ""),
        ('u = Resize<mode="cubic">(r,,ones)', ""),
        ('u = Resize<mode="linear">(r,,more)', "Resize"),
        ('s = Shape(x) u = Resize<coordinate_transformation_mode="tf_crop_and_resize">(r,part,,s)', "Shape Resize"),
    ],
)
def test_a_resize_to_the_same_size_goes_unless_it_moves_elements(resize, left):
    text = f"(float[B,3,H,4] x) => (float[B,3,H,4] y) {{ r = Relu(x) {resize} y = Add(u,x) }}"
    numbers = {"ones": [1.0] * 4, "more": [1.0, 1, 1, 1.1], "part": [0.0, 0, 0, 0, 1, 1, 1, 0.5]}
    check(model(text, **numbers), f"Relu Add {left}")
