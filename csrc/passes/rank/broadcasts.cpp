// Nodes that broadcast: two axes merge where each operand has both in full, or neither.
#include "passes/rank/merging.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr int64_t kMostRepeatedRows = 1024;

Shape with_ones_in_front(const Shape& shape, size_t rank) { return joined(Shape(rank - shape.size(), 1), shape); }

MergeRules rules_of_broadcast(const Shape& result, const std::vector<Shape>& operands) {
  return {result, std::vector<bool>(result.size()), [=](size_t first, size_t second) {
            return std::ranges::all_of(operands, [&](const Shape& own) {
              return (own[first] == result[first] && own[second] == result[second]) ||
                     (own[first].is(1) && own[second].is(1));
            });
          }};
}

// The operands of an elementwise node, or of a MatMul, whose last two axes are not broadcast.
class BroadcastOperands {
 public:
  BroadcastOperands(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter), node_(node), inputs_(node.inputs), matrix_axes_(node.is("MatMul") ? 2 : 0) {}

  const Value* emit() {
    // An operand that is broadcast in full stands in the way of no merge.
    auto merging = plan();
    for (size_t index = 0; !merging && index < inputs_.size(); ++index) {
      broadcast_in_full(index);
      merging = plan();
    }
    decline_unless(merging.has_value(), "its axes cannot be merged");
    std::vector<const Value*> inputs = inputs_;
    for (const Value*& input : inputs) input = input ? merged(*merging, input) : nullptr;
    const Formula low(rewriter_, emit_again(rewriter_, node_, std::move(inputs), node_.attributes).output());
    std::vector<const Value*> tensors = inputs_;
    std::erase(tensors, nullptr);
    return low.in_shape(low.with(node_.output()).shape(), std::move(tensors));
  }

 private:
  Shape outer_axes(const Value* value) const {
    const Shape shape = value ? Formula(rewriter_, value).shape() : Shape{};
    return part(shape, 0, shape.size() - std::min(shape.size(), matrix_axes_));
  }

  Shape whole() const {
    Shape result;
    for (const Value* input : inputs_) result = broadcast(result, outer_axes(input));
    return result;
  }

  std::optional<Merging> plan() const {
    const Shape result = whole();
    std::vector<Shape> operands;
    const Value* like = nullptr;
    for (const Value* input : inputs_) {
      operands.push_back(with_ones_in_front(outer_axes(input), result.size()));
      if (!like && input && matrix_axes_ == 0 && operands.back() == result) like = input;
    }
    return Merging::plan(rewriter_, rules_of_broadcast(result, operands), most_axes(rewriter_) - int64_t(matrix_axes_),
                         like);
  }

  void broadcast_in_full(size_t index) {
    if (product(outer_axes(inputs_[index])).is(1)) return;
    for (const Value* other : std::vector(inputs_)) {
      const Shape own = outer_axes(inputs_[index]), theirs = outer_axes(other);
      if (broadcast(own, theirs) == own) continue;
      const Value* target = emit_sizes(rewriter_, joined(theirs, Shape(matrix_axes_, 1)), {other});
      inputs_[index] = rewriter_.emit("Expand", {inputs_[index], target});
    }
  }

  const Value* merged(const Merging& merging, const Value* input) const {
    const Shape shape = Formula(rewriter_, input).shape(), outer = outer_axes(input);
    if (outer.empty()) return input;
    const Shape to =
        joined(merging.merged(with_ones_in_front(outer, whole().size())), part(shape, outer.size(), shape.size()));
    return shape.size() <= to.size() && with_ones_in_front(shape, to.size()) == to ? input
                                                                                   : emit_viewed(rewriter_, input, to);
  }

  Rewriter& rewriter_;
  const Node& node_;
  std::vector<const Value*> inputs_;
  const size_t matrix_axes_;
};

// Repeating each row of a fixed axis is a Gather, which needs none of the other sizes. Or null.
const Value* repeat_rows(Formula x, const Shape& from, size_t axis, Dim times) {
  const Dim rows = axis > 0 ? from[axis - 1] * times : Dim();
  const bool is_few =
      times.is_constant() && rows.is_constant() && rows.value() > 0 && rows.value() <= kMostRepeatedRows;
  if (!is_few || !from[axis].is(1) || static_shape(from) || !x.rewriter().may_use("Gather", x.type())) return nullptr;
  Shape without_axis = from, to = from;
  without_axis.erase(without_axis.begin() + axis);
  to[axis] = times;
  const Formula indices = x.integer(rows.value()).count_up() / x.integer(times.value());
  return emit_viewed(x.rewriter(), x, without_axis).picked(int64_t(axis) - 1, indices).in_shape(to, {x});
}

}  // namespace

const Value* broadcast_fewer_axes(Rewriter& rewriter, const Node& node) {
  const bool is_per_tensor = node.domain.empty() && node.rule->has(kQuantizes) && !node.find("block_size") &&
                             node.input(1) && Formula(rewriter, node.input(1)).rank() == 0;
  if (!node.rule->has(kElementwise) && !node.is("MatMul") && !node.is("PRelu") && !is_per_tensor) return nullptr;
  return BroadcastOperands(rewriter, node).emit();
}

const Value* expand_fewer_axes(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  const Shape to = x.with(node.output()).shape(), from = with_ones_in_front(x.shape(), to.size());
  const auto given = rewriter.op(node).elements(1);
  decline_unless(given.has_value(), "its target is not known");
  Shape target = with_ones_in_front(*given, to.size());
  Ints grown;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (from[axis] == to[axis]) target[axis] = 1;
    if (!target[axis].is(1)) grown.push_back(int64_t(axis));
  }
  const auto expanded = [&](const Value* value, const Shape& sizes) {
    return x.with(value).combine("Expand", emit_sizes(rewriter, sizes, {node.input(1)}));
  };
  for (const int64_t axis : grown) {
    const Value* repeated = repeat_rows(x, from, axis, target[axis]);
    if (!repeated) continue;
    target[axis] = 1;
    return grown.size() == 1 ? repeated : expanded(repeated, target);
  }
  if (const auto merging =
          Merging::plan(rewriter, rules_of_broadcast(to, {from, target}), most_axes(rewriter), nullptr)) {
    const Formula low = expanded(emit_viewed(rewriter, x, merging->merged(from)), merging->merged(target));
    return merging->restore(low, node.output(), {x, node.input(1)});
  }
  decline_unless(grown.size() > 1, "it cannot be done with so few axes");
  Shape first(to.size(), 1);
  std::swap(first[grown[0]], target[grown[0]]);
  return expanded(expanded(x, first), target);
}

}  // namespace ofn
