"""The user's own inputs to verify on, as people save them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxfold_native._verify.feeds import Feed, dtype_of
from onnxfold_native._verify.ports import renamed
from onnxfold_native._verify.sessions import Port
from onnxfold_native.errors import bad_option
from onnxfold_native.options import StrPath


def given_feed(
    given: Mapping[str, Any] | StrPath, inputs: Sequence[Port], needed: Sequence[Port], rename: Mapping[str, str]
) -> Feed:
    """`inputs` are all of the original's, in order, and `needed` those that are not pinned. Their new names do too."""
    if isinstance(given, str | os.PathLike):
        try:
            given = _read(Path(given), [port.name for port in inputs], [port.name for port in needed])
        except Exception as error:  # NumPy and protobuf have one for each way in which a file is not theirs
            forms = "an .npz file, one .npy or .pb file, or a folder of input_N.pb or NAME.npy"
            raise bad_option(f"cannot read the inputs in {given} as {forms}: {error}") from None
    if any(port.name not in given for port in needed):
        given = renamed(given, {new: old for old, new in rename.items()})
    if missing := [port.name for port in needed if port.name not in given]:
        raise bad_option(f"the inputs to verify on lack {', '.join(missing)}; they hold {', '.join(given) or 'none'}")
    feed = {name: np.asarray(value) for name, value in given.items()}
    return feed | {port.name: feed[port.name].astype(dtype_of(port)) for port in needed}


def _read(path: Path, names: Sequence[str], needed: Sequence[str]) -> dict[str, Any]:
    if path.is_dir():
        feed = {file.stem: np.load(file) for file in path.glob("*.npy")}
        for file in path.iterdir():
            if numbered := re.fullmatch(r"input_(\d+)\.pb", file.name):
                name, array = _read_tensor(file)
                place = int(numbered[1])
                feed[names[place] if name not in names and place < len(names) else name] = array
        return feed
    name, contents = _read_tensor(path) if path.suffix == ".pb" else (path.stem, np.load(path))
    if isinstance(contents, np.ndarray):
        return {needed[0] if len(needed) == 1 else name: contents}
    with contents:
        if contents.files == [f"arr_{place}" for place in range(len(needed))]:  # saved without names
            return {name: contents[file] for name, file in zip(needed, contents.files, strict=True)}
        return dict(contents)


def _read_tensor(path: Path) -> tuple[str, Any]:
    import onnx

    tensor = onnx.load_tensor(path)
    return tensor.name, onnx.numpy_helper.to_array(tensor, str(path.parent))
