"""Other writers, kills, and sources that change during their fold."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import onnx
import pytest
from support import model, normal
from support.long_run import how_many
from support.saved_models import assert_whole, listing, save
from support.systems import needs_fork, not_on_windows

import onnxfold_native as ofn
from onnxfold_native import api


def start_writer(source, target):
    """A process that folds a few times, and exits with 0 if each succeeded."""
    if child := os.fork():
        return child
    try:
        for _ in range(3):
            ofn.fold_file(source, target, threads=1)
        os._exit(0)
    except ofn.FoldError as error:
        print(error, flush=True)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@needs_fork
def test_writers_take_turns_and_a_kill_leaves_one_whole_model(tmp_path):
    sources = [save(tmp_path / "sources" / f"{side}.onnx", side=side) for side in (64, 128)]
    target, draw = tmp_path / "out" / "m.onnx", random.Random(0)
    ofn.fold_file(sources[0], target)
    for _ in range(how_many(20, 200)):
        writers = [start_writer(source, target) for source in [*sources, target]]
        reader = start_writer(target, tmp_path / "copy.onnx")
        killed = draw.sample(writers, draw.randrange(4))
        for writer in killed:
            time.sleep(draw.random() * 0.01)
            os.kill(writer, signal.SIGKILL)
        for process in [*writers, reader]:
            assert os.waitpid(process, 0)[1] == 0 or process in killed
        for path in (target, tmp_path / "copy.onnx"):
            assert_whole(path, onnx.load(path).graph.input[0].type.tensor_type.shape.dim[1].dim_value)
    # In place the data keeps its name, which after a kill may be the one that it had for the changeover.
    ofn.fold_file(target, target)
    assert len(listing(target.parent)) == 2
    ofn.fold_file(sources[0], target)
    assert listing(target.parent) == ["m.onnx", "m.onnx.data"]


def test_commands_that_are_killed_leave_one_whole_model_and_no_lock(tmp_path):
    target = save(tmp_path / "m.onnx", side=512)
    script = "import sys, onnxfold_native as ofn\nwhile True: print(ofn.fold_file(sys.argv[1], sys.argv[1]).status)"
    for turn in range(4):
        writers = [subprocess.Popen([sys.executable, "-uc", script, target], stdout=subprocess.PIPE) for _ in range(2)]
        assert [writer.stdout.readline().strip() for writer in writers] == [b"folded"] * 2
        time.sleep(0.003 * turn)
        for writer in writers:
            assert writer.poll() is None
            writer.kill()
            writer.communicate()
        assert_whole(target, 512)
    ofn.fold_file(target, target)
    assert len(listing(tmp_path)) == 2


def test_threads_take_turns_too(tmp_path):
    source = save(tmp_path / "m.onnx")
    with ThreadPoolExecutor(4) as pool:
        assert {report.data_file for report in pool.map(ofn.fold_file, [source] * 40, [source] * 40)} == {"m.onnx.data"}
    assert_whole(source)


@pytest.fixture
def before_saving(monkeypatch):
    """Does something between a fold and its save, when most weights are yet to be read."""
    return lambda action: monkeypatch.setattr(api, "_check", lambda *_, **__: action() and None)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("change", ["truncate", "copy over"])
@pytest.mark.parametrize("body", ["y = Identity(w)", "y = Transpose(w)", "y = Div(w,w)", "y = ReduceSum(w,axes)"])
@not_on_windows("lets nobody change a mapped file")
def test_a_source_that_changes_fails_and_nothing_is_written(tmp_path, before_saving, body, change, external):
    original = model(f"() => (int64[?,?] y) {{ {body} }}", w=np.full((1000, 1000), 3), axes=[0])
    onnx.save(original, tmp_path / "m.onnx", save_as_external_data=external, location="w.bin")
    changed = tmp_path / ("w.bin" if external else "m.onnx")
    os.utime(changed, (0, 0))
    before_saving(lambda: changed.write_bytes(b"" if change == "truncate" else normal(2_000_100).tobytes()))
    with pytest.raises(ofn.FoldError, match="changed while it was read") as caught:
        ofn.fold_file(tmp_path / "m.onnx", tmp_path / "out" / "m.onnx")
    assert (caught.value.kind, list(tmp_path.glob("out/*"))) == ("io", [])


@not_on_windows("lets nobody replace an open file")
def test_in_place_a_model_that_arrived_during_the_fold_stays(tmp_path, before_saving):
    source = save(tmp_path / "m.onnx")
    newer = shutil.copyfile(save(tmp_path / "newer.onnx", side=32), tmp_path / "moved")
    before_saving(lambda: newer.replace(source))
    with pytest.raises(ofn.FoldError, match="another program replaced it"):
        ofn.fold_file(source, source)
    assert_whole(source, 32)


@pytest.mark.parametrize("flags", [[], ["-X", "faulthandler"]])
@not_on_windows("has no SIGBUS")
def test_a_bus_error_of_someone_elses_still_ends_the_process(tmp_path, flags):
    script = """if True:
        import mmap, sys, onnxfold_native as ofn
        ofn.fold_file(sys.argv[1], sys.argv[1])
        with open(sys.argv[1], "r+b") as file:
            mapped = mmap.mmap(file.fileno(), 0)
            file.truncate(0)
        mapped[0]"""
    command = [sys.executable, *flags, "-c", script, save(tmp_path / "m.onnx", side=512)]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60).returncode == -signal.SIGBUS


@not_on_windows("lets nobody replace an open file")
def test_a_result_never_shares_data_that_was_replaced_during_its_fold(tmp_path, before_saving):
    source, newer = save(tmp_path / "m.onnx"), [save(tmp_path / "newer" / "m.onnx", side=128)]
    before_saving(lambda: newer and ofn.fold_file(newer.pop(), source))
    ofn.fold_file(source, tmp_path / "v.onnx", external_data="share")
    assert_whole(tmp_path / "v.onnx", 128)


def test_two_results_that_share_each_others_data_do_not_wait_for_ever(tmp_path):
    one, other = save(tmp_path / "one.onnx"), save(tmp_path / "other.onnx")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(ofn.fold_file, external_data="share"), [one, other] * 20, [other, one] * 20))
    assert_whole(one)
    assert_whole(other)


def test_no_data_file_ever_has_two_names(tmp_path):
    source = save(tmp_path / "m.onnx", "m.onnx_data", side=1024)
    links = set()
    with ThreadPoolExecutor(1) as pool:
        folding = pool.submit(ofn.fold_file, source, source)
        while not folding.done():
            for path in tmp_path.glob("m.onnx*data"):
                with suppress(FileNotFoundError):
                    links.add(path.stat().st_nlink)
    assert (folding.result().data_file, max(links)) == ("m.onnx_data", 1)
    assert listing(tmp_path) == ["m.onnx", "m.onnx_data"]
