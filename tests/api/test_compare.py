import numpy as np
import onnx
import pytest
from support import model, normal

import onnxfold_native as ofn


def sample(middle="Relu(m)", signature="(float[N,16] x) => (float[N,16] y)"):
    return model(f"{signature} {{ m = MatMul(x,w) r = {middle} y = Tanh(r) }}", w=normal(16, 16))


def test_it_finds_where_two_models_part(tmp_path):
    onnx.save(sample(), tmp_path / "a.onnx", save_as_external_data=True, size_threshold=0)
    for first in (tmp_path / "a.onnx", sample(), sample().SerializeToString()):
        same, other = ofn.compare(first, ofn.fold(sample())), ofn.compare(first, sample("Abs(m)"))
        assert (same.agrees, same.first_difference, same.differences[0].max_absolute) == (True, None, 0)
        assert (other.agrees, other.first_difference, other.differences[0].output) == (False, "r", "y")


@pytest.mark.parametrize(
    "options",
    [
        {"dims": {"N": 7}},
        {"rename": {"x": "image", "y": "scores"}},
        {"input_types": {"x": "uint8"}, "output_types": {"y": "float64"}},
        {"precision": "float16"},
    ],
)
def test_the_second_may_have_other_sizes_names_and_types(options):
    assert ofn.compare(sample(), ofn.fold(sample(), **options)).agrees
    assert not ofn.compare(sample(), ofn.fold(sample("Abs(m)"), **options)).agrees


def test_it_takes_inputs_and_tolerances():
    assert ofn.compare(sample(), sample("Abs(m)"), verify_inputs={"x": np.zeros((1, 16))}).agrees
    assert ofn.compare(sample(), sample("Abs(m)"), atol=1).agrees
    with pytest.raises(ofn.OptionError, match="takes no opset"):
        ofn.compare(sample(), sample(), opset=13)


def test_a_second_model_that_does_not_run_or_lacks_an_output_differs():
    broken = ofn.compare(sample(), sample("custom.Unknown(m)"))
    assert (broken.agrees, "Unknown" in broken.failure) == (False, True)
    assert not ofn.compare(sample(signature="(float[N,16] x) => (float[N,16] y, float[N,16] r)"), sample()).agrees
    with pytest.raises(ofn.FoldError, match="does not load"):
        ofn.compare(sample("custom.Unknown(m)"), sample())


def test_a_fault_names_its_own_file(tmp_path):
    onnx.save(sample(), tmp_path / "a.onnx")
    (tmp_path / "b.onnx").write_bytes(b"")
    with pytest.raises(ofn.FoldError, match=r"b\.onnx: the file is empty"):
        ofn.compare(tmp_path / "a.onnx", tmp_path / "b.onnx")
