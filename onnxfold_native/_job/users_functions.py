"""The user's own rules and definitions: ONNX functions, or files of them in ONNX's text format."""

from __future__ import annotations

import os
from collections.abc import Iterable

from onnxfold_native._job.option_kinds import Kind
from onnxfold_native._light import Any, record
from onnxfold_native._text.words import in_one_line
from onnxfold_native.errors import bad_option

# ONNX parses several functions only as the end of a model. On one line, so that its messages count lines rightly.
_EMPTY_MODEL = '<ir_version: 10, opset_import: ["": 18]> empty () => () {} '


@record(frozen=True)
class Function:
    domain: str
    name: str
    message: bytes
    file: str | None


def _is_function(given: Any) -> bool:
    return getattr(getattr(given, "DESCRIPTOR", None), "name", None) == "FunctionProto"


def _function(proto: Any, file: str | None = None) -> Function:
    return Function("" if proto.domain == "ai.onnx" else proto.domain, proto.name, proto.SerializeToString(), file)


def _read(path: str) -> list[Function]:
    import onnx.parser

    try:
        with open(path, encoding="utf-8-sig") as file:
            protos = onnx.parser.parse_model(_EMPTY_MODEL + file.read()).functions
    except (OSError, ValueError, onnx.parser.ParseError) as error:
        raise bad_option(f"cannot read the functions in {path}: {in_one_line(error)}") from None
    if not protos:
        raise bad_option(f"{path} has no function")
    return [_function(proto, path) for proto in protos]


class Definitions(Kind):
    default: Any = ()
    metavar, action = "FILE", "append"

    def checked(self, option: str, given: Any) -> list[Function]:
        functions = []
        for item in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
            is_path = isinstance(item, str | os.PathLike)
            functions += self._in_file(os.fsdecode(item)) if is_path else self._in_memory(item)
        return functions

    def _in_file(self, path: str) -> list[Function]:
        return _read(path)

    def _in_memory(self, item: Any) -> list[Function]:
        if not _is_function(item):
            raise bad_option(f"a definition is a FunctionProto or a path, not {type(item).__name__}")
        return [_function(item)]

    def words(self, value: list[Function]) -> list[str]:
        return list(dict.fromkeys(function.file for function in value if function.file))


class Rules(Definitions):
    """Each is a function to find, and then one to put in its place."""

    def _in_file(self, path: str) -> list[Function]:
        functions = _read(path)
        if len(functions) % 2:
            raise bad_option(f"{path} lacks the function to put in the place of '{functions[-1].name}'")
        return functions

    def _in_memory(self, item: Any) -> list[Function]:
        if not (isinstance(item, tuple | list) and len(item) == 2 and all(map(_is_function, item))):
            raise bad_option(f"a rule is a pair of FunctionProtos or a path, not {type(item).__name__}")
        return [_function(proto) for proto in item]
