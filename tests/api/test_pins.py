"""Pins in the peers' spellings, pins that follow from others, and options that cannot be right."""

import numpy as np
import onnx
import pytest
from support import assert_same, check, dims, model, normal, session

import onnxfold_native as ofn

LONE = model('(float[N,M] "x:0") => (float[N,M] y) { y = Relu("x:0") }')


@pytest.mark.parametrize(
    "shapes",
    ["x:0=2,3", "x:0:2,3", "x:0:[2,3]", "x:0:2x3", "2,3", ["x:0:2,3"], [2, 3], {None: (2, 3)}, {"x:0": "2,3"}],
)
def test_the_peers_spellings(shapes):
    assert dims(ofn.fold(LONE, input_shapes=shapes).graph.input[0]) == [2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_shapes": 5}, "input_shapes must be a dict"),
        ({"input_shapes": {"x:0": 5}}, "a shape must be a list of sizes"),
        ({"input_shapes": "x:0=a,b"}, "is not a shape"),
        ({"input_shapes": [[2, 3]]}, "must be an integer"),
        ({"dims": "N=1"}, "dims must be a dict"),
        ({"skip": 3}, "skip must be a list of names"),
        ({"rtol": "1"}, "rtol must be"),
        ({"forbid_ops": ["relu"]}, "did you mean Relu"),
        ({"forbid_ops": ["LayerNorm"]}, "did you mean LayerNormalization"),
        ({"forbid_ops": ["Zzzzzzz"]}, "has an operator 'Zzzzzzz' to forbid$"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ofn.OptionError, match=message):
        ofn.fold(LONE, **options)


def test_an_operator_that_onnx_or_the_model_knows_may_be_forbidden():
    dead = model("(float x) => (float y) { z = custom.Op(x) y = Neg(x) }")
    assert [node.op_type for node in ofn.fold(dead, forbid_ops=["Op", "custom.Op", "Loop"]).graph.node] == ["Neg"]


def test_a_shape_without_a_name_needs_a_lone_input():
    with pytest.raises(ofn.OptionError, match="2 inputs, so a shape needs a name"):
        ofn.fold(model("(float[N] a, float[N] b) => (float[N] y) { y = Add(a,b) }"), input_shapes=[2])


def with_formula(name):
    return model(f'(float[a,b] x, float["{name}"] z) => (float[?] y) {{ y = Neg(z) }}')


@pytest.mark.parametrize(
    ("name", "size"),
    [("a + b", 12), ("2*a-b", 3), ("((b - 1)//2) + 1", 4), ("a + c", None), ("a - b", None), ("a//0", None)],
)
@pytest.mark.parametrize("pins", [{"dims": {"a": 5, "b": 7}}, {"input_shapes": {"x": [5, 7]}}])
def test_a_formula_is_pinned_with_its_parts(name, size, pins):
    assert dims(ofn.fold(with_formula(name), **pins).graph.input[1]) == [size or name]


def test_a_pin_that_contradicts_a_formula_is_refused():
    with pytest.raises(ofn.OptionError, match=r"'a \+ b' is 12 by the other pins, got 8"):
        ofn.fold(with_formula("a + b"), dims={"a": 5, "b": 7, "a + b": 8})
    assert dims(ofn.fold(with_formula("a + b"), input_shapes={"x": [5, 7], "z": [8]}).graph.input[1]) == [8]


@pytest.mark.parametrize("passes", [None, []])
def test_a_pin_under_which_a_node_must_fail_is_refused(passes):
    text = """(float[1,1,H] x) => (float[1,2,H] y) <float[3] up = {1,1,2}> {
        p = MaxPool<kernel_shape=[2],strides=[2]>(x) r = Resize(p,,up) y = Concat<axis=1>(x,r) }"""
    with pytest.raises(ofn.OptionError, match=r"Concat 'y' must fail.* \[1,1,5\], \[1,1,4\]"):
        ofn.fold(model(text), dims={"H": 5}, passes=passes)
    check(model(text), feeds=[{"x": normal(1, 1, 6)}], input_shapes={"x": [1, 1, 6]})


def test_a_pin_is_not_refused_for_what_a_runtime_lets_pass_on_an_empty_tensor():
    text = "(float[N,0,3] x) => (float[?,?] y) { s = Abs(sizes) t = Mul(s,signs) y = Reshape<allowzero=1>(x,t) }"
    folded = ofn.fold(model(text, sizes=[0, 1], signs=[1, -1]), dims={"N": 2})
    assert dims(folded.graph.input[0]) == [2, 0, 3]


def test_a_pin_that_puts_an_index_out_of_range_is_refused():
    text = "(float[N] x) => (float[?] y) { n = Size(x) r = Range(zero,n,one) y = Gather(table,r) }"
    with pytest.raises(ofn.OptionError, match="Gather 'y' must fail"):
        ofn.fold(model(text, zero=0, one=1, table=normal(4)), dims={"N": 5})


def test_a_path_gives_a_model_with_its_external_data_inside(tmp_path):
    original = model("(float[N,40] x) => (float[N,40] y) { t = Transpose(w) y = MatMul(x,t) }", w=normal(40, 40))
    wanted = ofn.fold(original)
    onnx.save(original, tmp_path / "m.onnx", save_as_external_data=True)
    assert ofn.fold(tmp_path / "m.onnx") == ofn.fold(str(tmp_path / "m.onnx")) == wanted


@pytest.mark.parametrize("pins", [{"dims": {"batch": 4}}, {"input_shapes": {"x": [4, 2]}}])
def test_a_pin_sizes_an_output_only_where_that_is_proved(pins):
    text = """(float[batch,2] x) => (float[batch,2] kept, float[batch,2] all) {
        s = ReduceMax<keepdims=0>(x,axis) c = Greater(s,least) kept = Compress<axis=0>(x,c) all = Neg(x) }"""
    folded = ofn.fold(model(text, axis=[1], least=4.0), **pins)
    assert [dims(output) for output in folded.graph.output] == [["batch", 2], [4, 2]]
    x = np.arange(8, dtype=np.float32).reshape(4, 2)
    assert_same(session(folded, optimizes=True).run(None, {"x": x}), [x[2:], -x])


def test_a_name_on_an_output_gives_way_to_its_number():
    folded = check("(float[N,4] x) => (float[rows,Reluy_dim_1] y) { y = Relu(x) }")
    assert dims(folded.graph.output[0]) == ["rows", 4]
