import numpy as np
import pytest
from support import assert_same, dims, is_valid, model, normal, ops, run

import onnxfold_native as ofn

TEXT = (
    "(float[N,4] x, float[N,2] mask) => (float[?,?] y) { r = Relu(x) a, b = Split<axis=1,num_outputs=2>(r) "
    "s = Add(a,b) y = Mul(s,mask) }"
)


def names(infos):
    return [info.name for info in infos]


def test_outputs_cut_the_end_off():
    cut, x = ofn.fold(model(TEXT), outputs=["s", "r"]), normal(3, 4)
    assert (names(cut.graph.input), names(cut.graph.output), is_valid(cut)) == (["x"], ["s", "r"], True)
    assert [dims(info) for info in cut.graph.output] == [["N", 2], ["N", 4]]
    r = np.maximum(x, 0)
    assert_same(run(cut, {"x": x}), [r[:, :2] + r[:, 2:], r])


def test_inputs_cut_the_start_off_and_may_be_pinned():
    cut = ofn.fold(model(TEXT), inputs=["s"], input_shapes={"s": [5, 2]})
    assert (names(cut.graph.input), ops(cut), dims(cut.graph.output[0]), is_valid(cut)) == (
        ["s", "mask"],
        {"Mul": 1},
        [5, 2],
        True,
    )
    assert_same(run(cut, {"s": normal(5, 2), "mask": normal(5, 2)}), [normal(5, 2) ** 2])


def test_one_output_of_a_node_can_become_an_input():
    cut, x = ofn.fold(model(TEXT), inputs=["a"], outputs=["s"]), normal(3, 4)
    assert names(cut.graph.input) == ["a", "x"]
    assert_same(run(cut, {"a": normal(3, 2), "x": x}), [normal(3, 2) + np.maximum(x, 0)[:, 2:]])


def test_a_cut_needs_a_name_and_a_type():
    with pytest.raises(ofn.OptionError, match="no tensor 'logits'; the model has 'x', 'mask', 'r'"):
        ofn.fold(model(TEXT), outputs=["logits"])
    with pytest.raises(ofn.OptionError, match="'c', whose type is unknown"):
        ofn.fold(model("(float x) => (float y) { c = custom.Blur(x) y = Neg(c) }"), outputs=["c"])
