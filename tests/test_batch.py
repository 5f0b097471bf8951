import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import onnx
import pytest
from support import model, stored

import onnxfold_native as ofn
from onnxfold_native.cli import main


def write_models(folder, count, slow=False):
    """Model i adds -i - 0.5. A slow one also runs a long constant loop."""
    loop = """l = Loop(turns,go,k) <body = b (int64 i, bool c, float v) => (bool d, float u) { d = Identity(c)
        u = Sin(v) }>"""
    text = f"(float x) => (float y{', float l' * slow}) {{ n = Neg(k) y = Add(x,n) {loop * slow} }}"
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        onnx.save(model(text, k=index + 0.5, turns=9000, go=True), folder / f"{index}.onnx")
    return [(folder / f"{index}.onnx", folder.parent / "out" / f"{index}.onnx") for index in range(count)]


def assert_folded(target):
    assert stored(onnx.load(target), "n") == -int(target.stem) - 0.5


@pytest.mark.parametrize("in_processes", [False, True])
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


def wait_for_a_result(folder):
    deadline = time.monotonic() + 120
    while not list(folder.glob("*.onnx")):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_ctrl_c_stops_and_leaves_no_partial_file(tmp_path):
    pairs = write_models(tmp_path / "in", 400, slow=True)
    command = [sys.executable, "-m", "onnxfold_native", "in", "--out-dir", "out", "-q", "--report-json", "report.json"]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_for_a_result(tmp_path / "out")
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"onnxfold: stopped\n", 130)
    written = list((tmp_path / "out").iterdir())
    assert len(json.loads((tmp_path / "report.json").read_text())["models"]) <= len(written) < len(pairs)
    for target in written:
        assert_folded(target)


def test_a_cluster_finishes_the_batch_when_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    pairs = write_models(tmp_path / "in", 150, slow=True)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, local_directory=tmp_path
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = list(client.run(os.getpid).values())
        command = [
            sys.executable,
            "-m",
            "onnxfold_native",
            "in",
            "--out-dir",
            "out",
            "--scheduler",
            cluster.scheduler_address,
        ]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
            wait_for_a_result(tmp_path / "out")
            os.kill(workers[0], signal.SIGKILL)
            assert len(list((tmp_path / "out").iterdir())) < len(pairs)
            assert process.communicate(timeout=300)[0].endswith("150 folded, 0 skipped, 0 failed\n")
    for _, target in pairs:
        assert_folded(target)
