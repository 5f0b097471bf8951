// What an attention does between its two products: it scales, masks and normalizes the scores.
#pragma once

#include "passes/fuse/spelling.h"

namespace ofn {

struct Weighting {
  const Node* product = nullptr;  // of the queries and the keys
  double scale = 1;
  // From the product on: an Add of a mask or a Where that fills, with the input that has the scores.
  std::vector<std::pair<const Node*, size_t>> masking = {};
  bool zeroes_masked_rows = false;  // as the operator does, where a bare Softmax gives NaN
  ElemType softmax_type = ElemType::kUnknown;

  // The masks and the conditions.
  std::vector<const Value*> operands() const;
};

// Nothing unless `weights` is a Softmax over the last axis of such scores, and nothing else reads a step of it.
std::optional<Weighting> weighting_behind(Spelling& spelling, const Value* weights);

struct Mask {
  const Value* bias = nullptr;  // to add to the scores
  bool is_causal = false;
};

// The mask under which the operator gives what the spelling does, also for a row that is masked whole.
Mask emit_mask(Spelling& spelling, const Weighting& weighting, Dim queries, Dim keys);

}  // namespace ofn
