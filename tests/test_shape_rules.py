"""The shape rules of the operators that are never evaluated, against what ONNX Runtime computes."""

import onnx
import pytest
from forms import CONTRIB, Form, make_call, shape_only
from support import dims, run

import onnxfold_native as ofn
from onnxfold_native import _core


def test_every_contrib_rule_has_a_case():
    assert {name for domain, name, _, _ in _core.operators() if domain} == shape_only.CONTRIB.keys()


@pytest.mark.parametrize(
    ("domain", "op_type"),
    [(CONTRIB, name) for name in shape_only.CONTRIB] + [("", name) for name in shape_only.STANDARD],
)
def test_the_inferred_type_is_the_computed_one(domain, op_type):
    original = make_call(domain, op_type, Form(0, opset=20)).model()
    typed = [
        (info, value)
        for info, value in zip(ofn.passes.infer_types(original).graph.output, run(original), strict=True)
        if info.HasField("type")
    ]
    assert typed
    for info, value in typed:
        assert info.type.tensor_type.elem_type == onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        assert dims(info) == ([None] if op_type == "StringNormalizer" else list(value.shape))
