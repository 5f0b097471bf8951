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

# Other versions have other faults: with 1.18, the recurrent layers and Unique come out wrong.
TESTED_VERSIONS = ("1.24.",)
_MOST_WORK = 2**24
# The others accumulate in the type of their input, where a sum of halves soon overflows or stalls.
_GOOD_WITH_HALVES = {
    "Attention",
    "CausalConvWithState",
    "CenterCropPad",
    "GroupedMatMul",
    "LinearAttention",
    "RotaryEmbedding",
}


class _Call:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model  # given a node alone, the evaluator would use the newest opset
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

    def largest(self, *attributes: str) -> int:
        """Of the numbers in these lists, and 1."""
        return int(max([1, *(number for name in attributes for number in self.attributes.get(name, []))]))

    def is_finite(self) -> bool:
        """Runtimes carry NaN and infinity through a layer in ways of their own. A mask is meant to be infinite."""
        mask = "x3" if self.node.op_type == "Attention" else None
        numbers = [array for name, array in self.arrays.items() if array.dtype.kind not in "OU" and name != mask]
        return all(np.isfinite(array).all() for array in numbers)


def _window(call: _Call) -> bool:
    """Huge pads or strides would make a huge intermediate of a tiny input."""
    reach = call.largest("pads", "strides", "dilations")
    padded = math.prod(size + 2 * reach for size in call.input(0).shape[2:]) * math.prod(call.input(0).shape[:2])
    return padded <= _MOST_WORK and reach <= 64


def _recurrent(call: _Call) -> bool:
    plain = call.lacks("activation_alpha", "activation_beta", "activations", "input_forget")
    return plain and "clip" not in call.attributes and not call.has(4)


def _string_split(call: _Call) -> bool:
    """Without a delimiter, the reference splits on any white space, and keeps trailing spaces after `maxsplit`."""
    texts = call.input(0).ravel().tolist()
    if not all(0 < len(text) * len(texts) <= 2**16 for text in texts):
        return False
    keeps_a_tail = "maxsplit" in call.attributes and any(text.endswith(" ") for text in texts)
    return not call.lacks("delimiter") or (all(map(str.isprintable, texts)) and not keeps_a_tail)


def _attention(call: _Call) -> bool:
    """Of the fourth output, the reference caps the raw scores, and masks with another number than runtimes do."""
    mode = call.attributes.get("qk_matmul_output_mode", 0)
    masks = call.has(3) or call.has(6) or not call.lacks("is_causal") or "left_window_size" in call.attributes
    masks = masks or "right_window_size" in call.attributes
    return len(call.node.output) < 4 or mode == 3 or (call.lacks("softcap") and (mode == 0 or not masks))


def _varies(call: _Call) -> bool:
    """At a variance of 0, runtimes divide by 0 and the reference adds a little first."""
    variance = call.input(0).astype(np.float64).var(tuple(call.attributes.get("axes", (0, 2, 3))))
    return bool(np.all(variance > 1e-8))


def _grid_sample(call: _Call) -> bool:
    modes = call.attributes.get("mode"), call.attributes.get("padding_mode")
    return call.opset >= 20 and modes != (b"cubic", b"border")


def _loss(call: _Call) -> bool:
    labels, ignored = call.input(1), call.attributes.get("ignore_index")
    return bool(np.all(((labels >= 0) & (labels < call.input(0).shape[1])) | (labels == ignored)))


_TRUSTED_IF: dict[str, Callable[[_Call], bool]] = {
    "AffineGrid": lambda call: call.input(1)[2:].min() > 1,
    "Attention": _attention,
    "Col2Im": _window,
    "ConvInteger": _window,
    "NonMaxSuppression": lambda call: call.input(1).size <= 256,
    "StringSplit": _string_split,
    "DFT": lambda call: call.lacks("inverse") or call.lacks("onesided") or not call.has(1),
    "GridSample": _grid_sample,
    "GRU": _recurrent,
    "LSTM": _recurrent,
    "MeanVarianceNormalization": _varies,
    "NegativeLogLikelihoodLoss": _loss,
    "RNN": _recurrent,
    "SoftmaxCrossEntropyLoss": _loss,
    "Unique": lambda call: call.input(0).dtype.kind in "fiu",
}


def evaluate(serialized: bytes) -> list[bytes]:
    """A TensorProto for each output of a model of one node, or none if the node must stay."""
    if not onnx.__version__.startswith(TESTED_VERSIONS):
        return []
    try:
        call = _Call(onnx.ModelProto.FromString(serialized))
        if any(array.size == 0 for array in call.arrays.values()):
            return []
        if call.input(0).dtype.name in ("float16", "bfloat16") and call.node.op_type not in _GOOD_WITH_HALVES:
            return []
        if not call.is_finite():
            return []
        if not _TRUSTED_IF.get(call.node.op_type, lambda _: True)(call):
            return []
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(call.model).run(list(call.node.output), {})
        return [onnx.numpy_helper.from_array(np.asarray(result)).SerializeToString() for result in results]
    except Exception:  # the reference has no error of its own for what it cannot do
        return []
