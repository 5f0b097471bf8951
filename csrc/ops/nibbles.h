// Matrices of 4-bit numbers, two to a byte with the first in the low half.
#pragma once

#include "ops/op.h"

namespace ofn {

// The [columns, rows] transpose of the first `columns` numbers in each row of `bytes`, which is [rows, any].
// For int4, 8 is taken from each number.
TensorPtr transposed_nibbles(const Op& op, const TensorPtr& bytes, int64_t columns, ElemType type);

}  // namespace ofn
