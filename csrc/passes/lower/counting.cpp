// Operators that go by the positions along an axis.
#include <cmath>

#include "passes/lower/flat_indexing.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

constexpr int64_t kLongestSumByMatMul = 1024;

// Its element (i, j) is j - i.
Formula distances(Formula rows, Formula columns) { return columns.count_up() - rows.count_up().unsqueezed({1}); }

// Its element (i, j) says whether the element i counts towards the sum j.
Formula terms_of_sums(const Node& cumsum, Formula length) {
  const Formula distance = distances(length, length);
  const bool is_exclusive = cumsum.int_or("exclusive", 0) != 0;
  if (cumsum.int_or("reverse", 0) != 0) return distance.less(distance.number(is_exclusive ? 0 : 1));
  return distance.greater(distance.number(is_exclusive ? 0 : -1));
}

// Each step adds what lies twice as far back, so the steps are few and no NaN reaches an earlier sum.
Formula sum_by_doubling(const Node& cumsum, Formula x, size_t axis, int64_t length) {
  const bool is_reversed = cumsum.int_or("reverse", 0) != 0;
  const auto shifted = [&](int64_t by) {
    Ints pads(2 * x.rank());
    pads[axis + (is_reversed ? x.rank() : 0)] = by;
    const Formula kept = is_reversed ? x.sliced(axis, by, length) : x.sliced(axis, 0, length - by);
    return kept.combine("Pad", x.rewriter().emit_constant(pads));
  };
  if (cumsum.int_or("exclusive", 0) != 0 && length > 0) x = shifted(1);
  for (int64_t by = 1; by < length; by *= 2) x = x + shifted(by);
  return x;
}

bool holds_whole_numbers(Rewriter& rewriter, const Value* value) {
  const Node* cast = rewriter.elem(value) != ElemType::kFloat16 ? rewriter.peek(value, "Cast") : nullptr;
  const ElemType type = rewriter.elem(cast ? cast->input(0) : value);
  return is_integer(type) || type == ElemType::kBool;
}

}  // namespace

const Value* mask_for_trilu(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0)), distance = distances(x.size(-2), x.size(-1));
  const Formula diagonal = node.input(1) ? x.with(node.input(1)).reshaped({}) : x.integer(0);
  const Formula is_cut = node.int_or("upper", 1) != 0 ? distance.less(diagonal) : distance.greater(diagonal);
  if (x.type() == ElemType::kBool) return x.combine("And", is_cut.apply("Not"));
  const Formula numbers = x.computable();
  return is_cut.choose(numbers.number(0), numbers).as(x.type());
}

const Value* add_up_for_cum_sum(Rewriter& rewriter, const Node& node) {
  const Formula input(rewriter, node.input(0)), x = input.computable();
  const auto named = rewriter.op(node).integer(1);
  decline_unless(named.has_value(), "its axis is computed");
  const size_t rank = x.rank(), axis = checked_axis(*named, rank);
  const Dim length = x.dim(int64_t(axis));
  // In a product with zeros, a NaN or an infinity would spoil every sum.
  const bool may_multiply = holds_whole_numbers(rewriter, input) && rewriter.may_use("MatMul", x.type());
  if (length.is_constant() && !(may_multiply && length.value() <= kLongestSumByMatMul))
    return sum_by_doubling(node, x, axis, length.value()).as(input.type());

  Ints last_for_axis = all_axes(rank);
  std::swap(last_for_axis[axis], last_for_axis.back());
  const Formula rows = x.transposed(last_for_axis), counts = terms_of_sums(node, x.size(int64_t(axis)));
  const Formula sums =
      may_multiply
          ? rows.combine("MatMul", counts.as(x.type()))
          : counts.choose(rows.followed_by_ones(1), x.number(0)).reduced("ReduceSum", {int64_t(rank) - 1}, false);
  return sums.transposed(last_for_axis).as(input.type());
}

const Value* compare_for_one_hot(Rewriter& rewriter, const Node& node) {
  const Formula depth = Formula(rewriter, node.input(1)).as(ElemType::kInt64).reshaped({});
  const Formula indices = counted_from_front(depth.with(node.input(0)), depth), values = depth.with(node.input(2));
  const size_t axis = checked_axis(node.int_or("axis", -1), indices.rank() + 1);
  const Formula is_on =
      indices.unsqueezed({int64_t(axis)}).equal(depth.count_up().followed_by_ones(indices.rank() - axis));
  const TensorPtr known = rewriter.constant(values);
  const bool is_plain =
      known && is_real(known->type()) && known->count() == 2 && known->values<double>() == std::vector{0.0, 1.0};
  return is_plain ? is_on.as(values.type()) : values.picked(0, is_on.as(ElemType::kInt64));
}

const Value* count_for_range(Rewriter& rewriter, const Node& node) {
  const Op op = rewriter.op(node);
  const ElemType type = rewriter.elem(node.output());
  const auto is_whole = [&](size_t input) { return op.real(input) && *op.real(input) == std::round(*op.real(input)); };
  // Runtimes add up the steps of floats one by one, and round each sum.
  if (!is_integer(type) && !(type != ElemType::kFloat16 && is_whole(0) && is_whole(2)))
    return rewriter.replace_outputs(rewriter.emit_definition());
  const auto operand = [&](size_t input) { return Formula(rewriter, node.input(input)).computable().reshaped({}); };
  const Formula start = operand(0), delta = operand(2), span = operand(1) - start;
  const auto rounded_up = [&] {
    if (op.real(2) == 1 && is_integer(type)) return span;
    return (span.as(ElemType::kDouble) / delta.as(ElemType::kDouble)).apply("Ceil");
  };
  const Formula count = rounded_up().as(ElemType::kInt64).at_least(start.integer(0)).unsqueezed({0});
  const Formula ones = count.apply("ConstantOfShape", {Attribute::of_tensor("value", Tensor::list({1}))});
  const Formula steps = rewriter.may_use("CumSum", ElemType::kInt64)
                            ? ones.combine("CumSum", start.integer(0), {Attribute::of_int("exclusive", 1)})
                            : ones.apply("NonZero").squeezed({0});
  return (steps.as(start.type()) * delta + start).as(type);
}

}  // namespace ofn
