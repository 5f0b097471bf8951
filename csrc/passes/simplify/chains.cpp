// Two nodes of one kind that follow each other become one, which shortens the chain above their result.
#include "ops/cast.h"
#include "ops/layout.h"
#include "passes/simplify/simplify.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr size_t kWidestConcat = 256;

// The node of that type behind the first input, unless folding is about to remove it.
const Node* inner_node(Rewriter& rewriter, const Value* input, std::string_view op_type) {
  const Node* inner = rewriter.peek(input, op_type);
  return inner && !rewriter.will_fold(*inner) ? inner : nullptr;
}

bool is_constant(const AxisSlice& slice) { return static_shape({slice.start, slice.end, slice.step}).has_value(); }

std::optional<std::vector<AxisSlice>> constant_slices(const Op& op) {
  auto slices = slice_arguments(op);
  return slices && std::ranges::all_of(*slices, is_constant) ? slices : std::nullopt;
}

// `second` of `first` of an axis of that size. Arguments that are not constant mean that there is no such slice.
AxisSlice composed(const AxisSlice& first, const AxisSlice& second, Dim size) {
  if (size.is_constant()) {
    const SliceExtent outer = slice_extent(first, size), inner = slice_extent(second, outer.count);
    if (inner.count.is(0)) return {first.axis, 0, 0, 1};
    const Dim start = outer.first + inner.first * first.step, step = inner.count.is(1) ? 1 : first.step * second.step;
    const Dim end = start + (inner.count - 1) * step + (prove_less(0, step) ? 1 : -1);
    return {first.axis, start, end.is(-1) ? INT64_MIN : end, step};
  }
  const auto is_open = [](Dim end) { return end.value() >= INT32_MAX; };
  if (!first.step.is(1) || second.step.value() < 0 || first.start.value() < 0 || second.start.value() < 0) return {};
  Dim end;
  if (is_open(second.end)) {
    end = first.end;
  } else if (second.end.value() >= 0 && first.end.value() >= 0) {
    end = min(first.end, first.start + second.end);
  } else if (second.end.value() < 0 && (is_open(first.end) || first.end.value() < 0)) {
    end = is_open(first.end) ? second.end : first.end + second.end;
  }
  return {first.axis, first.start + second.start, end, second.step};
}

}  // namespace

const Value* merge_transposes(Rewriter& rewriter, const Node& node) {
  const Node* inner = inner_node(rewriter, node.input(0), "Transpose");
  if (!inner) return nullptr;
  if (!node.find("perm") && !inner->find("perm")) return inner->input(0);
  const size_t rank = (node.find("perm") ? node : *inner).ints_or("perm").size();
  const Ints first = permutation(*inner, rank);
  Ints order = permutation(node, rank);
  for (int64_t& axis : order) axis = first[axis];
  return rewriter.emit("Transpose", {inner->input(0)}, {Attribute::of_ints("perm", std::move(order))});
}

const Value* merge_slices(Rewriter& rewriter, const Node& node) {
  const Node* inner = inner_node(rewriter, node.input(0), "Slice");
  auto slices = inner ? constant_slices(rewriter.op(*inner)) : std::nullopt;
  const auto later = slices ? constant_slices(rewriter.op(node)) : std::nullopt;
  if (!later) return nullptr;
  const Value* source = inner->input(0);
  for (const AxisSlice& slice : *later) {
    const auto earlier = std::ranges::find(*slices, slice.axis, &AxisSlice::axis);
    if (earlier == slices->end()) {
      slices->push_back(slice);
    } else {
      *earlier = composed(*earlier, slice, (*rewriter.shape(source))[slice.axis]);
    }
  }
  return std::ranges::all_of(*slices, is_constant) ? emit_slice(rewriter, source, *slices) : nullptr;
}

const Value* flatten_concat(Rewriter& rewriter, const Node& node) {
  const Shape* shape = rewriter.shape(node.output());
  const auto axis_of = [&](const Node& concat) {
    return shape ? int64_t(checked_axis(concat.int_or("axis", 0), shape->size())) : concat.int_or("axis", 0);
  };
  const int64_t axis = axis_of(node);
  // If all inputs are empty, the first gives the result its other sizes.
  const auto adds_nothing = [&](const Value* input) {
    const Shape* own = shape ? rewriter.shape(input) : nullptr;
    if (!own || !(*own)[axis].is(0)) return false;
    const auto has_the_other_sizes = [&](const Value* other) {
      Shape sizes = *shape;
      sizes[axis] = (*rewriter.shape(other))[axis];
      return sizes == *rewriter.shape(other);
    };
    const auto is_full = [&](const Value* other) { return is_never_empty(rewriter.shape(other)); };
    return input != node.input(0) || std::ranges::any_of(node.inputs, is_full) ||
           std::ranges::all_of(node.inputs, has_the_other_sizes);
  };
  std::vector<const Value*> inputs;
  for (const Value* input : node.inputs) {
    const Node* inner = rewriter.absorb(input, "Concat");
    if (inner && axis_of(*inner) == axis && inputs.size() + inner->inputs.size() <= kWidestConcat) {
      inputs.insert(inputs.end(), inner->inputs.begin(), inner->inputs.end());
    } else if (!adds_nothing(input)) {
      inputs.push_back(input);
    }
  }
  if (inputs.empty()) inputs.push_back(node.input(0));
  return inputs == node.inputs ? nullptr : rewriter.emit("Concat", std::move(inputs), node.attributes);
}

const Value* merge_casts(Rewriter& rewriter, const Node& node) {
  const Node* inner = inner_node(rewriter, node.input(0), "Cast");
  if (!inner) return nullptr;
  const ElemType from = rewriter.elem(inner->input(0)), to = rewriter.elem(node.output());
  if (!holds_all_of(rewriter.elem(node.input(0)), from) || !is_arithmetic(to)) return nullptr;
  return rewriter.emit("Cast", {inner->input(0)}, node.attributes);
}

const Value* cast_like_to_cast(Rewriter& rewriter, const Node& node) {
  const ElemType to = rewriter.elem(node.output());
  if (!is_known(to) || !node.input(0)) return nullptr;
  return rewriter.emit("Cast", {node.input(0)}, with(node.attributes, Attribute::of_int("to", int64_t(to))));
}

}  // namespace ofn
