"""What a model takes, gives and holds."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from onnxfold_native import _core
from onnxfold_native._job.job import with_model
from onnxfold_native._job.settings import Settings
from onnxfold_native._text.words import printable, shape_in_words, size
from onnxfold_native.options import StrPath

if TYPE_CHECKING:
    import onnx

_MOST_DEFAULTS = 5


class Argument(NamedTuple):
    """An input or an output. An axis has a number, a name or None, and the shape is None if the rank is unknown."""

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

    @property
    def dimensions(self) -> list[str]:
        """The names that `dims` can pin."""
        return list({name: 0 for one in self.inputs for name in one.shape or () if isinstance(name, str)})

    def __str__(self) -> str:
        def arguments(entries: list[Argument]) -> list[tuple[str, str]]:
            return [(one.name, f"{one.type} {shape_in_words(one.shape)}") for one in entries]

        def presence(location: str) -> str:
            is_missing = self.path and not os.path.isfile(os.path.join(os.path.dirname(self.path), location))
            return ", but it is missing" if is_missing else ""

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


def inspect(model: onnx.ModelProto | StrPath | bytes) -> Description:
    """Describes a model, given as a path, as bytes or as a ModelProto. It reads no weight, and opens no data file."""
    path, found = with_model(model, Settings({}), lambda job: (job.path, _core.describe(job.data, job.source)))
    for side in ("inputs", "defaults", "outputs"):
        found[side] = [Argument(*entry) for entry in found[side]]
    found["weights"] = {kind: Weights(*entry) for kind, entry in found["weights"].items()}
    return Description(path, **found)
