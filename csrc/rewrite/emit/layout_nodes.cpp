#include "rewrite/emit/layout_nodes.h"

namespace ofn {

const Value* emit_transpose(Rewriter& rewriter, const Value* input, const Ints& order) {
  return std::ranges::is_sorted(order) ? input
                                       : rewriter.emit("Transpose", {input}, {Attribute::of_ints("perm", order)});
}

const Value* emit_concat(Rewriter& rewriter, std::vector<const Value*> inputs, int64_t axis) {
  return inputs.size() == 1 ? inputs[0] : rewriter.emit("Concat", std::move(inputs), {Attribute::of_int("axis", axis)});
}

const Value* emit_slice(Rewriter& rewriter, const Value* input, const std::vector<AxisSlice>& slices,
                        std::vector<const Value*> bounds) {
  if (slices.empty()) return input;
  std::erase(bounds, nullptr);
  bounds.push_back(input);
  Shape starts, ends, steps;
  Ints axes;
  for (const AxisSlice& slice : slices) {
    starts.push_back(slice.start);
    ends.push_back(slice.end);
    steps.push_back(slice.step);
    axes.push_back(int64_t(slice.axis));
  }
  if (rewriter.opset() >= 10) {
    const auto list = [&](const Shape& sizes) { return emit_sizes(rewriter, sizes, bounds); };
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
  return emit_reshape_to(rewriter, input, emit_sizes(rewriter, to, tensors));
}

bool zero_copies_a_zero(const Shape* from, const Shape& target) {
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (prove_different(target[axis], 0)) continue;
    // Only with allowzero does ONNX Runtime take a -1 beside a 0.
    const bool has_no_rest = std::ranges::all_of(target, [](Dim size) { return prove_at_most(0, size); });
    if (!has_no_rest || !from || axis >= from->size()) return false;
    if (!prove_zero_implies_zero(target[axis], std::span(*from).subspan(axis, 1))) return false;
  }
  return true;
}

const Value* emit_reshape_to(Rewriter& rewriter, const Value* input, const Value* target) {
  const auto sizes = elements_of(rewriter.facts(target));
  if (sizes && zero_copies_a_zero(rewriter.shape(input), *sizes)) return rewriter.emit("Reshape", {input, target});
  if (rewriter.opset() >= 14) return rewriter.emit("Reshape", {input, target}, {Attribute::of_int("allowzero", 1)});
  decline_unless(sizes && rewriter.opset() >= 10, "a size of its result may be 0");

  // So the input must first be empty wherever the target says 0. All its elements go on the first such axis. Each of
  // the others has the size 1, and is cut to no more than the target's.
  Ints axes = all_axes(sizes->size());
  std::erase_if(axes, [&](int64_t axis) { return prove_different((*sizes)[axis], 0); });
  Ints line(axes.back() + 1, 1);
  line[axes[0]] = -1;
  axes.erase(axes.begin());
  const Value* ready = emit_view(rewriter, input, {"Reshape", line});
  if (!axes.empty()) {
    const Value* listed = rewriter.emit_constant(axes);
    const Value* ends = rewriter.emit("Gather", {target, listed});
    if (std::ranges::any_of(axes, [&](int64_t axis) { return !prove_at_most(0, (*sizes)[axis]); }))
      ends = rewriter.emit("Abs", {ends});
    ready = rewriter.emit("Slice", {ready, rewriter.emit_constant(Ints(axes.size(), 0)), ends, listed});
  }
  return rewriter.emit("Reshape", {ready, target});
}

}  // namespace ofn
