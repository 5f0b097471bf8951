"""Calls of each operator, with random arguments. Not every call exists at every opset, or for every type."""

from dataclasses import dataclass

import numpy as np
import onnx

from support import array, constant_call
from support.forms import native, rare, shape_only, vendor
from support.forms.form import Form

__all__ = ["OPERATORS", "Call", "Form", "make_call"]

CONTRIB, ML = "com.microsoft", "ai.onnx.ml"
OPERATORS = [("", op_type) for op_type in native.FORMS | rare.FORMS | shape_only.STANDARD | vendor.STANDARD_FORMS]
OPERATORS += [(CONTRIB, op_type) for op_type in vendor.FORMS]
OPERATORS += [(ML, op_type) for op_type in shape_only.ML]


@dataclass
class Call:
    domain: str
    op_type: str
    opset: int
    inputs: list  # None leaves one out
    outputs: int
    attributes: dict

    def model(self):
        proto = constant_call(self.op_type, self.inputs, self.outputs, self.opset, self.domain)
        proto.graph.node[0].attribute.extend(onnx.helper.make_node("", [], [], **self.attributes).attribute)
        return proto

    def fed(self, draw):
        """The model with its first input and some others fed, and its feed. Some of the first two axes are dynamic."""
        proto, feed = self.model(), {}
        for place, weight in enumerate(list(proto.graph.initializer)):
            value = onnx.numpy_helper.to_array(weight)
            # ONNX Runtime crashes on some of its own operators if only a part of their scales is fed.
            if place == 0 or (value.dtype != np.uint8 and (value.ndim or not self.domain) and draw.chance(0.5)):
                sizes = [
                    None if axis < 2 and place == 0 and draw.chance(0.5) else size
                    for axis, size in enumerate(value.shape)
                ]
                proto.graph.input.append(onnx.helper.make_tensor_value_info(weight.name, weight.data_type, sizes))
                proto.graph.initializer.remove(weight)
                feed[weight.name] = value
        return proto, feed


def make_call(domain, op_type, form):
    if domain == CONTRIB or op_type in vendor.STANDARD_FORMS:
        inputs, outputs, attributes = (vendor.FORMS if domain else vendor.STANDARD_FORMS)[op_type](op_type, form)
    elif domain or op_type in shape_only.STANDARD:
        inputs, outputs, attributes = (shape_only.ML if domain else shape_only.STANDARD)[op_type]
    elif op_type in rare.FORMS:
        inputs, outputs, attributes = rare.FORMS[op_type](op_type, form)
    else:
        (inputs, attributes), outputs = native.FORMS[op_type](form), 1 + (op_type in ("Split", "TopK"))
    inputs = [None if value is None else array(value) for value in inputs]
    while inputs and inputs[-1] is None:
        inputs.pop()
    return Call(domain, op_type, form.opset, inputs, outputs, attributes)
