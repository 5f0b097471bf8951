"""From the files and folders on a command line to (source, target) pairs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from onnxfold_native.errors import bad_option


def find_pairs(paths: Sequence[str], out_dir: str) -> list[tuple[str, str]]:
    pairs = []
    for path in paths:
        found = _models_under(path, out_dir) if os.path.isdir(path) else [(path, os.path.basename(path))]
        pairs += [(source, os.path.normpath(os.path.join(out_dir, relative))) for source, relative in found]
    if not any(os.path.lexists(source) for source, _ in pairs):
        raise bad_option(f"found no model in {', '.join(paths)}")
    return list(dict.fromkeys(pairs))


def _models_under(root: str, out_dir: str) -> Iterator[tuple[str, str]]:
    def refuse(error: OSError) -> None:
        raise bad_option(f"cannot search {error.filename}: {error.strerror}")

    results = os.path.realpath(out_dir)
    for folder, subfolders, files in os.walk(root, onerror=refuse):
        # Earlier results are not sources.
        subfolders[:] = sorted(name for name in subfolders if os.path.realpath(os.path.join(folder, name)) != results)
        for name in sorted(files):
            if name.lower().endswith(".onnx") and not name.startswith("._"):  # macOS keeps metadata in ._NAME
                yield os.path.join(folder, name), os.path.relpath(os.path.join(folder, name), root)
