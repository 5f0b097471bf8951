"""What is known of a value, and how the types of branches and iterations merge."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Shape = list[int | None]


@dataclass
class Fact:
    type: onnx.TypeProto = field(default_factory=onnx.TypeProto)
    constant: onnx.TensorProto | NDArray[Any] | None = None
    sizes: NDArray[np.int64] | None = None
    """Of a piece of a shape that is partly static: its dimensions, with -1 for the dynamic ones."""

    @classmethod
    def of(cls, constant: onnx.TensorProto | NDArray[Any]) -> Fact:
        if isinstance(constant, onnx.TensorProto):
            is_loaded = not onnx.external_data_helper.uses_external_data(constant)
            return cls(tensor_type(constant.data_type, list(constant.dims)), constant if is_loaded else None)
        return cls(tensor_type(onnx.helper.np_dtype_to_tensor_dtype(constant.dtype), list(constant.shape)), constant)

    @cached_property
    def array(self) -> NDArray[Any]:
        """A weight is decoded only if a fold reads it."""
        return (
            onnx.numpy_helper.to_array(self.constant)
            if isinstance(self.constant, onnx.TensorProto)
            else np.asarray(self.constant)
        )

    @property
    def shape(self) -> Shape | None:
        return shape_of(self.type)

    @property
    def bytes(self) -> int | None:
        shape, element = self.shape, self.type.tensor_type.elem_type
        if shape is None or None in shape or not element:
            return None
        size: int = onnx.helper.tensor_dtype_to_np_dtype(element).itemsize
        for dim in shape:
            size *= dim or 0
        return size


def shape_of(declared: onnx.TypeProto) -> Shape | None:
    if not declared.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None
        for dim in declared.tensor_type.shape.dim
    ]


def tensor_type(element: int, shape: Shape | None) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(element, shape)


def join(a: onnx.TypeProto, b: onnx.TypeProto) -> onnx.TypeProto:
    """What is true of a value that has one type or the other. `join(a, a)` is `a` without its names."""
    containers = {
        "sequence_type": onnx.helper.make_sequence_type_proto,
        "optional_type": onnx.helper.make_optional_type_proto,
    }
    for kind, make in containers.items():
        if a.HasField(kind) and b.HasField(kind):
            element = join(getattr(a, kind).elem_type, getattr(b, kind).elem_type)
            return make(element) if element.WhichOneof("value") else element
    elements = {a.tensor_type.elem_type, b.tensor_type.elem_type} - {0}
    if len(elements) != 1:
        return onnx.TypeProto()
    one, other = shape_of(a), shape_of(b)
    if one is None or other is None or len(one) != len(other):
        return tensor_type(elements.pop(), None)
    return tensor_type(elements.pop(), [x if x == y else None for x, y in zip(one, other, strict=True)])


def rank_only(declared: onnx.TypeProto) -> onnx.TypeProto:
    shape = shape_of(declared)
    return (
        tensor_type(element, shape and [None] * len(shape))
        if (element := declared.tensor_type.elem_type)
        else onnx.TypeProto()
    )


def type_only(declared: onnx.TypeProto) -> onnx.TypeProto:
    """All that is believed of an annotation."""
    return tensor_type(element, None) if (element := declared.tensor_type.elem_type) else onnx.TypeProto()


def with_axis(declared: onnx.TypeProto, axis: int, added: bool) -> onnx.TypeProto:
    """The type with an unknown axis added, or with that axis removed."""
    if (shape := shape_of(declared)) is not None:
        place = axis % max(len(shape) + added, 1)
        shape[place : place + (not added)] = [None] * added
    return tensor_type(declared.tensor_type.elem_type, shape)
