#include "rewrite/emit/layout_nodes.h"

namespace ofn {

const Value* emit_transpose(Rewriter& rewriter, const Value* input, const Ints& order) {
  return std::ranges::is_sorted(order) ? input
                                       : rewriter.emit("Transpose", {input}, {Attribute::of_ints("perm", order)});
}

const Value* emit_concat(Rewriter& rewriter, std::vector<const Value*> inputs, int64_t axis) {
  return inputs.size() == 1 ? inputs[0] : rewriter.emit("Concat", std::move(inputs), {Attribute::of_int("axis", axis)});
}

const Value* emit_slice(Rewriter& rewriter, const Value* input, const std::vector<AxisSlice>& slices) {
  if (slices.empty()) return input;
  Shape starts, ends, steps;
  Ints axes;
  for (const AxisSlice& slice : slices) {
    starts.push_back(slice.start);
    ends.push_back(slice.end);
    steps.push_back(slice.step);
    axes.push_back(int64_t(slice.axis));
  }
  if (rewriter.opset() >= 10) {
    const auto list = [&](const Shape& sizes) { return emit_sizes(rewriter, sizes, {input}); };
    return rewriter.emit("Slice", {input, list(starts), list(ends), rewriter.emit_constant(axes), list(steps)});
  }
  const auto first = static_shape(starts), last = static_shape(ends);
  decline_unless(first && last && steps == Shape(steps.size(), 1), "this opset has only plain slices");
  return rewriter.emit(
      "Slice", {input},
      {Attribute::of_ints("axes", axes), Attribute::of_ints("ends", *last), Attribute::of_ints("starts", *first)});
}

std::vector<const Value*> emit_split(Rewriter& rewriter, const Value* input, int64_t axis, const Ints& sizes) {
  NewNode split{"Split", {input}, {Attribute::of_int("axis", axis)}, sizes.size()};
  if (rewriter.opset() < 13) {
    split.attributes.push_back(Attribute::of_ints("split", sizes));
  } else {
    split.inputs.push_back(rewriter.emit_constant(sizes));
  }
  return rewriter.emit_node(std::move(split));
}

const Value* emit_stack(Rewriter& rewriter, std::vector<const Value*> inputs, int64_t axis) {
  if (const Shape* shape = rewriter.shape(inputs[0])) axis = int64_t(checked_axis(axis, shape->size() + 1));
  decline_unless(axis >= 0 || rewriter.opset() >= 11, "this opset has no negative axes");
  for (const Value*& input : inputs) input = emit_view(rewriter, input, {"Unsqueeze", {axis}});
  return emit_concat(rewriter, std::move(inputs), axis);
}

const Value* emit_reshape(Rewriter& rewriter, const Value* input, Shape to, const std::vector<const Value*>& tensors) {
  const Shape* from = rewriter.shape(input);
  auto plan = from ? plan_unit_axes(*from, to) : std::nullopt;
  if (!plan) plan = plan_reshape(from, to, rewriter.opset());
  if (plan) return emit_view(rewriter, input, *plan);
  Attributes attributes;
  if (!is_never_empty(&to)) attributes.push_back(Attribute::of_int("allowzero", 1));
  return rewriter.emit("Reshape", {input, emit_sizes(rewriter, to, tensors)}, std::move(attributes));
}

}  // namespace ofn
