// Operators that reorder or repeat all of a tensor.
#include "ops/layout.h"

#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

void infer_transpose(Op& op) {
  const Shape* input = op.keep_elem();
  if (!input && !op.node.find("perm")) return;
  const Shape known = input ? *input : Shape(op.node.ints_or("perm").size());
  Shape shape;
  for (const int64_t axis : permutation(op.node, known.size())) shape.push_back(known[axis]);
  op.set(0, op.elem(), std::move(shape));
}

void evaluate_transpose(Op& op) {
  const Ints& shape = op.constant()->shape();
  op.produce(rearranged(op, op.constant(), Strided::dense(shape).permuted(permutation(op.node, shape.size())),
                        op.out_shape()));
}

void infer_expand(Op& op) {
  const Shape* input = op.keep_elem();
  if (const auto target = op.elements(1); input && target) op.set(0, op.elem(), broadcast(*input, *target));
}

void evaluate_expand(Op& op) { op.produce(expanded(op, op.constant(), op.out_shape())); }

void infer_tile(Op& op) {
  const Shape* input = op.keep_elem();
  if (!input) return;
  Shape shape = op.elements(1).value_or(Shape(input->size()));
  require(shape.size() == input->size(), "it needs one repeat count for each axis");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    require(bounds(shape[axis]).high >= 0, "a repeat count is negative");
    shape[axis] = shape[axis] * (*input)[axis];
  }
  op.set(0, op.elem(), std::move(shape));
}

void evaluate_tile(Op& op) {
  const Ints shape = op.out_shape();
  const Strided input = Strided::dense(op.constant()->shape());
  Strided form;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    form.shape.insert(form.shape.end(), {shape[axis] / std::max<int64_t>(input.shape[axis], 1), input.shape[axis]});
    form.strides.insert(form.strides.end(), {0, input.strides[axis]});
  }
  op.produce(rearranged(op, op.constant(), form, shape));
}

int64_t block_size(const Op& op) {
  const int64_t block = op.node.int_or("blocksize", 0);
  decline_unless(block > 0 && block < INT32_MAX, "its block size is out of range");
  return block;
}

bool depth_comes_first(const Op& op) {
  const std::string_view mode = op.node.string_or("mode", "DCR");
  decline_unless(mode == "DCR" || mode == "CRD", "its mode is unknown");
  return mode == "DCR";
}

Dim whole_blocks(Dim size, int64_t block) {
  require(!size.is_constant() || size.value() % block == 0, "a dimension is no multiple of the block");
  return floor_div(size, block);
}

void infer_depth_to_space(Op& op) {
  const Shape x = op.shape_of_rank(0, 4);
  const int64_t block = block_size(op);
  op.set(0, op.elem(), Shape{x[0], whole_blocks(x[1], block * block), x[2] * block, x[3] * block});
}

void evaluate_depth_to_space(Op& op) {
  const Ints &x = op.constant()->shape(), y = op.out_shape();
  if (op.constant()->count() == 0) return op.produce(op.constant()->view(y));
  const int64_t block = block_size(op);
  const Strided form = depth_comes_first(op)
                           ? Strided::dense({x[0], block, block, y[1], x[2], x[3]}).permuted({0, 3, 4, 1, 5, 2})
                           : Strided::dense({x[0], y[1], block, block, x[2], x[3]}).permuted({0, 1, 4, 2, 5, 3});
  op.produce(rearranged(op, op.constant(), form, y));
}

void infer_space_to_depth(Op& op) {
  const Shape x = op.shape_of_rank(0, 4);
  const int64_t block = block_size(op);
  op.set(0, op.elem(), Shape{x[0], x[1] * (block * block), whole_blocks(x[2], block), whole_blocks(x[3], block)});
}

void evaluate_space_to_depth(Op& op) {
  const Ints &x = op.constant()->shape(), y = op.out_shape();
  if (op.constant()->count() == 0) return op.produce(op.constant()->view(y));
  const Strided blocks = Strided::dense({x[0], x[1], y[2], block_size(op), y[3], block_size(op)});
  op.produce(rearranged(op, op.constant(),
                        blocks.permuted(depth_comes_first(op) ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}), y));
}

}  // namespace

Ints permutation(const Node& transpose, size_t rank) {
  decline_past_rank_limit(rank);
  Ints reversed = all_axes(rank);
  std::ranges::reverse(reversed);
  const Ints order = transpose.ints_or("perm", reversed);
  require(order.size() == rank && std::ranges::is_permutation(order, reversed),
          "its permutation does not fit its input");
  return order;
}

Ints to_channels_last(size_t rank) {
  Ints order = all_axes(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Ints to_channels_first(size_t rank) {
  Ints order = all_axes(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Ints inverse(const Ints& order) {
  Ints result(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) result[order[axis]] = int64_t(axis);
  return result;
}

void add_layout_ops(OpRules& rules) {
  rules.push_back({"Transpose", 1, "perm", infer_transpose, evaluate_transpose, kMovesFirst});
  rules.push_back({"Expand", 8, "", infer_expand, evaluate_expand, kMovesFirst});
  rules.push_back({"Tile", 6, "", infer_tile, evaluate_tile, kMovesFirst});
  rules.push_back({"DepthToSpace", 1, "blocksize mode", infer_depth_to_space, evaluate_depth_to_space});
  rules.push_back({"SpaceToDepth", 1, "blocksize mode", infer_space_to_depth, evaluate_space_to_depth});
}

}  // namespace ofn
