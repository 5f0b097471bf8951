"""Knowing is not storing: which constants the file holds."""

import numpy as np
import onnx
import pytest
from support import check, check_unchanged, fold_as_promised, model, normal, ops, stored

import onnxfold_native as ofn

WEIGHT = normal(600, 200)


def test_a_weight_with_one_reader_is_transposed():
    folded = check(
        model("(float[N,2,200] x) => (float[?,?,?] y) { t = Transpose(w) y = MatMul(x,t) }", w=WEIGHT),
        "MatMul",
        atol=1e-4,
    )
    assert [initializer.name for initializer in folded.graph.initializer] == ["t"]
    np.testing.assert_array_equal(stored(folded, "t"), WEIGHT.T)


def test_a_tied_weight_is_not_doubled():
    text = "(int64[N,2] i) => (float[?,?,?] y) { e = Gather(w,i) t = Transpose(w) y = MatMul(e,t) }"
    check_unchanged(model(text, w=WEIGHT))
    check(model(text, w=WEIGHT), "Gather MatMul", max_growth=WEIGHT.nbytes + 1000, atol=1e-4)


@pytest.mark.parametrize(
    "cutting",
    [
        "a, b, c = Split<num_outputs=3>(w)",
        "s = SplitToSequence(w,n) a = SequenceAt(s,i) b = SequenceAt(s,j) c = SequenceAt(s,k)",
    ],
)
def test_a_weight_that_is_cut_in_three_is_cut(cutting):
    text = f"(float[200] x) => (float[200] y) {{ {cutting} p = MatMul(x,a) q = MatMul(p,b) y = MatMul(q,c) }}"
    check(model(text, w=WEIGHT / 10, n=200, i=0, j=1, k=2), "MatMul MatMul MatMul", atol=1e-3)


def test_a_large_fill_stays_while_its_sum_and_shape_fold():
    text = """(float x) => (float[?,?] y, float total, int64[2] s) { d = Abs(n)
        c = ConstantOfShape<value = float[1] {2}>(d)
        y = Add(x,c) total = ReduceSum<keepdims=0>(c) s = Shape(c) }"""
    folded = check(model(text, n=[-500, 400]), "ConstantOfShape Add")
    assert (stored(folded, "total"), stored(folded, "s").tolist()) == (400_000, [500, 400])


def test_a_widening_cast_of_a_weight_stays():
    check_unchanged(
        model("(float[600] x) => (float[200] y) { f = Cast<to=1>(w) y = MatMul(x,f) }", w=WEIGHT.astype(np.float16))
    )


def test_the_budget_goes_to_the_smallest_results_first():
    text = (
        "() => (int64[?] a, int64[?] b, int64[?] c) { a = Range(z,large,o) b = Range(z,small,o) c = Range(z,middle,o) }"
    )
    folded, report = fold_as_promised(model(text, z=0, o=1, large=1000, small=200, middle=400), max_growth=8200)
    assert ([node.output[0] for node in folded.graph.node], report.budget_ran_out) == (["a"], True)
    assert stored(folded, "c").tolist() == list(range(400))
    assert "--max-growth" in report.explain()


def test_annotations_keep_within_the_budget():
    chain = " ".join(f"v{index + 1} = Sin(v{index})" for index in range(5000))
    folded, _ = fold_as_promised(model(f"(float[batch,channels] v0) => (float[?,?] v5000) {{ {chain} }}"))
    assert ops(folded) == {"Sin": 5000}


def test_longer_names_do_not_break_the_limit_on_growth():
    name, readers = "n" * 2000, " ".join(f"v{index + 1} = Add(v{index},a)" for index in range(500))
    check(model(f"(float {name}, float v0) => (float v500) {{ a = Identity({name}) {readers} }}"), rtol=1e-3)


def test_an_initializer_that_is_an_input_is_only_a_default():
    text = "(float x, float w) => (float y) <float w = {2}> { n = Neg(w) y = Add(x,n) }"
    check_unchanged(model(text), [{"x": 1.0}, {"x": 1.0, "w": 5.0}])
    frozen = ofn.fold(model(text), freeze_initializers=True)
    assert ([info.name for info in frozen.graph.input], stored(frozen, "n")) == (["x"], -2)


def test_in_ir_3_initializers_are_constant_and_listed_as_inputs():
    folded = check(
        model("(float x, float w) => (float y) <float w = {2}> { n = Neg(w) y = Add(x,n) }", opset=8, ir=3), "Add"
    )
    assert [info.name for info in folded.graph.input] == ["x", "n"]


def test_outputs_keep_their_names():
    text = (
        "(float[2] x) => (float[2] a, float[2] b, float[2] c, float k, float l) { a = Relu(x) b = Relu(x) "
        "c = Identity(x) k = Neg(w) l = Neg(w) }"
    )
    check(model(text, w=2.0), "Relu Identity Identity")


def test_every_form_of_constant():
    text = """() => (float[2] f, int64[2] i, string[2] s, float[2,2] d) {
        a = Constant<value_float=0.5>() b = Constant<value_floats=[1.0,2.0]>() f = Add(a,b)
        c = Constant<value_int=3>() e = Constant<value_ints=[1,2]>() i = Mul(c,e)
        g = Constant<value_string="x">() h = Constant<value_strings=["y","z"]>() s = StringConcat(g,h)
        p = Constant() d = Neg(p) }"""
    original = model(text, opset=20)
    sparse = onnx.helper.make_sparse_tensor(
        onnx.numpy_helper.from_array(np.float32([5])), onnx.numpy_helper.from_array(np.int64([[1, 0]])), [2, 2]
    )
    original.graph.node[-2].attribute.append(onnx.helper.make_attribute("sparse_value", sparse))
    folded = ofn.fold(original)
    assert [stored(folded, name).tolist() for name in "fisd"] == [[1.5, 2.5], [3, 6], ["xy", "xz"], [[0, 0], [-5, 0]]]
