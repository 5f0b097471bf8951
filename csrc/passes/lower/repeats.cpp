// Operators that repeat elements or move them in blocks.
#include "rewrite/emit/formula.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr int64_t kMostCopies = 64;

Formula repeated_by_expand(Formula x, size_t axis, Dim times, const Value* repeats) {
  const Shape shape = x.shape();
  Shape target(shape.size() + 1 - axis, 1), result = shape;
  target[0] = times;
  result[axis] = times * shape[axis];
  const Formula copies = x.unsqueezed({int64_t(axis)}).combine("Expand", emit_sizes(x.rewriter(), target, {repeats}));
  return copies.in_shape(result);
}

// The sizes to which an Expand really broadcasts, with 1 for those that its input has already.
const Value* new_sizes_of(Rewriter& rewriter, const Node& expand) {
  auto target = rewriter.op(expand).elements(1);
  const Shape* own = rewriter.shape(expand.input(0));
  if (!target || !own || std::ranges::any_of(*target, &Dim::is_unknown)) return expand.input(1);
  for (size_t back = 1; back <= std::min(target->size(), own->size()); ++back) {
    Dim& size = (*target)[target->size() - back];
    if (size == (*own)[own->size() - back]) size = 1;
  }
  return emit_sizes(rewriter, *target, {expand.input(1)});
}

}  // namespace

const Value* repeat_for_tile(Rewriter& rewriter, const Node& node) {
  Formula x(rewriter, node.input(0));
  const auto repeats = rewriter.op(node).elements(1);
  const Shape shape = x.shape();
  decline_unless(repeats && repeats->size() == shape.size(), "its repeats are not known");
  const auto only_broadcasts = [](Dim size, Dim times) { return size.is(1) || times.is(1); };
  if (std::ranges::equal(shape, *repeats, only_broadcasts) && rewriter.may_use("Expand", x.type()))
    return x.combine("Expand", node.input(1));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim times = (*repeats)[axis];
    if (times.is_constant() && times.value() >= 1 && times.value() <= kMostCopies) {
      x = x.with(emit_concat(rewriter, std::vector<const Value*>(times.value(), x), int64_t(axis)));
    } else {
      x = repeated_by_expand(x, axis, times, node.input(1));
    }
  }
  return x;
}

const Value* multiply_for_expand(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0)), sizes(rewriter, new_sizes_of(rewriter, node));
  const bool is_mask = input.type() == ElemType::kBool;
  const Formula x = is_mask ? input : input.computable();
  const Formula ones =
      sizes.apply("ConstantOfShape", {Attribute::of_tensor("value", Tensor::of(x.type(), {1}, Ints{1}))});
  return x.combine(is_mask ? "And" : "Mul", ones).as(input.type());
}

// DepthToSpace and SpaceToDepth.
const Value* transpose_for_blocks(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  const Shape from = x.shape(), to = x.with(node.output()).shape();
  const int64_t block = node.int_or("blocksize", 0);
  const bool depth_first = node.string_or("mode", "DCR") == "DCR";
  if (node.is("SpaceToDepth")) {
    const Formula blocks = x.in_shape({from[0], from[1], to[2], block, to[3], block});
    return blocks.transposed(depth_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}).in_shape(to, {x});
  }
  const Shape channels = depth_first ? Shape{block, block, to[1]} : Shape{to[1], block, block};
  const Formula blocks = x.in_shape(joined(joined({from[0]}, channels), {from[2], from[3]}));
  return blocks.transposed(depth_first ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3}).in_shape(to, {x});
}

}  // namespace ofn
