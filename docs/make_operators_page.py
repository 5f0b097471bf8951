"""python docs/make_operators_page.py: writes operators.md from the core's registry."""

from pathlib import Path

from onnxfold_native import _core
from onnxfold_native._callbacks import definitions

PAGE = Path(__file__).with_name("operators.md")
ROUTES = {
    "native": "C++",
    "reference": "`onnx.reference`",
    "control_flow": "through its bodies",
    "shape_only": "stays",
    "quantizes": "stays: quantization",
    "random": "stays: random",
}
# By the rule that lowers the operator.
LOWERINGS = {
    "add_up_for_cum_sum": "MatMul for whole numbers; else shifted sums, or a masked sum along a dynamic axis",
    "add_for_sum": "Add",
    "average_for_sum": "ReduceMean and Mul, for a known number of floats",
    "clip_for_hard_sigmoid": "Mul, Add and Clip",
    "spell_out_batch_norm": "Sub, Mul and Add",
    "compare_for_cast": "to bool, Equal and Not",
    "gather_for_pad": "Gather and Concat, if it repeats its input",
    "multiply_for_gemm": "MatMul and Add",
    "cast_like_to_cast": "Cast",
    "compare_for_is_inf": "a comparison with the largest number",
    "compare_for_is_nan": "`Not(Equal(x, x))`",
    "compare_for_one_hot": "Equal, and Cast or Gather",
    "compare_strictly": "Greater or Less, with Equal or Not",
    "compute_for_quantizing": "arithmetic; a dequantized weight is stored",
    "compute_for_where": "arithmetic where no side can be NaN or infinite; else Gather or GatherElements",
    "concat_for_forbidden_sequence": "Unsqueeze and Concat, if its length is known",
    "count_for_range": "CumSum or NonZero of ones; for steps that are not whole, ONNX's definition",
    "dequantize_around": "the plain operator between DequantizeLinear and QuantizeLinear",
    "dequantize_few_bit_weights": "DequantizeLinear and MatMul",
    "dequantize_for_integers": "DequantizeLinear and the plain operator, or a MatMul of int32",
    "divide_for_mod": "Div, Mul and Sub; for floats, only by a power of two",
    "divide_for_reciprocal": "Div",
    "einsum_by_products": "Transpose, MatMul and ReduceSum, unless it takes a diagonal",
    "gather_by_slices": "Slice and Concat, if its indices are constant",
    "gather_for_elements": "Gather",
    "gather_for_grid_sample": "a Gather for each neighbour, and their weighted sum",
    "gather_for_tuples": "Gather",
    "mask_for_trilu": "Where",
    "multiply_for_expand": "a product with ones",
    "quantize_by_the_standard": "the standard operator, or arithmetic",
    "repeat_for_tile": "Concat or Expand",
    "scale_integer_product": "MatMulInteger and Mul",
    "scatter_by_slices": "Slice and Concat, if it writes one block",
    "scatter_tuples_for_elements": "ScatterND",
    "spell_out_activation": "its formula",
    "spell_out_attention": "MatMul and Softmax",
    "spell_out_celu": "its formula",
    "spell_out_group_norm": "means of the centred values",
    "spell_out_instance_norm": "means of the centred values",
    "spell_out_layer_norm": "means, in float32 or wider",
    "spell_out_mean_variance_norm": "means of the centred values",
    "spell_out_reduction": "for floats, ReduceSum in a formula that overflows no sooner",
    "spell_out_rotary_embedding": "Slice, Mul and Concat",
    "spell_out_softplus": "a formula that does not overflow",
    "transpose_for_blocks": "Reshape and Transpose",
    "unfuse_attention": "MatMul and Attention",
    "unfuse_conv": "Conv and its activation",
    "unfuse_embedding": "Gather, Add and LayerNormalization",
    "unfuse_gelu": "Gelu, or Sigmoid and Mul",
    "unfuse_gemm": "Gemm and its activation",
    "unfuse_group_query_attention": "RotaryEmbedding, Attention, and a Gather or GatherElements for the cache",
    "unfuse_matmul": "Transpose, MatMul and Mul",
    "unfuse_multi_head_attention": "Attention",
    "unfuse_rotary_embedding": "RotaryEmbedding",
    "unfuse_skip_norm": "Add and the standard norm",
    "unroll": "a copy of the body for each turn, if the turns can be counted",
}
INTRODUCTION = """# Operators

<!-- Written by make_operators_page.py. -->

Every operator here has a shape rule. In the default domain the rules cover opsets {} to {}. Any other operator, opset
or attribute is unknown: the node stays, and of its annotations only the element type is believed.

- **With constant inputs** says how the node is evaluated. A form on which the specification is silent, or on which
  runtimes differ, stays, and `--explain` gives the reason. Examples are a Cast out of range or from a float to a
  string, an integer total that may overflow, an extreme among NaN, two Scatter updates to one place, and Resize with
  `antialias`. SequenceMap's body is folded, but the node itself is not evaluated.
- **`onnx.reference`** is used for small calls only ([limits](guarantees.md#limits)), in the forms that the tests hold
  against ONNX Runtime or the specification's cases. The first such call imports onnx. Only onnx 1.24 is used so,
  since the tests hold no other.
- **numba** takes over [large calls](performance.md#kernels).
- **On dimensions** marks the operators that also compute on sizes that are not constant.
- **Lowered to** says what a node becomes if it is [forbidden, or the opset lacks it](targets.md). Most need known
  ranks. An operator with no entry, such as Erf, has no exact replacement.

| Operator | With constant inputs | On dimensions | Lowered to |
|---|---|---|---|
"""


def lowered_to(domain: str, name: str) -> str:
    for rule, own_domain, names in _core.rewrites():
        if (own_domain, _core.passes_of_rules()[rule]) == (domain, "forbid_ops") and name in names.split():
            return LOWERINGS[rule]
    return "ONNX's definition" if not domain and definitions.exists(name, _core.OPSETS[1]) else ""


def page() -> str:
    rows = []
    for domain, name, route, symbolic in sorted(_core.operators()):
        has_kernel = name in ("Gather", "GatherElements", "GatherND", "Compress", "Slice") or (
            name.startswith("Reduce") and name != "ReduceLogSumExp"
        )
        label = f"{domain}.{name}" if domain else name
        rows.append(
            f"| {label} | {ROUTES[route]}{', numba' * has_kernel} | {'yes' * symbolic} | {lowered_to(domain, name)} |\n"
        )
    return INTRODUCTION.format(*_core.OPSETS) + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page())
