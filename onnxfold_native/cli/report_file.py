"""The file of a report. It never replaces what a model needs, and it appears whole."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from onnxfold_native import _core
from onnxfold_native._job import files
from onnxfold_native._text import formats
from onnxfold_native.errors import FoldError, bad_option, failures_of


class ReportFile:
    """`start` is how an earlier report of this kind begins."""

    def __init__(self, path: str, start: str, pairs: Sequence[tuple[str, str]], feed: str | None) -> None:
        self._path, self._start, self._pairs, self._feed = path, start.encode(), pairs, feed
        self._is_stream = _core.is_special_file(os.fsencode(path))
        if os.path.isdir(path):
            raise bad_option(f"the report cannot be written to the folder {path}")
        self._refuse_needed_file()
        if not self._is_stream:
            os.makedirs(os.path.dirname(os.path.realpath(path)), exist_ok=True)
            self._pending_file()  # fails now, and not after the batch, if the folder cannot be written

    def write(self, chunks: Iterable[bytes]) -> None:
        if self._is_stream:
            with open(self._path, "ab") as stream:
                stream.writelines(chunks)
            return
        self._refuse_needed_file()  # a result may have taken the name since
        file, offset = self._pending_file(), 0
        with failures_of(None, self._path):
            for chunk in chunks:
                file.write(offset, chunk)
                offset += len(chunk)
            file.publish()

    def _pending_file(self) -> _core.PendingFile:
        with failures_of(None, self._path):
            return _core.PendingFile(os.fsencode(os.path.realpath(self._path)))

    def _refuse_needed_file(self) -> None:
        if what := self._what_it_would_replace():
            raise bad_option(f"the report would overwrite {self._path}, which is {what}")

    def _what_it_would_replace(self) -> str | None:
        path = self._path
        if os.path.isfile(path) and not self._is_stream:
            with open(path, "rb") as file:
                is_report = file.read(len(self._start)) == self._start
            if not is_report and (what := self._purpose_of_file()):
                return what
        real = files.spelling(os.path.realpath(path))
        names = {files.spelling(os.path.basename(path)), os.path.basename(real)}
        for source, target in self._pairs:
            for name, what in ((source, "a model"), (target, "a result"), (f"{target}.data", "a result's data file")):
                if files.spelling(os.path.basename(name)) in names and files.spelling(os.path.realpath(name)) == real:
                    return what
        return None

    def _purpose_of_file(self) -> str | None:
        path = self._path
        if self._feed and files.is_part_of_feed(path, self._feed):
            return "the file of --verify-inputs"
        if path.lower().endswith(".onnx") or files.is_binary_model(path) or _is_text_model(path):
            return "a model"
        for source, _ in self._pairs:
            if any(files.is_same_file(path, file) for file in files.files_of(source)):
                return f"a file of the model {source}"
        reader = files.reader_of(os.path.realpath(path))
        return reader and f"a data file of {reader}"


def _is_text_model(path: str) -> bool:
    if not formats.is_text(path):
        return False
    try:
        with open(path, "rb") as file:
            return bool(formats.parse(file.read(), path))
    except FoldError:
        return False
