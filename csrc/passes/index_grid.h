// Indices that count up evenly, as Range makes them, followed through broadcasting and arithmetic.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

// The element at (i, j, ...) is offset + i strides[0] + j strides[1] + ... An axis of size 1 has the stride 0.
struct Grid {
  Shape shape, strides;
  Dim offset;

  // Whether the elements are 0, 1, 2 and so on, in the order in which they lie.
  bool counts_from_zero() const;
};

std::optional<Grid> grid_of(Rewriter& rewriter, const Value* indices);

// A box in the first axes of a tensor.
struct Block {
  Shape starts, extents;
};

// The box whose places the indices of a GatherND or a ScatterND name, each once and in order.
std::optional<Block> block_of(Rewriter& rewriter, const Value* indices);

}  // namespace ofn
