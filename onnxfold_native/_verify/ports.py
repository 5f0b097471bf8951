"""The original behind the batch, the names and the types that were asked of the result."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxfold_native import _core
from onnxfold_native._job.settings import Settings
from onnxfold_native._verify.feeds import Feed, dtype_of
from onnxfold_native._verify.sessions import MOST_SECONDS, Port, Session
from onnxfold_native.errors import bad_option

_ROWS = (3, 1, 2)  # of a dynamic batch, in each run


def renamed(arrays: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(name, name): array for name, array in arrays.items()}


class Original:
    """Takes and gives the new types and the new batch, under the old names. It runs a batch a few rows at a time."""

    def __init__(self, session: Session, settings: Settings, batch: _core.BatchChange | None) -> None:
        self._session, self._batch = session, batch
        old_names = {new: old for old, new in settings.rename.items()} | {
            port.name: port.name for port in session.inputs
        }
        types = renamed(settings.input_types, old_names)
        self.inputs = [port._replace(type=types.get(port.name, port.type)) for port in session.inputs]
        self.defaults = session.defaults
        self._old_types = {port.name: dtype_of(port) for port in session.inputs if port.name in types}
        self._output_types = {name: dtype_of(Port(name, kind, [])) for name, kind in settings.output_types.items()}
        self._rows = batch.new_size if batch else None
        self.last_seconds = 0.0

        self.verify_shapes = {name: list(shape) for name, shape in renamed(settings.verify_shapes, old_names).items()}
        for name, axis in batch.inputs.items() if batch else ():
            if len(shape := self.verify_shapes.get(name, self.verify_shapes.get("", []))) > axis:
                self._rows, shape[axis] = self._rows or (shape[axis] if shape[axis] > 0 else None), -1

    def with_new_batch(self, shapes: Mapping[str, Sequence[int]], run: int) -> dict[str, list[int]]:
        sizes = {name: list(shape) for name, shape in shapes.items()}
        for name, axis in self._batch.inputs.items() if self._batch else ():
            sizes[name][axis] = self._rows or _ROWS[run % len(_ROWS)]
        return sizes

    def in_old_types(self, feed: Feed) -> Feed:
        return feed | {name: feed[name].astype(dtype) for name, dtype in self._old_types.items() if name in feed}

    def run(self, feed: Feed, seconds: float = MOST_SECONDS) -> dict[str, Any]:
        start, feed = time.monotonic(), self.in_old_types(feed)
        answers = self._by_rows(feed, self._batch, seconds) if self._batch else self._session.run(feed, seconds)
        self.last_seconds = time.monotonic() - start
        with np.errstate(all="ignore"):
            return answers | {name: answers[name].astype(dtype) for name, dtype in self._output_types.items()}

    def _by_rows(self, feed: Feed, batch: _core.BatchChange, seconds: float) -> dict[str, Any]:
        axes = batch.inputs
        counts = {feed[name].shape[axis] if feed[name].ndim > axis else 0 for name, axis in axes.items()}
        rows = counts.pop()
        if counts or rows == 0 or rows != (batch.new_size or rows):
            raise bad_option(f"the inputs to verify on must all have {batch.new_size or 'the same number of'} rows")
        runs = []
        for first in range(0, rows, batch.old_size):
            taken = np.arange(first, first + batch.old_size) % rows
            runs.append(self._session.run(feed | {name: feed[name].take(taken, axes[name]) for name in axes}, seconds))
        answers = runs[0]
        for name, axis in batch.outputs.items():
            each = [row for run in runs for row in np.split(np.atleast_1d(run[name]), batch.old_size, axis)]
            answers[name] = np.concatenate(each[:rows], axis)
        return answers
