"""Forms that converters stumble over, and that a default fold leaves none of."""

import numpy as np
import pytest
from support import INDICES, check, check_unchanged, choice, model, nodes, normal, ops

import onnxfold_native as ofn


def attributes(proto, op_type):
    return [
        {one.name: list(one.ints) or one.i for one in node.attribute}
        for node in proto.graph.node
        if node.op_type == op_type
    ]


@pytest.mark.parametrize(
    "cut",
    [
        "a = Slice(j,i0,n,i1) b = Slice(j,n,end,i1)",
        "sizes = Concat<axis=0>(n,n) a, b = Split<axis=1>(j,sizes)",
    ],
)
@pytest.mark.parametrize("length", ["3", "S"])
def test_what_undoes_a_concat_goes(cut, length):
    text = f"""(float[N,{length}] x) => (float[N,?] y) {{ s = Sin(x) c = Cos(x) j = Concat<axis=-1>(s,c)
        n = Shape<start=1>(x) {cut} y = Sub(b,a) }}"""
    check(model(text, **INDICES, end=[2**63 - 1]), "Sin Cos Sub")


@pytest.mark.parametrize(
    "cut", ["Slice(j,i1,four,i1)", "Slice(j,i0,i2,i1)", "Slice(j,i0,end,i1,i2)", "Slice(j,i0,i1,i0)"]
)
def test_another_slice_of_a_concat_stays(cut):
    text = f"(float[2,3] x) => (float[?,?] y) {{ c = Cos(x) j = Concat<axis=1>(x,c) y = {cut} }}"
    check_unchanged(model(text, **INDICES, four=[4], end=[6]))


def test_allowzero_goes_only_where_it_changes_nothing():
    text = """(float[N,S,6] x, float[N,S,2,3] z) => (float[?,?,?,?] y) { t = Shape(LIKE)
        y = Reshape<allowzero=1>(x,TARGET) }"""
    fixed = check(model(text.replace("LIKE", "z").replace("TARGET", "k"), k=[-1, 1, 2, 3]))
    feeds = [{"x": normal(0, 2, 6), "z": normal(2, 0, 2, 3)}]
    dynamic = check(model(text.replace("LIKE", "z").replace("TARGET", "t")), feeds=feeds)
    assert (attributes(fixed, "Reshape"), attributes(dynamic, "Reshape")) == ([{}], [{"allowzero": 1}])


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_a_convolution_states_its_kernel(op_type):
    folded = check(
        model(f"(float[N,2,5,5] x) => (float[N,2,?,?] y) {{ [layer] y = {op_type}(x,w) }}", w=normal(2, 2, 3, 1))
    )
    assert (attributes(folded, op_type), folded.graph.node[0].name) == ([{"kernel_shape": [3, 1]}], "layer")


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("r = PRelu(t,column)", "PRelu"),
        ("q = QuantizeLinear(t,k,z) r = DequantizeLinear(q,k,z)", "QuantizeLinear DequantizeLinear"),
        ("q = QuantizeLinear(t,half) r = DequantizeLinear(q,half)", "QuantizeLinear DequantizeLinear"),
        ("r = BatchNormalization(t,k,k,k,k)", "Mul Add"),
    ],
)
def test_transposes_pass_what_has_a_constant_for_each_channel(body, left):
    text = f"""(float[N,4,5,3] x) => (float[N,4,5,3] y) {{
        t = Transpose<perm=[0,3,1,2]>(x) {body} y = Transpose<perm=[0,2,3,1]>(r) }}"""
    check(model(text, column=normal(3, 1, 1), k=[0.5, 0.25, 2.0], z=np.int8([1, 2, 3]), half=0.5), left)


def outer_weights(proto):
    return {one.name for one in proto.graph.initializer} - {name for node in proto.graph.node for name in node.input}


def test_a_weight_that_only_subgraphs_read_goes_into_them():
    inner = (
        choice("a = Mul(x,k)", "b = Add(x,k)", "c", "r").replace("= t ", "= u ").replace(" a", " p").replace(" b", " q")
    )
    text = f"""(float[N,3] x, bool c) => (float[N,3] y) {{
        m = Mul(x,own) {choice(f"{inner} a = Sub(r,own)", "b = MatMul(m,w)")} }}"""
    folded = check(model(text, k=normal(3), w=normal(3, 3), own=normal(3, seed=1)))
    graphs = [one.g for node in nodes(folded.graph) for one in node.attribute if one.HasField("g")]
    assert (outer_weights(folded), sorted(len(graph.initializer) for graph in graphs)) == (set(), [0, 1, 1, 1])


def test_a_large_weight_that_two_branches_share_is_not_doubled():
    text = (
        f"(float[N,200] x, bool c) => (float[N,200] y) {{ {choice('a = MatMul(x,w)', 'n = Sin(x) b = MatMul(n,w)')} }}"
    )
    original = model(text, w=normal(200, 200))
    assert outer_weights(check(original, atol=1e-4)) == {"w"}
    copied = ofn.fold(original, max_growth=2**20)
    assert (outer_weights(copied), ops(copied)["MatMul"]) == (set(), 2)
