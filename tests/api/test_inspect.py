import dataclasses

import numpy as np
import onnx
import pytest
from support import model, normal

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
