#pragma once

#include "ops/op.h"

namespace ofn {

// The shape of the product, as NumPy's matmul has it. Nothing where a rank is unknown.
std::optional<Shape> matmul_shape(const Shape* a, const Shape* b);

// The Transpose that ONNX Runtime's FusedMatMul applies to one of its operands.
Ints fused_matmul_order(const Node& node, size_t input, size_t rank);

}  // namespace ofn
