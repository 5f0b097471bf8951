"""`--report-json`, written as results come so that memory does not grow with the batch."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Self

from onnxfold_native.errors import bad_option


class JsonReport:
    """The file is whole JSON also after Ctrl-C, with the models that were finished."""

    def __init__(self, path: str, pairs: Iterable[tuple[str, str]], version: str) -> None:
        real = os.path.realpath(path)
        if any(os.path.realpath(model) == real for pair in pairs for model in pair):
            raise bad_option(f"the report would overwrite the model {path}")
        os.makedirs(os.path.dirname(real), exist_ok=True)
        self._file = open(path, "w", encoding="ascii")  # noqa: SIM115
        self._file.write(f'{{"onnxfold": "{version}", "models": [')
        self._separator = "\n"

    def add(self, entry: dict[str, Any]) -> None:
        import json

        self._file.write(self._separator + json.dumps(entry))
        self._separator = ",\n"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._file.write("\n]}\n")
