"""Finding the profiles of converters. The core reads their text."""

from __future__ import annotations

import functools
import os

from onnxfold_native import _core
from onnxfold_native._text.words import printable
from onnxfold_native.errors import OptionError, bad_option

BUILT_IN = ("tensorrt", "rknn", "qnn", "mnn", "tflite", "iree", "opencv", "tract", "ncnn", "openvino", "onnxruntime")
_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "profiles")
_MOST_BYTES = 2**20
_DEEPEST = 16


def load(consumer: str) -> _core.Converter:
    """A user's own file is read each time, so that an edit shows."""
    return _built_in(consumer) if consumer in BUILT_IN else _read(consumer, 0)


def located(consumer: str, folder: str = "") -> str:
    """The name of one of ours, or else a full path."""
    return consumer.lower() if consumer.lower() in BUILT_IN else os.path.abspath(os.path.join(folder, consumer))


@functools.cache
def _built_in(name: str) -> _core.Converter:
    return _read(os.path.join(_FOLDER, f"{name}.profile"), 0)


def _read(path: str, depth: int) -> _core.Converter:
    def find_base(name: str) -> _core.Converter | str:
        base = located(name, os.path.dirname(path))
        if depth == _DEEPEST:
            return "the profiles extend each other in a circle"
        try:
            return _built_in(base) if base in BUILT_IN else _read(base, depth + 1)
        except OptionError as error:
            return printable(error.cause)

    try:
        return _core.Converter(printable(path), _text_of(path), find_base)
    except _core.CoreError as error:
        raise bad_option(error.args[1]) from None


def _text_of(path: str) -> str:
    try:
        with open(path, encoding="utf-8") as file:
            text = file.read(_MOST_BYTES + 1)
    except UnicodeDecodeError:
        raise bad_option(f"{path} is no profile, or is not saved as UTF-8") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise bad_option(f"{path}: {cause}; a consumer is a profile's file, or one of {', '.join(BUILT_IN)}") from None
    if len(text) > _MOST_BYTES:
        raise bad_option(f"{path} has over {_MOST_BYTES} characters, which is too many for a profile")
    return text.removeprefix("\ufeff")
