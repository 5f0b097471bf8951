"""The child process in which ONNX Runtime runs, since it aborts on some models and loops for ever on others."""

from __future__ import annotations

import atexit
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from onnxfold_native import _core
from onnxfold_native.errors import FoldError, bad_option

_IDLE_SECONDS = 1.0  # for which a process waits for the next model of a batch
_POLL_SECONDS = 0.1


class RuntimeFailure(Exception):
    """ONNX Runtime refused, crashed or did not end."""


class TimeIsUp(RuntimeFailure):
    pass


class RuntimeProcess:
    def __init__(self) -> None:
        program = os.path.join(os.path.dirname(__file__), "runtime_child.py")
        self._child: Any = subprocess.Popen(
            [sys.executable, program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        self._send([os.path.abspath(folder) for folder in sys.path])

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def _listen(self) -> None:
        with self._child.stdout, suppress(Exception):  # a reply that is cut off can raise anything
            while True:
                self._replies.put(pickle.load(self._child.stdout))
        self._replies.put(("crashed", None))

    def _send(self, message: Any) -> None:
        with suppress(OSError):  # the listener reports a child that is gone
            pickle.dump(message, self._child.stdin, pickle.HIGHEST_PROTOCOL)
            self._child.stdin.flush()

    def _reply(self, seconds: float, stop: _core.StopFlag | None) -> tuple[str, Any]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(queue.Empty):
                return self._replies.get(timeout=_POLL_SECONDS)
            if stop and stop.is_set():
                raise FoldError("cancelled", "stopped before it was finished")
        raise TimeIsUp(f"ONNX Runtime did not end within {seconds:.0f} s")

    def ask(self, action: str, arguments: tuple[Any, ...], seconds: float, stop: _core.StopFlag | None) -> Any:
        try:
            self._send((action, arguments))
            outcome, answer = self._reply(seconds, stop)
        except BaseException:
            self.end()
            raise
        if outcome == "crashed":
            raise RuntimeFailure(f"ONNX Runtime crashed, with the status {self.end()}")
        if outcome != "done":
            raise bad_option(answer) if outcome == "library" else RuntimeFailure(answer)
        return answer

    def end(self) -> int:
        self._child.kill()
        with suppress(OSError):
            self._child.stdin.close()
        return int(self._child.wait())


_idle: dict[RuntimeProcess, threading.Timer] = {}


def take() -> RuntimeProcess:
    with suppress(KeyError):
        process, timer = _idle.popitem()
        timer.cancel()
        if process.is_alive:
            return process
    return RuntimeProcess()


def give_back(process: RuntimeProcess) -> None:
    timer = _idle[process] = threading.Timer(_IDLE_SECONDS, _end_if_idle, [process])
    timer.daemon = True
    timer.start()


def _end_if_idle(process: RuntimeProcess) -> None:
    if _idle.pop(process, None):
        process.end()


@atexit.register
def _end_all() -> None:
    for process in list(_idle):
        _end_if_idle(process)


if hasattr(os, "register_at_fork"):  # they are the parent's
    os.register_at_fork(after_in_child=_idle.clear)
