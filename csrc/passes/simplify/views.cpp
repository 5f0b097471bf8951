// Reshape, Squeeze, Unsqueeze, Flatten and a Transpose of unit axes only rename positions, so two of them are one.
// Each rewrite here shortens the chain of such nodes above a value.
#include <unordered_map>

#include "ops/layout.h"
#include "passes/simplify/simplify.h"
#include "rewrite/emit/layout_nodes.h"
#include "rewrite/matcher.h"

namespace ofn {
namespace {

constexpr size_t kLargestViewedRegion = 32;

const Node* view_behind(Rewriter& rewriter, const Value* value) {
  const Node* node = value->producer;
  const bool may_be_view = node && node->rule && (node->rule->has(kView) || node->is("Transpose"));
  // A constant is reshaped by folding.
  if (!may_be_view || !rewriter.peek(value) || rewriter.will_fold(*node)) return nullptr;
  return node->rule->has(kView) || keeps_order(rewriter, *node) ? node : nullptr;
}

// One node that does to a tensor of the shape `from` what `last` and the views before it do.
std::optional<ViewPlan> plan_view(Rewriter& rewriter, const Shape* from, const Node& last) {
  const Shape* to = rewriter.shape(last.output());
  if (!to) return std::nullopt;
  const auto unit_axes = from ? plan_unit_axes(*from, *to) : std::nullopt;
  if (unit_axes && (unit_axes->op_type.empty() || !last.is("Reshape"))) return unit_axes;
  const auto reshape = plan_reshape(from, *to, rewriter.opset());
  return reshape ? reshape : unit_axes;
}

// Whether a Reshape's target means the same for `source`: each entry that may be 0 would copy the same size.
bool target_fits(const Op& reshape, const Shape* other) {
  const auto target = reshape.elements(1);
  if (reshape.node.int_or("allowzero", 0) != 0) {
    // Beside a 0, ONNX Runtime works out a -1 from those of the input's sizes that are not 0.
    const auto all = [&](auto test) { return target && std::ranges::all_of(*target, test); };
    return is_never_empty(other) || all([](Dim size) { return prove_at_most(0, size); }) ||
           all([](Dim size) { return prove_different(size, 0); });
  }
  const Shape* own = reshape.shape();
  for (size_t axis = 0; target && axis < target->size(); ++axis) {
    const bool same_size =
        own && other && axis < std::min(own->size(), other->size()) && (*own)[axis] == (*other)[axis];
    if (!same_size && !prove_different((*target)[axis], 0)) return false;
  }
  return target.has_value();
}

// Elementwise nodes between views. Nothing outside reads a value inside.
class ViewedRegion {
 public:
  ViewedRegion(Rewriter& rewriter, const Value* root) : rewriter_(rewriter), shape_(*rewriter.shape(root)) {
    reads_[root] = 1;
  }

  bool grow_from(const Value* value) {
    if (reads_.size() > kLargestViewedRegion || rewriter_.facts(value).type.shape != shape_) return false;
    if (const Node* view = view_behind(rewriter_, value)) {
      if (!source_shape) source_shape = rewriter_.shape(view->input(0));
      return source_shape && rewriter_.facts(view->input(0)).type.shape == *source_shape;
    }
    const Node* node = value->producer;
    if (!node || !node->rule || !node->rule->has(kElementwise) || node->inputs.size() > kLargestViewedRegion)
      return false;
    // Whether all its reads are inside is known only at the end.
    if (!rewriter_.absorb(value, {}, value->uses)) return false;
    for (const Value* input : node->inputs) {
      if (input && rewriter_.constant(input)) constants_.push_back(rewriter_.constant(input));
      if (input && !rewriter_.constant(input) && reads_[input]++ == 0 && !grow_from(input)) return false;
    }
    return true;
  }

  bool is_sound() const {
    const auto fits = [&](const TensorPtr& constant) {
      const size_t rank = constant->shape().size();
      if (rank > source_shape->size()) return false;
      return constant->count() == 1 ||
             (rank == 1 && source_shape->back().is(constant->count()) && shape_.back() == source_shape->back());
    };
    return source_shape && std::ranges::all_of(constants_, fits) &&
           std::ranges::all_of(reads_, [](const auto& entry) { return entry.first->uses == entry.second; });
  }

  const Value* rebuild(const Value* value) {
    if (!value || rewriter_.constant(value)) return value;
    if (const Node* view = view_behind(rewriter_, value)) return view->input(0);
    if (!rebuilt_.contains(value)) {
      std::vector<const Value*> inputs;
      for (const Value* input : value->producer->inputs) inputs.push_back(rebuild(input));
      rebuilt_[value] = rewriter_.emit_successor(*value->producer, std::move(inputs), value->producer->attributes);
    }
    return rebuilt_[value];
  }

  const Shape* source_shape = nullptr;

 private:
  Rewriter& rewriter_;
  const Shape& shape_;
  std::unordered_map<const Value*, int64_t> reads_;
  std::unordered_map<const Value*, const Value*> rebuilt_;
  std::vector<TensorPtr> constants_;
};

}  // namespace

const Value* merge_views(Rewriter& rewriter, const Node& node) {
  const Node* inner = view_behind(rewriter, node.output()) ? view_behind(rewriter, node.input(0)) : nullptr;
  if (!inner) return nullptr;
  const Value* source = inner->input(0);
  if (const auto plan = plan_view(rewriter, rewriter.shape(source), node)) return emit_view(rewriter, source, *plan);
  if (!node.is("Reshape") || !target_fits(rewriter.op(node), rewriter.shape(source))) return nullptr;
  return rewriter.emit("Reshape", {source, node.input(1)}, node.attributes);
}

// PyTorch's attention merges the leading axes, transposes the others and splits the first again. One Reshape will do,
// and tract cannot work out the merged size.
const Value* transpose_without_merging(Rewriter& rewriter, const Node& node) {
  enum { kData, kMerged, kTransposed };
  static const Pattern kFormula("Reshape",
                                {Pattern("Transpose", {Pattern("Reshape", {any(kData)}).as(kMerged)}).as(kTransposed)});
  const auto found = match(rewriter, node, kFormula, [&](const Match& m) {
    return rewriter.shape(m[kMerged]) && rewriter.shape(m[kTransposed]) && rewriter.shape(node.output());
  });
  if (!found) return nullptr;
  const Shape merged = *rewriter.shape((*found)[kMerged]), result = *rewriter.shape(node.output());
  if (merged.size() < 3 || result.size() <= merged.size()) return nullptr;
  const Ints order = permutation(found->node(kTransposed), merged.size());
  const size_t added = result.size() - merged.size();
  const Shape rest = part(merged, 1, merged.size());
  Ints wider = all_axes(added);
  for (size_t axis = 0; axis < order.size(); ++axis) {
    if (axis == 0 ? order[0] != 0 : result[added + axis] != merged[order[axis]]) return nullptr;
    wider.push_back(order[axis] + int64_t(added));
  }
  Shape leading = part(result, 0, added + 1);
  // A computed 0 copies the merged size. If the other leading sizes multiply it, that size can only be 0 too.
  const auto target = rewriter.op(node).elements(1);
  const bool multiplies = is_never_empty(&rest) && prove_less(1, product(part(leading, 1, leading.size())));
  if (multiplies && target && prove_at_most(0, (*target)[0]) && !(*target)[0].is(0)) leading[0] = (*target)[0];
  const Value* data = (*found)[kData];
  return emit_transpose(rewriter, emit_reshape(rewriter, data, joined(leading, rest), {data}), wider);
}

// A reduction can keep or drop its axes itself.
const Value* view_into_reduction(Rewriter& rewriter, const Node& node) {
  const Node* source = node.input(0) ? node.input(0)->producer : nullptr;
  const bool reduces = source && (source->op_type.starts_with("Reduce") || source->op_type.starts_with("ArgM"));
  if (!reduces || !rewriter.shape(node.output()) || !rewriter.absorb(node.input(0))) return nullptr;
  const Attribute flipped = Attribute::of_int("keepdims", source->int_or("keepdims", 1) == 0);
  const Value* result = rewriter.emit_successor(*source, source->inputs, with(source->attributes, flipped));
  return rewriter.facts(result).type.shape == rewriter.facts(node.output()).type.shape ? result : nullptr;
}

// tract cannot work out a Flatten that multiplies two dynamic sizes. This leaves one Flatten fewer.
const Value* flatten_by_reshape(Rewriter& rewriter, const Node& node) {
  const Shape* from = rewriter.shape(node.input(0));
  if (!from || std::ranges::count_if(*from, [](Dim size) { return !size.is_constant(); }) < 2) return nullptr;
  const Shape& to = *rewriter.shape(node.output());
  const auto plan =
      to[0].is_constant() || to[1].is_constant() ? plan_reshape(from, to, rewriter.opset()) : std::nullopt;
  return plan ? emit_view(rewriter, node.input(0), *plan) : nullptr;
}

const Value* lift_elementwise_out_of_views(Rewriter& rewriter, const Node& node) {
  const Value* root = node.input(0);
  if (!node.rule->has(kView) || !rewriter.shape(root) || rewriter.constant(root) || rewriter.facts(root).elements ||
      view_behind(rewriter, root))
    return nullptr;
  ViewedRegion region(rewriter, root);
  if (!region.grow_from(root) || !region.is_sound()) return nullptr;
  const auto plan = plan_view(rewriter, region.source_shape, node);
  return plan ? emit_view(rewriter, region.rebuild(root), *plan) : nullptr;
}

}  // namespace ofn
