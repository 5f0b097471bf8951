"""The shape rules of operators that ONNX's node cases lack, against what ONNX Runtime computes."""

import numpy as np
import onnx
import pytest
from support import constant_call, dims, normal, run

import onnxfold_native as ofn
from onnxfold_native import _core

X, ROW, BYTES = normal(2, 3, 16), normal(16), np.ones((16, 4), np.uint8)
IDS, ONE = np.zeros((2, 3), np.int32), np.float32(1)
CONTRIB = {
    "Gelu": ([X], 1, {}),
    "FastGelu": ([X, ROW], 1, {}),
    "BiasGelu": ([X, ROW], 1, {}),
    "QuickGelu": ([X], 1, {}),
    "RotaryEmbedding": ([X, np.zeros((2, 3), np.int64), normal(4, 4), normal(4, 4)], 1, {}),
    "SkipLayerNormalization": ([X, X, ROW, ROW], 1, {}),
    "SkipSimplifiedLayerNormalization": ([X, X, ROW], 1, {}),
    "EmbedLayerNormalization": ([IDS, None, normal(5, 16), normal(5, 16), None, ROW, ROW, IDS + 1], 3, {}),
    "Attention": ([X, normal(16, 24), normal(24)], 1, {"num_heads": 2}),
    "MultiHeadAttention": ([X, normal(2, 5, 16), normal(2, 5, 8)], 1, {"num_heads": 2}),
    "GroupQueryAttention": (
        [normal(1, 3, 32), None, None, None, None, np.int32([2]), np.int32(3)],
        3,
        {"num_heads": 2, "kv_num_heads": 1},
    ),
    "FusedMatMul": ([X, normal(4, 16)], 1, {"transB": 1}),
    "MatMulNBits": ([X, np.ones((4, 1, 8), np.uint8), normal(4)], 1, {"K": 16, "N": 4, "bits": 4, "block_size": 16}),
    "DynamicQuantizeMatMul": ([X, BYTES, ONE], 1, {}),
    "MatMulIntegerToFloat": ([BYTES.T, BYTES, ONE, ONE], 1, {}),
    "QuantizeLinear": ([X, ONE, np.int8(0)], 1, {}),
    "DequantizeLinear": ([BYTES, ONE], 1, {}),
}
STANDARD = {
    "SimplifiedLayerNormalization": ([X, ROW], 1, {}),
    "MaxRoiPool": ([normal(1, 2, 6, 6), np.float32([[0, 0, 0, 3, 3]] * 3)], 1, {"pooled_shape": [2, 1]}),
    "Multinomial": ([normal(2, 3)], 1, {"sample_size": 5}),
    "RandomNormal": ([], 1, {"shape": [2, 3], "dtype": 11}),
    "RandomUniform": ([], 1, {"shape": [4]}),
    "RandomNormalLike": ([X], 1, {}),
}


def test_every_contrib_rule_has_a_case():
    assert {name for domain, name, _, _ in _core.operators() if domain} == CONTRIB.keys()


@pytest.mark.parametrize("op_type", CONTRIB | STANDARD)
def test_the_inferred_type_is_the_computed_one(op_type):
    inputs, outputs, attributes = (CONTRIB | STANDARD)[op_type]
    original = constant_call(op_type, inputs, outputs, domain="com.microsoft" * (op_type in CONTRIB), **attributes)
    typed = [
        (info, value)
        for info, value in zip(ofn.passes.infer_types(original).graph.output, run(original), strict=True)
        if info.HasField("type")
    ]
    assert typed
    for info, value in typed:
        assert (info.type.tensor_type.elem_type, dims(info)) == (
            onnx.helper.np_dtype_to_tensor_dtype(value.dtype),
            list(value.shape),
        )
