"""Evaluating rare operators in `onnx.reference`, for the forms on which the tests find it right.

The core has capped the sizes, and checks the type and shape of what comes back.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

_MOST_WORK = 2**24


class _Call:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.node = model.graph.node[0]
        self.opset = model.opset_import[0].version
        self.attributes: dict[str, Any] = {
            one.name: onnx.helper.get_attribute_value(one) for one in self.node.attribute
        }
        self.arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}

    def input(self, index: int) -> NDArray[Any]:
        return self.arrays[f"x{index}"]

    def has(self, index: int) -> bool:
        return f"x{index}" in self.arrays

    def lacks(self, *attributes: str) -> bool:
        """Whether these attributes are absent or 0."""
        return not any(self.attributes.get(name) for name in attributes)

    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.arrays.values())


def _window(call: _Call) -> bool:
    """Huge pads or strides would make a huge intermediate of a tiny input."""
    reach = max([1, *(size for name in ("pads", "strides", "dilations") for size in call.attributes.get(name, []))])
    padded = math.prod(size + 2 * reach for size in call.input(0).shape[2:]) * math.prod(call.input(0).shape[:2])
    explicit = call.attributes.get("auto_pad", b"NOTSET") in (b"NOTSET", b"VALID")
    return padded <= _MOST_WORK and reach <= 64 and explicit and call.is_finite()


def _recurrent(call: _Call) -> bool:
    plain = call.lacks("activation_alpha", "activation_beta", "activations", "clip", "input_forget")
    return plain and not call.has(4) and call.attributes.get("direction", b"forward") == b"forward"


def _loss(call: _Call) -> bool:
    labels, ignored = call.input(1), call.attributes.get("ignore_index")
    return bool(np.all(((labels >= 0) & (labels < call.input(0).shape[1])) | (labels == ignored))) and call.is_finite()


_TRUSTED_IF: dict[str, Callable[[_Call], bool]] = {
    "AveragePool": _window,
    "BatchNormalization": lambda call: call.opset >= 14 and call.lacks("training_mode"),
    "Col2Im": _window,
    "Conv": _window,
    "ConvTranspose": lambda call: _window(call) and call.attributes.get("group", 1) == 1 and call.lacks("output_shape"),
    "Einsum": lambda call: math.prod(array.size for array in call.arrays.values()) <= _MOST_WORK,
    "GlobalMaxPool": _Call.is_finite,
    "GridSample": lambda call: call.opset >= 20 and call.is_finite(),
    "GRU": _recurrent,
    "LSTM": _recurrent,
    "MaxPool": lambda call: _window(call) and len(call.node.output) == 1,
    "NegativeLogLikelihoodLoss": _loss,
    "RNN": _recurrent,
    "SoftmaxCrossEntropyLoss": _loss,
    "Unique": lambda call: call.input(0).dtype.kind in "fiu" and call.is_finite(),
}


def evaluate(serialized: bytes) -> list[bytes]:
    """A TensorProto for each output of a model of one node, or none if the node must stay."""
    try:
        call = _Call(onnx.ModelProto.FromString(serialized))
        if any(array.size == 0 for array in call.arrays.values()):
            return []
        if not _TRUSTED_IF.get(call.node.op_type, lambda _: True)(call):
            return []
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(call.node, opsets={"": call.opset}).run(None, call.arrays)
        return [onnx.numpy_helper.from_array(np.asarray(result)).SerializeToString() for result in results]
    except Exception:  # the reference has no error of its own for what it cannot do
        return []
