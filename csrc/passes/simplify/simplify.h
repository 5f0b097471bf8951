// What the rules of this pass share. They need no arithmetic on weights.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

// The scalar that every element of `value` provably is, or null.
TensorPtr uniform_element(Rewriter& rewriter, const Value* value);
// Whether every element of `value` is provably `number`.
bool is_filled_with(Rewriter& rewriter, const Value* value, double number);
// Whether a Transpose node leaves the elements in their order, because it moves only axes of size 1.
bool keeps_order(Rewriter& rewriter, const Node& transpose);

}  // namespace ofn
