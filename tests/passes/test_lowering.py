"""`forbid_ops` removes what it can, and `inline_functions` inlines."""

import re

import numpy as np
import onnx
import pytest
from support import INDICES, NUMBERS, check, choice, model, normal, ops, run
from support.systems import needs_current_onnx

import onnxfold_native as ofn


def lowered(text, forbidden, opset=18, feeds=None, **weights):
    proto = model(text, opset=opset, **NUMBERS | INDICES | weights)
    folded = check(proto, feeds=feeds, forbid_ops=forbidden.split(), rtol=1e-4)
    assert not ops(folded).keys() & set(forbidden.split())
    return folded


def refusal(proto, **options):
    with pytest.raises(ofn.FoldError) as caught:
        ofn.fold(proto, **options)
    return caught.value


def loop(count, condition="on = Identity(go)", inputs=""):
    return f"""(float[N,3] x{inputs}) => (float[N,3] y, float[?,N,3] all) {{
        y, all = Loop({count},yes,x) <body = b (int64 i, bool go, float[N,3] v) =>
            (bool on, float[N,3] next, float[N,3] step) {{
            {condition} f = Cast<to=1>(i) s = Sin(v) next = Add(s,f) step = Neg(next) }}> }}"""


@pytest.mark.parametrize(("text", "turns"), [(loop("three"), 3), (loop("", "on = Less(i,three)"), 4), (loop("one"), 1)])
def test_a_loop_whose_turns_can_be_counted_is_unrolled(text, turns):
    assert ops(lowered(text, "Loop"))["Sin"] == turns


@pytest.mark.parametrize("text", [loop("n", inputs=", int64 n"), loop("many"), loop("")])
def test_any_other_loop_fails_the_check(text):
    assert refusal(model(text, **NUMBERS, many=10**9), forbid_ops=["Loop"]).kind == "forbidden_ops"


@pytest.mark.parametrize("way", ["", ", scan_input_directions=[1], scan_output_axes=[1], scan_output_directions=[1]"])
def test_a_scan_is_unrolled(way):
    text = f"""(float[N] first, float[4,N] x) => (float[N] y, float[?,?] all) {{
        y, all = Scan(first,x) <num_scan_inputs=1{way}, body = b (float[N] v, float[N] row) =>
            (float[N] next, float[N] step) {{ next = Sub(row,v) step = Sin(next) }}> }}"""
    lowered(text, "Scan")
    lowered(text, "Scan Gather")


@pytest.mark.parametrize(
    ("equation", "a", "b"),
    [
        ("bhqd,bhkd->bhqk", "B,2,Q,3", "B,2,K,3"),
        ("...ij,jk->...ki", "B,2,3", "3,4"),
        ("abc,cbd", "A,2,3", "3,2,D"),
        ("ab,cb->", "A,B", "C,B"),
        ("i,j->ji", "A", "B"),
        ("ij,jk->ik", "2,1", "3,4"),
    ],
)
def test_einsum_becomes_products(equation, a, b):
    lowered(f'(float[{a}] a, float[{b}] b) => (float[] y) {{ y = Einsum<equation="{equation}">(a,b) }}', "Einsum")


@pytest.mark.parametrize("indices", [1, -1, [0, 2, 4], [3, 0, -1, 1], [[0, 1], [4, 4]]])
def test_a_constant_gather_becomes_slices(indices):
    lowered("(float[N,5] x) => (float[] y) { y = Gather<axis=1>(x,at) }", "Gather", at=indices)


def test_a_scatter_of_one_block_becomes_slices_and_concats():
    text = "(float[4,5,N] x, float[2,2,N] u) => (float[4,5,N] y) { y = ScatterND(x,at,u) }"
    block = np.stack(np.meshgrid([1, 2], [3, 4], indexing="ij"), -1)
    assert set(ops(lowered(text, "ScatterND Split", at=block))) == {"Slice", "Concat"}
    assert refusal(model(text, at=block[::-1]), forbid_ops=["ScatterND"]).kind == "forbidden_ops"


@pytest.mark.parametrize(
    ("call", "opset", "shape"),
    [
        ("LayerNormalization(x,k,k)", 17, "N,2,4"),
        ("Gelu(x)", 20, "N,4"),
        ('Gelu<approximate="tanh">(x)', 20, "N,4"),
        ("HardSwish(x)", 14, "N,4"),
        ("Mish(x)", 18, "N,4"),
        ("RMSNormalization(x,k)", 23, "N,4"),
        ("Attention<is_causal=1>(x,x,x)", 23, "N,2,S,4"),
        ("Celu<alpha=2.0>(x)", 18, ""),
    ],
)
def test_an_operator_becomes_its_definition(call, opset, shape):
    if opset > onnx.defs.onnx_opset_version():
        pytest.skip("this onnx lacks the opset")
    kind = f"float[{shape}]" if shape else "float"
    lowered(f"({kind} x) => ({kind} y) {{ y = {call} }}", call.split("(")[0].split("<")[0], opset, k=normal(4))


def test_a_definition_that_would_round_otherwise_is_not_used():
    text = "(int32[N] x) => (int32[1] y) { y = ReduceLogSumExp(x) }"
    assert refusal(model(text), forbid_ops=["ReduceLogSumExp"]).kind == "forbidden_ops"


def test_dynamic_quantization_becomes_its_definition():
    text = "(float[N,4] x) => (uint8[N,4] y, float scale, uint8 middle) { y, scale, middle = DynamicQuantizeLinear(x) }"
    lowered(text, "DynamicQuantizeLinear")


def test_no_lowering_brings_in_what_is_forbidden_too():
    gelu = model("(float[N] x) => (float[N] y) { y = Gelu(x) }", opset=20)
    assert "1 Gelu" in refusal(gelu, forbid_ops=["Gelu", "Erf"]).cause
    lowered("(float[N] x) => (float[N] y) { y = HardSwish(x) }", "HardSwish HardSigmoid")


def function(name, signature, body, opset=18):
    return f'<domain: "local", opset_import: ["": {opset}, "local": 1]> {name} {signature} {{ {body} }}'


def test_functions_are_inlined_with_attributes_defaults_and_nested_calls():
    inner = function("Inner", "<slope: float = 0.25> (v) => (r)", "r = LeakyRelu<alpha: float = @slope>(v)")
    branches = choice("a = local.Inner<slope: float = @k>(v)", "b = local.Inner(v)", "flag", "r")
    outer = function("Outer", "<k> (v, flag) => (r, same)", f"{branches} same = Identity(v)")
    text = f"""(float[N] x, bool c) => (float[N] y, float[N] z, float[N] u) {{
        y, z = local.Outer<k=0.5>(x,c) u, unread = local.Outer<k=2.0>(x,yes) }} {inner} {outer}"""
    folded = check(model(text, yes=True), "If LeakyRelu LeakyRelu LeakyRelu Identity", inline_functions=True)
    assert not folded.functions


def test_a_function_of_another_opset_is_refused_where_its_operator_differs():
    text = (
        f"(float[2,3,4] x) => (float[2,3,4] y) {{ y = local.F(x) }} {function('F', '(v) => (r)', 'r = Softmax(v)', 12)}"
    )
    assert "its Softmax is of opset 12" in refusal(model(text), inline_functions=True).cause


def test_calls_that_double_at_each_level_are_refused_at_once():
    levels = [function(f"F{n}", "(v) => (r)", f"a = local.F{n + 1}(v) r = local.F{n + 1}(a)") for n in range(40)]
    last = function("F40", "(v) => (r)", "r = Sin(v)")
    text = f"(float[2] x) => (float[2] y) {{ y = local.F0(x) }} {' '.join(levels)} {last}"
    assert refusal(model(text), inline_functions=True).kind == "limit"


def test_names_stay_apart_when_a_function_is_inlined_into_the_body_of_an_unknown_operator():
    text = """(float[2] x) => (float[2] y) {
        y = custom.Run<body = b (float[2] v) => (float[2] u) { t = local.F(v) u = local.F(t) }>(x) }
        <domain: "local", opset_import: ["": 18]> F (a) => (b) { t = Neg(a) b = Sin(t) }"""
    body = ofn.fold(model(text), inline_functions=True).graph.node[0].attribute[0].g
    names = ["v", *(node.output[0] for node in body.node)]
    assert (len(set(names)), [node.input[0] for node in body.node], body.output[0].name) == (5, names[:-1], names[-1])


FLAT_ROWS = np.repeat(np.linspace(20, 90, 16, dtype=np.float32).reshape(2, 4, 2, 1), 64, 3)


@pytest.mark.parametrize(
    ("call", "opset"),
    [
        ("LayerNormalization(x,row,row)", 17),
        ("LayerNormalization<axis=3>(x,row)", 18),
        ("GroupNormalization<num_groups=2>(x,four,four)", 21),
        ("MeanVarianceNormalization<axes=[3]>(x)", 13),
    ],
)
def test_a_norm_of_flat_rows_has_no_nan(call, opset):
    text = f"(float[N,4,2,64] x) => (float[N,4,2,64] y) {{ y = {call} }}"
    folded = lowered(text, re.match(r"\w+", call)[0], opset, row=normal(64), four=normal(4))
    for x in (FLAT_ROWS, np.repeat(FLAT_ROWS.reshape(16, 1, 1, 64), 8, 1).reshape(16, 4, 2, 64)):
        assert np.isfinite(run(folded, {"x": x})[0]).all()


@pytest.mark.parametrize("shape", ["[B,2,3]", "[]"])
@pytest.mark.parametrize("axis", [-1, 1])
def test_a_layer_norm_with_a_scale_for_each_sample(axis, shape):
    text = f"(float{shape} x, float[B,1,3] s) => (float[] y) {{ y = LayerNormalization<axis={axis}>(x,s,s) }}"
    lowered(text, "LayerNormalization", feeds=[{"x": normal(2, 2, 3), "s": normal(2, 1, 3)}])


def test_a_layer_norm_keeps_its_statistics_and_takes_an_empty_batch():
    text = "(float16[B,S,4] x) => (float16[] y, float[] m, float[] i) { y, m, i = LayerNormalization(x,k) }"
    feeds = [{"x": 300 * normal(*shape, dtype=np.float16)} for shape in ((2, 3, 4), (2, 0, 4), (0, 3, 4))]
    lowered(text, "LayerNormalization", feeds=feeds, k=np.ones(4, np.float16))


@pytest.mark.parametrize("opset", [12, 13, 18])
@pytest.mark.parametrize(
    "call", ["Softplus", "Celu<alpha=2.0>", "Celu<alpha=-2.0>", "ReduceLogSumExp", "ReduceLogSumExp<keepdims=0>"]
)
def test_a_lowering_is_as_steady_as_the_kernel(call, opset):
    proto = model(f"(float[N] x) => (float[] y) {{ y = {call}(x) }}", opset)
    feeds = [{"x": np.float32(x)} for x in ([-30, -17, -1, 0, 3], [100, 1000, 999], [-1e4, -1e4])]
    check(proto, feeds=feeds, atol=0, forbid_ops=[call.split("<")[0]])


def test_the_length_of_doubles_keeps_its_digits():
    proto = model("(double[N,3] x) => (double[N,1] y) { y = ReduceL2<axes=[1]>(x) }", 13)
    check(proto, "Mul ReduceSum Sqrt", rtol=1e-14, atol=0, forbid_ops=["ReduceL2"])


NOISE = "RandomUniformLike<seed=1.0>(x)"


@pytest.mark.parametrize(
    "draw",
    [
        f"u = {NOISE}",
        "u = Dropout<seed=1>(x,half,yes)",
        choice(f"a = {NOISE}", "b = Neg(x)", "c", "u", "float[64]"),
        "u = local.F(x)",
    ],
)
def test_each_unrolled_turn_draws_other_numbers(draw):
    text = f"""(float[64] x, bool c) => (float[3,64] y) {{ y = Loop(three,yes) <body = b (int64 i, bool go) =>
        (bool on, float[64] u) {{ on = Identity(go) {draw} }}> }} {function("F", "(x) => (r)", f"r = {NOISE}")}"""
    proto = model(text, **NUMBERS)
    if "local" in draw:
        assert "seeded node" in refusal(proto, forbid_ops=["Loop"]).report.explain()
    folded = ofn.fold(proto, forbid_ops=["Loop"], inline_functions=True)
    (turns,) = run(folded, {"x": np.ones(64, np.float32), "c": True})
    assert len({turn.tobytes() for turn in turns}) == 3


@pytest.mark.parametrize("growth", [None, 0])
def test_a_forbidden_node_that_is_constant_is_folded_whatever_that_costs(growth):
    text = "(float[1] x) => (float[?] y, float[?] z) { f = ConstantOfShape(n) y = Add(f,x) t = Tile(w,n) z = Mul(t,x) }"
    proto = model(text, n=[100_000], w=[1.0, 2.0])
    folded = check(proto, feeds=[{"x": [3.0]}], forbid_ops=["Tile"], max_growth=growth, skip=["simplify"])
    assert ops(folded).keys() == {"ConstantOfShape", "Add", "Mul"}


@needs_current_onnx
def test_a_body_from_a_definition_keeps_its_inputs_when_their_casts_go():
    text = """(float[2,N,8] q, float[2,N,4] k, float[2,N,4] v) => (float[] y, float[] state) {
        y, state = LinearAttention<kv_num_heads=2, q_num_heads=4, update_rule="linear">(q,k,v) }"""
    feed = {"q": normal(2, 3, 8), "k": normal(2, 3, 4), "v": normal(2, 3, 4, seed=1)}
    assert ops(check(model(text, 28, 10), None, [feed], forbid_ops=["LinearAttention"]))["Scan"] == 1


ODD_FLOATS = np.float32([1.5, -7, np.nan, np.inf, -np.inf, 0])


@pytest.mark.parametrize(
    ("body", "forbidden"),
    [
        ("n = IsNaN(x) y = Cast<to=1>(n)", "IsNaN"),
        ("n = IsInf(x) y = Cast<to=1>(n)", "IsInf"),
        ("n = Neg(x) y = Where(m,x,n)", "Where"),
        ("n = Neg(x) y = Where(m,x,n)", "Where GatherElements Expand"),
        ("y = Where(m,x,half)", "Where"),
        ("y = CumSum<reverse=1>(x,zero)", "CumSum"),
        ("y = Mod<fmod=1>(x,by)", "Mod"),
        ("e = Expand(x,square) y = Trilu(e)", "Trilu Expand"),
    ],
)
@pytest.mark.parametrize("length", ["6", "N"])
def test_no_nan_or_infinity_spreads(body, forbidden, length):
    text = f"(float[{length}] x) => (float[] y) {{ {body} }}"
    lowered(text, forbidden, feeds=[{"x": ODD_FLOATS}], m=np.arange(6) % 2 == 0, by=2.0, square=[6, 6])


def test_a_product_with_a_reciprocal_becomes_a_division_unless_that_could_tip_a_step():
    text = "(float[N] x, float[N] s) => (float[N] y) { r = Reciprocal(s) p = Mul(x,r) y = STEP(p) }"
    feeds = [{"x": np.float32([41, 47, 55]), "s": np.float32([41, 47, 55])}]
    assert ops(lowered(text.replace("STEP", "Neg"), "Reciprocal", feeds=feeds)).keys() == {"Div", "Neg"}
    assert "Mul" in ops(lowered(text.replace("STEP", "Floor"), "Reciprocal", feeds=feeds))


@pytest.mark.parametrize(("batch", "left"), [("1", "Reshape Gather"), ("2", "Add Reshape Gather")])
def test_indices_that_are_tiled_take_whole_rows(batch, left):
    text = f"""(float[{batch},6,4] x, float[{batch},6] score) => (float[{batch},2,4] y) {{
        v, i = TopK(score,i2) u = Unsqueeze(i,i2) t = Tile(u,by) y = GatherElements<axis=1>(x,t) }}"""
    assert set(ops(lowered(text, "GatherElements", by=[1, 1, 4]))) - {"Squeeze", "Reshape"} == {
        "TopK",
        *left.split(),
    } - {"Reshape"}


def test_a_repeat_that_nothing_needs_is_not_lowered_but_goes():
    text = "(float[1,3] x, float[4,3] z) => (float[4,3] y) { e = Expand(x,to) y = Add(e,z) }"
    assert ops(lowered(text, "Expand", to=[4, 3])) == {"Add": 1}


def test_a_dequantized_weight_is_stored_whatever_that_costs():
    text = "(float[N,300] x) => (float[N,300] y) { w = DequantizeLinear<axis=1>(q,s) y = MatMul(x,w) }"
    weights = {"q": (9 * normal(300, 300)).astype(np.int8), "s": np.abs(normal(300)) / 99}
    assert ops(lowered(text, "DequantizeLinear", **weights)) == {"MatMul": 1}


@pytest.mark.parametrize(("ending", "kind"), [("y = Cast<to=1>(p)", "float"), ("y = Neg(p)", "int32")])
def test_a_long_sum_of_bytes_stays_exact_unless_it_becomes_a_float(ending, kind):
    text = f"(uint8[N,999] x) => ({kind}[N,2] y) {{ p = MatMulInteger(x,w) {ending} }}"
    folded = lowered(
        text, "MatMulInteger", feeds=[{"x": np.full((1, 999), 255, np.uint8)}], w=np.full((999, 2), 127, np.uint8)
    )
    assert ("DequantizeLinear" in ops(folded)) == (kind == "float")


def test_an_operator_without_an_exact_form_is_refused():
    for call in ("Erf(x)", "Mod<fmod=1>(x,x)"):
        assert (
            refusal(model(f"(float[N] x) => (float[N] y) {{ y = {call} }}"), forbid_ops=[call[:3]]).kind
            == "forbidden_ops"
        )


def test_a_star_takes_the_whole_domain_and_its_import():
    text = "(float[N,4] x) => (float[N,4] y) { n = SimplifiedLayerNormalization(x,k) y = com.microsoft.Gelu(n) }"
    folded = check(model(text, 23, k=normal(4)), "RMSNormalization Gelu", forbid_ops=["com.microsoft.*"])
    assert [one.domain for one in folded.opset_import] == [""]
    inverse = model("(float[2,2] x) => (float[2,2] y) { y = com.microsoft.Inverse(x) }")
    assert "1 com.microsoft.* (Inverse 'y')" in refusal(inverse, forbid_ops=["com.microsoft.*"]).cause
    assert "did you mean com.microsoft.*" in refusal(inverse, forbid_ops=["com.mircosoft.*"]).cause


@needs_current_onnx
def test_four_bit_weights_stay_small_and_verify_although_the_original_rounds_its_input():
    text = """(float[N,256] x) => (float[N,64] y) {
        y = com.microsoft.MatMulNBits<K=256,N=64,bits=4,block_size=32,accuracy_level=4>(x,q,s) }"""
    proto = model(text, 21, 10, q=np.random.default_rng(0).integers(0, 256, (64, 8, 16), np.uint8), s=normal(64, 8))
    folded = ofn.fold(proto, forbid_ops=["com.microsoft.*"], verify=True)
    assert (ops(folded), folded.ByteSize() < 1.05 * proto.ByteSize()) == ({"DequantizeLinear": 1, "MatMul": 1}, True)
