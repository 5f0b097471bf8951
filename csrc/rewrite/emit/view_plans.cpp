#include "rewrite/emit/view_plans.h"

namespace ofn {
namespace {

// The axes of `longer` that are 1 and that `shorter` lacks.
std::optional<Ints> extra_unit_axes(const Shape& longer, const Shape& shorter) {
  Ints axes;
  size_t matched = 0;
  for (size_t axis = 0; axis < longer.size(); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis].is(1)) {
      axes.push_back(int64_t(axis));
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

}  // namespace

std::optional<ViewPlan> plan_reshape(const Shape* from, const Shape& to, int64_t opset) {
  if (const auto sizes = static_shape(to)) {
    const bool has_zero = std::ranges::count(*sizes, 0) > 0;
    if (!has_zero || opset >= 14) return ViewPlan{"Reshape", *sizes, has_zero};
  }
  ViewPlan plan{"Reshape", {}};
  std::optional<size_t> rest;
  bool others_positive = true;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_constant() && to[axis].value() > 0) {
      plan.list.push_back(to[axis].value());
    } else if (from && axis < from->size() && (*from)[axis] == to[axis]) {
      plan.list.push_back(0);
      others_positive &= prove_less(0, to[axis]);
    } else {
      if (std::exchange(rest, axis)) return std::nullopt;
      plan.list.push_back(-1);
    }
  }
  return !rest || others_positive ? std::optional(plan) : std::nullopt;
}

std::optional<ViewPlan> plan_unit_axes(const Shape& from, const Shape& to) {
  if (from == to) return ViewPlan{};
  const bool grows = to.size() > from.size();
  const auto axes = grows ? extra_unit_axes(to, from) : extra_unit_axes(from, to);
  return axes ? std::optional(ViewPlan{grows ? "Unsqueeze" : "Squeeze", *axes}) : std::nullopt;
}

const Value* emit_view(Rewriter& rewriter, const Value* input, const ViewPlan& plan) {
  if (plan.op_type.empty()) return input;
  if (plan.op_type != "Reshape") return rewriter.emit_with_list(plan.op_type, input, "axes", 13, plan.list);
  Attributes attributes;
  if (plan.allow_zero) attributes.push_back(Attribute::of_int("allowzero", 1));
  return rewriter.emit("Reshape", {input, rewriter.emit_constant(plan.list)}, std::move(attributes));
}

}  // namespace ofn
