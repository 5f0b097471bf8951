#pragma once

#include "ops/op.h"

namespace ofn {

// Between numeric types, a number is converted as Cast does. Declines where the result is not defined.
TensorPtr converted(const Op& op, const TensorPtr& source, ElemType to, bool saturate = true);
// The same without a check, which is right between floats of 16 bits or more.
Recipe conversion_of(const TensorPtr& source, ElemType to, bool saturate = true);

// Whether every value of `from` is also one of `to`.
bool holds_all_of(ElemType to, ElemType from);

}  // namespace ofn
