// Drafting the nodes that only move elements, in the form that the opset has.
#pragma once

#include "ops/slice.h"
#include "rewrite/emit/sizes.h"
#include "rewrite/emit/view_plans.h"

namespace ofn {

// These three answer with the input where there is nothing to do.
const Value* emit_transpose(Rewriter& rewriter, const Value* input, const Ints& order);
const Value* emit_concat(Rewriter& rewriter, std::vector<const Value*> inputs, int64_t axis);
const Value* emit_slice(Rewriter& rewriter, const Value* input, const std::vector<AxisSlice>& slices,
                        std::vector<const Value*> bounds = {});  // hold sizes that may not be at hand

std::vector<const Value*> emit_split(Rewriter& rewriter, const Value* input, int64_t axis, const Ints& sizes);
// The inputs, side by side on a new axis.
const Value* emit_stack(Rewriter& rewriter, std::vector<const Value*> inputs, int64_t axis);
// Computes the target where no constant will do, as `emit_sizes` does.
const Value* emit_reshape(Rewriter& rewriter, const Value* input, Shape to, const std::vector<const Value*>& tensors);
// A 0 in `target` is a size, at any opset.
const Value* emit_reshape_to(Rewriter& rewriter, const Value* input, const Value* target);
// Whether a Reshape to `target` does the same with allowzero and without.
bool zero_copies_a_zero(const Shape* from, const Shape& target);

}  // namespace ofn
