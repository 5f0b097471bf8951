"""A save costs no other file anything."""

import os
import shutil
import struct
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import choice, model, run
from support.saved_models import assert_whole, contents, listing, relocate, save, weighty
from support.systems import HAS_CURRENT_ONNX, needs_limits, needs_modes, needs_pipes

import onnxfold_native as ofn


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize(
    "other", ["copy.onnx", "in.onnx.bak", "copy.textproto", "copy.json", "copy.onnxtxt", "../above.onnx"]
)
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


@needs_limits
def test_a_write_that_fails_leaves_the_old_model(tmp_path):
    import resource

    source = save(tmp_path / "in.onnx")
    before = contents(tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "onnxfold_native", source, source],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "cannot write" in done.stderr) == (1, True)
    assert contents(tmp_path) == before


def test_a_copy_made_between_two_saves_keeps_its_data(tmp_path):
    target = save(tmp_path / "m.onnx")
    onnx.save(weighty(), tmp_path / "backup.onnx")
    ofn.fold_file(target, target)
    shutil.copyfile(target, tmp_path / "backup.onnx")
    ofn.fold_file(save(tmp_path / "new" / "m.onnx", side=32), target)
    assert_whole(tmp_path / "backup.onnx")
    assert_whole(target, 32)


def test_a_model_that_we_would_refuse_keeps_its_data(tmp_path):
    target = save(tmp_path / "m.onnx")
    broken = onnx.load(target, load_external_data=False)
    broken.graph.node[0].input[0] = "undefined"
    (tmp_path / "broken").write_bytes(broken.SerializeToString())
    data = (tmp_path / "m.onnx.data").read_bytes()
    ofn.fold_file(target, target, external_data="inline")
    assert (tmp_path / "m.onnx.data").read_bytes() == data


@pytest.mark.parametrize("target", ["m.onnx", "new.onnx"])
def test_a_file_that_only_has_a_data_name_stays(tmp_path, target):
    onnx.save(weighty(), tmp_path / "m.onnx")
    notes = [tmp_path / f"{target}{ending}" for ending in (".data", ".1.data", ".3.data")]
    for path in notes:
        path.write_text("notes")
    for mode in ["keep", "always", "always", "inline"]:
        report = ofn.fold_file(tmp_path / "m.onnx", tmp_path / target, external_data=mode)
        assert report.data_file == (f"{target}.2.data" if mode == "always" else None)
        assert_whole(tmp_path / target)
    assert contents(tmp_path).keys() == {*notes, tmp_path / "m.onnx", tmp_path / target}
    assert {path.read_text() for path in notes} == {"notes"}


@pytest.mark.parametrize("location", ["a.onnx.data", "weights", "weights.json", "sub/weights"])
@pytest.mark.parametrize("source", ["a.onnx", "b.onnx"])
def test_a_target_that_is_a_models_data_is_refused(tmp_path, source, location):
    (tmp_path / "sub").mkdir()
    save(tmp_path / "a.onnx", location)
    onnx.save(weighty(), tmp_path / "b.onnx")
    before = contents(tmp_path)
    with pytest.raises(ofn.FoldError, match="it is a data file of"):
        ofn.fold_file(tmp_path / source, tmp_path / location)
    assert contents(tmp_path) == before


def test_a_target_that_is_the_file_of_inputs_is_refused(tmp_path):
    np.savez(tmp_path / "feed.npz", x=np.ones((2, 64), np.float32))
    with pytest.raises(ofn.OptionError, match="verify-inputs"):
        ofn.fold_file(save(tmp_path / "m.onnx"), tmp_path / "feed.npz", verify_inputs=tmp_path / "feed.npz")
    assert np.load(tmp_path / "feed.npz")["x"].shape == (2, 64)


@pytest.fixture
def modes(tmp_path):
    old = os.umask(0o022)
    yield lambda: {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    os.umask(old)


@needs_modes
def test_a_replaced_file_keeps_its_mode(tmp_path, modes):
    save(tmp_path / "m.onnx").chmod(0o664)
    (tmp_path / "m.onnx.data").chmod(0o600)
    onnx.save(weighty(), tmp_path / "t.json")
    (tmp_path / "t.json").chmod(0o640)
    before = modes()
    for name in ["m.onnx", "t.json"]:
        ofn.fold_file(tmp_path / name, tmp_path / name)
    assert modes() == before


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize(
    ("of_model", "of_data", "wanted"), [(0o600, 0o644, 0o600), (0o644, 0o640, 0o640), (0o444, 0o777, 0o644)]
)
@needs_modes
def test_a_new_file_is_no_more_readable_than_its_source(tmp_path, modes, of_model, of_data, wanted, backend):
    save(tmp_path / "m.onnx").chmod(of_model)
    (tmp_path / "m.onnx.data").chmod(of_data)
    for name in ["new.onnx", "new.json"]:
        ofn.fold_file(tmp_path / "m.onnx", tmp_path / name, external_data="always", backend=backend)
    assert [modes()[name] for name in ["new.onnx", "new.onnx.data", "new.json"]] == [wanted] * 3


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="only root may give files away")
def test_owners_are_kept_and_another_group_gains_nothing(tmp_path, modes):
    onnx.save(weighty(), source := tmp_path / "m.onnx")
    os.chown(source, 1234, 5678)
    source.chmod(0o640)
    ofn.fold_file(source, source)
    ofn.fold_file(source, tmp_path / "new.onnx")
    assert (source.stat().st_uid, source.stat().st_gid, modes()) == (1234, 5678, {"m.onnx": 0o640, "new.onnx": 0o600})


@pytest.mark.parametrize("name", ["out.onnx", "out.json"])
@needs_pipes
def test_a_link_to_an_open_file_is_refused(tmp_path, name):
    with open(tmp_path / "redirected", "wb") as stream:
        (tmp_path / name).symlink_to(f"/dev/fd/{stream.fileno()}")
        with pytest.raises(ofn.FoldError, match="not a regular file"):
            ofn.fold_file(save(tmp_path / "m.onnx"), tmp_path / name)
    assert (tmp_path / name).is_symlink()


@pytest.mark.parametrize("pair", [("pipe.json", "out.onnx"), ("m.onnx", "pipe.json")])
@needs_pipes
def test_a_pipe_with_the_name_of_a_text_format_is_refused(tmp_path, pair):
    save(tmp_path / "m.onnx")
    os.mkfifo(tmp_path / "pipe.json")
    with pytest.raises(ofn.FoldError, match="not a regular file"):
        ofn.fold_file(*(tmp_path / name for name in pair))
    assert (tmp_path / "pipe.json").is_fifo()


LINUX_NAMES = ["a" * 245 + ".onnx", "a" * 250 + ".onnx", "é" * 125 + ".onnx", "\udce9.onnx", "a."]


@pytest.mark.parametrize("name", ["模型 é.onnx", "a..onnx", *LINUX_NAMES * (sys.platform == "linux")])
def test_any_target_gets_a_data_file_that_onnx_reads(tmp_path, name):
    source = save(tmp_path / "old" / "m.onnx")
    for _ in range(3):
        report = ofn.fold_file(source, tmp_path / name)
    assert listing(tmp_path) == sorted(["old", name, report.data_file])
    ofn.fold_file(tmp_path / name, tmp_path / name, verify=True)
    assert_whole((tmp_path / name).rename(tmp_path / "plain.onnx"))


def test_an_extension_counts_in_either_case(tmp_path):
    ofn.fold_file(save(tmp_path / "m.onnx"), tmp_path / "M.JSON")
    assert (tmp_path / "M.JSON").read_text().startswith("{")
    ofn.fold_file(tmp_path / "M.JSON", tmp_path / "out.onnx")
    assert_whole(tmp_path / "out.onnx")


@pytest.mark.parametrize("target", ["out.json", "out.textproto", "out.onnxtxt"])
def test_a_name_that_a_text_format_cannot_hold_is_refused(tmp_path, target):
    original = model("(float x) => (float y) { name = Neg(x) y = Sin(name) }").SerializeToString()
    (tmp_path / "m.onnx").write_bytes(original.replace(b"name", b"n\xe4me"))
    with pytest.raises(ofn.FoldError, match="not UTF-8"):
        ofn.fold_file(tmp_path / "m.onnx", tmp_path / target)
    assert listing(tmp_path) == ["m.onnx"]


@pytest.mark.parametrize("side", [64, 512, 1024], ids=["read", "mapped", "linked"])
def test_in_place_in_a_folder_whose_name_is_not_ascii(tmp_path, side):
    source = save(tmp_path / "модели 模型" / "é.onnx", side=side)
    assert ofn.fold_file(source, source, verify=True).data_file == "é.onnx.data"
    assert listing(source.parent) == ["é.onnx", "é.onnx.data"]
    assert_whole(source, side)


def test_a_mapped_model_folds_in_place(tmp_path):
    onnx.save(weighty(512), tmp_path / "m.onnx")
    ofn.fold_file(tmp_path / "m.onnx", tmp_path / "m.onnx")
    assert_whole(tmp_path / "m.onnx", 512)


def test_names_that_differ_in_case_are_what_the_file_system_takes_them_for(tmp_path):
    source = save(tmp_path / "m.onnx", side=512)
    ignores_case = (tmp_path / "M.ONNX").exists()
    shutil.copyfile(source, tmp_path / "other.onnx")
    relocate(tmp_path / "other.onnx", "M.ONNX.DATA" if ignores_case else "m.onnx.data")
    with pytest.raises(ofn.FoldError, match="data file of") if ignores_case else nullcontext():
        ofn.fold_file(source, tmp_path / "M.onnx.Data")
    ofn.fold_file(source, tmp_path / "M.onnx" if ignores_case else source)
    assert_whole(source, 512)
    assert_whole(tmp_path / "other.onnx", 512)


REFUSE_MAPPINGS = """
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
void* mmap(void* at, size_t size, int use, int flags, int file, off_t offset) {
  if (file >= 0 && write(2, "refused", 7)) return errno = ENODEV, MAP_FAILED;
  return (void*)syscall(SYS_mmap, at, size, use, flags, file, offset);
}"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it compiles a library for Linux")
def test_a_file_that_cannot_be_mapped_is_read(tmp_path):
    library, source = tmp_path / "refuse.so", save(tmp_path / "m.onnx", side=512)
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=REFUSE_MAPPINGS, text=True, check=True)
    environment = os.environ | {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}"}
    command = [sys.executable, "-m", "onnxfold_native", source, source]
    assert b"refused" in subprocess.run(command, env=environment, capture_output=True, check=True).stderr
    assert_whole(source, 512)


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("other", ["copy.textproto", "copy.json", "../above.json", "quoted.pbtxt"])
def test_a_text_model_keeps_its_weights_wherever_it_names_them(tmp_path, other):
    source = save(tmp_path / "models" / "in.onnx")
    reader, proto = source.parent / other, onnx.load(source, load_external_data=False)
    proto.doc_string = "a" * (17 << 20)
    onnx.save(proto, reader)
    text = reader.read_text().replace("in.onnx.data", "models/in.onnx.data" if ".." in other else "in.onnx.data")
    reader.write_text(text.replace('"', "'") if "quoted" in other else text)
    assert ofn.fold_file(source, source).data_file == "in.onnx.1.data"
    assert "in.onnx.data" in listing(source.parent)


ACCESS_LIST, DEFAULT_LIST = "system.posix_acl_access", "system.posix_acl_default"
# The owner may write, the user 1234 may read, and the group may not. The mode shows that as 0640.
ENTRIES = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
ONE_READER = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


def give_list(path, kind=ACCESS_LIST):
    try:
        os.setxattr(path, kind, ONE_READER)
    except (AttributeError, OSError):
        pytest.skip("this system has no access lists")


def test_an_access_list_passes_to_every_file_that_holds_the_weights(tmp_path):
    source = save(tmp_path / "in.onnx")
    for path in tmp_path.iterdir():
        give_list(path)
    for target in ("out.onnx", "out.onnx", "in.onnx"):
        ofn.fold_file(source, tmp_path / target)
    assert [os.getxattr(path, ACCESS_LIST) for path in tmp_path.iterdir()] == [ONE_READER] * 4


def test_a_folders_default_list_opens_no_private_model(tmp_path):
    source = save(tmp_path / "in.onnx")
    for path in tmp_path.iterdir():
        path.chmod(0o640)
    give_list(tmp_path, DEFAULT_LIST)
    for target in ("out.onnx", "in.onnx"):
        ofn.fold_file(source, tmp_path / target)
    assert [ACCESS_LIST in os.listxattr(path) for path in tmp_path.iterdir()] == [False] * 4


def test_a_result_that_onnx_would_not_read_back_is_refused(tmp_path):
    proto = model(f"(float[2] x, bool c) => (float[2] y) {{ {choice('a = Mul(x,k)', 'b = Cos(x)')} }}", k=1 / 3)
    onnx.save(proto, tmp_path / "in.onnx")
    if HAS_CURRENT_ONNX:
        ofn.fold_file(tmp_path / "in.onnx", tmp_path / "good.onnxtxt")
        assert run(ofn.fold(tmp_path / "good.onnxtxt"), {"x": [1.0, 1.0], "c": True})[0][0] == np.float32(1 / 3)
    proto.graph.node[0].attribute[0].g.name = "8k/branch"
    onnx.save(proto, tmp_path / "in.onnx")
    with pytest.raises(ofn.FoldError, match="would not read this model back"):
        ofn.fold_file(tmp_path / "in.onnx", tmp_path / "bad.onnxtxt")
    assert "bad.onnxtxt" not in listing(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("options", [{"forbid_ops": ["MatMul"]}, {"dims": {"nothing": 1}}])
def test_an_error_that_the_caller_keeps_holds_no_file(tmp_path, options):
    source = save(tmp_path / "in.onnx", side=512)
    with pytest.raises(ofn.FoldError) as kept:
        ofn.fold_file(source, tmp_path / "out.onnx", **options)
    held = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
    assert str(tmp_path) not in " ".join([*held, Path("/proc/self/maps").read_text()]), kept
