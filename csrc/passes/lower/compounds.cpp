// Operators that do several plain things at once, as those things.
#include "ops/pad.h"
#include "rewrite/emit/formula.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr int64_t kWidestBorder = 1 << 12;

// The index that lies `distance` before the axis, for a Pad that repeats its input. Behind, all is mirrored.
int64_t index_in_front(std::string_view mode, int64_t distance) {
  return mode == "edge" ? 0 : mode == "reflect" ? distance : -distance;
}

}  // namespace

const Value* gather_for_pad(Rewriter& rewriter, const Node& node) {
  Formula x(rewriter, node.input(0));
  const std::string_view mode = node.string_or("mode", "constant");
  const size_t rank = x.rank();
  const auto amounts = static_shape(pad_amounts(rewriter.op(node)));
  decline_unless(amounts && lists("edge reflect wrap", mode),
                 "only a known border that repeats its input can be gathered");
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t front = (*amounts)[axis], back = (*amounts)[rank + axis], widest = std::max(front, back);
    decline_unless(std::min(front, back) >= 0 && widest <= kWidestBorder, "its border is negative or very wide");
    if (widest == 0) continue;
    decline_unless(prove_at_most(mode == "edge" ? 1 : widest + (mode == "reflect"), x.dim(int64_t(axis))),
                   "its border may be wider than its input");
    Ints before, behind;
    for (int64_t distance = front; distance > 0; --distance) before.push_back(index_in_front(mode, distance));
    for (int64_t distance = 1; distance <= back; ++distance) behind.push_back(-1 - index_in_front(mode, distance));
    std::vector<const Value*> parts{x};
    if (front > 0) parts.insert(parts.begin(), x.picked(int64_t(axis), rewriter.emit_constant(before)));
    if (back > 0) parts.push_back(x.picked(int64_t(axis), rewriter.emit_constant(behind)));
    x = x.with(emit_concat(rewriter, std::move(parts), int64_t(axis)));
  }
  return x;
}

const Value* multiply_for_gemm(Rewriter& rewriter, const Node& node) {
  const auto operand = [&](size_t input, std::string_view is_transposed) {
    const Formula matrix(rewriter, node.input(input));
    return node.int_or(is_transposed, 0) != 0 ? matrix.transposed({1, 0}) : matrix;
  };
  const auto scaled = [](Formula value, float factor) { return factor == 1 ? value : value * factor; };
  const float alpha = node.float_or("alpha", 1), beta = node.float_or("beta", 1);
  const Formula a = operand(0, "transA");
  // A narrow product could overflow before it is scaled.
  decline_unless((alpha == 1 && beta == 1) || (is_float(a.type()) && width(a.type()) >= 4), "it scales a narrow type");
  const Formula product = scaled(a.combine("MatMul", operand(1, "transB")), alpha);
  return node.input(2) && beta != 0 ? product + scaled(a.with(node.input(2)), beta) : product;
}

// Sum and Mean.
const Value* add_for_sum(Rewriter& rewriter, const Node& node) {
  Formula sum(rewriter, node.input(0));
  for (const Value* other : std::span(node.inputs).subspan(1)) sum = sum + other;
  return node.is("Mean") ? sum * (1.0 / double(node.inputs.size())) : sum;
}

const Value* average_for_sum(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  auto axes = rewriter.op(node).ints({"axes", 1, 13});
  decline_unless(axes && !axes->empty(), "its axes are not listed");
  Dim count = 1;
  for (const int64_t axis : *axes) count = count * x.dim(axis);
  decline_unless(is_float(x.type()) && width(x.type()) >= 4 && count.is_constant() && count.value() > 0,
                 "only a known number of wide floats has a mean that gives their sum");
  decline_unless(!rewriter.leads_to_a_step(), "a last digit may decide a step");
  return x.reduced("ReduceMean", *axes, node.int_or("keepdims", 1) != 0) * double(count.value());
}

const Value* compare_for_cast(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0));
  if (rewriter.elem(node.output()) != ElemType::kBool || !is_arithmetic(input.type())) return nullptr;
  const Formula x = input.computable();
  return x.equal(x.number(0)).apply("Not");
}

}  // namespace ofn
