// Reducing the middle axis of [outer, length, inner].
//
// The work is cut into items whose sizes depend on the shape alone, and their partial results are combined in order,
// so no sum depends on the number of threads. An item is a block of rows by a tile of columns; items are numbered by
// (outer, tile, block), and each writes one tile of partial results. Floats accumulate in double.
#pragma once

#include "ops/op.h"

namespace ofn {

enum class Accumulate { kSum, kAbsSum, kSquareSum, kProduct, kMax, kMin };
enum class Finish { kAsIs, kMean, kSqrt, kLog };

// The result has `result` as its element type and is [outer, inner] under `shape`. `length` is not 0.
TensorPtr reduced(const Op& op, const TensorPtr& source, Around around, Accumulate accumulate, Finish finish,
                  ElemType result, Ints shape);

}  // namespace ofn
