"""Another batch: each row of the result answers as the original does on that row."""

import numpy as np
import onnx
import pytest
from support import choice, dims, fold_with_report, model, normal, ops, run
from support.batches import assert_answers_as_its_rows, batch_axes
from support.systems import needs_current_onnx

import onnxfold_native as ofn

pytestmark = needs_current_onnx

CONSTANTS = {
    **{f"i{n}": [n] for n in range(5)},
    "zero": 0,
    "one": 1,
    "flat": [-1],
    "token": normal(1, 1, 6),
    "table": normal(4, 6),
    "tall": normal(3, 4, 6),
    "matrix": normal(6, 6),
    "left": normal(5, 4),
    "vector": normal(6),
    "kernel": normal(2, 4, 3),
    "gates": normal(1, 8, 6),
    "state": normal(1, 8, 2),
    "start": normal(1, 1, 2),
    "heads": [1, 4, 2, 3],
    "merged": [2, 4, 3],
    "back": [1, 2, 4, 3],
    "rows": [4, 6],
    "square": [1, 1, 4, 6],
    "doubled": [1, 1, 8, 12],
    "odd": [1, 1, 5, 7],
    "wider": [3, 4, 6],
    "border": [1, 0, 2, 0, 1, 0],
    "times": [2, 1, 2],
    "picks": [[0, 2], [3, 3]],
    "tuples": [[0, 1], [0, 3]],
    "lines": normal(2, 6),
    "spots": np.arange(24).reshape(1, 4, 6) % 3,
    "levels": [0.0, 1.0],
    "quarter": 0.25,
}
# These need no size at run time.
PLAIN = [
    "r = Reshape(x,heads) t = Transpose<perm=[0,2,1,3]>(r) m = Reshape(t,merged) s = Softmax(m) y = Reshape(s,back)",
    "r = Reshape(x,rows) s = Softmax<axis=0>(r) y = Add(s,table)",
    "r = Reshape(x,heads) t = Transpose<perm=[2,0,1,3]>(r) g = Gather(t,one) y = MatMul(left,g)",
    "t = Transpose<perm=[1,0,2]>(x) f = Reshape(t,flat) y = CumSum(f,zero)",
    "s = ReduceSum(x) y = Sub(x,s)",
    "y = ReduceMax<keepdims=0>(x)",
    "s = ReduceMean<keepdims=0>(x) y = Mul(s,table)",
    "s = Squeeze(x) y = Conv(x,kernel) u = Relu(s)",
    "g = Gather(x,zero) t = Transpose(g) y = MatMul(t,g)",
    "g = Gather(x,zero) v = Gather(g,one) y = MatMul(v,v)",
    "g = Gather(x,zero) v = Gather(g,one) y = MatMul(tall,v)",
    "r = Reshape(x,rows) y = Gemm<transB=1>(r,matrix,vector)",
    "y = Add(x,tall)",
    "y = Expand(x,wider)",
    "y = Concat<axis=0>(x,x)",
    "r = Reshape(x,rows) a, b = Split<num_outputs=2>(r) y = Mul(a,b)",
    "r = Reshape(x,rows) y = Slice(r,i1,i3)",
    "r = Reshape(x,rows) y = LayerNormalization<axis=0>(r,table)",
    "y = Pad(x,border)",
    "y = Tile(x,times)",
    "r = Reshape(x,square) y = Resize(r,,,doubled)",
    'r = Reshape(x,square) y = Resize<mode="linear">(r,,,odd)',
    "r = Reshape(x,rows) y = Gather(r,picks)",
    "a = ArgMax<axis=1,keepdims=0>(x) y = Gather(table,a)",
    "a = ArgMax<axis=1,keepdims=0>(x) y = Gather<axis=1>(x,a)",
    "f = Reshape(x,flat) a = ArgMax<keepdims=0>(f) y = Gather(f,a)",
    "v, k = TopK<axis=1>(x,i2) y = GatherElements<axis=1>(x,k)",
    "y = GatherND(x,tuples)",
    "a = ArgMax<axis=2,keepdims=0>(x) y = OneHot<axis=0>(a,i4,levels)",
    "r = Reshape(x,rows) y = Trilu(r)",
    'r = Reshape(x,rows) y = Einsum<equation="ab,cb->ac">(r,r)',
    "q = QuantizeLinear(x,quarter) y = DequantizeLinear(q,quarter)",
    "s = Shape(x) n = Gather(s,zero) f = Cast<to=1>(n) y = Div(x,f)",
    "t = Transpose<perm=[1,0,2]>(x) y = LSTM<hidden_size=2>(t,gates,state)",
]
REPEATING = [
    "y = Concat<axis=1>(token,x)",
    "y = GatherElements<axis=1>(x,spots)",
    "y = ScatterND(x,tuples,lines)",
    "t = Transpose<perm=[1,0,2]>(x) o, y = LSTM<hidden_size=2>(t,gates,state,,,start)",
    "y = Identity(token)",
]


def sample(body, shape="1,4,6", opset=18, **constants):
    return model(f"(float[{shape}] x) => (float[] y) {{ {body} }}", opset, **CONSTANTS | constants)


def check_rows(original, shape, rows=3, **options):
    feeds = [{"x": normal(*shape, seed=seed)} for seed in range(rows)]
    answers = [run(original, feed) for feed in feeds]
    results = [dynamic := ofn.fold(original, dynamic_batch=True, **options)]
    if dims(original.graph.input[0])[0] == shape[0]:
        results.append(ofn.fold(original, input_shapes={"x": [rows, *[None] * (len(shape) - 1)]}, **options))
    for folded in results:
        onnx.checker.check_model(folded, full_check=True)
        assert_answers_as_its_rows(folded, feeds, answers, {"x": 0}, shape[0], rows)
    return dynamic


def refusal(original, **options):
    with pytest.raises(ofn.FoldError) as caught:
        ofn.fold(original, **options or {"dynamic_batch": True})
    assert caught.value.kind == "batch"
    return caught.value.cause


@pytest.mark.parametrize("passes", [None, []])
@pytest.mark.parametrize("body", PLAIN + REPEATING)
def test_each_row_answers_as_the_original(body, passes):
    folded = check_rows(sample(body), (1, 4, 6), passes=passes)
    assert passes == [] or ops(folded)["Shape"] == (body in REPEATING)


@pytest.mark.parametrize("opset", [9, 11, 13])
def test_older_forms(opset):
    axes = ("<axes=[0]>(x)", "<axes=[0,1]>(s)") if opset < 13 else ("(x,i0)", "<axes=[0,1]>(s)")
    body = f"q = Squeeze{axes[0]} s = Softmax<axis=0>(q) m = ReduceMax{axes[1]} y = Mul(m,q)"
    check_rows(sample(body, opset=opset), (1, 4, 6))


def test_another_axis_may_be_dynamic():
    body = """s = Shape(x) n = Gather(s,i1) t = Concat<axis=0>(n,i2,i3) r = Reshape(x,t) p = Transpose<perm=[1,0,2]>(r)
        m = Softmax<axis=1>(p) y = Concat<axis=1>(m,p)"""
    for length in (1, 5):
        check_rows(sample(body, "1,L,6"), (1, length, 6))


def test_a_batch_that_was_made_dynamic_by_hand_is_proved():
    folded = check_rows(sample("r = Reshape(x,rows) s = Softmax<axis=0>(r) y = Reshape(s,heads)", "N,4,6"), (1, 4, 6))
    assert (dims(folded.graph.input[0]), dims(folded.graph.output[0])) == (["batch", 4, 6], ["batch", 4, 2, 3])


def test_rows_pass_through_functions_and_branches():
    branches = choice("r = Reshape(x,rows) a = Softmax<axis=0>(r)", "b = local.flatten(x)", "yes")
    original = model(
        f"""(float[1,4,6] x, bool yes) => (float[] y) {{ {branches} }}
        <domain: "local", opset_import: ["": 18]> flatten (u) => (v) {{ v = Flatten<axis=2>(u) }}""",
        **CONSTANTS,
    )
    folded = ofn.fold(original, dynamic_batch=True)
    for yes in (True, False):
        feeds = [{"x": normal(1, 4, 6, seed=seed), "yes": np.array(yes)} for seed in range(3)]
        assert_answers_as_its_rows(folded, feeds, [run(original, feed) for feed in feeds], {"x": 0}, 1, 3)


FOR_TWO = {
    "tokens": np.tile(normal(1, 1, 6), (2, 1, 1)),
    "masks": np.tile(normal(2, 4, 3), (2, 1, 1)),
    "unequal": normal(2, 1, 6),
    "split": [2, 4, 2, 3],
    "four": [4, 4, 3],
    "three": [3, 16],
    "whole": [2, 3],
    "starts": [0, 1],
    "within": [[3, 1], [27, 25]],
    "across": [[3, 1], [27, 2]],
}


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(
    "body",
    [
        "y = Concat<axis=1>(tokens,x)",
        "r = Reshape(x,split) t = Transpose<perm=[0,2,1,3]>(r) m = Reshape(t,four) a = Add(m,masks) y = Softmax(a)",
        "y = Slice(x,starts,whole)",
        "f = Reshape(x,flat) y = Gather(f,within)",
        "t = Transpose<perm=[1,0,2]>(x) f = Flatten<axis=2>(t) m = MatMul(f,matrix) y = Reshape(m,turned)",
    ],
)
def test_an_old_batch_of_two(body, rows):
    check_rows(sample(body, "2,4,6", turned=[4, 2, 6], **FOR_TWO), (2, 4, 6), rows)


@pytest.mark.parametrize(
    ("body", "culprit"),
    [
        ("y = Softmax<axis=0>(x)", "Softmax 'y'"),
        ("s = ReduceSum(x) y = Sub(x,s)", "ReduceSum 's'"),
        ("y = Add(x,unequal)", "Add 'y'"),
        ("y = Concat<axis=1>(unequal,x)", "Concat 'y'"),
        ("y = Gather(x,zero)", "Gather 'y'"),
        ("y = Reshape(x,three)", "Reshape 'y'"),
        ("f = Reshape(x,flat) y = Gather(f,across)", "Gather 'y'"),
        ("m = ReduceMax<keepdims=0>(x,i2) t = Transpose(m) y = MatMul(m,t)", "MatMul 'y'"),
        ("m = ReduceMax<keepdims=0>(x,i2) v = ReduceMax<keepdims=0>(m,i1) u = Unsqueeze(v,i1) y = Sub(u,v)", "Sub 'y'"),
        ("t = Transpose<perm=[1,0,2]>(x) y = Flatten<axis=2>(t)", "the output 'y'"),
    ],
)
def test_two_rows_that_mix_are_refused(body, culprit):
    assert refusal(sample(body, "2,4,6", **FOR_TWO)).startswith(culprit)


@pytest.mark.parametrize(
    ("body", "culprit"),
    [
        ("y = NonZero(x)", "NonZero"),
        ("q, y, z = DynamicQuantizeLinear(x)", "DynamicQuantizeLinear"),
        ("n = RandomNormal<shape=[1,4,6]>() y = Add(x,n)", "RandomNormal"),
        ("y = custom.Unknown(x)", "Unknown"),
        ("y = Conv(x,x)", "Conv"),
        ("p, y = MaxPool<kernel_shape=[2]>(x)", "MaxPool"),
        ("s = ReduceSum<keepdims=0>(x) c = Greater(s,quarter) " + choice("a = Relu(x)", "b = Neg(x)"), "If"),
    ],
)
def test_what_has_no_form_for_rows_is_refused(body, culprit):
    assert refusal(sample(body)).startswith(culprit)
    assert refusal(sample(body), input_shapes={"x": [2, 4, 6]}).startswith(culprit)


TWO_INPUTS = "(float[1,6] x, float[{}] other) => (float[] y) {{ y = Mul(x,other) }}"


def test_an_input_without_the_batch_is_shared():
    folded, report = fold_with_report(model(TWO_INPUTS.format(6)), dynamic_batch=True, verify=True)
    assert (batch_axes(folded), report.shared_inputs) == ({"x": 0, "y": 0}, ["other"])
    assert [shapes["x"][0] for shapes in report.verified_shapes] == [3, 1, 2]


def test_a_state_has_its_batch_on_the_axis_that_changes_alike():
    original = model(TWO_INPUTS.format("2,1,6"))
    folded = ofn.fold(original, input_shapes={"x": [4, 6], "other": [2, 4, 6]}, verify=True)
    assert dims(folded.graph.output[0]) == [2, 4, 6]


def test_batches_that_are_unclear_are_refused():
    with pytest.raises(ofn.OptionError, match="different batches"):
        ofn.fold(model(TWO_INPUTS.format("1,6")), input_shapes={"x": [4, 6], "other": [3, 6]})
    open_state = model("(float[?,6] x, float[2,?,6] other) => (float[] y) { y = Mul(x,other) }")
    assert "which axis of 'other'" in refusal(open_state)


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_the_check_takes_the_users_rows(backend):
    original = sample("y = Concat<axis=1>(tokens,x)", "2,4,6", **FOR_TWO)
    for given in ({"verify_inputs": {"x": normal(5, 4, 6)}}, {"verify_shapes": {"x": [5, 4, 6]}}):
        _, report = fold_with_report(original, dynamic_batch=True, backend=backend, **given)
        assert (report.verified_shapes[0], report.differences[0].agrees) == ({"x": [5, 4, 6]}, True)


def test_the_check_sees_rows_that_mix(tmp_path):
    source, target = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(sample("y = Softmax<axis=0>(x)"), source)
    onnx.save(sample("y = Softmax<axis=0>(x)", "batch,4,6"), target)
    [report] = ofn.fold_many([(source, target)], skip_existing=True, dynamic_batch=True, verify=True)
    assert report.status == "folded"
    assert np.all(run(onnx.load(target), {"x": normal(3, 4, 6)})[0] == 1)
