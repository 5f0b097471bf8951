"""The files around a fold: where its result goes, and whether an earlier result still holds."""

from __future__ import annotations

import os
import sys

from onnxfold_native import _core

# What is known of the models in each folder. It only saves reading them again.
_neighbours = _core.Neighbours()


def _forget_neighbours() -> None:
    global _neighbours
    _neighbours = _core.Neighbours()


if hasattr(os, "register_at_fork"):  # a thread that the child lacks may have been using it
    os.register_at_fork(after_in_child=_forget_neighbours)


def open_target(path: str, batch: int = 0, stop: _core.StopFlag | None = None) -> _core.Target:
    # A data location is UTF-8 text, and onnx refuses one with ".." in it.
    stem = os.fsencode(os.path.basename(path)).decode(errors="replace").replace("\N{REPLACEMENT CHARACTER}", "_")
    while ".." in stem:
        stem = stem.replace("..", ".")
    return _core.Target(os.fsencode(path), stem, _neighbours, batch, stop)


def is_binary_model(path: str) -> bool:
    return _core.examine(os.fsencode(path))[0]


def files_of(model: str) -> list[str]:
    """The model's own file, and the data files that it names."""
    locations = _core.examine(os.fsencode(model))[1]
    return [model, *(os.path.join(os.path.dirname(model), os.fsdecode(location)) for location in locations)]


def reader_of(path: str) -> str | None:
    """A model beside or above `path` that has its weights there."""
    model = _neighbours.find_reader(os.fsencode(path))
    return None if model is None else os.fsdecode(model)


def spelling(path: str) -> str:
    """The same for paths that differ only in case, on the systems where those are usually one file."""
    if sys.platform not in ("win32", "darwin"):
        return path
    import unicodedata

    return unicodedata.normalize("NFD", os.path.normcase(path).lower())


def is_same_file(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False


def is_part_of_feed(path: str, feed: str) -> bool:
    """`feed` is the file or the folder of --verify-inputs."""
    is_within = path.endswith((".pb", ".npy")) and os.path.isfile(path) and is_same_file(os.path.dirname(path), feed)
    return is_within or is_same_file(path, feed)


def is_up_to_date(source: str, target: str) -> bool:
    """Whether `target` is no older than any file of `source`. In place, times cannot tell."""
    try:
        if not os.path.isfile(target) or os.path.samefile(source, target):
            return False
        return os.stat(target).st_mtime_ns >= max(os.stat(file).st_mtime_ns for file in files_of(source))
    except OSError:
        return False
