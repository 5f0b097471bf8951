// x / max(length, least) becomes an LpNormalization. Without the maximum, a vector of zeros gives NaN, and the operator
// 0.
#include <cmath>

#include "ops/reduce.h"
#include "passes/fuse/statistics.h"

namespace ofn {
namespace {

// PyTorch's. Below it, the spelling shrinks a vector that the operator still brings to length 1.
constexpr double kLargestLeastNorm = 1e-12;

struct Length {
  const Node* reduction = nullptr;
  int64_t p = 2;
};

bool is_magnitude_of(Rewriter& rewriter, const Value* value, const Value* x) {
  const Node* magnitude = rewriter.peek(value, "Abs");
  return magnitude && magnitude->input(0) == x;
}

Length squared_length_of(Spelling& spelling, const Value* value, const Value* x) {
  const Node* sum = peek_any(spelling.rewriter, value, "ReduceSum ReduceSumSquare");
  if (!sum) return {};
  const Value* base = sum->is("ReduceSum") ? base_of_square(spelling, sum->input(0)) : sum->input(0);
  return base == x || is_magnitude_of(spelling.rewriter, base, x) ? Length{sum} : Length{};
}

Length length_of(Spelling& spelling, const Value* value, const Value* x) {
  Rewriter& rewriter = spelling.rewriter;
  if (const Node* norm = peek_any(rewriter, value, "ReduceL1 ReduceL2"); norm && norm->input(0) == x)
    return {norm, norm->is("ReduceL1") ? 1 : 2};
  if (const Node* sum = rewriter.peek(value, "ReduceSum"); sum && is_magnitude_of(rewriter, sum->input(0), x))
    return {sum, 1};
  return squared_length_of(spelling, base_of_power(spelling, value, 0.5), x);
}

// The length of x in max(length, least), or in sqrt(max(length^2, least^2)) as TensorFlow has it.
Length floored_length(Spelling& spelling, const Value* divisor, const Value* x) {
  Rewriter& rewriter = spelling.rewriter;
  const Value* square = base_of_power(spelling, divisor, 0.5);
  const Node* limit = peek_any(rewriter, square ? square : divisor, "Clip Max");
  const auto clamp = limit ? spelling.clamp_of(*limit) : std::nullopt;
  if (!clamp || !(clamp->low > 0) || clamp->high < float_format(rewriter.elem(x)).largest) return {};
  const double least = square ? std::sqrt(clamp->low) : clamp->low;
  if (least > kLargestLeastNorm && !spelling.is_close(least, kLargestLeastNorm)) return {};
  return square ? squared_length_of(spelling, clamp->data, x) : length_of(spelling, clamp->data, x);
}

// The dividend and the divisor of a Div, or of a Mul by a Reciprocal. Nulls for any other Mul.
std::pair<const Value*, const Value*> quotient_of(Rewriter& rewriter, const Node& node) {
  if (node.is("Div")) return {node.input(0), node.input(1)};
  for (const size_t side : {0, 1}) {
    if (const Node* inverse = rewriter.peek(node.input(side), "Reciprocal"))
      return {node.input(1 - side), inverse->input(0)};
  }
  return {};
}

}  // namespace

const Value* fuse_lp_norm(Rewriter& rewriter, const Node& node) {
  const auto quotient = quotient_of(rewriter, node);
  const Value *x = quotient.first, *divisor = quotient.second;
  if (!x || !rewriter.shape(x) || !is_float(rewriter.elem(x))) return nullptr;
  Spelling spelling(rewriter, node);
  const Node* expand = rewriter.peek(divisor, "Expand");
  const auto [reduction, p] = floored_length(spelling, expand ? expand->input(0) : divisor, x);
  const auto flags = reduction ? reduced_axes(rewriter.op(*reduction)) : std::nullopt;
  if (!flags || std::ranges::count(*flags, true) != 1 || reduction->int_or("keepdims", 1) == 0) return nullptr;
  const int64_t axis = std::ranges::find(*flags, true) - flags->begin();
  const Shape& shape = *rewriter.shape(x);
  if (rewriter.facts(node.output()).type.shape != shape || !prove_less(0, shape[axis])) return nullptr;
  if (!spelling.owns_all_after([&](const Value* value) { return value == x; })) return nullptr;
  if (!rewriter.can_fuse_into("LpNormalization", rewriter.elem(x))) return nullptr;
  return rewriter.emit("LpNormalization", {x}, {Attribute::of_int("axis", axis), Attribute::of_int("p", p)});
}

}  // namespace ofn
