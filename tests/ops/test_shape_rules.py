"""The shape rules of the operators that are never evaluated, against what ONNX Runtime computes."""

import onnx
import pytest
from support import dims, run
from support.forms import CONTRIB, ML, Form, make_call, shape_only, vendor
from support.systems import needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native import _core

pytestmark = needs_current_onnx


def test_every_contrib_rule_has_a_case():
    assert {name for domain, name, _, _ in _core.operators() if domain} == vendor.FORMS.keys() | shape_only.ML


@pytest.mark.parametrize(
    ("domain", "op_type"),
    [(CONTRIB, name) for name in vendor.FORMS]
    + [(ML, name) for name in shape_only.ML]
    + [("", name) for name in shape_only.STANDARD | vendor.STANDARD_FORMS],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_inferred_type_is_the_computed_one(domain, op_type, seed):
    original = make_call(domain, op_type, Form(seed, opset=21 if op_type == "TreeEnsemble" else 20)).model()
    typed = [
        (info, value)
        for info, value in zip(ofn.passes.infer_types(original).graph.output, run(original), strict=True)
        if info.HasField("type")
    ]
    assert typed
    for info, value in typed:
        assert info.type.tensor_type.elem_type == onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        is_left_open = op_type in ("StringNormalizer", "FeatureVectorizer", "SVMRegressor") or (
            op_type.endswith("Classifier") and value.ndim == 2
        )
        assert (
            dims(info) == [*value.shape[:-1], None if is_left_open else value.shape[-1]]
            if value.ndim
            else not dims(info)
        )
