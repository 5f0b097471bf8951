#pragma once

#include "ops/op.h"

namespace ofn {

// The shape of the product, as NumPy's matmul has it. Nothing where a rank is unknown.
std::optional<Shape> matmul_shape(const Shape* a, const Shape* b);

}  // namespace ofn
