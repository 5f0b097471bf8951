"""What changes its precision and what stays. The answers are those of a device that rounds each half."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array
from support import all_nodes, assert_same, choice, fold_as_promised, fold_with_report, model, normal, ops, run, session
from support.systems import needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native.cli import main

pytestmark = needs_current_onnx

FLOAT, HALF = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
CONSTANTS = {
    "w": normal(8, 8) / 3,
    "v": normal(8, 8, seed=1) / 3,
    "bias": normal(8),
    "last": [-1],
    "first": [0],
    "zero": 0,
    "three": 3,
    "yes": True,
    "one": 1.0,
    "low": np.finfo(np.float32).min,
    "high": np.finfo(np.float32).max,
    "eps": 1e-12,
    "step": 0.02,
    "rates": np.geomspace(1, 1e-4, 8, dtype=np.float32),
}
X = {"x": normal(2, 8)}


def sample(body, inputs="float[2,8] x", opset=18, **constants):
    return model(f"({inputs}) => (float[?,?] y) {{ {body} }}", opset=opset, **CONSTANTS | constants)


def halved(original, feed=X, precision="float16", **options):
    """The check rounds as a device does, and must have had nothing to repair."""
    folded, report = fold_as_promised(original, precision=precision, **options)
    checked = ofn.fold(original, precision=precision, verify_inputs=feed, **options)
    assert checked == folded
    by_output = {output: node for node in all_nodes(folded) for output in node.output}
    assert not any(
        node.op_type == "Cast" and node.input[0] in by_output and by_output[node.input[0]].op_type == "Cast"
        for node in all_nodes(folded)
    )
    return folded, report


def kept(report):
    return " ".join(node.op_type for node in report.kept_nodes)


def weights_of(folded):
    return {one.name: to_array(one) for one in folded.graph.initializer}


@pytest.mark.parametrize(("precision", "dtype"), [("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)])
def test_weights_are_folded_first_and_rounded_once(precision, dtype):
    numbers = (normal(8, 1003) * np.geomspace(1e-9, 100, 1003)).astype(np.float32)
    original = sample("s = Mul(big,step) y = MatMul(x,s)", big=numbers)
    folded, report = halved(original, precision=precision)
    (stored,) = weights_of(folded).values()
    assert stored.tobytes() == (numbers * np.float32(0.02)).astype(dtype).tobytes()
    assert (ops(folded), report.kept_nodes) == ({"Cast": 2, "MatMul": 1}, [])


@pytest.mark.parametrize(
    ("body", "feed", "stays", "reason"),
    [
        (
            """h = MatMul(x,w) q = Mul(h,h) m = ReduceMean(q,last) e = Add(m,eps) r = Sqrt(e) n = Div(h,r)
            y = MatMul(n,v)""",
            {"x": 200 * normal(2, 8)},
            "Mul ReduceMean Add Sqrt Div",
            "statistic",
        ),
        (
            "h = MatMul(x,w) a = Abs(h) e = Add(a,eps) l = Log(e) y = MatMul(l,v)",
            {"x": np.zeros((2, 8), np.float32)},
            "Add Log",
            "too small",
        ),
        (
            "h = MatMul(x,w) b = Greater(h,step) m = Where(b,step,low) a = Add(h,m) s = Softmax(a) y = MatMul(s,v)",
            {"x": np.float32([[1, -1] * 4, [0] * 8])},
            "Where Add Softmax",
            "too large",
        ),
        (
            "h = MatMul(x,w) e = Exp(h) s = ReduceSum(e,last) d = Div(e,s) y = MatMul(d,v)",
            {"x": 12 * np.eye(2, 8, dtype=np.float32)},
            "Exp ReduceSum Div",
            "Exp",
        ),
        ("h = MatMul(x,w) c = CumSum(h,zero) y = Tanh(c)", X, "CumSum Tanh", "long sum"),
        ("a = Mul(x,rates) s = Sin(a) y = MatMul(s,w)", {"x": 3001 + normal(2, 8)}, "Mul Sin", "angle"),
        ("h = MatMul(x,w) c = Clip(h,step,high) y = MatMul(c,v)", X, "", ""),
    ],
)
def test_what_needs_float32_keeps_it(body, feed, stays, reason):
    _, report = halved(sample(body), feed)
    assert kept(report) == stays
    assert all(reason in node.reason for node in report.kept_nodes)


def test_positions_keep_their_digits():
    original = sample(
        "f = Cast<to=1>(at) a = MatMul(f,row) s = Cos(a) y = MatMul(s,w)", "int64[2,1] at", row=normal(1, 8)
    )
    _, report = halved(original, {"at": np.array([[4097], [70001]])})
    assert kept(report) == "Cast MatMul Cos"


def test_a_mask_among_the_inputs_still_masks_a_whole_row():
    original = sample("h = MatMul(x,w) a = Add(h,m) s = Softmax(a) y = MatMul(s,v)", "float[2,8] x, float[2,8] m")
    _, report = halved(original, X | {"m": np.float32([[0] * 8, [CONSTANTS["low"]] * 8])})
    assert kept(report) == "Gemm Softmax"


def test_casts_are_placed_where_the_fewest_will_do():
    body = """a = Tanh(x) b = Neg(x) c = Add(a,b) h = MatMul(c,w) p = Relu(h) q = Abs(h)
        s = Exp(p) t = Exp(q) y = Add(s,t)"""
    folded, report = halved(sample(body))
    assert (ops(folded)["Cast"], kept(report)) == (2, "Relu Abs Exp Exp Add")


@pytest.mark.parametrize(
    "body",
    [
        "s = ReduceSum<keepdims=0>(x) c = Greater(s,one) h = MatMul(x,w) "
        + choice("a = MatMul(h,v)", "b = Add(h,bias)", result="r", kind="float[2,8]")
        + " y = MatMul(r,w)",
        """h = MatMul(x,w) r, all = Loop(three,yes,h) <body = b (int64 i, bool go, float[2,8] old) =>
            (bool on, float[2,8] new, float[2,8] each) { on = Identity(go) new = MatMul(old,v) each = Tanh(new) }>
        m = ReduceMax<keepdims=0>(all,first) a = Add(r,m) y = MatMul(a,w)""",
        """h = MatMul(x,w) r = Scan(h) <num_scan_inputs=1, body = b (float[8] row) => (float[8] new) {
            new = MatMul(row,v) }> y = MatMul(r,w)""",
        """h = MatMul(x,w) e = SequenceEmpty() l = Loop(three,yes,e) <body = b (int64 i, bool go, seq(float[]) old) =>
            (bool on, seq(float[]) new) { on = Identity(go) new = SequenceInsert(old,h) }>
        r = ConcatFromSequence<axis=0>(l) y = MatMul(r,v)""",
        """h = MatMul(x,w) n = NonZero(h) s = Shape(n) z = ConstantOfShape(s) m = ReduceMax(z) a = Add(h,m)
        y = MatMul(a,v)""",
        "h = MatMul(x,w) r = RandomNormalLike<scale=1e-9>(h) a = Add(h,r) y = MatMul(a,v)",
        "h = MatMul(x,w) g = com.microsoft.Gelu(h) y = MatMul(g,v)",
    ],
)
def test_subgraphs_sequences_and_generators_follow(body):
    folded, report = halved(sample(body))
    assert [node.op_type for node in report.kept_nodes if node.op_type != "ReduceSum"] == []
    assert ops(folded)["Cast"] == 2
    session(folded)


def test_a_generator_without_an_input_is_cast():
    _, report = halved(sample("r = RandomUniform<shape=[2,8],high=1e-9>() h = MatMul(x,w) y = Gemm(h,v,r)"))
    assert kept(report) == "RandomUniform"


def test_functions_are_inlined():
    original = model(
        """(float[2,8] x) => (float[2,8] y) { y = local.F(x,w) }
        <domain: "local", opset_import: ["": 18]> F (a, b) => (c) { c = MatMul(a,b) }""",
        w=CONSTANTS["w"],
    )
    assert ops(halved(original)[0]) == {"Cast": 2, "MatMul": 1}


def test_what_onnx_fixes_as_float_stays_apart():
    original = model(
        "(float[1,8,2,2] x) => (float[1,8,?,?] y) { c = Conv(x,k) r = Resize(c,,by) y = Conv(r,k) }",
        k=normal(8, 8, 1, 1),
        by=[1.0, 1.0, 2.0, 2.0],
    )
    folded, report = halved(original, {"x": normal(1, 8, 2, 2)})
    assert (report.kept_nodes, weights_of(folded)["by"].dtype) == ([], np.float32)


def test_a_quantized_layer_stays_as_it_is():
    body = """q = QuantizeLinear(x,step) d = DequantizeLinear(q,step) k = DequantizeLinear(bytes,step) m = MatMul(d,k)
        a = Add(m,bias) p = QuantizeLinear(a,step) y = DequantizeLinear(p,step)"""
    original = sample(body, bytes=np.int8(10 * normal(8, 8)))
    assert halved(original)[0] == ofn.fold(original)


def test_an_unknown_operator_stays():
    folded, report = fold_with_report(sample("h = MatMul(x,w) y = custom.Op(h)"), precision="float16")
    assert [(node.op_type, node.reason) for node in report.kept_nodes] == [("Op", "we do not know the operator")]
    assert [node.attribute[0].i for node in folded.graph.node if node.op_type == "Cast"] == [HALF, FLOAT]


def test_named_nodes_stay_and_a_shared_weight_is_stored_once():
    original = sample("[front] h = MatMul(x,w) t = Tanh(h) y = MatMul(t,w)")
    for name in ("front", "h"):
        folded, report = halved(original, keep_float32=[name])
        assert [(node.name, node.reason) for node in report.kept_nodes] == [("front", "keep_float32 names it")]
        assert {name: one.dtype for name, one in weights_of(folded).items()} == {"w": np.float32}
    assert kept(halved(original, keep_float32=["Tanh"])[1]) == "Tanh"
    with pytest.raises(ofn.OptionError, match="'frnot' to keep in float32"):
        ofn.fold(original, precision="float16", keep_float32=["frnot"])
    with pytest.raises(ofn.OptionError, match="needs the precision"):
        ofn.fold(original, keep_float32=["Tanh"])


def test_the_check_finds_an_overflow_and_repairs_only_that():
    body = "a = MatMul(x,w) t = Tanh(a) [up] b = MatMul(t,big) r = Relu(b) [down] c = MatMul(r,small) y = MatMul(c,v)"
    original = sample(body, big=6e4 * np.sign(normal(8, 8)), small=normal(8, 8) / 1e4)
    feed = {"x": 9 * normal(2, 8)}
    assert fold_with_report(original, precision="float16")[1].kept_nodes == []
    folded, report = fold_with_report(original, precision="float16", verify_inputs=feed)
    assert [(node.name, node.reason) for node in report.kept_nodes] == [
        (name, "it overflowed in the check") for name in ("up", "r", "down")
    ]
    assert_same(run(folded, feed), run(original, feed), 0, 0.2)


def test_the_check_finds_lost_digits():
    body = "a = MatMul(x,w) [up] b = Add(a,far) r = Abs(b) [down] c = Sub(r,far) t = Tanh(c) y = MatMul(t,v)"
    _, report = fold_with_report(sample(body, far=4000 + normal(8)), precision="float16", verify=True)
    assert [node.name for node in report.kept_nodes] == ["up", "r", "down"]
    assert all(one.agrees for one in report.differences)


@pytest.mark.parametrize(("name", "dtype"), [("double", np.float64), ("float16", np.float16)])
def test_float32_narrows_and_widens(name, dtype):
    weight = normal(8, 1003, dtype=dtype)
    original = model(f"({name}[2,8] x) => ({name}[2,1003] y) {{ m = MatMul(x,w) y = Tanh(m) }}", w=weight)
    folded, _ = fold_as_promised(original, precision="float32")
    assert weights_of(folded)["w"].tobytes() == weight.astype(np.float32).tobytes()
    assert ops(folded) == {"Cast": 2, "MatMul": 1, "Tanh": 1}
    feed = {"x": normal(2, 8, dtype=dtype)}
    assert_same(run(folded, feed), run(original, feed), 1e-4, 1e-5)


def test_a_double_beyond_float32_stays():
    original = model("(double[2] x) => (double[2] y) { a = Mul(x,far) y = Div(a,far) }", far=np.float64(1e200))
    feed = {"x": np.float64([1, 2])}
    assert_same(run(ofn.fold(original, precision="float32", passes=[]), feed), [feed["x"]])


def test_bfloat16_needs_its_opset():
    with pytest.raises(ofn.OptionError, match="needs opset 13"):
        ofn.fold(sample("y = MatMul(x,w)", opset=12), precision="bfloat16")
    convolution = model("(float[1,8,2] x) => (float[1,8,2] y) { y = Conv(x,k) }", k=normal(8, 8, 1))
    assert kept(fold_with_report(convolution, precision="bfloat16")[1]) == "Conv"
    assert kept(fold_with_report(convolution, precision="bfloat16", opset=22)[1]) == ""


def test_the_summary_says_whether_ranges_were_checked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx.save(sample("h = MatMul(x,w) y = Exp(h)"), "m.onnx")
    assert main(["m.onnx", "h.onnx", "--precision", "float16", "--report-html", "r.html"]) == 0
    assert "ranges of the data were not checked" in capsys.readouterr().out
    assert "<td>Exp</td><td>y</td>" in (tmp_path / "r.html").read_text("utf-8")
    assert main(["m.onnx", "h.onnx", "--precision", "float16", "--verify"]) == 0
    assert "not checked" not in capsys.readouterr().out
