#include "passes/rank/merging.h"

#include "ops/slice.h"

namespace ofn {
namespace {

constexpr int kLongestChainOfViews = 16;

Dim size_of_group(const Shape& sizes, const Ints& group) {
  Dim size = 1;
  for (const int64_t axis : group) size = size * sizes[axis];
  return size;
}

// The groups whose sizes are `wanted`.
std::optional<std::vector<Ints>> groups_of_shape(const MergeRules& rules, const Ints& axes, const Shape& wanted) {
  std::vector<Ints> groups;
  auto next = axes.begin();
  for (const Dim size : wanted) {
    Ints& group = groups.emplace_back();
    while (size_of_group(rules.sizes, group) != size ||
           (group.empty() && next != axes.end() && rules.sizes[*next].is(1))) {
      if (next == axes.end() || (!group.empty() && !rules.may_merge(group.back(), *next))) return std::nullopt;
      group.push_back(*next++);
    }
  }
  return next == axes.end() ? std::optional(groups) : std::nullopt;
}

// Fixed sizes go first, since their product needs no node. The first axis goes last, since it is often the batch.
std::optional<std::vector<Ints>> fewest_merges(const MergeRules& rules, const Ints& axes, int64_t most) {
  std::vector<Ints> groups;
  for (const int64_t axis : axes) groups.push_back({axis});
  for (const bool must_be_fixed : {true, false}) {
    for (size_t second = groups.size(); second-- > 1 && std::ssize(groups) > most;) {
      Ints &front = groups[second - 1], &back = groups[second];
      const bool is_fixed = (size_of_group(rules.sizes, front) * size_of_group(rules.sizes, back)).is_constant();
      if ((must_be_fixed && !is_fixed) || !rules.may_merge(front.back(), back[0])) continue;
      front.insert(front.end(), back.begin(), back.end());
      groups.erase(groups.begin() + second);
    }
  }
  return std::ssize(groups) <= most ? std::optional(groups) : std::nullopt;
}

}  // namespace

bool drops_no_element(Rewriter& rewriter, const Node& slice) {
  const Shape *from = rewriter.shape(slice.input(0)), *to = rewriter.shape(slice.output());
  const auto slices = from && to ? slice_arguments(rewriter.op(slice)) : std::nullopt;
  return slices && std::ranges::all_of(*slices, [&](const AxisSlice& one) {
           return (*from)[one.axis].is(1) && one.start.is(0) && one.step.is(1) && !one.end.is_constant() &&
                  prove_zero_implies_zero((*to)[one.axis], *from);
         });
}

std::optional<Merging> Merging::plan(Rewriter& rewriter, const MergeRules& rules, int64_t most, const Value* like) {
  Ints axes = all_axes(rules.sizes.size());
  std::erase_if(axes, [&](int64_t axis) { return rules.sizes[axis].is(1) && !rules.is_named[axis]; });
  const Shape* source = like ? rewriter.shape(before_high_views(rewriter, like)) : nullptr;
  if (source && std::ssize(*source) <= most) {
    if (auto groups = groups_of_shape(rules, axes, *source)) return Merging(std::move(*groups));
  }
  // Converters take the first axis for the batch, so a 1 stays there if there is room.
  const bool starts_with_one = !rules.sizes.empty() && (axes.empty() || axes[0] > 0);
  if (auto groups = starts_with_one ? fewest_merges(rules, axes, most - 1) : std::nullopt) {
    groups->emplace(groups->begin());
    return Merging(std::move(*groups));
  }
  auto groups = fewest_merges(rules, axes, most);
  return groups ? std::optional(Merging(std::move(*groups))) : std::nullopt;
}

int64_t Merging::axis(size_t old) const {
  const auto has_it = [&](const Ints& group) { return std::ranges::count(group, int64_t(old)) > 0; };
  return std::ranges::find_if(groups_, has_it) - groups_.begin();
}

Shape Merging::merged(const Shape& shape) const {
  Shape sizes;
  for (const Ints& group : groups_) sizes.push_back(size_of_group(shape, group));
  return sizes;
}

Formula Merging::apply_to(Rewriter& rewriter, const Value* value) const {
  return emit_viewed(rewriter, value, merged(Formula(rewriter, value).shape()));
}

Formula Merging::restore(Formula low, const Value* old, std::vector<const Value*> tensors) const {
  Shape shape = low.with(old).shape();
  // The new node may have a name of its own for a size that only the run knows.
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (groups_[axis].size() == 1 && !shape[groups_[axis][0]].is_constant())
      shape[groups_[axis][0]] = low.dim(int64_t(axis));
  }
  std::erase(tensors, nullptr);
  return low.in_shape(std::move(shape), std::move(tensors));
}

const Value* before_high_views(Rewriter& rewriter, const Value* value) {
  const Value* earliest = value;
  for (int step = 0; step < kLongestChainOfViews; ++step) {
    const Node* node = rewriter.peek(value);
    const bool is_cut = node && node->is("Slice") && step > 0 && drops_no_element(rewriter, *node);
    if (!is_cut && !has_too_many_axes(rewriter, value)) return value;
    if (!is_cut) earliest = value;
    if (!node || !(is_cut || node->rule->has(kView) || node->is("Identity"))) break;
    value = node->input(0);
  }
  return earliest;
}

Formula emit_viewed(Rewriter& rewriter, const Value* value, const Shape& to, std::vector<const Value*> tensors) {
  const Formula source(rewriter, before_high_views(rewriter, value));
  const TensorPtr weight = has_too_many_axes(rewriter, source) ? rewriter.stored(source) : nullptr;
  if (const auto fixed = static_shape(to);
      weight && weight->has_value() && fixed && element_count(*fixed) == weight->count())
    return source.with(rewriter.emit_constant(weight->view(*fixed), source));
  tensors.push_back(value);
  return source.in_shape(to, std::move(tensors));
}

const Node& emit_again(Rewriter& rewriter, const Node& node, std::vector<const Value*> inputs, Attributes attributes) {
  decline_unless(node.output() && rewriter.take_over(node), "it is part of a recurrent layer");
  return *rewriter.emit_successor(node, std::move(inputs), std::move(attributes))->producer;
}

}  // namespace ofn
