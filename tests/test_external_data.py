import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from support import assert_same, model, normal, run, tensor

import onnxfold_native as ofn

FEED = {"x": normal(2, 64)}


def weighty(side=64):
    text = (
        f"(float[2,{side}] x) => (float[2,{side}] y) {{ t = Transpose(a) p = MatMul(x,t) k = Constant() "
        f"q = MatMul(p,k) y = MatMul(q,b) }}"
    )
    original = model(text, a=normal(side, side, seed=1), b=normal(side, side, seed=2))
    original.graph.node[2].attribute.append(
        onnx.helper.make_attribute("value", tensor(normal(side, side, seed=3), "k"))
    )
    return original


def save(path, location=None, side=64, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        weighty(side),
        path,
        save_as_external_data=True,
        location=location or f"{path.name}.data",
        convert_attribute=True,
        **options,
    )
    return path


def assert_whole(path, side=64):
    feed = {"x": normal(2, side)}
    assert_same(run(onnx.load(path), feed), run(weighty(side), feed), 1e-4, 1e-1)


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def places_in(proto):
    return [{entry.key: entry.value for entry in one.external_data} for one in proto.graph.initializer]


def places(path):
    return places_in(onnx.load(path, load_external_data=False))


def relocate(path, location):
    proto = onnx.load(path, load_external_data=False)
    for one in [*proto.graph.initializer, proto.graph.node[2].attribute[0].t]:
        one.external_data[0].value = location
    path.write_bytes(proto.SerializeToString())


@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize("passes", [None, []])
def test_the_result_is_self_contained_with_aligned_data(tmp_path, one_file, passes):
    source = save(tmp_path / "old" / "in.onnx", all_tensors_to_one_file=one_file)
    report = ofn.fold_file(source, tmp_path / "new" / "out.onnx", passes=passes)
    if passes == []:
        assert onnx.load(report.target) == onnx.load(source)
    shutil.rmtree(source.parent)
    assert (listing(tmp_path / "new"), report.data_file) == (["out.onnx", "out.onnx.data"], "out.onnx.data")
    assert all(int(place["offset"]) % 4096 == 0 for place in places(report.target))
    assert report.bytes_after == sum(path.stat().st_size for path in (tmp_path / "new").iterdir())
    assert_whole(report.target)


def test_data_moves_in_and_out(tmp_path):
    ofn.fold_file(save(tmp_path / "old" / "in.onnx"), tmp_path / "inline.onnx", external_data="inline")
    ofn.fold_file(tmp_path / "inline.onnx", tmp_path / "always.onnx", external_data="always")
    assert listing(tmp_path) == ["always.onnx", "always.onnx.data", "inline.onnx", "old"]
    assert (tmp_path / "always.onnx").stat().st_size < 1000
    assert_whole(tmp_path / "inline.onnx")
    assert_whole(tmp_path / "always.onnx")


def test_data_that_is_not_loaded_stays_unfolded(tmp_path):
    folded = ofn.fold(onnx.load(save(tmp_path / "in.onnx"), load_external_data=False))
    assert [place["location"] for place in places_in(folded)] == ["in.onnx.data"] * 2
    (tmp_path / "out.onnx").write_bytes(folded.SerializeToString())
    assert_whole(tmp_path / "out.onnx")


@pytest.mark.parametrize("target", ["in.onnx", "out.onnx"])
def test_folding_twice_changes_nothing(tmp_path, target):
    source, states = save(tmp_path / "in.onnx"), []
    for _ in range(2):
        ofn.fold_file(source, tmp_path / target)
        states.append({path.name: path.read_bytes() for path in tmp_path.iterdir()})
    assert states[0] == states[1]
    assert set(states[0]) == {"in.onnx", "in.onnx.data", target, f"{target}.data"}
    assert_whole(tmp_path / target)


@pytest.mark.parametrize("other", ["copy.onnx", "in.onnx.bak", "copy.textproto", "../above.onnx"])
def test_a_data_file_that_another_model_reads_is_never_changed(tmp_path, other):
    source = save(tmp_path / "models" / "in.onnx")
    reader, data = source.parent / other, source.with_suffix(".onnx.data").read_bytes()
    onnx.save(onnx.load(source, load_external_data=False), reader)
    if other.startswith(".."):
        relocate(reader, "models/in.onnx.data")
    for _ in range(3):
        assert ofn.fold_file(source, source).data_file == "in.onnx.1.data"
    assert [path.name for path in sorted(source.parent.glob("*.data"))] == ["in.onnx.1.data", "in.onnx.data"]
    assert source.with_suffix(".onnx.data").read_bytes() == data
    assert_whole(source)


def test_what_a_kill_left_behind_holds_no_data_file(tmp_path):
    source = save(tmp_path / "in.onnx")
    shutil.copyfile(source, tmp_path / ".onnxfold-1-2.tmp")
    assert ofn.fold_file(source, source).data_file == "in.onnx.data"
    assert_whole(source)


def test_the_sources_data_is_safe_when_it_has_the_targets_name(tmp_path):
    source = save(tmp_path / "in.onnx", "out.onnx.data")
    ofn.fold_file(source, tmp_path / "out.onnx")
    assert_whole(source)
    assert_whole(tmp_path / "out.onnx")


def test_a_hugging_face_cache_is_read_and_its_blobs_are_never_written(tmp_path):
    blobs, snapshot = save(tmp_path / "blobs" / "1a", "model.onnx_data").parent, tmp_path / "snapshots" / "main"
    (blobs / "model.onnx_data").rename(blobs / "2b")
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2b")
    before = {path: path.read_bytes() for path in blobs.iterdir()}
    ofn.fold_file(snapshot / "model.onnx", snapshot / "model.onnx", verify=True, atol=0.1)
    assert {path: path.read_bytes() for path in blobs.iterdir()} == before
    assert_whole(snapshot / "model.onnx")


@pytest.mark.parametrize("location", ["../secret", "sub/../../secret", "{root}/secret", "link", "folder_link/secret"])
def test_a_location_outside_the_folder_is_refused(tmp_path, location):
    source = save(tmp_path / "models" / "in.onnx")
    source.with_suffix(".onnx.data").rename(tmp_path / "secret")
    (source.parent / "sub").mkdir()
    (source.parent / "link").symlink_to("../secret")
    (source.parent / "folder_link").symlink_to("..")
    relocate(source, location.format(root=tmp_path))
    with pytest.raises(ofn.FoldError, match="is refused") as caught:
        ofn.fold_file(source, tmp_path / "out.onnx")
    assert (caught.value.kind, (tmp_path / "out.onnx").exists()) == ("unsafe_path", False)


@pytest.mark.parametrize(
    ("contents", "kind", "message"),
    [
        (None, "missing_data", "'in.onnx.data' is missing"),
        (bytes(100), "short_data", "is too short: tensor 'a' needs 16384 bytes at offset 0, and the file has 100"),
        (b"version https://git-lfs.github.com/spec/v1\n", "lfs_pointer", "'in.onnx.data' is a Git LFS pointer"),
    ],
)
def test_a_bad_data_file_is_named(tmp_path, contents, kind, message):
    source, data = save(tmp_path / "in.onnx"), tmp_path / "in.onnx.data"
    data.unlink() if contents is None else data.write_bytes(contents)
    with pytest.raises(ofn.FoldError, match=message) as caught:
        ofn.fold_file(source, tmp_path / "out.onnx")
    assert caught.value.kind == kind


def test_a_write_that_fails_leaves_the_old_model(tmp_path):
    source = save(tmp_path / "in.onnx")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = subprocess.run(
        [sys.executable, "-m", "onnxfold_native", source, source],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "cannot write" in done.stderr) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_kill_at_any_moment_leaves_a_whole_model(tmp_path):
    source = save(tmp_path / "in.onnx", side=256)
    script = (
        "import sys, onnxfold_native as ofn\nwhile True: ofn.fold_file(sys.argv[1], sys.argv[1]); print(flush=True)"
    )
    for step in range(25):
        with subprocess.Popen([sys.executable, "-c", script, source], stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            time.sleep(step * 0.0007)
            process.send_signal(signal.SIGKILL)
        assert_whole(source, 256)
    ofn.fold_file(source, source)
    assert [name for name in listing(tmp_path) if not name.startswith(".")] == ["in.onnx", "in.onnx.data"]


def test_a_result_past_two_gibibytes_moves_to_external_data(tmp_path):
    count = 2**25
    fills = " ".join(f"y{index} = ConstantOfShape<value = double[1] {{{index}}}>(n)" for index in range(9))
    original = model(f"() => ({', '.join(f'double[?] y{index}' for index in range(9))}) {{ {fills} }}", n=[count])
    original.doc_string = " " * 50_000_000  # the limits on work grow with the file
    onnx.save(original, tmp_path / "in.onnx")
    with pytest.raises(ofn.FoldError, match="2 GiB"):
        ofn.fold_file(tmp_path / "in.onnx", tmp_path / "out.onnx", max_growth=2**32, external_data="inline")
    report = ofn.fold_file(tmp_path / "in.onnx", tmp_path / "out.onnx", max_growth=2**32)
    data = np.memmap(tmp_path / report.data_file, np.float64, "r")
    assert [data[int(place["offset"]) // 8 + count - 1] for place in places(report.target)] == list(range(9))
    (tmp_path / report.data_file).unlink()
