// Other ways to the same values, for a converter that takes each node of a pattern and fails on the whole.
#include "passes/simplify/simplify.h"
#include "rewrite/emit/formula.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr int64_t kMostIndices = 1 << 12;

}  // namespace

// Each piece of a product with a weight is the product with a piece of the weight.
const Value* split_the_weight(Rewriter& rewriter, const Node& node) {
  const Formula whole(rewriter, node.input(0));
  const Node* biased = rewriter.absorb(whole, "Add");
  const size_t bias_side = biased && rewriter.constant(biased->input(0)) ? 0 : 1;
  const Node* product = rewriter.absorb(biased ? biased->input(1 - bias_side) : whole);
  if (!product || !(product->is("MatMul") || (product->is("Gemm") && !biased))) return nullptr;
  const Formula weight = whole.with(product->input(1));
  const Value* bias = biased ? biased->input(bias_side) : product->input(2);
  const bool bias_fits = !bias || (rewriter.constant(bias) && whole.with(bias).shape() == Shape{whole.dim(-1)});
  if (!rewriter.constant(weight) || weight.rank() != 2 || !bias_fits ||
      whole.with(product->output()).dim(-1) != whole.dim(-1) ||
      checked_axis(node.int_or("axis", 0), whole.rank()) + 1 != whole.rank())
    return nullptr;
  std::vector<const Value*> pieces;
  Dim start = 0;
  for (const Value* output : node.outputs) {
    const Dim end = start + whole.with(output).dim(-1);
    std::vector<const Value*> inputs{product->input(0),
                                     weight.sliced(product->int_or("transB", 0) ? 0 : 1, start, end)};
    if (bias) inputs.push_back(whole.with(bias).sliced(0, start, end));
    pieces.push_back(biased ? whole.with(rewriter.emit("MatMul", {inputs[0], inputs[1]})) + inputs[2]
                            : rewriter.emit(product->op_type, inputs, product->attributes));
    start = end;
  }
  return rewriter.replace_outputs(pieces);
}

// Slice and Split.
const Value* gather_for_pieces(Rewriter& rewriter, const Node& node) {
  const auto picked = [&](Formula x, size_t axis, Dim first, Dim count, Dim step) {
    decline_unless(static_shape({first, count, step}) && count.value() <= kMostIndices, "its pieces are not known");
    Ints indices = all_axes(count.value());
    for (int64_t& index : indices) index = first.value() + index * step.value();
    return x.picked(int64_t(axis), rewriter.emit_constant(indices));
  };
  Formula x(rewriter, node.input(0));
  if (node.is("Slice")) {
    for (const AxisSlice& one : slice_arguments(rewriter.op(node)).value_or(std::vector<AxisSlice>())) {
      const auto [first, count] = slice_extent(one, x.dim(int64_t(one.axis)));
      x = picked(x, one.axis, first, count, one.step);
    }
    return x == node.input(0) ? nullptr : static_cast<const Value*>(x);
  }
  const size_t axis = checked_axis(node.int_or("axis", 0), x.rank());
  std::vector<const Value*> pieces;
  Dim first = 0;
  for (const Value* output : node.outputs) {
    const Dim count = x.with(output).dim(int64_t(axis));
    pieces.push_back(picked(x, axis, std::exchange(first, first + count), count, 1));
  }
  return rewriter.replace_outputs(pieces);
}

// x * (0.5 * y) is (x * 0.5) * y.
const Value* halve_the_other_factor(Rewriter& rewriter, const Node& node) {
  for (const size_t side : {0, 1}) {
    const Node* inner = rewriter.absorb(node.input(side), "Mul");
    for (size_t half = 0; inner && half < 2; ++half) {
      if (is_filled_with(rewriter, inner->input(half), 0.5))
        return Formula(rewriter, node.input(1 - side)) * inner->input(half) * inner->input(1 - half);
    }
  }
  return nullptr;
}

// Attention as converters match it has a scale between the product and the Softmax. A factor of 2 changes no digit.
const Value* scale_the_scores(Rewriter& rewriter, const Node& node) {
  const Node* product = rewriter.absorb(node.input(0), "MatMul");
  if (!product || rewriter.elem(node.output()) != ElemType::kFloat || rewriter.constant(product->input(1)))
    return nullptr;
  const Formula queries(rewriter, product->input(0));
  const Value* scores = rewriter.emit_successor(*product, {queries * 0.5, product->input(1)}, {});
  return (queries.with(scores) * 2).apply("Softmax", node.attributes);
}

}  // namespace ofn
