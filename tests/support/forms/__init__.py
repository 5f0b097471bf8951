"""Calls of each operator, with random arguments. Not every call exists at every opset, or for every type."""

from dataclasses import dataclass

from support import array, constant_call
from support.forms import native, rare, shape_only
from support.forms.form import Form

__all__ = ["OPERATORS", "Call", "Form", "make_call"]

CONTRIB, ML = "com.microsoft", "ai.onnx.ml"
OPERATORS = [("", op_type) for op_type in native.FORMS | rare.FORMS | shape_only.STANDARD]
OPERATORS += [(CONTRIB, op_type) for op_type in shape_only.CONTRIB]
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
        return constant_call(self.op_type, self.inputs, self.outputs, self.opset, self.domain, **self.attributes)


def make_call(domain, op_type, form):
    if domain or op_type in shape_only.STANDARD:
        inputs, outputs, attributes = {CONTRIB: shape_only.CONTRIB, ML: shape_only.ML, "": shape_only.STANDARD}[domain][
            op_type
        ]
    elif op_type in rare.FORMS:
        inputs, outputs, attributes = rare.FORMS[op_type](op_type, form)
    else:
        (inputs, attributes), outputs = native.FORMS[op_type](form), 1 + (op_type in ("Split", "TopK"))
    inputs = [None if value is None else array(value) for value in inputs]
    while inputs and inputs[-1] is None:
        inputs.pop()
    return Call(domain, op_type, form.opset, inputs, outputs, attributes)
