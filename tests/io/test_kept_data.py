"""Weights that do not change are not written again."""

import os
import sys

import onnx
import pytest
from support import assert_same, model, normal, run
from support.saved_models import assert_whole, listing, save

import onnxfold_native as ofn

FEED = {"x": normal(2, 256)}


def write(path, location, step="u = Identity(b)"):
    """Its small weight always changes, and `step` says what becomes of the second large one."""
    text = f"""(float[N,256] x) => (float[N,256] y) {{
        k = Neg(small) p = Add(x,k) q = MatMul(p,a) {step} y = MatMul(q,u) }}"""
    original = model(text, a=normal(256, 256), b=normal(256, 256, seed=1), small=normal(256), front=[0])
    wanted = run(original, FEED)
    onnx.save(original, path, save_as_external_data=True, location=location)
    return wanted


def assert_answers(path, wanted):
    assert_same(run(onnx.load(path), FEED), wanted, 1e-4, 1e-3)


def version(path):
    status = os.stat(path)
    return status.st_ino, status.st_mtime_ns, path.read_bytes()


@pytest.mark.parametrize("location", ["m.onnx.data", "m.onnx_data", "sub/weights"])
def test_in_place_a_data_file_that_is_still_read_is_left_untouched(tmp_path, location):
    (tmp_path / "sub").mkdir()
    wanted, before = write(tmp_path / "m.onnx", location), version(tmp_path / location)
    for _ in range(2):
        assert ofn.fold_file(tmp_path / "m.onnx", tmp_path / "m.onnx", verify=True).data_file == location
        assert (version(tmp_path / location), len(list(tmp_path.rglob("*")))) == (before, 3)
        assert_answers(tmp_path / "m.onnx", wanted)


@pytest.mark.parametrize("location", ["m.onnx.data", "m.onnx_data"])
@pytest.mark.parametrize("side", [64, 1024])
def test_a_data_file_that_must_change_keeps_its_name(tmp_path, location, side):
    source = save(tmp_path / "m.onnx", location, side)
    assert ofn.fold_file(source, source).data_file == location
    assert (listing(tmp_path), (tmp_path / location).stat().st_nlink) == (["m.onnx", location], 1)
    assert_whole(source, side)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts the bytes written")
def test_a_data_file_that_keeps_its_name_is_written_at_most_twice(tmp_path):
    def written():
        with open("/proc/self/io") as counts:
            return int(dict(line.split(": ") for line in counts)["wchar"])

    source = save(tmp_path / "m.onnx", side=1024)
    before, report = written(), ofn.fold_file(source, source, threads=1)  # more threads write to a mapping
    assert report.bytes_after / 4 <= written() - before < 2.01 * report.bytes_after  # some file systems clone the rest


def test_what_a_cut_removes_does_not_linger(tmp_path):
    write(tmp_path / "m.onnx", "m.onnx.data")
    ofn.fold_file(tmp_path / "m.onnx", tmp_path / "m.onnx", inputs=["p"])
    assert normal(256).tobytes() not in (tmp_path / "m.onnx.data").read_bytes()


@pytest.mark.parametrize(
    ("step", "own_bytes"), [("u = Identity(b)", 1024), ("u = Unsqueeze(b,front)", 1024), ("u = Neg(b)", 4096 + 2**18)]
)
def test_variants_share_the_sources_weights(tmp_path, step, own_bytes):
    wanted, before = write(tmp_path / "m.onnx", "w.bin", step), version(tmp_path / "w.bin")
    for _ in range(2):
        ofn.fold_file(tmp_path / "m.onnx", tmp_path / "v.onnx", dims={"N": 2}, external_data="share", verify=True)
        assert listing(tmp_path) == ["m.onnx", "v.onnx", "v.onnx.data", "w.bin"]
        assert (version(tmp_path / "w.bin"), (tmp_path / "v.onnx.data").stat().st_size <= own_bytes) == (before, True)
        assert_answers(tmp_path / "v.onnx", wanted)


def test_a_variant_outlives_a_fold_of_its_source(tmp_path):
    source = save(tmp_path / "m.onnx")
    ofn.fold_file(source, tmp_path / "v.onnx", external_data="share")
    ofn.fold_file(source, source)
    for path in (source, tmp_path / "v.onnx"):
        assert_whole(path)


def test_sharing_in_place_keeps_the_file_that_is_shared(tmp_path):
    source = save(tmp_path / "m.onnx")
    for _ in range(2):
        ofn.fold_file(source, source, external_data="share")
        assert listing(tmp_path) == ["m.onnx", "m.onnx.1.data", "m.onnx.data"]
        assert_whole(source)


def test_sharing_from_another_folder_is_refused(tmp_path):
    with pytest.raises(ofn.OptionError, match="must be in the source's folder"):
        ofn.fold_file(save(tmp_path / "m.onnx"), tmp_path / "out" / "v.onnx", external_data="share")
    assert listing(tmp_path) == ["m.onnx", "m.onnx.data"]
