import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import onnx
import pytest
from support import model, stored
from support.saved_models import assert_folded, assert_whole, contents, listing, save, wait_for_a_result, write_models
from support.systems import IS_WINE, needs_pipes, needs_symlinks, not_on_windows

import onnxfold_native as ofn
from onnxfold_native.cli import main

IN_PROCESSES = pytest.param(True, marks=pytest.mark.skipif(IS_WINE, reason="Python's process pool hangs in Wine"))


@pytest.mark.parametrize("in_processes", [False, IN_PROCESSES])
def test_results_come_in_order_and_a_bad_model_fails_alone(tmp_path, in_processes):
    pairs = write_models(tmp_path / "in", 300)
    pairs[7][0].write_bytes(b"junk")
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        results = list(ofn.fold_many(iter(pairs), jobs=3, executor=executor if in_processes else None))
    assert [result.source for result in results] == [str(source) for source, _ in pairs]
    assert [(index, result.kind) for index, result in enumerate(results) if isinstance(result, ofn.FoldError)] == [
        (7, "not_onnx")
    ]
    assert not pairs.pop(7)[1].exists()
    for _, target in pairs:
        assert_folded(target)


@needs_symlinks
def test_collisions_are_refused_before_any_work(tmp_path):
    (a, x), (b, y), (c, _) = write_models(tmp_path / "in", 3)
    (tmp_path / "alias").symlink_to("in")
    (tmp_path / "link.onnx").symlink_to(c)
    for pairs, message in [
        ([(a, x), (b, y), (c, x.parent / ".." / "out" / x.name)], "would both be written"),
        ([(a, x), (b, tmp_path / "alias" / a.name)], "another model's source"),
        ([(a, c), (tmp_path / "link.onnx", y)], "another model's source"),
    ]:
        with pytest.raises(ofn.OptionError, match=message):
            ofn.fold_many(pairs)
    assert not x.parent.exists()


def test_the_command_keeps_relative_paths_resumes_and_reports(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_models(tmp_path / "in" / "deep" / "er", 2)
    (tmp_path / "in" / "bad.onnx").write_bytes(b"")
    (tmp_path / "in" / "._bad.onnx").write_bytes(b"metadata")
    command = ["in", "--out-dir", "in/out", "--jobs", "2", "--skip-existing", "--report-json", "report.json"]
    assert main(command) == 1
    (tmp_path / "in/out/deep/er/1.onnx").unlink()
    assert main(command) == 1
    assert capsys.readouterr().out.endswith("1 folded, 1 skipped, 1 failed\n")
    assert_folded(tmp_path / "in/out/deep/er/1.onnx")

    bad, skipped, folded = json.loads((tmp_path / "report.json").read_text())["models"]
    assert (bad["status"], bad["error"]["kind"], skipped["status"]) == ("failed", "empty", "skipped")
    assert (folded["status"], folded["ops_before"], folded["ops_after"]) == ("folded", {"Add": 1, "Neg": 1}, {"Add": 1})
    assert folded["bytes_after"] == os.path.getsize(folded["target"])
    assert bad.keys() == folded.keys()


def test_finding_no_model_is_wrong_usage(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path), "--out-dir", str(tmp_path / "out")])
    assert "found no model" in capsys.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@not_on_windows("sends another process no signals")
def test_a_signal_stops_and_leaves_no_partial_file(tmp_path, number):
    pairs = write_models(tmp_path / "in", 400, slow=True)
    command = [sys.executable, "-m", "onnxfold_native", "in", "--out-dir", "out", "-q", "--report-json", "report.json"]
    (tmp_path / "temporary").mkdir()
    with subprocess.Popen(
        [*command, "--verify"],
        env=os.environ | {"TMPDIR": str(tmp_path / "temporary")},
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for_a_result(tmp_path / "out")
        assert not (tmp_path / "report.json").exists()
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"onnxfold: stopped\n", 128 + number)
    assert list((tmp_path / "temporary").glob("onnxfold*")) == []
    written = list((tmp_path / "out").iterdir())
    assert len(json.loads((tmp_path / "report.json").read_text())["models"]) <= len(written) < len(pairs)
    for target in written:
        assert_folded(target)


def statuses(pairs, **options):
    results = ofn.fold_many(pairs, skip_existing=True, **options)
    return [result.kind if isinstance(result, ofn.FoldError) else result.status for result in results]


@pytest.mark.parametrize("newer", ["m.onnx", "m.onnx.data"])
def test_only_a_result_that_is_up_to_date_is_skipped(tmp_path, newer):
    pairs = [(save(tmp_path / "m.onnx"), tmp_path / "out.onnx")]
    assert statuses(pairs) + statuses(pairs) == ["folded", "skipped"]
    (tmp_path / "out.onnx.data").unlink()
    assert statuses(pairs) == ["folded"]
    os.utime(tmp_path / newer, (time.time() + 100,) * 2)
    assert statuses(pairs) == ["folded"]
    assert_whole(pairs[0][1])


def test_a_skipped_result_is_held_to_the_checks(tmp_path):
    (source, target), (other, _) = write_models(tmp_path / "in", 2)
    ofn.fold_file(other, target)
    assert statuses([(source, target)], forbid_ops=["Add"]) == ["forbidden_ops"]
    assert statuses([(source, target)], verify=True) == ["folded"]
    assert_folded(target)
    (skipped,) = ofn.fold_many([(source, target)], skip_existing=True, verify=True, forbid_ops=["Neg"])
    assert (skipped.status, [one.agrees for one in skipped.differences]) == ("skipped", [True])


def test_in_place_nothing_is_skipped(tmp_path):
    ((source, _),) = write_models(tmp_path / "in", 1)
    assert statuses([(source, source)]) == ["folded"]
    assert_folded(source)


def test_a_second_batch_replaces_its_own_data_and_no_other(tmp_path):
    pairs = [(save(tmp_path / "in" / f"{index}.onnx"), tmp_path / "out" / f"{index}.onnx") for index in range(20)]
    list(ofn.fold_many(pairs))
    shutil.copyfile(pairs[7][1], tmp_path / "out" / "backup.onnx")
    names = [report.data_file for report in ofn.fold_many(pairs)]
    assert names == [f"{index}.onnx{'.1' * (index == 7)}.data" for index in range(20)]
    assert len(listing(tmp_path / "out")) == 42


LINK = pytest.param("link", marks=needs_symlinks)


@pytest.mark.parametrize(
    "report",
    ["a.onnx.data", "b.onnx", "b.onnx.data", "text.json", "no_extension", "feed.npz", LINK, "out/a.onnx.data"],
)
def test_a_report_never_replaces_what_a_model_needs(tmp_path, monkeypatch, capsys, report):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.onnx")
    save(tmp_path / "b.onnx")
    for name in ["text.json", "no_extension"]:
        onnx.save(onnx.load("b.onnx"), name)
    np.savez("feed.npz", x=np.ones((2, 64), np.float32))
    if report == "link":
        os.symlink("b.onnx.data", "link")
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(["--report-json", report, "a.onnx", "--out-dir", "out", "--verify-inputs", "feed.npz"])
    assert ("the report would overwrite" in capsys.readouterr().err, contents(tmp_path)) == (True, before)


@needs_pipes
def test_a_report_replaces_other_files_and_goes_through_links(tmp_path):
    ((source, target),) = write_models(tmp_path / "in", 1)
    (tmp_path / "old.json").write_text('{"notes": 1}')
    (tmp_path / "link").symlink_to("old.json")
    reader, writer = os.pipe()
    for report in [tmp_path / "link", f"/dev/fd/{writer}"]:
        assert main([str(source), str(target), "--report-json", str(report)]) == 0
    os.close(writer)
    with open(reader) as pipe:
        for text in [pipe.read(), (tmp_path / "old.json").read_text()]:
            assert [entry["status"] for entry in json.loads(text)["models"]] == ["folded"]


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_targets_that_differ_only_in_case_collide_where_case_is_ignored(tmp_path, monkeypatch, system):
    (a, _), (b, _) = write_models(tmp_path / "in", 2)
    monkeypatch.setattr(sys, "platform", system)
    with pytest.raises(ofn.OptionError, match="would both be written"):
        ofn.fold_many([(a, tmp_path / "é.onnx"), (b, tmp_path / "E\u0301.ONNX")])


def test_a_models_own_options_take_the_place_of_the_batchs(tmp_path):
    onnx.save(model("(float[N,S] x) => (int64[2] y) { y = Shape(x) }"), source := tmp_path / "in.onnx")
    tasks = [(source, tmp_path / "a.onnx"), (source, tmp_path / "b.onnx", {"dims": {"N": 4, "S": 5}})]
    reports = list(ofn.fold_many(tasks, dims={"N": 2, "S": 3}, rename={"y": "sizes"}))
    assert [stored(onnx.load(report.target), "sizes").tolist() for report in reports] == [[2, 3], [4, 5]]
    with pytest.raises(ofn.OptionError, match="no pass"):
        ofn.fold_many([(source, tmp_path / "c.onnx", {"skip": ["nothing"]})])


def test_a_report_in_memory_is_that_of_a_file(tmp_path):
    original = model("(float[N] x) => (int64[1] y) { i = Identity(x) y = Shape(i) }")
    onnx.save(original, tmp_path / "in.onnx")
    wanted = ofn.fold_file(tmp_path / "in.onnx", tmp_path / "out.onnx", explain=True)
    for given in (original, original.SerializeToString(), tmp_path / "in.onnx"):
        result, report = ofn.fold_with_report(given, explain=True)
        assert result == ofn.fold(given)
        assert (report.ops_after, report.bytes_after) == (wanted.ops_after, wanted.bytes_after)
        assert (report.remedy.flags, report.seconds > 0) == (wanted.remedy.flags, True)
