import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support.saved_models import assert_folded, wait_for_a_result, write_models

pytest.importorskip("distributed")


@pytest.fixture
def start(tmp_path):
    """Starts a Python module, which is killed at the end of the test."""
    with ExitStack() as stack:

        def started(*arguments, **options):
            options.setdefault("stderr", subprocess.DEVNULL)
            process = subprocess.Popen([sys.executable, *arguments], cwd=tmp_path, text=True, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield started


class Cluster:
    def __init__(self, start):
        script = """if True:
            import asyncio, distributed
            async def serve():
                async with distributed.Scheduler(host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0") as own:
                    print(own.address, flush=True)
                    await own.finished()
            asyncio.run(serve())"""
        self.start = start
        self.scheduler = start("-c", script, stdout=subprocess.PIPE)
        self.address = self.scheduler.stdout.readline().strip()

    def add_worker(self, preamble=""):
        script = f"""{preamble}\nif True:
            import asyncio, distributed
            async def work():
                options = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0", nthreads=1, local_directory=".")
                async with distributed.Worker("{self.address}", **options) as own:
                    print(flush=True)
                    await own.finished()
            asyncio.run(work())"""
        worker = self.start("-c", script, stdout=subprocess.PIPE)
        worker.stdout.readline()
        return worker

    def fold(self):
        arguments = ["in", "--out-dir", "out", "--scheduler", self.address, "--report-json", "report.json"]
        return self.start("-m", "onnxfold_native", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_the_batch_is_finished_when_a_worker_is_killed(tmp_path, start):
    pairs, cluster = write_models(tmp_path / "in", 150, slow=True), Cluster(start)
    worker, _, command = cluster.add_worker(), cluster.add_worker(), cluster.fold()
    wait_for_a_result(tmp_path / "out")
    os.kill(worker.pid, signal.SIGKILL)
    assert len(list((tmp_path / "out").iterdir())) < len(pairs)
    assert command.communicate(timeout=300)[0].endswith("150 folded, 0 skipped, 0 failed\n")
    for _, target in pairs:
        assert_folded(target)


def test_it_says_that_it_waits_and_ends_when_the_scheduler_dies(tmp_path, start):
    write_models(tmp_path / "in", 400, slow=True)
    cluster = Cluster(start)
    command = cluster.fold()
    assert "has no worker" in command.stderr.readline()
    cluster.add_worker()
    wait_for_a_result(tmp_path / "out")
    cluster.scheduler.kill()
    assert ("was lost" in command.communicate(timeout=120)[1], command.returncode) == (True, 1)
    assert len(json.loads((tmp_path / "report.json").read_text())["models"]) == 400


def test_a_result_that_the_client_cannot_see_is_a_failure(tmp_path, start):
    write_models(tmp_path / "in", 2)
    cluster = Cluster(start)
    # This worker finds another folder under the name of the output folder.
    cluster.add_worker("""if True:
        import builtins, onnxfold_native._job.files as files, onnxfold_native.cli.cluster as cluster
        elsewhere = lambda function: lambda path, *rest: function(path.replace("/out/", "/private/"), *rest)
        files.open_target, cluster.open = elsewhere(files.open_target), elsewhere(builtins.open)""")
    printed, errors = cluster.fold().communicate(timeout=120)
    assert (printed, errors.count("not to a folder that this machine sees")) == ("0 folded, 0 skipped, 2 failed\n", 2)
    assert_folded(tmp_path / "private" / "1.onnx")
