"""`--scheduler`: an executor on a Dask cluster that neither waits in silence nor believes what it cannot see."""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Any

from onnxfold_native._text.words import printable
from onnxfold_native.batch import Result
from onnxfold_native.errors import FoldError, bad_option

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_OF_SILENCE = 30  # after which a scheduler counts as lost


@contextmanager
def connect(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise bad_option("--scheduler needs Dask; install the extra [dask]") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FoldError("worker", f"cannot reach the scheduler at {address}: {error}") from None
    cluster = _Cluster(client, address)
    try:
        yield cluster
    finally:
        cluster.close()


def _version_of(path: str | None) -> tuple[int, float] | None:
    try:
        with open(path or "", "rb") as file:  # opening makes a network file system look afresh
            status = os.fstat(file.fileno())
    except OSError:
        return None
    return status.st_size, status.st_mtime


def _on_worker(fold: Callable[..., Result], *arguments: Any) -> tuple[Result, tuple[int, float] | None]:
    result = fold(*arguments)
    return result, _version_of(result.target)


def _if_visible(result: Result, written: tuple[int, float] | None) -> Result:
    if isinstance(result, FoldError):
        return result
    seen = _version_of(result.target)
    if seen and written and seen[0] == written[0] and abs(seen[1] - written[1]) <= 2:  # some mounts round times
        return result
    error = FoldError("worker", f"a worker wrote {result.target}, but not to a folder that this machine sees")
    error.source, error.target = result.source, result.target
    return error


class _Cluster(Executor):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._lock = threading.Lock()
        self._unfinished: dict[Future[Any], Any] = {}  # ours, and Dask's
        self._lost = False
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, fold: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            if self._lost or self._client.status != "running":
                raise self._loss()
            task = self._unfinished[future] = self._client.submit(_on_worker, fold, *arguments, pure=False)
        task.add_done_callback(lambda task: self._finish(future, task))
        return future

    def _finish(self, future: Future[Any], task: Any) -> None:
        with suppress(InvalidStateError):  # it was cancelled, or failed with the scheduler
            try:
                result = _if_visible(*task.result())
            except BaseException as error:  # Dask's cancellation is no Exception
                is_lost = self._client.status != "running" or not isinstance(error, Exception)
                future.set_exception(self._loss() if is_lost else error)
            else:
                future.set_result(result)
        with self._lock:
            self._unfinished.pop(future, None)

    def _loss(self) -> RuntimeError:
        return RuntimeError(f"the scheduler at {self._address} was lost")

    def _watch(self) -> None:
        had_workers = True
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            try:
                if self._client.status != "running":
                    break
                workers = self._client.sync(self._client.scheduler.ncores, callback_timeout=_SECONDS_OF_SILENCE)
            except Exception:  # whatever a broken connection raises
                break
            if had_workers and not workers:
                print(printable(f"onnxfold: waiting, since {self._address} has no worker"), file=sys.stderr)
            had_workers = bool(workers)
        with self._lock:
            self._lost = True
            for future in self._unfinished:
                with suppress(InvalidStateError):
                    future.set_exception(self._loss())

    def close(self) -> None:
        self._closed.set()
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # a lost scheduler has been reported
        with suppress(OSError):
            self._client.close(timeout=2)
