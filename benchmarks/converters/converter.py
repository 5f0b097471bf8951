"""One installed converter, at work in a process that has no network. Linux only."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from converters.adapters import ADAPTERS, MODEL, Arrays


def interpreter_of(name: str) -> Path | None:
    """In the folder of install.sh, which ONNXFOLD_CONVERTERS names."""
    folder = os.environ.get("ONNXFOLD_CONVERTERS")
    python = Path(folder, ADAPTERS[name].environment, "bin", "python").absolute() if folder else None
    return python if python and python.exists() else None


class Converter:
    def __init__(self, name: str) -> None:
        if not (python := interpreter_of(name)):
            raise FileNotFoundError(f"{name} is not installed in the folder that ONNXFOLD_CONVERTERS names")
        self.name = name
        self.log = ""  # what it printed for the last model
        settings = {"OMP_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": ""}
        self._worker = subprocess.Popen(
            ["unshare", "--net", "--map-root-user", python, "-u", Path(__file__).with_name("worker.py"), name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | settings,
            text=True,
        )
        self._wait()

    def _wait(self) -> None:
        assert self._worker.stdout
        if not self._worker.stdout.readline():
            raise RuntimeError(f"the process of {self.name} has ended")

    def refusal(self, model: Path, feed: Arrays, wanted: Arrays) -> str:
        """Why it does not take the model, or nothing. A wrong answer counts as a refusal."""
        with tempfile.TemporaryDirectory() as folder:
            shutil.copyfile(model, Path(folder, MODEL))
            np.savez(Path(folder, "feed.npz"), **feed)
            np.savez(Path(folder, "wanted.npz"), **wanted)
            print(folder, file=self._worker.stdin, flush=True)
            self._wait()
            self.log = Path(folder, "log.txt").read_text("utf-8", "replace")
            verdict = Path(folder, "verdict.txt")
            return verdict.read_text("utf-8") if verdict.exists() else "it crashed or hung"

    def close(self) -> None:
        self._worker.communicate()
