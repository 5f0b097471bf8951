// Giving a tensor another shape with one node whose arguments are constant.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

struct ViewPlan {
  std::string_view op_type;  // empty if the shape is the same
  Ints list;                 // the target, or the axes
  bool allow_zero = false;
};

// It has a -1 only where the other sizes cannot be 0.
std::optional<ViewPlan> plan_reshape(const Shape* from, const Shape& to, int64_t opset);
// A Squeeze or an Unsqueeze, or no node at all.
std::optional<ViewPlan> plan_unit_axes(const Shape& from, const Shape& to);

const Value* emit_view(Rewriter& rewriter, const Value* input, const ViewPlan& plan);

}  // namespace ofn
