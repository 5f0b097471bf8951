"""Each recipe, on a small model with the interface and the idioms of the export that it speaks of."""

import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import assert_same, dims, model, normal, ops, run
from support.systems import needs_current_onnx

from onnxfold_native.cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def follow(heading, original, path):
        Path(path).parent.mkdir(exist_ok=True)
        onnx.save(original, path)
        recipe = PAGE.split(f"## {heading}")[1].split("\n## ")[0]
        for command in re.findall(r"^onnxfold (.*)", recipe, re.MULTILINE):
            assert main(shlex.split(command)) == 0
        for code in re.findall("```python\n(.*?)```", recipe, re.DOTALL):
            exec(code, {})

    return follow


def test_an_ultralytics_export(follow):
    text = """(float[batch,3,height,width] images) => (float[batch,4,anchors] output0) {
        cells = Conv<strides=[32,32]>(images,w) flat = Reshape(cells,keep_two)
        sizes = Shape(flat) count = Gather(sizes,last) numbers = Range(zero,count,one)
        anchors = Cast<to=1>(numbers) output0 = Add(flat,anchors) }"""
    original = model(text, w=normal(4, 3, 32, 32) / 50, keep_two=[0, 0, -1], last=-1, zero=0, one=1)
    onnx.helper.set_model_props(original, {"stride": "32", "names": "{0: 'cat'}"})
    follow("An ultralytics export", original, "yolo11n.onnx")
    dynamic, pinned = onnx.load("yolo11n.dynamic.onnx"), onnx.load("yolo11n.640.onnx")
    assert ops(pinned).keys() == {"Conv", "Reshape", "Add"}
    for folded, side in [(dynamic, 96), (pinned, 640)]:
        assert folded.metadata_props == original.metadata_props
        feed = {"images": normal(1, 3, side, side)}
        assert_same(run(folded, feed), run(original, feed))


def test_a_language_model_with_its_cache(follow):
    text = """(int64[batch_size,sequence_length] input_ids, int64[batch_size,total] attention_mask,
        float[batch_size,past_sequence_length,4] past) => (float[batch_size,sequence_length,4] logits,
        float[batch_size,total,4] present) {
        x = Gather(table,input_ids) present = Concat<axis=1>(past,x) keys = Transpose<perm=[0,2,1]>(present)
        scores = MatMul(x,keys) sizes = Shape(scores) row = Unsqueeze(attention_mask,second)
        wide = Expand(row,sizes) mask = Cast<to=1>(wide) masked = Mul(scores,mask)
        weights = Softmax(masked) logits = MatMul(weights,present) }"""
    original = model(text, table=normal(50, 4), second=[1])
    for info in (original.graph.input[1], original.graph.output[1]):
        info.type.tensor_type.shape.dim[1].dim_param = "past_sequence_length + sequence_length"
    follow("A language model", original, "lm/model.onnx")
    step = onnx.load("lm/step.onnx")
    assert (dims(step.graph.input[1]), "Shape" in ops(step)) == ([1, 128], False)
    for folded, past, new in [(onnx.load("lm/folded.onnx"), 0, 5), (step, 127, 1)]:
        feed = {"input_ids": [list(range(new))], "attention_mask": np.ones((1, past + new), np.int64)}
        feed["past"] = normal(1, past, 4)
        assert_same(run(folded, feed), run(original, feed))


@needs_current_onnx
def test_before_quantizing(follow):
    text = "(float[N,32] x) => (float[N,16] y) { t = Transpose(w) scaled = Mul(t,half) y = MatMul(x,scaled) }"
    original = model(text, w=normal(16, 32), half=0.5)
    follow("Before quantizing", original, "model.onnx")
    quantized, feed = onnx.load("quantized.onnx"), {"x": normal(3, 32)}
    assert (ops(quantized)["MatMulInteger"], ops(quantized)["MatMul"]) == (1, 0)
    assert_same(run(quantized, feed), run(original, feed), 0, 0.2)
