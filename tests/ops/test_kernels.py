"""The numba kernels, forced on, against the core's plain loops and NumPy."""

import os
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from support import INT64_MAX, INT64_MIN, assert_same, constant_call, constant_outputs, fold_with_report, normal
from support.draw import Draw
from support.systems import needs_current_onnx, needs_modes

import onnxfold_native as ofn
from onnxfold_native.kernels import cache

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


BFLOAT16 = pytest.param(ml_dtypes.bfloat16, marks=needs_current_onnx)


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


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16, np.float64, np.int8, np.int32, np.uint64, np.bool_])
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


@pytest.mark.parametrize("op_type", ["ReduceSum", "ReduceProd", "ReduceL2", "ReduceMax"])
@pytest.mark.parametrize("shape", [(3, 70_001, 1), (50, 63, 1), (50, 64, 1), (9, 777, 1), (2, 1001, 3), (1, 702, 2100)])
def test_kernel_and_plain_loop_give_the_same_bits(op_type, shape):
    x = normal(*shape, dtype=np.float64)
    x = {"ReduceProd": 1 + x / 100, "ReduceMax": 0 * x}.get(op_type, x)
    original = constant_call(op_type, [x, [1]]).SerializeToString()
    assert ofn.fold(original, kernel_threshold=0) == ofn.fold(original, kernel_threshold=2**62)


SCRIPT = """if True:
    import sys, onnxfold_native as ofn
    report = ofn.fold_file("in.onnx", "out.onnx", kernel_threshold=0)
    print("plain" if not report.numba_nodes else "compiled" if {"numba", "numpy"} & sys.modules.keys() else "loaded")
    print(report.numba_error)"""


@pytest.fixture
def fold_apart(tmp_path):
    """Folds in a new process, and says how the sum was done."""
    onnx.save(constant_call("ReduceSum", [[1.0, 2.0]]), tmp_path / "in.onnx")

    def fold_and_tell(first="", **environment):
        places = {"NUMBA_CACHE_DIR": str(tmp_path), "LOCALAPPDATA": str(tmp_path)}
        command = [sys.executable, "-c", first + SCRIPT]
        said = subprocess.check_output(command, cwd=tmp_path, env=os.environ | places | environment, text=True)
        assert constant_outputs(onnx.load(tmp_path / "out.onnx"))[0].tolist() == [3]
        return said.strip().removesuffix("\nNone")

    return fold_and_tell


def test_a_kernel_is_loaded_without_numba_and_a_damaged_one_is_repaired(tmp_path, fold_apart):
    assert [fold_apart(), fold_apart()] == ["compiled", "loaded"]
    (entry,) = (tmp_path / "onnxfold").iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]):
        entry.write_bytes(damaged)
        assert [fold_apart(), fold_apart()] == ["compiled", "loaded"]


def test_the_key_has_all_that_goes_into_the_code(tmp_path, monkeypatch):
    keys = [cache.key_of("slice/4", ["a processor"]), cache.key_of("slice/8", ["a processor"])]
    keys.append(cache.key_of("slice/4", ["another"]))
    monkeypatch.setenv("NUMBA_OPT", "1")
    keys.append(cache.key_of("slice/4", ["a processor"]))
    copy = shutil.copytree(os.path.dirname(cache.__file__), tmp_path / "kernels", copy_function=shutil.copyfile)
    monkeypatch.setattr(cache, "__file__", str(copy / "cache.py"))
    assert cache.key_of("slice/4", ["a processor"]) == keys[-1]
    (copy / "intrinsics.py").write_text("")
    assert len({*keys, cache.key_of("slice/4", ["a processor"])}) == 5


@needs_modes
def test_code_counts_only_under_its_own_key_and_where_nobody_else_may_write(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache.write("key", b"code")
    shutil.copy(cache.folder() / "key", cache.folder() / "other")
    assert (cache.read("key"), cache.read("other")) == (b"code", None)
    for path in (cache.folder(), cache.folder() / "key"):
        mode = path.stat().st_mode
        path.chmod(mode | 0o020)
        assert cache.read("key") is None
        path.chmod(mode)
    monkeypatch.setattr(os, "geteuid", lambda: 4321)
    assert cache.read("key") is None


def test_kernels_work_without_a_writable_cache(tmp_path, fold_apart):
    (tmp_path / "onnxfold").write_text("a file where the folder would be")
    assert fold_apart() == "compiled"


def test_where_numba_cannot_start_the_plain_loops_work_and_the_report_says_so(fold_apart):
    assert fold_apart(NUMBA_DISABLE_JIT="1") == "plain\nRuntimeError: NUMBA_DISABLE_JIT is set"


@pytest.mark.skipif(sys.platform != "linux", reason="it needs prctl")
def test_where_new_code_may_not_run_the_plain_loops_work(fold_apart):
    assert fold_apart() == "compiled"
    deny = "import ctypes, sys; ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) and sys.exit(print('too old'))\n"
    said = fold_apart(deny)
    if said == "too old":
        pytest.skip("this Linux cannot deny executable memory")
    assert said.startswith("plain\nPermissionError")
