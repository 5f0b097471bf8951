// Reducing the middle axis of [outer, length, inner].
//
// The work is cut into items whose sizes depend on the shape alone, and their partial results are combined in order,
// so no sum depends on the number of threads. An item is a block of rows by a tile of columns; items are numbered by
// (outer, tile, block), and each writes one tile of partial results. Floats accumulate in double.
//
// So that every processor, the kernels and the plain loop give the same bits, the order within an item is fixed too.
// Each column adds its rows one after another. A lone column of 64 rows or more is dealt out to 64 lanes, which do the
// same, and then the upper half of the lanes is added to the lower until one is left.
#pragma once

#include "ops/op.h"

namespace ofn {

enum class Accumulate { kSum, kAbsSum, kSquareSum, kProduct, kMax, kMin };
enum class Finish { kAsIs, kMean, kSqrt, kLog };

// The result has `result` as its element type and is [outer, inner] under `shape`. `length` is not 0.
TensorPtr reduced(const Op& op, const TensorPtr& source, Around around, Accumulate accumulate, Finish finish,
                  ElemType result, Ints shape);

}  // namespace ofn
