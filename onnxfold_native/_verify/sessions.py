"""Running a model in ONNX Runtime, with the runtime's own optimizations off."""

from __future__ import annotations

import importlib.util
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from onnxfold_native import _core
from onnxfold_native._verify import runtime_process
from onnxfold_native._verify.runtime_process import RuntimeFailure, RuntimeProcess
from onnxfold_native.errors import FoldError

MOST_SECONDS = 1800  # for loading a model, and for one run


class Port(NamedTuple):
    """An input or an output, as ONNX Runtime describes it."""

    name: str
    type: str
    shape: list[int | str | None]


class Session:
    """A context manager. After a crash or a timeout, the next run loads the model again."""

    def __init__(self, model: str | bytes, libraries: Sequence[str] = (), stop: _core.StopFlag | None = None) -> None:
        if not importlib.util.find_spec("onnxruntime"):
            raise FoldError("unverifiable", "verifying needs ONNX Runtime; install the extra [verify]")
        self._model = os.path.abspath(model) if isinstance(model, str) else model
        self._libraries, self._stop = list(libraries), stop
        self._process: RuntimeProcess | None = None
        self.last_seconds = 0.0
        try:
            self.inputs, self.defaults, self.outputs = ([Port(*one) for one in side] for side in self._open())
        except BaseException:
            self.close()
            raise

    def _open(self) -> Any:
        self._process = runtime_process.take()
        return self._process.ask("open", (self._model, self._libraries), MOST_SECONDS, self._stop)

    def run(self, feed: dict[str, Any], seconds: float = MOST_SECONDS) -> dict[str, Any]:
        if not (self._process and self._process.is_alive):
            self._open()
        assert self._process
        accepted = {port.name for port in [*self.inputs, *self.defaults]}
        start = time.monotonic()
        answers = self._process.ask(
            "run", ({name: feed[name] for name in feed.keys() & accepted},), seconds, self._stop
        )
        self.last_seconds = time.monotonic() - start
        return dict(zip((port.name for port in self.outputs), answers, strict=True))

    def close(self) -> None:
        process, self._process = self._process, None
        if process and process.is_alive:
            with suppress(RuntimeFailure):
                process.ask("close", (), MOST_SECONDS, self._stop)
                runtime_process.give_back(process)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def failing_as(kind: str, what: str) -> Iterator[None]:
    try:
        yield
    except RuntimeFailure as error:
        raise FoldError(kind, f"{what}: {error}") from None
