"""What a model takes, gives and holds."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from onnxfold_native import _core
from onnxfold_native._job.job import Job, with_model
from onnxfold_native._job.settings import Settings
from onnxfold_native._text.words import printable, shape_in_words, size
from onnxfold_native.options import StrPath

if TYPE_CHECKING:
    import onnx

_MOST_DEFAULTS = 5


class Argument(NamedTuple):
    """A tensor. An axis has a number, a name, an expression or None, and the shape of an unknown rank is None."""

    name: str
    type: str
    shape: tuple[int | str | None, ...] | None


class Weights(NamedTuple):
    tensors: int
    bytes: int


@dataclass(frozen=True)
class Description:
    """Operators and weights include those of subgraphs and functions."""

    path: str | None
    ir_version: int
    opsets: dict[str, int]
    inputs: list[Argument]
    defaults: list[Argument]  # initializers that are also inputs
    outputs: list[Argument]
    ops: dict[str, int]
    functions: int
    weights: dict[str, Weights]  # by type
    external_files: dict[str, int]  # the bytes that the model reads in each
    _infer: Callable[[], list[Argument]] = field(repr=False, compare=False)

    @cached_property
    def tensors(self) -> dict[str, Argument]:
        """Every tensor of the main graph and its subgraphs, with what is proved of it. Worked out when first asked.

        A size is an int, an expression over the names of the inputs' axes as Python would read it, or None.
        """
        tensors: dict[str, Argument] = {}
        for tensor in self._infer():
            tensors.setdefault(tensor.name, tensor)
        return tensors

    @property
    def dimensions(self) -> list[str]:
        """The names that `dims` can pin."""
        return list({name: 0 for one in self.inputs for name in one.shape or () if isinstance(name, str)})

    def __str__(self) -> str:
        def arguments(entries: list[Argument]) -> list[tuple[str, str]]:
            return [(one.name, f"{one.type} {shape_in_words(one.shape)}") for one in entries]

        def presence(location: str) -> str:
            return ", but it is missing" if self.path and not _is_beside(self.path, location) else ""

        ops = sorted(self.ops.items(), key=lambda entry: -entry[1])
        sections = {
            "Inputs": arguments(self.inputs),
            f"Initializers that are also inputs: {len(self.defaults)}": arguments(self.defaults[:_MOST_DEFAULTS]),
            "Outputs": arguments(self.outputs),
            "Dimensions, which --dim NAME=N pins": [(name, "") for name in self.dimensions],
            f"Nodes: {sum(self.ops.values())}": [(op_type, str(count)) for op_type, count in ops],
            "Weights": [(kind, f"{size(one.bytes)} in {one.tensors}") for kind, one in self.weights.items()],
            "External files": [(name, size(count) + presence(name)) for name, count in self.external_files.items()],
        }
        opsets = ", ".join(f"{domain} {version}".strip() for domain, version in self.opsets.items())
        functions = f"; local functions: {self.functions}" if self.functions else ""
        lines = [f"{self.path or 'The model'}: IR {self.ir_version}; opset {opsets}{functions}"]
        for title, rows in sections.items():
            width = min(max((len(name) for name, _ in rows), default=0), 60)
            lines += [title, *(f"  {name:{width}}  {rest}".rstrip() for name, rest in rows)] if rows else []
        return "\n".join(map(printable, lines))


def _is_beside(model: str, location: str) -> bool:
    return os.path.isfile(os.path.join(os.path.dirname(model), location))


def _tensors(model: str | bytes, locations: list[str], settings: Settings) -> list[Argument]:
    """A small constant that gives a shape may be in a data file."""
    loads_data = isinstance(model, str) and all(_is_beside(model, location) for location in locations)
    rows = with_model(
        model, settings, lambda job: _core.infer_tensors(job.data, job.source, loads_data, settings.for_core([]))
    )
    return list(map(Argument._make, rows))


def described(job: Job) -> Description:
    found = _core.describe(job.data, job.source)
    for side in ("inputs", "defaults", "outputs"):
        found[side] = [Argument(*entry) for entry in found[side]]
    found["weights"] = {kind: Weights(*entry) for kind, entry in found["weights"].items()}
    again = os.path.abspath(job.path) if job.path else job.data or b""
    return Description(job.path, **found, _infer=partial(_tensors, again, [*found["external_files"]], job.settings))


def inspect(
    model: onnx.ModelProto | StrPath | bytes, definitions: Iterable[onnx.FunctionProto | StrPath] | StrPath = ()
) -> Description:
    """Describes a model, given as a path, as bytes or as a ModelProto. It reads no weight, and opens no data file.

    `definitions` give the shapes of `tensors` past custom operators.
    """
    return with_model(model, Settings({"definitions": definitions}), described)
