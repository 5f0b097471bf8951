import dataclasses

import numpy as np
import onnx
import pytest
from support import model, normal, run

import onnxfold_native as ofn

TEXT = """(float[batch,?,3] x, seq(int64[]) items, float[2] bias) => (float[] y) {
    k = Constant<value=int64[2]{1,2}>() a = custom.Op(x,w,half) y = Add(a,bias) }"""


def test_it_describes_a_model_whose_data_file_is_gone(tmp_path):
    original = model(TEXT, w=normal(20, 20), half=np.zeros(3, np.float16), bias=normal(2))
    onnx.save(original, tmp_path / "m.onnx", save_as_external_data=True, location="weights.bin")
    (tmp_path / "weights.bin").unlink()
    found = ofn.inspect(tmp_path / "m.onnx")
    assert found.inputs == [("x", "float32", ("batch", None, 3)), ("items", "sequence of int64", None)]
    assert (found.defaults, found.outputs) == ([("bias", "float32", (2,))], [("y", "float32", None)])
    assert (found.dimensions, found.opsets) == (["batch"], {"": 18, "custom": 1})
    assert found.ops == {"Add": 1, "Constant": 1, "custom.Op": 1}
    assert found.weights == {"float16": (1, 6), "float32": (2, 1608), "int64": (1, 16)}
    assert found.external_files == {"weights.bin": 1600}
    assert "weights.bin  1.6 kB, but it is missing" in str(found)


def test_names_stay_text(tmp_path):
    original = model("(float[N] x) => (float[N] y) { y = Neg(x) }")
    original.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "\x1b[2J\n"
    onnx.save(original, tmp_path / "m.textproto")
    assert r"[\x1b[2J\n]" in str(ofn.inspect(tmp_path / "m.textproto"))


def test_what_is_no_model_is_refused(tmp_path):
    (tmp_path / "m.onnx").write_text("hello")
    with pytest.raises(ofn.FoldError, match=r"m\.onnx"):
        ofn.inspect(tmp_path / "m.onnx")


def test_a_model_in_memory_is_described_as_its_file_is(tmp_path):
    original = model(TEXT, w=normal(20, 20), half=np.zeros(3, np.float16), bias=normal(2))
    onnx.save(original, tmp_path / "m.onnx")
    wanted = dataclasses.replace(ofn.inspect(tmp_path / "m.onnx"), path=None)
    assert ofn.inspect(original) == ofn.inspect(original.SerializeToString()) == wanted


def test_a_model_in_the_place_of_a_path_gets_a_short_message(tmp_path):
    with pytest.raises(ofn.FoldError) as caught:
        ofn.fold_file(model(TEXT, w=normal(300, 300)).SerializeToString(), tmp_path / "out.onnx")
    assert len(str(caught.value)) < 40_000


SIZES = """(float[B,3,H,W] x, float[B,"past len"] other, float["H + W"] both, float[?] open) => (float[] flat) {
    c = Conv<strides=[2,2]>(x,kernel) flat = Flatten(c) joined = Concat<axis=1>(flat,other)
    cut = Slice(x,first,most,axis) twice = Concat<axis=0>(both,both) column = Unsqueeze(both,axis_1) found = NonZero(x)
    unknown = custom.Op(x) rows = ReduceSum<keepdims=0>(other,axis_1) stretched = Add(rows,both)
    list = SequenceConstruct(x) }"""
CONSTANTS = {"kernel": normal(4, 3, 3, 3), "first": [1], "most": [6], "axis": [2], "axis_1": [1]}


@pytest.mark.parametrize(("batch", "height", "width", "past"), [(1, 5, 8, 0), (16, 9, 7, 3)])
def test_the_sizes_of_all_tensors_are_expressions_that_hold(batch, height, width, past):
    original = model(SIZES.replace("unknown = custom.Op(x)", ""), **CONSTANTS)
    names = ["c", "flat", "joined", "cut", "twice", "column", "stretched"]
    shapes = {"x": (batch, 3, height, width), "other": (batch, past), "both": (height + width,), "open": (1,)}
    answers = run(
        ofn.fold(original, passes=[], outputs=names), {name: normal(*shapes[name]) for name in shapes if name != "open"}
    )
    tensors, sizes = ofn.inspect(original).tensors, {"B": batch, "H": height, "W": width, "past_len": past}
    for name, answer in zip(names, answers, strict=True):
        assert tuple(eval(str(size), sizes) for size in tensors[name].shape) == answer.shape, tensors[name]


def test_what_is_not_proved_is_none(tmp_path):
    onnx.save(
        model(SIZES, **CONSTANTS), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0, location="data"
    )
    tensors = ofn.inspect(tmp_path / "m.onnx").tensors
    assert (tensors["found"], tensors["open"].shape) == (("found", "int64", (4, None)), (None,))
    assert (tensors["unknown"].shape, tensors["list"].type) == (None, "sequence of float32")
    assert (tensors["kernel"].shape, tensors["column"].shape) == ((4, 3, 3, 3), ("(H + W)", 1))
    (tmp_path / "data").unlink()
    assert ofn.inspect(tmp_path / "m.onnx").tensors["c"].shape[:2] == ("B", 4)
