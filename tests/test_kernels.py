"""The numba kernels, forced on, against the core's plain loops and NumPy."""

import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from draw import Draw
from support import INT64_MAX, INT64_MIN, assert_same, constant_call, constant_outputs, fold_with_report, normal

import onnxfold_native as ofn

WIDTHS = [np.uint8, np.float16, np.float32, np.int64]
REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceL1": lambda x, axis: np.abs(x).sum(axis),
    "ReduceL2": lambda x, axis: np.sqrt(np.square(x).sum(axis)),
    "ReduceProd": np.prod,
}


def both_ways(op_type, inputs, wanted, **attributes):
    for padding in ("", "x"):  # the second moves the data off its alignment
        original = constant_call(op_type, inputs, opset=20, **attributes)
        original.producer_name = padding
        for threshold in (0, 2**62):
            folded, report = fold_with_report(original, kernel_threshold=threshold, max_growth=2**30)
            assert report.numba_nodes == ["y0"] * (threshold == 0)
            assert_same(constant_outputs(folded)[0], wanted, 1e-6, 1e-5)


def distinct(dtype, *shape):
    return Draw(0).random.integers(0, 250, shape).astype(dtype)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather(dtype, axis):
    x, indices = distinct(dtype, 37, 53, 101), Draw(1).random.integers(-37, 37, (7, 11))
    both_ways("Gather", [x, indices], np.take(x, indices, axis), axis=axis)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize(
    "index", [np.s_[:, :, 3:90], np.s_[:, :, 1::2], np.s_[:, :, ::-1], np.s_[::-2, 5:, 90:4:-7], np.s_[:, 3:4, 7:8]]
)
def test_slice(dtype, index):
    x, steps = distinct(dtype, 67, 53, 101), [part.step or 1 for part in index]
    starts = [part.start or (0 if step > 0 else -1) for part, step in zip(index, steps, strict=True)]
    ends = [part.stop or (INT64_MAX if step > 0 else INT64_MIN) for part, step in zip(index, steps, strict=True)]
    both_ways("Slice", [x, starts, ends, [0, 1, 2], steps], x[index])


@pytest.mark.parametrize("op_type", REDUCTIONS)
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((700, 2100), [0]),
        ((3, 70_001), [1]),
        ((5, 301, 3), [1]),
        ((7, 4100), [0]),
        ((9, 8, 7), [0, 2]),
        ((300, 500), [0, 1]),
    ],
)
def test_reduce_floats(op_type, shape, axes):
    x = 1 + normal(*shape) / 1000 if op_type == "ReduceProd" else normal(*shape)
    both_ways(op_type, [x, axes], np.float32(REDUCTIONS[op_type](x.astype(np.float64), tuple(axes))), keepdims=0)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64, np.int8, np.int32, np.uint64, np.bool_])
@pytest.mark.parametrize("axis", [0, 1])
def test_reduce_other_types(dtype, axis):
    x = Draw(2).whole_numbers(dtype, 19, 23)
    for op_type in ["ReduceMax"] + ["ReduceL1"] * (dtype != np.bool_):
        both_ways(op_type, [x, [axis]], REDUCTIONS[op_type](x.astype(np.float64), axis).astype(dtype), keepdims=0)


def test_every_half_is_decoded():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = x[~np.isnan(x)].reshape(-1, 1).repeat(2, 1)
    both_ways("ReduceMax", [x, [1]], x[:, 0], keepdims=0)


@pytest.mark.parametrize("op_type", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize("axis", [0, 1])
def test_an_extreme_of_nan_is_seen_and_left(op_type, axis):
    x = normal(100, 100)
    x[[0, 50, 99], [99, 50, 0]] = np.nan
    for threshold in (0, 2**62):
        assert constant_outputs(ofn.fold(constant_call(op_type, [x, [axis]]), kernel_threshold=threshold)) is None


@pytest.mark.parametrize("threshold", [0, 2**62])
def test_a_sum_does_not_depend_on_the_threads(threshold):
    original = constant_call("ReduceSum", [normal(3000, 1000, dtype=np.float64)]).SerializeToString()
    assert len({ofn.fold(original, threads=threads, kernel_threshold=threshold) for threads in (1, 2, 7)}) == 1


def test_kernels_are_the_default_for_large_inputs():
    folded, report = fold_with_report(constant_call("ReduceL1", [np.full((4096, 2048), -1, np.float32)], keepdims=0))
    assert (report.numba_nodes, constant_outputs(folded)[0]) == (["y0"], 2**23)


def fold_apart(folder, **environment):
    onnx.save(constant_call("ReduceSum", [[1.0, 2.0]]), folder / "in.onnx")
    command = [sys.executable, "-m", "onnxfold_native", "in.onnx", "out.onnx", "--kernel-threshold=0"]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, check=True)
    assert constant_outputs(onnx.load(folder / "out.onnx"))[0].tolist() == [3]
    return done.stdout


def test_kernels_are_cached_on_disk_and_survive_a_damaged_cache(tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    assert "data saved" in fold_apart(tmp_path, **environment)
    assert "data loaded" in fold_apart(tmp_path, **environment)
    for path in (tmp_path / "cache").rglob("*.nbc"):
        path.write_bytes(b"damaged")
    fold_apart(tmp_path, **environment)


def test_kernels_work_without_a_writable_cache(tmp_path):
    # Permissions do not stop root, so numba is left one place to look, and that lies beneath a file.
    fold_apart(
        tmp_path,
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=str(tmp_path / "in.onnx" / "cache"),
    )
