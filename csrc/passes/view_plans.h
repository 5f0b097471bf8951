// Giving a tensor another shape with one node whose arguments are constant.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

struct ViewPlan {
  std::string_view op_type;  // empty if the shape is the same
  Ints list;                 // the target, or the axes
  bool allow_zero = false;
};

// `known_rest` is an axis that the original left to -1, so that it needed the other sizes not to be 0 as well.
std::optional<ViewPlan> plan_reshape(const Shape* from, const Shape& to, std::optional<size_t> known_rest,
                                     int64_t opset);
// A Squeeze or an Unsqueeze, or no node at all.
std::optional<ViewPlan> plan_unit_axes(const Shape& from, const Shape& to);

// The axis for which a Reshape node's target has -1.
std::optional<size_t> rest_axis(const Op& op);

const Value* emit_view(Rewriter& rewriter, const Value* input, const ViewPlan& plan);

}  // namespace ofn
