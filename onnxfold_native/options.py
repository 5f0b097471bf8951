"""The options of a fold: their names, their checks, and their form for the core."""

from __future__ import annotations

import copy
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from onnxfold_native import _core, spellings
from onnxfold_native.cores import usable_cores
from onnxfold_native.errors import bad_option

ALL_PASSES: tuple[str, ...] = _core.PASSES
PASSES = tuple(name for name in ALL_PASSES if name != "fuse_operators")  # those that run by default
EXTERNAL_DATA = ("keep", "inline", "always", "share")
BACKENDS = ("native", "reference")
KERNEL_THRESHOLD = 32 * 2**20
_LARGEST = 2**63 - 1

StrPath = str | os.PathLike[str]
Shapes = Mapping[str, Sequence[int | None] | str] | Sequence[str] | Sequence[int | None] | str


class Options(TypedDict, total=False):
    """The keyword arguments of `fold`, `fold_file` and `fold_many`. docs/library.md describes each."""

    passes: Iterable[str] | None
    skip: Iterable[str] | None
    input_shapes: Shapes | None
    dims: Mapping[str, int] | None
    input_values: Mapping[str, Any] | None
    inputs: Iterable[str] | None
    outputs: Iterable[str] | None
    freeze_initializers: bool
    max_growth: int | None
    external_data: Literal["keep", "inline", "always", "share"]
    threads: int | None
    kernel_threshold: int | None
    backend: Literal["native", "reference"]
    forbid_ops: Iterable[str] | None
    inline_functions: bool
    fuse_operators: bool
    opset: int | None
    verify: bool
    verify_inputs: Mapping[str, Any] | StrPath | None
    verify_shapes: Shapes | None
    custom_op_libraries: Iterable[StrPath] | None
    explain: bool
    rtol: float | None
    atol: float | None


def integer(what: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise bad_option(f"{what} must be an integer, got {value!r}") from None
    if not least <= number <= _LARGEST:
        raise bad_option(f"{what} cannot be {number}")
    return number


def _list(option: str, given: Any, kind: Any = str) -> list[Any]:
    if given is None:
        return []
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(item, kind) for item in items):
        raise bad_option(f"{option} must be a list of names, got {given!r}")
    return items


def _by_name(option: str, given: Any) -> Mapping[str, Any]:
    if given is not None and not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        raise bad_option(f"{option} must be a dict whose keys are names, got {given!r}")
    return given or {}


def _shapes(option: str, given: Any) -> dict[str, list[int]]:
    """The name "" stands for a lone input, and the size -1 for an axis that is left."""
    texts = [given] if isinstance(given, str) else given
    try:
        if isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
            return _shapes(option, dict(map(spellings.named_shape, texts)))
        if isinstance(given, list | tuple):
            given = {"": given}
        elif isinstance(given, Mapping):
            given = {"" if name is None else name: shape for name, shape in given.items()}
        return {name: _sizes(name or option, shape) for name, shape in _by_name(option, given).items()}
    except ValueError as error:
        raise bad_option(str(error)) from None


def _sizes(name: str, shape: Any) -> list[int]:
    if not isinstance(shape, Iterable):
        raise bad_option(f"{name}: a shape must be a list of sizes, got {shape!r}")
    sizes = spellings.shape(shape) if isinstance(shape, str) else shape
    return [-1 if size is None else integer(f"{name}: a size", size, -1) for size in sizes]


def _choice(what: str, value: str, valid: Sequence[str]) -> str:
    if value not in valid:
        raise bad_option(f"there is no {what} {value!r}; choose from {', '.join(valid)}")
    return value


def _flattened(name: str, value: Any) -> tuple[list[int], list[Any]]:
    """The shape and the elements of a number, a string, nested lists or an array, without importing NumPy."""
    shape: list[int] = []
    elements = [value.tolist() if hasattr(value, "tolist") else value]
    while elements and all(isinstance(row, list | tuple) and len(row) == len(elements[0]) for row in elements):
        shape.append(len(elements[0]))
        elements = [item.tolist() if hasattr(item, "tolist") else item for row in elements for item in row]
    if not any(all(isinstance(item, kind) for item in elements) for kind in (int | float, str | bytes)):
        raise bad_option(f"{name}: the value must be numbers or strings, in rows of one length")
    return list(getattr(value, "shape", shape)), elements


class Settings:
    """Options that have been checked, with every default filled in."""

    def __init__(self, options: Options) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option {name!r}; choose from {', '.join(Options.__annotations__)}")
        get: Any = options.get

        def names(option: str) -> list[str]:
            return _list(option, get(option))

        chosen = [*PASSES] if get("passes") is None else [_choice("pass", name, ALL_PASSES) for name in names("passes")]
        chosen += ["fuse_operators"] * bool(get("fuse_operators"))
        skipped = [_choice("pass", name, ALL_PASSES) for name in names("skip")]
        self.passes = [name for name in ALL_PASSES if name in chosen and name not in skipped]

        self.input_shapes = _shapes("input_shapes", get("input_shapes"))
        dims, values = _by_name("dims", get("dims")), _by_name("input_values", get("input_values"))
        self.dims = {name: integer(f"dimension {name!r}", size, 0) for name, size in dims.items()}
        self.input_values = {name: _flattened(name, value) for name, value in values.items()}
        self.inputs, self.outputs = names("inputs"), names("outputs")
        self.freeze_initializers = bool(get("freeze_initializers"))

        def number(name: str, least: int, default: Any) -> Any:
            return default if get(name) is None else integer(name, get(name), least)

        self.max_growth: int | None = number("max_growth", 0, None)
        self.threads: int = min(number("threads", 1, usable_cores()), 256)
        self.kernel_threshold: int = number("kernel_threshold", 0, KERNEL_THRESHOLD)
        self.external_data = _choice("external_data mode", get("external_data", "keep"), EXTERNAL_DATA)
        self.backend = _choice("backend", get("backend", "native"), BACKENDS)

        self.forbid_ops = names("forbid_ops")
        self.inline_functions = bool(get("inline_functions"))
        self.opset: int | None = number("opset", 1, None)
        oldest, newest = _core.OPSETS
        if self.opset is not None and not oldest <= self.opset <= newest:
            raise bad_option(f"opset must be from {oldest} to {newest}, not {self.opset}")
        self.verify_inputs: Mapping[str, Any] | StrPath | None = get("verify_inputs")
        if not isinstance(self.verify_inputs, str | os.PathLike):
            _by_name("verify_inputs", self.verify_inputs)
        self.verify_shapes = _shapes("verify_shapes", get("verify_shapes"))
        if self.verify_shapes and self.verify_inputs is not None:
            raise bad_option("the inputs to verify on have their own shapes, so give either those or the shapes")
        self.verify = bool(get("verify") or self.verify_shapes) or self.verify_inputs is not None
        libraries = _list("custom_op_libraries", get("custom_op_libraries"), str | os.PathLike)
        self.custom_op_libraries = [os.path.abspath(library) for library in libraries]
        self.explain = bool(get("explain"))
        self.rtol: float | None = get("rtol")
        self.atol: float | None = get("atol")
        if not all(one is None or (hasattr(one, "real") and one >= 0) for one in (self.rtol, self.atol)):
            raise bad_option("rtol and atol must be 0 or more")

    @property
    def has_pins(self) -> bool:
        return bool(self.input_shapes or self.dims or self.input_values)

    def changed(self, **changes: Any) -> Settings:
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def for_core(self, passes: Iterable[str]) -> _core.Options:
        options = _core.Options()
        options.select_passes(list(passes))
        options.max_growth = self.max_growth
        options.external_data = getattr(_core.ExternalData, self.external_data)
        interface = options.interface
        interface.input_shapes, interface.dims = self.input_shapes, self.dims
        interface.input_values = {name: _core.InputValue(*value) for name, value in self.input_values.items()}
        interface.inputs, interface.outputs = self.inputs, self.outputs
        interface.freeze_initializers = self.freeze_initializers
        return options
