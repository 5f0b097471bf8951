// The queries, keys or values of an attention, traced back through scales, Transposes and the repeating of heads.
#pragma once

#include "passes/fuse/spelling.h"

namespace ofn {

// The axes of an operand. One of rank 3 has one head.
enum OperandAxis : size_t { kBatch, kHeads, kPositions, kHeadSize };

struct Operand {
  const Value* source;
  Ints order;        // the Transpose of the source that has the axes in the order above
  Shape shape;       // of the source, in that order
  Shape full_shape;  // what repeating the heads broadcast that to
  double scale = 1;
  int64_t repeats = 1;  // of each head
};

// `is_turned` is for the keys, whose last two axes are swapped. The rank is 3 or 4.
Operand operand_behind(Spelling& spelling, const Value* value, bool is_turned, bool takes_scale);
// The same with each head only once, if it repeats them.
std::optional<Operand> ungrouped(Spelling& spelling, const Operand& operand);
// What may be said of cached keys or values once the queries are not empty.
void refine_by_new_positions(Rewriter& rewriter, Operand& operand, const Shape& queries);

// The Concat of a cache and new positions, or null.
const Node* appending_to_cache(Rewriter& rewriter, const Value* value);

}  // namespace ofn
