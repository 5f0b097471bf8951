import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from properties.random_models import generate
from support import model, normal, stored
from support.systems import needs_current_onnx, needs_fork

import onnxfold_native as ofn

WEIGHT = normal(1500, 1000)
LARGE = model(
    "() => (float[?,?] t, float[?,?] s) { t = Transpose(w) s = ReduceL2(w,axes) }", w=WEIGHT, axes=[0]
).SerializeToString()


def fold(serialized):
    return ofn.fold(serialized, threads=3, kernel_threshold=2**20)


@needs_current_onnx
def test_many_threads_get_the_results_of_one():
    models = [LARGE if seed % 20 == 0 else generate(seed)[0].SerializeToString() for seed in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fold, models)) == list(map(fold, models))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@needs_fork
def test_a_forked_child_can_fold():
    wanted = fold(LARGE)
    if (child := os.fork()) == 0:
        os._exit(fold(LARGE) != wanted)
    assert os.waitpid(child, 0)[1] == 0


def test_a_result_outlives_its_model_and_its_file(tmp_path):
    (tmp_path / "in.onnx").write_bytes(LARGE)
    original = onnx.load(tmp_path / "in.onnx")
    folded, report = ofn.fold(original), ofn.fold_file(tmp_path / "in.onnx", tmp_path / "out.onnx")
    del original
    (tmp_path / "in.onnx").write_bytes(b"")
    gc.collect()
    assert report.ops_before == {"ReduceL2": 1, "Transpose": 1}
    for result in (folded, onnx.load(tmp_path / "out.onnx")):
        np.testing.assert_array_equal(stored(result, "t"), WEIGHT.T)
