"""Models in the text formats that `onnx.load` knows by extension. Importing onnx is slow, so they are listed here."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from onnxfold_native import _core
from onnxfold_native.errors import FoldError

if TYPE_CHECKING:
    from onnx.serialization import ProtoSerializer

EXTENSIONS = frozenset({".txtpb", ".textproto", ".prototxt", ".pbtxt", ".json", ".onnxjson", ".onnxtxt", ".onnxtext"})


def is_text(path: str) -> bool:
    return os.path.splitext(path)[1] in EXTENSIONS


def _serializer(path: str) -> ProtoSerializer:
    from onnx.serialization import registry

    return registry.get(registry.get_format_from_file_extension(os.path.splitext(path)[1]) or "")


def read(path: str) -> bytes:
    """The model in binary form, with its external data left where it is."""
    import warnings

    import onnx

    with open(path, "rb") as file:
        text = file.read()
    if not text.strip():
        raise FoldError("empty", "the file is empty")
    if _core.is_lfs_pointer(text):
        return text  # the core has the words for it
    try:
        with warnings.catch_warnings(action="ignore"):
            return _serializer(path).deserialize_proto(text.decode("utf-8-sig"), onnx.ModelProto()).SerializeToString()
    except Exception as error:  # each format's parser has errors of its own
        raise FoldError("not_onnx", f"this is not an ONNX model in the format of its extension: {error}") from None


def write(model: bytes, path: str) -> int:
    """Replaces `path` in one step, and returns its size."""
    import tempfile

    import onnx

    text = _serializer(path).serialize_proto(onnx.ModelProto.FromString(model))
    folder = os.path.dirname(path) or "."
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".onnxfold-") as scratch:
        whole = os.path.join(scratch, "model")
        with open(whole, "wb") as file:
            file.write(text)
        os.replace(whole, path)
    return len(text)
