"""Models as exporters and editing tools leave them, which ONNX Runtime runs."""

import numpy as np
import onnx
import pytest
from support import assert_same, check, dims, model, normal, ops, run, tensor

import onnxfold_native as ofn

NEGATED = "(float[N,2] x) => (float[N,2] y) { k = Neg(a) y = Mul(x,k) }"
FEED = {"x": normal(3, 2)}


def as_initializer(graph, number):
    graph.initializer.append(tensor(number, "a"))


def as_constant(graph, number):
    graph.node.insert(0, onnx.helper.make_node("Constant", [], ["a"], value=tensor(number)))


def as_number(graph, number):
    graph.node.insert(0, onnx.helper.make_node("Constant", [], ["a"], value_float=number))


@pytest.mark.parametrize("first", [as_initializer, as_constant])
@pytest.mark.parametrize("second", [as_initializer, as_constant, as_number])
def test_a_constant_may_be_stored_twice_if_both_are_equal(first, second):
    def stored_as(one, other):
        proto = model(NEGATED)
        first(proto.graph, one)
        second(proto.graph, other)
        return proto

    for passes in (None, []):
        folded = ofn.fold(stored_as(2.0, 2.0), passes=passes)
        onnx.checker.check_model(folded, full_check=True)
        assert_same(run(folded, FEED), [FEED["x"] * -2])
    with pytest.raises(ofn.FoldError, match="'a' is defined twice"):
        ofn.fold(stored_as(2.0, 3.0))


@pytest.mark.parametrize("domain", ["", "ai.onnx"])
@pytest.mark.parametrize(("first", "last"), [(11, 13), (13, 11)])
def test_the_last_import_of_the_default_opset_counts(first, last, domain):
    proto = model("(float[2,2,2] x) => (float[2,2,2] y) { k = Softmax(a) y = Mul(x,k) }", first, 7, a=normal(2, 2, 2))
    proto.opset_import.append(onnx.helper.make_opsetid(domain, last))
    check(proto, "Mul")


@pytest.mark.parametrize("size", [-1, 0])
@pytest.mark.parametrize("body", ["r = Reshape(x,t) y = Sigmoid(r)", "r = NonZero(x) y = Cast<to=1>(r)"])
def test_a_size_written_as_minus_one_or_zero_is_no_size(body, size):
    proto = model(f"(float[N,4] x) => (float[2,{size}] y) {{ {body} }}", t=[2, -1])
    folded = check(proto)
    assert dims(folded.graph.output[0]) == [2, None]


@pytest.mark.parametrize("size", [-1, 0])
def test_such_a_size_of_an_input_can_be_pinned(size):
    folded = ofn.fold(model(NEGATED.replace("N,", f"{size},"), a=2.0), input_shapes={"x": [3, 2]})
    assert dims(folded.graph.output[0]) == [3, 2]
    assert_same(run(folded, FEED), [FEED["x"] * -2])


@pytest.mark.parametrize(
    ("shape", "body", "options", "left"),
    [
        ([2], "c = Gemm(x,w,p) y = NORM(c,p,p,p,v)", {}, "Gemm"),
        ([2, 3], "n = NORM(k,p,p,p,v) y = Add(x,n)", {}, "Add"),
        ([2], "y = NORM(x,p,p,p,v)", {"opset": 15}, "BatchNormalization"),
        ([2, 3], "y = NORM(x,p,p,p,v)", {"opset": 15}, "Flatten BatchNormalization Reshape"),
    ],
)
def test_a_norm_that_is_not_spatial(shape, body, options, left):
    kind = f"float[N,{','.join(map(str, shape))}]"
    weights = {"w": normal(2, 2), "k": normal(1, *shape, seed=1), "p": normal(*shape), "v": np.exp(normal(*shape))}
    text = f"({kind} x) => ({kind} y) {{ {body.replace('NORM', 'BatchNormalization<spatial=0>')} }}"
    check(model(text, 8, 4, **weights), left, **options)


def test_a_model_without_outputs_is_refused_until_it_gets_some():
    proto = model(NEGATED, a=2.0)
    del proto.graph.output[:]
    with pytest.raises(ofn.FoldError, match=r"no outputs.*--outputs"):
        ofn.fold(proto)
    assert ops(ofn.fold(proto, outputs=["y"])) == {"Mul": 1}


def test_nodes_out_of_order_may_have_constants_that_repeat_between_them():
    repeats = "a = Constant<value_float=2.0>() " * 500
    text = f"(float[2] x) => (float[2] y) {{ y = Neg(m) {repeats} m = Mul(x,a) }}"
    assert run(ofn.fold(model(text)), {"x": [1.0, 3.0]})[0].tolist() == [-2, -6]


def test_a_constant_with_a_further_output_is_no_repeat():
    text = "(float x) => (float y) { y = Add(a,b) a = Constant<value_float=2.0>() b, a = Constant<value_float=2.0>() }"
    with pytest.raises(ofn.FoldError, match="'a' is defined twice"):
        ofn.fold(model(text))
