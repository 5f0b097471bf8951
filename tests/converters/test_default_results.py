"""Runtimes take results that were aimed at none of them, and answer rightly."""

import numpy as np
import pytest
from support import INDICES, NUMBERS, model, normal, run

import onnxfold_native as ofn

CONV = "c = Conv<kernel_shape=[1,1],strides=[1,1],pads=[0,0,0,0],dilations=[1,1],group=1>(x,kernel)"
NEAREST = 'mode="nearest",coordinate_transformation_mode="asymmetric",nearest_mode="floor",cubic_coeff_a=-0.75'
# As exporters spell them. Each has the shape of its input, and the options.
MODELS = {
    "layers between transposes": (
        f"""(float[N,4,H,W] x) => (float[N,4,?,?] y) {{
        {CONV} t = Transpose<perm=[0,2,3,1]>(c) a = Relu(t) u = Transpose<perm=[0,3,1,2]>(a)
        s = Shape(u) d = Mul(s,twice) y = Resize<{NEAREST}>(u,,,d) }}""",
        (1, 4, 3, 5),
        {},
    ),
    "group norm": (
        f"""(float[N,4,H,W] x) => (float[N,4,H,W] y) {{
        {CONV} g = Reshape<allowzero=0>(c,groups) n = InstanceNormalization<epsilon=1e-5>(g,ones,zeros)
        s = Shape(c) r = Reshape<allowzero=0>(n,s) m = Mul(r,gain) y = Add(m,shift) }}""",
        (1, 4, 3, 5),
        {"dims": {"N": 1, "H": 3, "W": 5}},
    ),
    # ncnn reads padding in the first state, folded or not, unless the hidden size is a multiple of four.
    "recurrent layer": (
        """(float[B,T,4] x) => (float[B,T,8] y) { s = Shape(x) b = Slice(s,i0,i1) d = Concat<axis=0>(i2,b,hidden)
        h = ConstantOfShape<value=float[1]{0}>(d) t = Transpose<perm=[1,0,2]>(x)
        l = LSTM<hidden_size=4,direction="bidirectional">(t,wx,wh,bias,,h,h)
        p = Transpose<perm=[0,2,1,3]>(l) r = Reshape(p,merged) y = Transpose<perm=[1,0,2]>(r) }""",
        (1, 5, 4),
        {},
    ),
    "indexed mask": (
        """(float[B,S] x) => (float[B,S] y) { s = Shape(x) b = Gather(s,zero) n = Gather(s,one)
        rows = Range(zero,b,one) columns = Range(zero,n,one) r = Unsqueeze(rows,i1) front = Mul(r,n)
        at = Add(front,columns) flat = Reshape(x,m1) g = Gather(flat,at) y = Tanh(g) }""",
        (1, 5),
        {},
    ),
    "unrolled loop": (
        """(float[1,4] x) => (float[1,4] y) {
        y, same = Loop(three,yes,x,row) <body = b (int64 i, bool go, float[1,4] v, float[4] k) =>
            (bool on, float[1,4] next, float[4] kept) {
            on = Identity(go) a = Mul(v,k) next = Tanh(a) kept = Identity(k) }> }""",
        (1, 4),
        {"forbid_ops": ["Loop"]},
    ),
}
WEIGHTS = {**INDICES, **NUMBERS, "m1": [-1], "kernel": normal(4, 4, 1, 1), "row": normal(4)}
NORM = {"ones": [1.0, 1.0], "zeros": [0.0, 0.0], "gain": normal(4, 1, 1), "shift": normal(4, 1, 1, seed=1)}
SIZES = {"twice": [1, 1, 2, 2], "groups": [0, 2, -1], "merged": [0, 0, -1], "hidden": [4]}
RECURRENT = {"wx": normal(2, 16, 4), "wh": normal(2, 16, 4, seed=1), "bias": normal(2, 32)}


@pytest.mark.parametrize("refusal", ["onnxruntime", "openvino", "opencv", "tract", "ncnn"], indirect=True)
@pytest.mark.parametrize("name", MODELS)
def test_it_takes_the_result(name, refusal):
    text, shape, options = MODELS[name]
    original, feed = model(text, opset=17, ir=8, **WEIGHTS | NORM | SIZES | RECURRENT), {"x": normal(*shape)}
    assert refusal(ofn.fold(original, **options), feed, {"y": run(original, feed)[0]}) == ""


@pytest.mark.parametrize("refusal", ["onnxruntime"], indirect=True)
def test_a_wrong_answer_is_a_refusal(refusal):
    negation = model("(float[2] x) => (float[2] y) { y = Neg(x) }")
    assert "off by" in refusal(negation, {"x": normal(2)}, {"y": np.float32([7, 7])})
