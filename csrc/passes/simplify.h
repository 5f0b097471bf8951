// Rewrites that need no arithmetic on weights.
#pragma once

#include "passes/driver.h"

namespace ofn {

// The input or the earlier value that the node merely passes on.
Value* remove_no_op(Driver& driver, Node& node);

// simplify_views.cpp
Value* merge_views(Driver& driver, Node& node);
Value* lift_elementwise_out_of_views(Driver& driver, Node& node);

// simplify_chains.cpp
Value* merge_transposes(Driver& driver, Node& node);
Value* merge_slices(Driver& driver, Node& node);
Value* flatten_concat(Driver& driver, Node& node);
Value* merge_casts(Driver& driver, Node& node);
Value* cast_like_to_cast(Driver& driver, Node& node);

// simplify_sequences.cpp
Value* split_for_sequence_at(Driver& driver, Node& node);
Value* concat_for_sequence(Driver& driver, Node& node);

// simplify_linear.cpp
Value* pad_into_conv(Driver& driver, Node& node);
Value* transpose_into_gemm(Driver& driver, Node& node);
Value* add_into_gemm(Driver& driver, Node& node);

// Whether every element of `value` is provably `number`.
bool is_filled_with(Runtime& runtime, const Value* value, double number);
// Whether a Transpose node leaves the elements in their order, because it moves only axes of size 1.
bool keeps_order(const Node& transpose);

}  // namespace ofn
