"""`--report-json`, gathered in a temporary file so that memory does not grow with the batch."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator

from onnxfold_native import __version__
from onnxfold_native.batch import Result


class JsonReport:
    START = '{"onnxfold": '

    def __init__(self) -> None:
        self._entries = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115
        self._entries.write(f'{self.START}"{__version__}", "models": ['.encode())
        self._separator = "\n"

    def add(self, result: Result) -> None:
        text, self._separator = self._separator + json.dumps(result.to_dict()), ",\n"
        self._entries.write(text.encode())

    def chunks(self) -> Iterator[bytes]:
        with self._entries as entries:
            entries.write(b"\n]}\n")
            entries.seek(0)
            yield from iter(lambda: entries.read(2**20), b"")
