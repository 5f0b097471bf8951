// The last readers of a tensor with too many axes: a view with few enough, and the nodes that read its sizes.
#include "passes/rank/merging.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

Formula listed_sizes(Formula like, const std::vector<Formula>& scalars) {
  std::vector<const Value*> entries;
  for (const Formula size : scalars) entries.push_back(size.unsqueezed({0}));
  return like.with(entries.empty() ? like.rewriter().emit_constant(Ints{}) : emit_concat(like.rewriter(), entries, 0));
}

// The target with its 0 and its -1 worked out.
Formula sizes_after_reshape(Rewriter& rewriter, const Node& reshape) {
  const Formula input(rewriter, reshape.input(0));
  Formula sizes(rewriter, reshape.input(1));
  const auto target = rewriter.op(reshape).elements(1);
  decline_unless(target.has_value(), "the rank of a Reshape's result is unknown");
  if (reshape.int_or("allowzero", 0) == 0 && !zero_copies_a_zero(rewriter.shape(input), *target)) {
    std::vector<Formula> copied;
    for (size_t axis = 0; axis < target->size(); ++axis) {
      const bool may_copy = axis < input.rank() && !prove_different((*target)[axis], 0);
      copied.push_back(may_copy ? input.size(int64_t(axis)) : input.integer(0));
    }
    sizes = sizes.equal(sizes.number(0)).choose(listed_sizes(input, copied), sizes);
  }
  if (std::ranges::all_of(*target, [](Dim size) { return prove_at_most(0, size); })) return sizes;
  const Formula others = sizes.apply("Abs").reduced("ReduceProd", {0}).at_least(sizes.number(1));
  return sizes.is_negative().choose(input.with(before_high_views(rewriter, input)).apply("Size") / others, sizes);
}

// The sizes of a view's result, from what it reads.
Formula sizes_after_view(Rewriter& rewriter, const Node& view) {
  const Formula input(rewriter, view.input(0));
  const Shape from = rewriter.facts(input).type.shape.value_or(Shape{});
  std::vector<Formula> sizes;
  for (const Dim size : input.with(view.output()).shape()) {
    const auto axis = std::ranges::find(from, size);
    if (!size.is_constant() && axis == from.end()) {
      if (view.is("Reshape")) return sizes_after_reshape(rewriter, view);
      return input.with(emit_sizes(rewriter, input.with(view.output()).shape(), {input}));
    }
    sizes.push_back(size.is_constant() ? input.integer(size.value()) : input.size(axis - from.begin()));
  }
  return listed_sizes(input, sizes);
}

}  // namespace

const Value* view_from_fewer_axes(Rewriter& rewriter, const Node& node) {
  if (has_too_many_axes(rewriter, node.output())) return nullptr;
  const Value* source = before_high_views(rewriter, node.input(0));
  if (has_too_many_axes(rewriter, source)) return nullptr;
  const Shape *from = rewriter.shape(source), to = Formula(rewriter, node.output()).shape();
  auto plan = from ? plan_unit_axes(*from, to) : std::nullopt;
  if (!plan) plan = plan_reshape(from, to, rewriter.opset());
  if (plan) return emit_view(rewriter, source, *plan);
  // A target whose entries cannot be 0 means the same for any input.
  const auto target = node.is("Reshape") ? rewriter.op(node).elements(1) : std::nullopt;
  if (target && zero_copies_a_zero(nullptr, *target)) return rewriter.emit("Reshape", {source, node.input(1)});
  return emit_reshape_to(rewriter, source, sizes_after_view(rewriter, node));
}

// Shape and Size.
const Value* measure_without_the_tensor(Rewriter& rewriter, const Node& node) {
  const Node* view = rewriter.peek(node.input(0));
  if (!view) return nullptr;
  const bool is_cut = view->is("Slice") && drops_no_element(rewriter, *view);
  if (!is_cut && !view->rule->has(kView) && !view->is("Identity")) return nullptr;
  if (node.is("Size")) return rewriter.emit("Size", {view->input(0)});
  if (is_cut) return nullptr;
  return sizes_after_view(rewriter, *view).sliced(0, node.int_or("start", 0), node.int_or("end", INT64_MAX));
}

const Value* fill_one_axis(Rewriter& rewriter, const Node& node) {
  const Formula sizes(rewriter, node.input(0));
  const Formula line = sizes.reduced("ReduceProd", {0}).apply("ConstantOfShape", node.attributes);
  return emit_reshape_to(rewriter, line, sizes);
}

}  // namespace ofn
