// A Transpose with too many axes. Those that stay together are merged, and what is left is done in steps.
#include "ops/layout.h"
#include "passes/rank/merging.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

MergeRules rules_of_transpose(const Shape& shape, Ints order) {
  std::erase_if(order, [&](int64_t axis) { return shape[axis].is(1); });
  return {shape, std::vector<bool>(shape.size()), [=](size_t first, size_t second) {
            return std::ranges::find(order, int64_t(first)) + 1 == std::ranges::find(order, int64_t(second));
          }};
}

const Value* transpose_merged(Rewriter& rewriter, const Node& node, const Merging& merging, const Ints& order) {
  Ints moved;
  for (const int64_t axis : order) {
    const auto group = size_t(merging.axis(axis));
    if (group < merging.rank() && merging.groups()[group][0] == axis) moved.push_back(int64_t(group));
  }
  for (size_t group = 0; group < merging.rank(); ++group) {
    if (merging.groups()[group].empty()) moved.insert(moved.begin() + group, int64_t(group));
  }
  const Formula low = merging.apply_to(rewriter, node.input(0));
  const Node& transpose = emit_again(rewriter, node, {low}, {Attribute::of_ints("perm", moved)});
  return low.with(transpose.output()).in_shape(low.with(node.output()).shape(), {node.input(0)});
}

// Pixel shuffle and its inverse, or null.
const Value* move_blocks(Rewriter& rewriter, const Node& node, Shape x, Ints order) {
  if (x.size() == 5) {
    x.insert(x.begin(), 1);
    for (int64_t& axis : order) ++axis;
    order.insert(order.begin(), 0);
  }
  const ElemType type = rewriter.elem(node.input(0));
  const auto emit = [&](std::string_view op_type, size_t rows, size_t columns, const Shape& image,
                        Attributes attributes = {}) -> const Value* {
    if (!x[rows].is_constant() || x[rows] != x[columns] || x[rows].is(0) || !rewriter.may_use(op_type, type))
      return nullptr;
    // Its lowering would lead back here.
    if (const auto& converter = rewriter.profile().converter; converter && !converter->takes_every_form_of(op_type))
      return nullptr;
    const Formula moved = emit_viewed(rewriter, node.input(0), image)
                              .apply(op_type, with(attributes, Attribute::of_int("blocksize", x[rows].value())));
    return moved.in_shape(moved.with(node.output()).shape(), {node.input(0)});
  };
  if (x.size() != 6 || most_axes(rewriter) < 4) return nullptr;
  const Shape deep{x[0], x[1] * x[2] * x[3], x[4], x[5]}, wide{x[0], x[1], x[2] * x[3], x[4] * x[5]};
  if (order == Ints{0, 3, 4, 1, 5, 2}) return emit("DepthToSpace", 1, 2, deep);
  if (order == Ints{0, 1, 4, 2, 5, 3} && rewriter.final_opset() >= 11)
    return emit("DepthToSpace", 2, 3, deep, {Attribute::of_string("mode", "CRD")});
  if (order == Ints{0, 3, 5, 1, 2, 4}) return emit("SpaceToDepth", 3, 5, wide);
  // Each channel keeps its block together if it is an image of its own.
  if (order == Ints{0, 1, 3, 5, 2, 4}) return emit("SpaceToDepth", 3, 5, {x[0] * x[1], 1, wide[2], wide[3]});
  return nullptr;
}

// The first step brings the first axis that is out of place there, by swapping two runs of axes. That takes four axes,
// or three if the second run goes to the end. Of the runs to choose from, the best leaves the most axes together.
const Value* transpose_in_steps(Rewriter& rewriter, const Node& node, const Ints& order) {
  const int64_t rank = std::ssize(order), first = std::ranges::mismatch(order, all_axes(rank)).in1 - order.begin();
  decline_unless(most_axes(rewriter) >= 3 && first < rank, "it cannot be done with so few axes");
  Ints best_step, best_rest;
  int64_t fewest_breaks = INT64_MAX;
  for (int64_t end = most_axes(rewriter) >= 4 ? order[first] + 1 : rank; end <= rank; ++end) {
    Ints step = all_axes(rank), rest = order;
    std::rotate(step.begin() + first, step.begin() + order[first], step.begin() + end);
    const Ints places = inverse(step);
    int64_t breaks = 0;
    for (int64_t axis = 0; axis < rank; ++axis) {
      rest[axis] = places[order[axis]];
      breaks += axis > 0 && rest[axis] != rest[axis - 1] + 1;
    }
    if (breaks < fewest_breaks) std::tie(fewest_breaks, best_step, best_rest) = std::tuple(breaks, step, rest);
  }
  return Formula(rewriter, node.input(0)).transposed(best_step).transposed(best_rest);
}

bool picks_along_an_axis(const Use& use) {
  return use.node && use.input() == 0 && (use.node->is("Split") || use.node->is("Gather") || use.node->is("Slice"));
}

}  // namespace

const Value* transpose_fewer_axes(Rewriter& rewriter, const Node& node) {
  // The rule below will see to these. If it cannot, they leave a Reshape as the reader.
  if (node.output()->all_uses(picks_along_an_axis)) return nullptr;
  const Shape shape = Formula(rewriter, node.input(0)).shape();
  const Ints order = permutation(node, shape.size());
  if (const Value* moved = move_blocks(rewriter, node, shape, order)) return moved;
  const auto merging = Merging::plan(rewriter, rules_of_transpose(shape, order), most_axes(rewriter), node.input(0));
  return merging ? transpose_merged(rewriter, node, *merging, order) : transpose_in_steps(rewriter, node, order);
}

// Packed heads are taken apart before their Transpose, which then has an axis fewer.
const Value* pick_before_transposing(Rewriter& rewriter, const Node& node) {
  const Node* transpose =
      has_too_many_axes(rewriter, node.input(0)) ? rewriter.peek(node.input(0), "Transpose") : nullptr;
  if (!transpose) return nullptr;
  const Formula source(rewriter, transpose->input(0));
  Ints order = permutation(*transpose, source.rank());
  if (node.is("Slice")) {
    auto slices = slice_arguments(rewriter.op(node));
    if (!slices) return nullptr;
    for (AxisSlice& slice : *slices) slice.axis = order[slice.axis];
    return source.with(emit_slice(rewriter, source, *slices, {node.inputs.begin() + 1, node.inputs.end()}))
        .transposed(order);
  }
  const int64_t axis = order[checked_axis(node.int_or("axis", 0), order.size())];
  if (node.is("Gather")) {
    const size_t index_axes = source.with(node.input(1)).rank();
    if (index_axes > 1) return nullptr;
    if (index_axes == 0) std::erase(order, axis);
    for (int64_t& other : order) other -= index_axes == 0 && other > axis;
  }
  std::vector<const Value*> inputs = node.inputs, results;
  inputs[0] = source;
  for (const Value* part :
       emit_again(rewriter, node, inputs, with(node.attributes, Attribute::of_int("axis", axis))).outputs)
    results.push_back(source.with(part).transposed(order));
  return rewriter.replace_outputs(results);
}

}  // namespace ofn
