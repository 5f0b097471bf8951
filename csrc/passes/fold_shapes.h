// Shape arithmetic: evaluating it on expressions, and computing what remains of it once and early.
#pragma once

#include "ops/registry.h"

namespace ofn {

class Driver;

// Gives a small integer or boolean output its elements as expressions.
void evaluate_symbolically(const OpRule& rule, Op& op);

Value* reuse_shape_value(Driver& driver, Node& node);
Value* read_at_origin(Driver& driver, Node& node);
Value* assemble_shape_value(Driver& driver, Node& node);
Value* fix_reshape_target(Driver& driver, Node& node);
Value* fix_expand_target(Driver& driver, Node& node);
Value* fix_slice_bounds(Driver& driver, Node& node);

}  // namespace ofn
