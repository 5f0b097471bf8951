import numpy as np
import pytest
from support import check, check_unchanged, model, normal, ops, stored

import onnxfold_native as ofn

STATISTICS = {"s": normal(4, seed=1), "b": normal(4, seed=2), "m": normal(4, seed=3), "v": np.abs(normal(4, seed=4))}
IMAGE, ROWS = "(float[N,2,3,4] x) => (float[?,?,?,?] y)", "(float[N,3] x) => (float[?,?] y)"
LAYERS = {
    "Conv": (IMAGE, "l = Conv(x,w)", {"w": normal(4, 2, 2, 2)}),
    "Conv in groups": (IMAGE, "l = Conv<group=2>(x,w,c)", {"w": normal(4, 1, 2, 2), "c": normal(4)}),
    "ConvTranspose": (IMAGE, "l = ConvTranspose(x,w,c)", {"w": normal(2, 4, 2, 2), "c": normal(4)}),
    "ConvTranspose in groups": (IMAGE, "l = ConvTranspose<group=2>(x,w)", {"w": normal(2, 2, 1, 1)}),
    "Gemm": (ROWS, "l = Gemm<alpha=0.5,beta=3.0>(x,w,c)", {"w": normal(3, 4), "c": normal(1, 4)}),
    "Gemm transposed": (ROWS, "l = Gemm<transB=1,beta=0.0>(x,w,c)", {"w": normal(4, 3), "c": normal()}),
}


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    "tail",
    [
        "y = BatchNormalization<epsilon=0.1>(l,s,b,m,v)",
        "y = Mul(k,l)",
        "y = Div(l,k)",
        "y = Add(l,k)",
        "y = Sub(l,k)",
        "y = Sub(k,l)",
        "p = Mul(l,two) q = BatchNormalization(p,s,b,m,v) y = Add(two,q)",
    ],
)
def test_scales_and_shifts_move_into_the_layer(layer, tail):
    signature, head, weights = LAYERS[layer]
    channels = normal(4, 1, 1) if signature == IMAGE else normal(4, seed=9)
    check(
        model(f"{signature} {{ {head} {tail} }}", **weights, **STATISTICS, k=channels, two=2.0),
        layer.split()[0],
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("l = MatMul(x,w) y = Mul(l,s)", "MatMul"),
        ("l = MatMul(x,w) a = Add(b,l) y = Div(a,s)", "MatMul Add"),
        ("l = MatMul(x,w) a = Add(l,b) y = Sub(a,s)", "MatMul Add"),
    ],
)
def test_matmul_and_its_bias(body, left):
    check(model(f"(float[N,M,3] x) => (float[?,?,?] y) {{ {body} }}", w=normal(3, 4), **STATISTICS), left)


def test_matmul_and_batch_normalization_become_a_gemm():
    check(
        model(f"{ROWS} {{ l = MatMul(x,w) y = BatchNormalization(l,s,b,m,v) }}", w=normal(3, 4), **STATISTICS), "Gemm"
    )


def test_the_new_weight_is_rounded_once():
    weight, divisor = normal(3, 4), np.float32(3.3)
    folded = ofn.fold(model(f"{ROWS} {{ l = MatMul(x,w) y = Div(l,d) }}", w=weight, d=divisor))
    wanted = (weight.astype(np.float64) / np.float64(divisor)).astype(np.float32)
    np.testing.assert_array_equal(stored(folded, folded.graph.node[0].input[1]), wanted)


CONV = {"w": normal(4, 2, 1, 1), "k": 2.0}
MUST_NOT_FIRE = {
    "another reader": (IMAGE, "l = Conv(x,w) a = Mul(l,k) y = Max(a,l)", CONV),
    "a scale along the width": (IMAGE, "l = Conv(x,w) y = Mul(l,k)", CONV | {"k": normal(4)}),
    "a scale that adds an axis": (
        "(float[N,3] x) => (float[?,?,?] y)",
        "l = Gemm(x,w) y = Mul(l,k)",
        {"w": normal(3, 4), "k": normal(1, 1, 4)},
    ),
    "a division by the layer": (IMAGE, "l = Conv(x,w) y = Div(k,l)", CONV),
    "a division by zero": (IMAGE, "l = Conv(x,w) y = Div(l,k)", CONV | {"k": 0.0}),
    "a weight that would overflow": (IMAGE, "l = Conv(x,w) y = Mul(l,k)", {"w": 1e30 * CONV["w"], "k": 1e10}),
    "a weight that would vanish": (IMAGE, "l = Conv(x,w) y = Mul(l,k)", {"w": 1e-30 * CONV["w"], "k": 1e-20}),
    "a bias that would overflow": (IMAGE, "l = Conv(x,w,c) y = Mul(l,k)", CONV | {"c": np.full(4, 3e38, np.float32)}),
    "halves that would vanish": (
        "(float16[N,3] x) => (float16[?,?] y)",
        "l = MatMul(x,w) y = Mul(l,k)",
        {"w": np.full((3, 4), 1e-4, np.float16), "k": np.float16(1e-4)},
    ),
    "a quantized weight": (
        IMAGE,
        "w = DequantizeLinear(q,k) l = Conv(x,w) y = Mul(l,k)",
        {"q": np.ones((4, 2, 1, 1), np.int8), "k": 2.0},
    ),
    "a computed bias": ("(float[N,2,3,4] x, float[4] c) => (float[?,?,?,?] y)", "l = Conv(x,w,c) y = Mul(l,k)", CONV),
    "a bias for each row": (
        "(float[2,3] x) => (float[?,?] y)",
        "l = Gemm(x,w,c) y = Mul(l,k)",
        {"w": normal(3, 2), "c": normal(2, 1), "k": 2.0},
    ),
    "a negative variance": (
        IMAGE,
        "l = Conv(x,w) y = BatchNormalization(l,s,b,m,v)",
        CONV | STATISTICS | {"v": -np.ones(4, np.float32)},
    ),
    "training": (IMAGE, "l = Conv(x,w) y, p, q = BatchNormalization<training_mode=1>(l,s,b,m,v)", CONV | STATISTICS),
    "channels that are not MatMul's": (
        "(float[N,4,3] x) => (float[?,?,?] y)",
        "l = MatMul(x,w) y = BatchNormalization(l,s,b,m,v)",
        STATISTICS | {"w": normal(3, 4)},
    ),
    "integers": (
        "(int64[N,3] x) => (int64[?,?] y)",
        "l = MatMul(x,w) y = Div(l,k)",
        {"w": np.ones((3, 4), np.int64), "k": 2},
    ),
}


@pytest.mark.parametrize("case", MUST_NOT_FIRE)
def test_it_does_not_fire(case):
    signature, body, weights = MUST_NOT_FIRE[case]
    check_unchanged(model(f"{signature} {{ {body} }}", **weights))


def test_a_shared_weight_is_copied_only_within_the_budget():
    text = "(float[N,200] x) => (float[?,?] y) { a = MatMul(x,w) b = Mul(a,k) y = MatMul(b,w) }"
    original = model(text, w=normal(200, 200) / 20, k=2.0)
    check_unchanged(original)
    assert ops(check(original, max_growth=200_000, atol=1e-4)) == {"MatMul": 2}


@pytest.mark.parametrize(("scale", "left"), [(1e-5, "MatMul Mul"), (0.5, "MatMul"), (2, "MatMul")])
def test_a_half_weight_keeps_its_digits(scale, left):
    text = "(float16[1,2] x) => (float16[1,1] y) { p = MatMul(x,w) y = Mul(p,k) }"
    original = model(text, w=np.float16([[0.009], [2**-20]]), k=np.float16(scale))
    check(original, left, [{"x": np.float16([[60000, 0]])}], rtol=2e-3, atol=0)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("place", [0, 130, -1])
@pytest.mark.parametrize("odd", ["huge", "tiny", "nan", "zero"])
@pytest.mark.parametrize("source", ["u = Identity(w)", "u = Transpose(w)"])
def test_one_odd_number_decides_whether_a_weight_takes_a_second_scale(dtype, place, odd, source):
    limits, weight = np.finfo(dtype), np.full((13, 13), 0.5, dtype)
    weight.flat[place] = {"huge": limits.max / -5, "tiny": 5 * limits.tiny, "nan": np.nan, "zero": -0.0}[odd]
    kind = {2: "float16", 4: "float", 8: "double"}[weight.itemsize]
    text = f"({kind}[N,13] x) => ({kind}[N,13] y) {{ {source} p = MatMul(x,u) q = Mul(p,k) r = Add(q,b) y = Mul(r,k) }}"
    factor = dtype(0.3 if odd == "tiny" else 3)
    folded = ofn.fold(model(text, w=weight, k=factor, b=np.ones(13, dtype)))
    scales_taken = {"huge": 1, "tiny": 1, "nan": 0, "zero": 2}[odd]
    assert ops(folded)["Mul"] == 2 - scales_taken
    wanted = weight.T if "Transpose" in source else weight
    for _ in range(scales_taken):
        wanted = (wanted.astype(np.float64) * np.float64(factor)).astype(dtype)
    np.testing.assert_array_equal(stored(folded, folded.graph.node[0].input[1]), wanted)
