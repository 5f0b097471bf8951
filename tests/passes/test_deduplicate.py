import numpy as np
import pytest
from support import (
    NUMBERS,
    check,
    choice,
    fold_with_report,
    model,
    nodes,
    normal,
    ops,
    stored,
)

import onnxfold_native as ofn


def test_equal_nodes_merge_also_against_an_outer_scope_but_not_across_branches():
    branches = choice("p = Sin(x) q = Cos(x) a = Add(p,q)", "q = Cos(x) b = Mul(q,x)", result="r")
    check(
        f"(float[3] x, bool c) => (float[3] y) {{ s = Sin(x) {branches} y = Add(r,s) }}", "Sin If Cos Add Cos Mul Add"
    )


@pytest.mark.parametrize(
    "pair",
    [
        "a = Softmax<axis=0>(x) b = Softmax<axis=1>(x)",
        "a = Sub(x,w) b = Sub(w,x)",
        "a = RandomUniformLike(x) b = RandomUniformLike(x)",
        "a = custom.Next(x) b = custom.Next(x)",
        "a = Dropout(x,half,yes) b = Dropout(x,half,yes)",
        "a = Div(x,plus) b = Div(x,minus)",
    ],
)
def test_lookalikes_do_not_merge(pair):
    original = model(
        f"(float[2,2] x) => (float[2,2] y) {{ {pair} y = Max(a,b) }}", **NUMBERS, w=normal(2, 2), plus=0.0, minus=-0.0
    )
    assert ops(ofn.fold(original)) == ops(original)


def test_weights_merge_only_when_every_bit_is_equal():
    weight = normal(300, 300)
    late = weight.copy()
    late[-1, -1] = np.nextafter(late[-1, -1], np.float32(9))
    text = "(float[300] x) => (float[300] y) { p = MatMul(x,a) q = MatMul(p,b) r = MatMul(q,c) y = MatMul(r,d) }"
    folded, _ = fold_with_report(model(text, a=weight, b=late, c=weight, d=late))
    assert [node.input[1] for node in nodes(folded.graph)] == ["a", "b", "a", "b"]
    np.testing.assert_array_equal(stored(folded, "b"), late)


@pytest.mark.parametrize("side", [2, 16])
@pytest.mark.parametrize(
    "clones",
    ["a = Identity(w) b = Identity(v)", "a = Transpose(w) b = Transpose(v)", "a = Identity(w) b = Identity(w)"],
)
def test_each_quantizer_keeps_a_weight_of_its_own(clones, side):
    text = f"""(float[N,{side}] x) => (float[N,{side}] y) {{ {clones}
        qa = QuantizeLinear(a,s,z) da = DequantizeLinear(qa,s,z)
        qb = QuantizeLinear(b,s,z) db = DequantizeLinear(qb,s,z) p = MatMul(x,da) y = MatMul(p,db) }}"""
    folded = check(model(text, w=normal(side, side), v=normal(side, side), s=0.02, z=np.int8(0)))
    quantizers = [node.input for node in folded.graph.node if node.op_type == "QuantizeLinear"]
    assert len({inputs[0] for inputs in quantizers} & {one.name for one in folded.graph.initializer}) == 2
