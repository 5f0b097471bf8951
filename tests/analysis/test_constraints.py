"""What the graph proves of its sizes, held against ONNX Runtime at every small size."""

import itertools

import numpy as np
import onnx
import pytest
from support import annotation, assert_same, check, choice, dims, model, normal, ops, run, session, stored
from support.systems import add_note, needs_current_onnx

import onnxfold_native as ofn

CONSTANTS = {"w": normal(2, 2), "k": normal(2, 2, 2), "v": [1.0, 2.0], "i0": [0], "i1": [1], "m1": [-1], "i2": [2]}
CONSTANTS |= {"parts": [1, 2], "go": True, "zero": 0}
SCAN = """r = Scan(a,b) <num_scan_inputs=2, body = s (float[] p, float[] q) => (float[?] o) { o = Neg(p) }>"""
LOOP = """s = Shape(a) n = Gather(s,zero) r = Loop(n,go) <body = l (int64 i, bool c) => (bool d, {} o)
    {{ d = Identity(c) {} }}>"""
# The ranks of a and b, and nodes that compute r.
CASES = [
    *[(ranks, "r = MatMul(a,b)") for ranks in [(2, 2), (1, 1), (1, 2), (2, 1), (3, 2), (1, 3), (2, 3), (3, 1)]],
    ((2, 2), "r = Gemm<transA=1>(a,b)"),
    ((2, 1), "p = MatMul(a,w) r = Add(p,b)"),
    ((2, 2), "r = Add(a,b)"),
    ((1, 1), "p = Mul(a,v) r = Max(p,b,a)"),
    ((1, 1), "p = Concat<axis=0>(a,v) q = Concat<axis=0>(b,v) c = Less(p,q) r = Where(c,p,q)"),
    ((2, 2), "r = Concat<axis=0>(a,b)"),
    ((2, 2), "r = Concat<axis=0>(a,w,b)"),
    ((2, 2), "e = Slice(a,i0,i0,i0) r = Concat<axis=0>(e,b)"),
    ((2, 2), "s = SequenceConstruct(a,b) r = ConcatFromSequence<axis=1>(s)"),
    ((2, 2), "s = Shape(b) r = Reshape(a,s)"),
    ((1, 2), "s = Shape(b) r = Reshape(a,s)"),
    ((3, 2), "s = Shape(b) r = Reshape<allowzero=1>(a,s)"),
    ((2, 1), "s = Shape(b) t = Concat<axis=0>(s,m1) r = Reshape(a,t)"),
    ((2, 1), "s = Shape(b) t = Concat<axis=0>(m1,s) r = Reshape<allowzero=1>(a,t)"),
    ((3, 1), "s = Shape<end=2>(a) t = Concat<axis=0>(s,m1) r = Reshape<allowzero=1>(a,t)"),
    ((3, 1), "t = Concat<axis=0>(i0,m1) r = Reshape(a,t)"),
    ((2, 1), "t = Concat<axis=0>(i2,i2) r = Reshape(a,t)"),
    ((3, 1), "f = Flatten<axis=2>(a) s = Shape(a) p = Reshape(f,s) r = Add(p,a)"),
    ((2, 1), "r = Squeeze(a,i1)"),
    ((2, 1), "r, q = Split(a,parts)"),
    ((3, 1), "r = Conv(a,k)"),
    ((3, 1), "r = Conv<strides=[2], pads=[0,1]>(a,k)"),
    ((3, 1), 'r = Conv<strides=[2], auto_pad="SAME_UPPER">(a,k)'),
    ((2, 1), "r = BatchNormalization(a,b,b,b,b)"),
    ((1, 1), 'r = Einsum<equation="i,i->i">(a,b)'),
    ((2, 2), SCAN),
    ((1, 2), LOOP.format("float[?,?]", "o = Neg(b)")),
    ((1, 2), LOOP.format("float[]", "o = Neg(b)")),
    ((1, 2), LOOP.format("float[?,?]", "o = MatMul(b,w)")),
    ((2, 1), "z = Size(b) c = Cast<to=9>(z) " + choice("p = MatMul(a,w)", "q = Neg(a)", result="r")),
]


@pytest.mark.parametrize(("ranks", "nodes"), CASES)
@needs_current_onnx
def test_what_is_believed_holds_wherever_the_original_runs(ranks, nodes):
    nodes = nodes.replace("(float[] a) { p", "(float[] p) { p").replace("(float[] b) { q", "(float[] q) { q")
    a, b = (",".join("N" * rank) for rank in ranks)
    original = model(
        f"""(float[{a}] a, float[{b}] b) => (int64[?] all, bool[?,?] same, bool[?] some) {{ {nodes}
        sa = Shape(a) sb = Shape(b) sr = Shape(r) all = Concat<axis=0>(sa,sb,sr) }}""",
        **CONSTANTS,
    )
    # Each comparison is an output of its own, since only a whole tensor can fold.
    del original.graph.output[1:]
    add = onnx.helper.make_node
    count = sum(ranks) + (ranks != (1, 1) or "MatMul" not in nodes)
    for index in range(count):
        original.graph.node.append(add("Constant", [], [f"at{index}"], value_int=index))
        original.graph.node.append(add("Gather", ["all", f"at{index}"], [f"size{index}"]))
    sizes = [f"size{index}" for index in range(count)]
    for one, other in itertools.combinations([*sizes, "zero", "i1", "i2"], 2):
        original.graph.node.append(add("Equal", [one, other], [f"{one}_is_{other}"]))
        original.graph.output.append(onnx.helper.make_empty_tensor_value_info(f"{one}_is_{other}"))
    original.graph.output.append(onnx.helper.make_empty_tensor_value_info("r"))

    before, after, answered = session(original), session(ofn.fold(original)), 0
    for shape in itertools.product(range(4), repeat=sum(ranks)):
        feed = {"a": np.ones(shape[: ranks[0]], np.float32), "b": np.ones(shape[ranks[0] :], np.float32)}
        try:
            wanted = before.run(None, feed)
        except Exception:
            continue
        answered += 1
        try:
            got = after.run(None, feed)
            assert_same([*got[:-1], np.array(got[-1].shape)], [*wanted[:-1], np.array(wanted[-1].shape)])
        except Exception as error:
            add_note(error, f"sizes {shape}")
            raise
    assert answered > 0


@pytest.mark.parametrize(
    ("nodes", "truth"),
    [
        ("r = MatMul(a,b) {} y = Equal(a1,b0)", True),
        ("r = MatMul(a,w) {} y = Equal(a1,i2)", True),
        ("r = Squeeze(a,i0) {} y = Equal(a0,i1)", True),
        ("t = Concat<axis=0>(i0,m1) r = Reshape(a,t) {} y = Greater(a0,i0)", True),
        ("r = Add(a,v) {} y = Equal(a1,i0)", False),
        ("r = Add(a,b) {} y = Equal(a0,b0)", None),
        ("r = Concat<axis=1>(a,b) {} y = Equal(a0,b0)", None),
        ("r = Neg(a) {} y = Equal(a0,a1)", None),
    ],
)
def test_what_a_node_proves(nodes, truth):
    sizes = "a0 = Shape<end=1>(a) a1 = Shape<start=1>(a) b0 = Shape<end=1>(b)"
    original = model(f"(float[N,N] a, float[N,N] b) => (bool[1] y, float[] r) {{ {nodes.format(sizes)} }}", **CONSTANTS)
    folded = ofn.fold(original)
    assert (None if "Shape" in ops(folded) else stored(folded, "y").item()) == truth


def test_a_residual_proves_that_a_computed_target_has_no_zero():
    text = """(float[B,S,4] x) => (float[?,?,?] y, int64[3] s, int64[3] again) { s = Shape(x) f = Reshape(x,flat)
        p = MatMul(f,w) r = Reshape(p,s) y = Add(r,x) n = Neg(r) again = Shape(n) }"""
    check(model(text, flat=[-1, 4], w=normal(4, 4)), "Shape Reshape MatMul Reshape Add Identity")


def test_tokens_and_a_cache_may_share_a_name():
    text = """(int64[batch,sequence] ids, float[batch,sequence,4] past) => (int64[?] y)
        { a = Shape(ids) b = Shape(past) s = Gather(a,one) p = Gather(b,one) e = Add(p,s) y = Range(p,e,one) }"""
    assert run(ofn.fold(model(text, one=1)), {"ids": [[7]], "past": normal(1, 5, 4)})[0].tolist() == [5]


def test_a_shared_name_does_not_spread_to_a_size_that_may_be_another():
    text = """(float[batch,2] x, float[batch,2] z) => (float[?,?] y)
        { i = Identity(x) a = Sin(i) b = Cos(a) t = Transpose(b) c = Sin(z) d = Cos(c) y = MatMul(d,t) }"""
    folded = ofn.fold(model(text))
    assert [dims(annotation(folded, name))[0] for name in "ac"] == [None, "unk__0"]
    feed = {"x": normal(1, 2), "z": normal(9, 2)}
    assert_same(run(folded, feed), [np.cos(np.sin(feed["z"])) @ np.cos(np.sin(feed["x"])).T])


def test_an_output_keeps_the_names_of_its_dimensions():
    original = model("(float[batch,3] x) => (float[images,colours] y) { a = Identity(x) y = Relu(a) }")
    assert dims(check(original).graph.output[0]) == ["images", 3]
    assert dims(ofn.fold(original, dims={"batch": 2}).graph.output[0]) == [2, 3]


def test_axes_of_one_name_may_be_pinned_apart():
    original = model("(float[N] x, float[N] z) => (float[N] y) { y = Concat<axis=0>(x,z) }")
    folded = ofn.fold(original, input_shapes={"x": [1], "z": [3]})
    assert [dims(info) for info in [*folded.graph.input, *folded.graph.output]] == [[1], [3], [4]]


@needs_current_onnx
def test_a_pin_under_which_a_branch_would_get_the_wrong_room_mends_the_pool():
    branches = choice("a = Neg(p)", "b = Abs(p)", result="y")
    pool = "p = MaxPool<ceil_mode=1, kernel_shape=[1], strides=[2]>(x)"
    original = model(f"(float[1,1,N] x, bool c) => (float[?,?,?] y) {{ {pool} {branches} }}")
    for size, wanted in [(4, [0, -2]), (5, [0, -2, -4])]:
        x = np.arange(size, dtype=np.float32).reshape(1, 1, size)
        assert run(ofn.fold(original, dims={"N": size}), {"x": x, "c": True})[0].tolist() == [[wanted]]


@pytest.mark.parametrize("before", ["i = Abs(x)", "s = SequenceConstruct(x) i = ConcatFromSequence<axis=0>(s)"])
def test_a_pin_that_shows_a_loader_an_illegal_branch_in_a_function_inlines_the_call(before):
    inner = choice("second = Constant<value=int64[1]{1}>() a = Squeeze(v,second)", "b = Identity(v)", result="r")
    text = f"""(float[N,M] x) => (float y) {{ {before} y = local.F(i) }}
        <domain: "local", opset_import: ["": 18]> F (v) => (o) {{ axis = Constant<value_ints=[1]>()
        d = Shape<start=1>(v) c = Equal(d,axis) {inner} o = ReduceSum<keepdims=0>(r) }}"""
    for size in (1, 3):
        assert run(ofn.fold(model(text), dims={"M": size}), {"x": np.ones((4, size), np.float32)}) == [4 * size]
