"""Activations and norms: each form that is fused, and the near misses that must stay."""

import numpy as np
import onnx.inliner
import pytest
from support import assert_same, check, check_unchanged, fold_with_report, model, normal, ops, run
from support.systems import needs_current_onnx

import onnxfold_native as ofn

pytestmark = needs_current_onnx

NUMBERS = {
    "zero": 0.0, "half": 0.5, "one": 1.0, "two": 2.0, "three": 3.0, "six": 6.0, "sixth": 0.1666667, "eps": 0.01,
    "root": 2**0.5, "inverse_root": 0.5**0.5, "cubic": 0.044715, "slope": 0.7978845608, "quick": 1.702, "tiny": 1e-12,
    "least": 1e-24, "quarter": 0.25, "minus_half": -0.5, "last": [-1], "middle": [1], "both": [1, 2],
    "groups": [0, 2, -1], "s": normal(4, seed=1), "b": normal(4, seed=2), "w": normal(4, 4),
}  # fmt: skip
ROWS = "(float[N,3,4] x) => (float[?,?,?] y)"
ERF = "d = Div(x,root) e = Erf(d) a = Add(e,one)"
TANH = "c = Mul(slope,i) t = Tanh(c) a = Add(one,t) h = Mul(x,half) y = Mul(h,a)"
CUBE = "p = Pow(x,three) q = Mul(p,cubic) i = Add(x,q)"
CENTRED = "m = ReduceMean(x,last) d = Sub(x,m) q = Pow(d,two) v = ReduceMean(q,last) e = Add(v,eps) r = Sqrt(e)"
SQUARES = "q = Mul(x,x) v = ReduceMean(q,last) e = Add(eps,v) r = Sqrt(e)"
MOMENTS = """q = Mul(d,d) u = ReduceMean(q,last) c = ReduceMean(d,last) cc = Mul(c,c) v = Sub(u,cc) f = Max(v,zero)
    e = Add(f,eps) r = Sqrt(e)"""
FACTOR = f"{CENTRED} i = Reciprocal(r) k = Mul(i,s)"
AFFINE = "t = Mul(s,n) y = Add(t,b)"
SUMMED = "q = Pow(x,two) u = ReduceSum(q,last)"
GELU, LAYER_NORM = f"{ERF} m = Mul(x,a) y = Mul(m,half)", f"{CENTRED} n = Div(d,r) {AFFINE}"
HARD_SWISH = "a = Add(x,three) c = Clip(a,zero,six) m = Mul(x,c) y = Div(m,six)"
UNIT = "l = ReduceL2(x,last) c = Clip(l,tiny) z = Shape(x) e = Expand(c,z) y = Div(x,e)"
UNIT_BY_SQUARES = f"{SUMMED} c = Max(u,least) r = Sqrt(c) i = Reciprocal(r) y = Mul(i,x)"
GROUPED = "g = Reshape(x,groups) i = InstanceNormalization<epsilon=0.1>(g,gs,gb) z = Shape(x) n = Reshape(i,z)"


def spelled(body, signature=ROWS, opset=24, **changes):
    numbers = NUMBERS | changes
    if signature.startswith("(float16") and "Cast" not in body:
        numbers = {name: np.float16(one) if np.asarray(one).dtype.kind == "f" else one for name, one in numbers.items()}
    return model(f"{signature} {{ {body} }}", opset, 10, **numbers)


FORMS = [
    ("Gelu", GELU),
    ("Gelu", f"{ERF} h = Mul(half,a) y = Mul(x,h)"),
    ("Gelu", "d = Mul(inverse_root,x) e = Erf(d) h = Mul(e,half) a = Add(half,h) y = Mul(a,x)"),
    ("Gelu MatMul", f"{ERF} m = Mul(x,a) y = MatMul(m,w)"),
    ("Gelu", f"{CUBE} {TANH}"),
    ("Gelu", f"p = Mul(cubic,x) q = Mul(x,p) r = Mul(x,q) i = Add(x,r) {TANH}"),
    ("Gelu", f"p = Mul(x,x) q = Mul(p,cubic) r = Add(q,one) i = Mul(x,r) {TANH}"),
    ("HardSwish", HARD_SWISH),
    ("HardSwish", "a = Add(three,x) c = Clip(a,zero,six) h = Mul(c,sixth) y = Mul(h,x)"),
    ("HardSwish", "h = HardSigmoid<alpha=0.1666667>(x) y = Mul(x,h)"),
    ("HardSigmoid", "a = Add(x,three) c = Clip(a,zero,six) y = Div(c,six)"),
    ("HardSigmoid", "m = Mul(x,quarter) a = Add(m,half) y = Clip(a,zero,one)"),
    ("MatMul HardSigmoid", "m = MatMul(x,w) c = Clip(m,zero,six) y = Mul(c,sixth)"),
    ("Swish", "g = Sigmoid(x) y = Mul(g,x)"),
    ("Swish", "m = Mul(x,quick) g = Sigmoid(m) y = Mul(x,g)"),
    ("Mish", "p = Softplus(x) t = Tanh(p) y = Mul(x,t)"),
    ("LayerNormalization", LAYER_NORM),
    ("LayerNormalization", f"{CENTRED} y = Div(d,r)"),
    ("LayerNormalization", f"{CENTRED} y = Div(d,r)".replace("last", "both")),
    ("LayerNormalization", f"{FACTOR} t = Mul(d,k) y = Add(t,b)"),
    ("LayerNormalization", f"{FACTOR} t = Mul(x,k) u = Mul(m,k) o = Sub(b,u) y = Add(t,o)"),
    ("LayerNormalization", f"m = ReduceMean(x,last) d = Sub(x,m) {MOMENTS} n = Div(d,r) {AFFINE}"),
    ("RMSNormalization", f"{SQUARES} i = Div(one,r) n = Mul(x,i) y = Mul(s,n)"),
    ("ReduceMean Sub RMSNormalization Add", LAYER_NORM.replace("(x,last)", "(x,both)")),
    ("RMSNormalization Add", f"{SQUARES} n = Div(x,r) {AFFINE}"),
    ("RMSNormalization", f"{SUMMED} v = Mul(u,quarter) e = Add(v,eps) i = Pow(e,minus_half) y = Mul(i,x)"),
]  # fmt: skip


@pytest.mark.parametrize("kind", ["float", "float16"])
@pytest.mark.parametrize(("left", "body"), FORMS)
def test_a_form_is_fused(left, body, kind):
    tolerance = 1e-4 if kind == "float" else 2e-2
    original = spelled(body, ROWS.replace("float", kind))
    check(original, left, rtol=tolerance, atol=tolerance, fuse_operators=True)
    assert not set(left.split()) <= ops(ofn.fold(original)).keys(), "it is off by default"


NEAR_MISSES = {
    "another root": (GELU, {"root": 1.4142}),
    "another half": (GELU, {"half": 0.51}),
    "another one": (GELU, {"one": 1.001}),
    "the gate of another tensor": (f"{ERF} n = Neg(x) m = Mul(n,a) y = Mul(m,half)", {}),
    "a gate that is read again": (f"{ERF} m = Mul(x,a) g = Mul(m,half) y = Sub(g,e)", {}),
    "another cubic": (f"{CUBE} {TANH}", {"cubic": 0.0447}),
    "a square for the cube": (f"{CUBE} {TANH}", {"three": 2.0}),
    "another shift": (HARD_SWISH, {"three": 2.0}),
    "another floor": (HARD_SWISH, {"zero": 0.5}),
    "another hard gate": ("h = HardSigmoid(x) y = Mul(x,h)", {}),
    "a sigmoid that is not scaled to 1": ("a = Add(x,three) c = Clip(a,zero,six) y = Div(c,three)", {}),
    "a shifted sigmoid": ("a = Add(x,one) g = Sigmoid(a) y = Mul(x,g)", {}),
    "a Tanh without Softplus": ("p = Exp(x) t = Tanh(p) y = Mul(x,t)", {}),
    "a norm over the middle": (LAYER_NORM.replace("last", "middle"), {}),
    "epsilon after the root": (LAYER_NORM.replace("e = Add(v,eps) r = Sqrt(e)", "e = Sqrt(v) r = Add(e,eps)"), {}),
    "an epsilon for each channel": (LAYER_NORM, {"eps": np.float32([1, 2, 3, 4])}),
    "a fourth power": (LAYER_NORM, {"two": 4.0}),
    "data that is not centred": (f"{CENTRED} y = Div(x,r)", {}),
    "a deviation that is read again": (f"{CENTRED} n = Div(d,r) y = Add(n,r)", {}),
    "a sum that is no mean": (f"{SUMMED} v = Mul(u,half) r = Sqrt(v) y = Div(x,r)", {}),
    "the norm of another tensor": (f"{SQUARES} o = Relu(x) y = Div(o,r)", {}),
    "a statistic rounded to float16": (f"{SQUARES} h = Cast<to=10>(r) f = Cast<to=1>(h) y = Div(x,f)", {}),
    "a length that may be 0": ("l = ReduceL2(x,last) y = Div(x,l)", {}),
    "a large least length": ("l = ReduceL2(x,last) c = Max(l,eps) y = Div(x,c)", {}),
    "a large least square": (UNIT_BY_SQUARES, {"least": 1e-12}),
    "a length over two axes": ("l = ReduceL2(x,both) c = Max(l,tiny) y = Div(x,c)", {}),
}


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_a_near_miss_stays(case):
    body, changes = NEAR_MISSES[case]
    check_unchanged(spelled(body, **changes), fuse_operators=True)


@pytest.mark.parametrize("body", [GELU, LAYER_NORM, HARD_SWISH])
def test_a_number_that_adds_an_axis_stays(body):
    wide = {name: np.full((1, 1, 1, 1), NUMBERS[name], np.float32) for name in ("one", "eps", "three")}
    check_unchanged(spelled(body, "(float[N,3,4] x) => (float[?,?,?,?] y)", **wide), fuse_operators=True)


def test_doubles_stay_since_the_statistics_would_be_floats():
    numbers = {name: np.float64(NUMBERS[name]) for name in ("two", "eps", "s", "b")}
    check_unchanged(spelled(LAYER_NORM, ROWS.replace("float", "double"), **numbers), fuse_operators=True)


@pytest.mark.parametrize(
    ("result", "tail", "is_fused"), [("float16", "y = Cast<to=10>(n)", True), ("double", "y = Neg(n)", False)]
)
def test_a_deviation_in_double_is_fused_only_for_a_result_in_float16(result, tail, is_fused):
    body = CENTRED.replace("d = Sub(x,m)", "h = Sub(x,m) d = Cast<to=11>(h)") + f" n = Div(d,r) {tail}"
    original = spelled(body, f"(float16[N,3,4] x) => ({result}[?,?,?] y)", two=np.float64(2), eps=np.float64(0.01))
    feeds = [{"x": 3000 * normal(2, 3, 4, dtype=np.float16)}]
    assert (ops(check(original, None, feeds, 4e-3, 4e-3, fuse_operators=True)) == {"LayerNormalization": 1}) == is_fused


def test_a_size_that_the_scale_may_broadcast_stays():
    original = spelled(LAYER_NORM, "(float[N,3,D] x) => (float[?,?,?] y)")
    check_unchanged(original, [{"x": normal(2, 3, size)} for size in (1, 4)], fuse_operators=True)


@pytest.mark.parametrize(
    ("tail", "scale", "left"),
    [
        ("h = Cast<to=10>(n) y = Mul(s,h)", normal(4, dtype=np.float16), "RMSNormalization"),
        ("t = Mul(n,s) y = Cast<to=10>(t)", np.float32([0.5, 2, 3, 4]), "RMSNormalization"),
        ("t = Mul(n,s) y = Cast<to=10>(t)", normal(4), "Cast RMSNormalization Cast"),
    ],
)
def test_statistics_stay_in_float32(tail, scale, left):
    body = f"x = Cast<to=1>(halves) {SQUARES} n = Div(x,r) {tail}"
    original = spelled(body, "(float16[N,3,4] halves) => (float16[?,?,?] y)", s=scale)
    check(original, left, [{"halves": 3000 * normal(2, 3, 4, dtype=np.float16)}], 4e-3, fuse_operators=True)


@pytest.mark.parametrize(
    "body", [UNIT, UNIT_BY_SQUARES, "a = Abs(x) l = ReduceSum(a,middle) c = Max(tiny,l) y = Div(x,c)"]
)
def test_a_vector_of_zeros_stays_zero(body):
    check(spelled(body), "LpNormalization", [{"x": normal(2, 3, 4) * np.float32([[[0]], [[1]]])}], fuse_operators=True)


@pytest.mark.parametrize(
    ("body", "changes", "left"),
    [
        (f"{GROUPED} {AFFINE}", {}, "GroupNormalization"),
        (f"{GROUPED} y = Relu(n)", {"gs": [2.0, 3.0], "gb": [1.0, -1.0]}, "GroupNormalization Relu"),
        (f"{GROUPED} {AFFINE}", {"s": normal(3)}, "GroupNormalization Mul Add"),
        (f"{GROUPED} y = Relu(n)", {"groups": [-1, 2, 3]}, "Reshape InstanceNormalization Shape Reshape Relu"),
    ],
)
def test_group_norm(body, changes, left):
    weights = {"gs": [1.0, 1.0], "gb": [0.0, 0.0], "s": normal(4, 1, 1), "b": normal(1, 4, 1, 1)} | changes
    check(spelled(body, "(float[N,4,H,3] x) => (float[?,?,?,?] y)", **weights), left, atol=1e-4, fuse_operators=True)


def test_an_old_opset_gets_what_it_has_and_learns_what_would_allow_more():
    original = spelled(HARD_SWISH, opset=13)
    check(original, "HardSigmoid Mul", fuse_operators=True)
    _, report = fold_with_report(original, fuse_operators=True, explain=True)
    assert [(one.cause, one.subject) for one in report.explanations] == [("needs_opset", "14")]
    assert (report.remedy.flags, report.remedy.nodes_after) == (["--opset 14"], 1)
    assert "--fuse-operators" in report.remedy.command
    assert fold_with_report(original)[1].explanations == []


@pytest.mark.parametrize("quantize", ["o, k, z = DynamicQuantizeLinear(g)", "o = QuantizeLinear(g,eps)"])
def test_what_leads_to_a_quantizer_keeps_its_rounding(quantize):
    body = f"{GELU.replace('y =', 'g =')} {quantize} f = Cast<to=1>(o) p = Sigmoid(f) y = Mul(f,p)"
    assert ops(check(spelled(body), fuse_operators=True)).keys() & {"Erf", "Gelu", "Sigmoid", "Swish"} == {
        "Erf",
        "Swish",
    }


def test_the_pass_runs_alone_and_can_be_skipped():
    assert ops(ofn.passes.fuse_operators(spelled(GELU))) == {"Gelu": 1}
    assert "Gelu" not in ops(ofn.fold(spelled(GELU), fuse_operators=True, skip=["fuse_operators"]))
    assert "Gelu" not in ops(ofn.fold(spelled(GELU), passes=ofn.PASSES))


HEADS = "(float[2,2,3,4] x, float[2,2,3,4] k, float[2,2,3,4] v, bool[3,3] m) => (float[?,?,?,?] y)"
TABLES = {"cos": normal(2, 3, 2), "sin": normal(2, 3, 2, seed=1)}
DEFINED = [
    *((ROWS, f"{op_type}(x)", {}) for op_type in ("Gelu", 'Gelu<approximate="tanh">', "HardSigmoid", "HardSwish")),
    *((ROWS, call, {}) for call in ("Swish<alpha=2.0>(x)", "Mish(x)", "RMSNormalization(x,s)")),
    (ROWS, "LayerNormalization(x,s,b)", {}),
    (ROWS, "LayerNormalization<axis=1>(x,s)", {"s": normal(3, 4)}),
    ("(float16[2,3,4] x) => (float16[?,?,?] y)", "LayerNormalization(x,s,b)", {}),
    ("(float[N,4,H,W] x) => (float[?,?,?,?] y)", "GroupNormalization<num_groups=2>(x,s,b)", {}),
    ("(float[2,4,3,3] x) => (float[?,?,?,?] y)", "GroupNormalization<num_groups=2>(x,s,b)", {}),
    (HEADS, "RotaryEmbedding(x,cos,sin)", TABLES),
    (HEADS, "RotaryEmbedding<interleaved=1>(x,cos,sin)", TABLES),
    (HEADS, "Attention(x,k,v)", {}),
    (HEADS, "Attention(x,k,v,m)", {}),
    (HEADS, "Attention<is_causal=1>(x,k,v)", {}),
    ("(float[2,3,8] x, float[2,5,4] k) => (float[?,?,?] y)", "Attention<q_num_heads=4,kv_num_heads=2>(x,k,k)", {}),
]


def as_onnx_defines_it(original, op_type):
    if op_type in ("Attention", "RotaryEmbedding"):  # our own formulas for these are plainer
        typed = onnx.ModelProto.FromString(original.SerializeToString())
        typed.graph.value_info.extend(
            onnx.helper.make_tensor_value_info(one.name, one.data_type, one.dims) for one in typed.graph.initializer
        )
        return onnx.inliner.inline_selected_functions(typed, [("", op_type)], inline_schema_functions=True)
    return ofn.fold(original, forbid_ops=[op_type])


@pytest.mark.parametrize(("signature", "call", "changes"), DEFINED)
def test_a_forbidden_operator_is_not_fused_into_and_its_definition_is_known_again(signature, call, changes):
    op_type, original = call.split("(")[0].split("<")[0], spelled(f"y = {call}", signature, **changes)
    tolerance = {"rtol": 2e-2, "atol": 2e-2} if "float16" in signature else {"atol": 1e-4}
    assert op_type not in ops(check(original, forbid_ops=[op_type], fuse_operators=True, **tolerance))
    again = ops(check(as_onnx_defines_it(original, op_type), fuse_operators=True, **tolerance))
    assert again == {op_type: 1} | ({"Where": 1} if ",m)" in call else {})


def test_a_flat_group_gives_no_nan():
    text = """(float[N,2,999] x) => (float[N,2,999] y) {
        g = Reshape(x,groups) n = InstanceNormalization(g,one,zero) s = Shape(x) y = Reshape(n,s) }"""
    folded = check(model(text, 21, groups=[0, 1, -1], one=[1.0], zero=[0.0]), "GroupNormalization", fuse_operators=True)
    flat = np.linspace(20, 900, 50, dtype=np.float32).reshape(-1, 1, 1) * np.ones((2, 999), np.float32)
    assert_same(run(folded, {"x": flat}), [np.zeros_like(flat)], atol=1e-3)
