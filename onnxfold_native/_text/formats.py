"""Models in the text formats that `onnx.load` knows by extension. Importing onnx is slow, so they are listed here."""

from __future__ import annotations

import os

from onnxfold_native import _core
from onnxfold_native._light import TYPE_CHECKING, Any
from onnxfold_native.errors import FoldError

if TYPE_CHECKING:
    import onnx
    from google.protobuf.message import Message
    from onnx.serialization import ProtoSerializer

EXTENSIONS = {
    **dict.fromkeys([".txtpb", ".textproto", ".prototxt", ".pbtxt"], "textproto"),
    **dict.fromkeys([".json", ".onnxjson"], "json"),
    **dict.fromkeys([".onnxtxt", ".onnxtext"], "onnxtxt"),
}
_REMARKS = ("doc_string", "metadata_props", "name", "value_info", "quantization_annotation")


def _extension(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def is_text(path: str) -> bool:
    return _extension(path) in EXTENSIONS


def _serializer(path: str) -> ProtoSerializer:
    from onnx.serialization import registry

    return registry.get(EXTENSIONS[_extension(path)])


def parse(text: bytes, path: str) -> bytes:
    """The model in binary form, with its external data left where it is."""
    import warnings

    import onnx

    if not text.strip():
        raise FoldError("empty", "the file is empty")
    if _core.is_lfs_pointer(text):
        return text  # the core has the words for it
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _serializer(path).deserialize_proto(text.decode("utf-8-sig"), onnx.ModelProto()).SerializeToString()
    except Exception as error:  # each format's parser has errors of its own
        raise FoldError("not_onnx", f"this is not an ONNX model in the format of its extension: {error}") from None


def render(model: bytes, path: str) -> bytes:
    """The model in the format of the path's extension."""
    import onnx

    proto = onnx.ModelProto.FromString(model)
    if not _is_all_text(proto):
        raise FoldError("io", f"cannot write {path}: a name in the model is not UTF-8, which a text format needs")
    text = bytes(_serializer(path).serialize_proto(proto))
    if EXTENSIONS[_extension(path)] == "onnxtxt" and not _reads_back(text, path, proto):
        raise FoldError("io", f"cannot write {path}: onnx would not read this model back from it; use .textproto")
    return text


def _reads_back(text: bytes, path: str, model: onnx.ModelProto) -> bool:
    """ONNX's own syntax has no spelling for some names, types and numbers, and its printer does not say so."""
    import onnx

    try:
        return bool(_meaning(onnx.ModelProto.FromString(parse(text, path))) == _meaning(model))
    except FoldError:
        return False


def _meaning(part: Any) -> Any:
    """What decides the answers, however it is stored."""
    import onnx

    if isinstance(part, onnx.TensorProto) and part.data_location != onnx.TensorProto.EXTERNAL:
        array = onnx.numpy_helper.to_array(part)
        return part.data_type, array.shape, array.tolist() if array.dtype.kind in "OU" else array.tobytes()
    if isinstance(part, onnx.ValueInfoProto):
        return part.name
    if isinstance(part, str | bytes | int | float):
        return repr(part)
    if not hasattr(part, "ListFields"):
        return [_meaning(item) for item in part]
    return {field.name: _meaning(value) for field, value in part.ListFields() if value and field.name not in _REMARKS}


def _is_all_text(message: Message) -> bool:
    """protobuf gives a string field that is not UTF-8 as bytes."""
    for field, value in message.ListFields():
        if field.type not in (field.TYPE_STRING, field.TYPE_MESSAGE):
            continue
        for item in [value] if isinstance(value, str | bytes) or hasattr(value, "ListFields") else value:
            if not isinstance(item, str) and (isinstance(item, bytes) or not _is_all_text(item)):
                return False
    return True
