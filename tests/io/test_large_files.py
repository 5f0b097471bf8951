"""Results of several megabytes, which threads write side by side, and which may share blocks with their source."""

import numpy as np
import onnx
import pytest
from support import model, normal, stored
from support.saved_models import listing
from support.systems import needs_modes

import onnxfold_native as ofn

# Copied, transposed, scaled and sliced weights, of sizes on both sides of each limit in the writer.
WEIGHTS = {
    "kept": normal(1100, 1031),
    "small": normal(3, 1031),
    "middling": normal(1031, 700),
    "large": normal(1031, 2100),
    "scaled": normal(1031, 999),
    "rows": normal(600, 1031),
}
TEXT = """(float[N,1031] x) => (float[?,?] a, float[?,?] b, float[?,?] c, float[?,?] d, float[?,?] e, float[?,?] f) {
    a = Mul(x,kept) b = Mul(x,small) t = Transpose(middling) c = Mul(x,t) u = Transpose(large) d = Mul(x,u)
    p = MatMul(x,scaled) e = Mul(p,two) s = Slice(rows,first,last) f = Mul(x,s) }"""
WANTED = {
    "a": WEIGHTS["kept"],
    "b": WEIGHTS["small"],
    "c": WEIGHTS["middling"].T,
    "d": WEIGHTS["large"].T,
    "e": 2 * WEIGHTS["scaled"],
    "f": WEIGHTS["rows"][1:-1],
}


def write(path, **options):
    onnx.save(model(TEXT, **WEIGHTS, two=2.0, first=[1], last=[-1]), path, **options)
    return path


def assert_weights(path, outputs="abcdef"):
    result = onnx.load(path)
    assert [node.output[0] for node in result.graph.node] == list(outputs)
    for node in result.graph.node:
        np.testing.assert_array_equal(stored(result, node.input[1]), WANTED[node.output[0]])


@pytest.mark.parametrize("external_data", ["keep", "always"])
def test_any_number_of_threads_writes_the_same_bytes(tmp_path, external_data):
    source, results = write(tmp_path / "m.onnx"), []
    for threads in (1, 2, 5, 5):  # the last replaces a file
        folder = tmp_path / str(threads)
        folder.mkdir(exist_ok=True)
        ofn.fold_file(source, folder / "out.onnx", threads=threads, external_data=external_data)
        results.append({file.name: file.read_bytes() for file in folder.iterdir()})
    assert all(result == results[0] for result in results)
    assert_weights(tmp_path / "5" / "out.onnx")


@pytest.mark.parametrize("outputs", ["b", "bc"])
def test_a_result_much_smaller_than_its_source_ends_where_it_should(tmp_path, outputs):
    source, target = write(tmp_path / "m.onnx"), tmp_path / "out.onnx"
    report = ofn.fold_file(source, target, outputs=list(outputs), threads=2)
    assert target.stat().st_size == report.bytes_after
    assert_weights(target, outputs)


def test_a_fold_that_fails_leaves_no_file(tmp_path):
    with pytest.raises(ofn.FoldError, match="Mul"):
        ofn.fold_file(write(tmp_path / "m.onnx"), tmp_path / "out.onnx", forbid_ops=["Mul"], threads=2)
    assert listing(tmp_path) == ["m.onnx"]


@needs_modes
def test_a_large_result_is_no_more_readable_than_a_data_file(tmp_path):
    source = write(tmp_path / "m.onnx", save_as_external_data=True, location="w", size_threshold=5 << 20)
    (tmp_path / "w").chmod(0o600)
    ofn.fold_file(source, tmp_path / "out.onnx", threads=2)
    assert (tmp_path / "out.onnx").stat().st_mode & 0o077 == 0


def test_a_result_outlives_the_data_file_whose_blocks_it_may_share(tmp_path):
    ofn.fold_file(write(tmp_path / "m.onnx"), tmp_path / "aligned.onnx", passes=[], external_data="always")
    ofn.fold_file(tmp_path / "aligned.onnx", tmp_path / "out.onnx")
    with open(tmp_path / "aligned.onnx.data", "r+b") as data:
        data.write(bytes(20 << 20))
    assert_weights(tmp_path / "out.onnx")
