// Tests, remainders and choices, in plainer arithmetic. Each is exact, also on NaN and infinity.
#include <cmath>

#include "passes/simplify/simplify.h"
#include "rewrite/emit/formula.h"
#include "rewrite/emit/layout_nodes.h"

namespace ofn {
namespace {

// Dividing by a power of two loses no digit. By any other number, the quotient's rounding would show.
Formula remainder_of_floats(Formula a, Formula b, bool has_sign_of_dividend) {
  const TensorPtr divisor = a.rewriter().constant(b);
  const auto is_power_of_two = [](double number) {
    int exponent;
    return number >= 1 && std::frexp(number, &exponent) == 0.5;
  };
  decline_unless(has_sign_of_dividend && divisor && divisor->all_of<double>(a.rewriter().runtime(), is_power_of_two),
                 "on floats, only a remainder by a power of two has an exact form");
  const Formula magnitude = a.apply("Abs");
  return (magnitude - (magnitude / b).apply("Floor") * b) * a.apply("Sign");
}

bool all_at_least(Formula value, int64_t least) {
  Rewriter& rewriter = value.rewriter();
  const Facts& facts = rewriter.facts(value);
  if (facts.constant) return facts.constant->all_of<int64_t>(rewriter.runtime(), [=](int64_t n) { return n >= least; });
  if (!facts.elements) return lowest(value.type()) >= least;
  return std::ranges::all_of(*facts.elements, [=](Dim size) { return prove_at_most(least, size); });
}

bool is_surely_finite(Formula value) {
  Rewriter& rewriter = value.rewriter();
  if (!is_float(value.type())) return true;
  const TensorPtr tensor = rewriter.constant(value);
  return tensor && tensor->all_of<double>(rewriter.runtime(), [](double number) { return std::isfinite(number); });
}

// Arithmetic would let a NaN or an infinity through from the side that is not chosen, so the elements are picked.
Formula pick_elements(Formula condition, Formula if_true, Formula if_false) {
  Rewriter& rewriter = condition.rewriter();
  const Formula side = condition.as(ElemType::kInt64);
  if (rewriter.shape(if_true) && rewriter.shape(if_false) && if_true.rank() + if_false.rank() == 0)
    return side.with(emit_stack(rewriter, {if_false, if_true}, 0)).picked(0, side);
  const auto broadcast_with = [](Formula value, Formula one, Formula other) {
    return value.combine("Expand", one.apply("Shape")).combine("Expand", other.apply("Shape"));
  };
  const Formula indices = broadcast_with(side, if_true, if_false), sizes = indices.apply("Shape");
  const Formula both =
      side.with(emit_stack(rewriter, {if_false.combine("Expand", sizes), if_true.combine("Expand", sizes)}, 0));
  return both.combine("GatherElements", indices.unsqueezed({0})).squeezed({0});
}

}  // namespace

const Value* compare_for_is_nan(Rewriter& rewriter, const Node& node) {
  const Formula x = Formula(rewriter, node.input(0)).computable();
  return x.equal(x).apply("Not");
}

const Value* compare_for_is_inf(Rewriter& rewriter, const Node& node) {
  const Formula x = Formula(rewriter, node.input(0)).computable();
  const bool above = node.int_or("detect_positive", 1) != 0, below = node.int_or("detect_negative", 1) != 0;
  const double largest = float_format(x.type()).largest;
  if (above) return (below ? x.apply("Abs") : x).greater(x.number(largest));
  return x.less(below ? x.number(-largest) : x);
}

// GreaterOrEqual and LessOrEqual.
const Value* compare_strictly(Rewriter& rewriter, const Node& node) {
  const Formula a(rewriter, node.input(0)), b(rewriter, node.input(1));
  const bool is_greater = node.is("GreaterOrEqual");
  if (is_integer(a.type())) return (is_greater ? a.less(b) : a.greater(b)).apply("Not");
  return (is_greater ? a.greater(b) : a.less(b)).combine("Or", a.equal(b));
}

const Value* divide_for_reciprocal(Rewriter& rewriter, const Node& node) {
  const Formula x(rewriter, node.input(0));
  return x.number(1) / x;
}

// What the rule above leaves of x * Reciprocal(s) becomes x / s. It rounds once less, so it is no exact rule.
const Value* divide_at_once(Rewriter& rewriter, const Node& node) {
  if (!rewriter.forbids_any("Reciprocal") || !is_float(rewriter.elem(node.output()))) return nullptr;
  for (const size_t side : {0, 1}) {
    const Node* inverse = rewriter.absorb(node.input(side), "Div");
    const Shape* one = inverse ? rewriter.shape(inverse->input(0)) : nullptr;
    if (one && one->empty() && is_filled_with(rewriter, inverse->input(0), 1))
      return rewriter.emit("Div", {node.input(1 - side), inverse->input(1)});
  }
  return nullptr;
}

const Value* divide_for_mod(Rewriter& rewriter, const Node& node) {
  const Formula dividend(rewriter, node.input(0)), divisor(rewriter, node.input(1));
  const Formula a = dividend.computable(), b = divisor.computable();
  const bool has_sign_of_dividend = node.int_or("fmod", 0) != 0;
  if (is_float(a.type())) return remainder_of_floats(a, b, has_sign_of_dividend).as(dividend.type());
  const Formula rest = a - a / b * b;
  const bool divisor_is_positive = all_at_least(divisor, 0);
  if (has_sign_of_dividend || (divisor_is_positive && all_at_least(dividend, 0))) return rest.as(dividend.type());
  // The rest is smaller than the divisor, so its sign can be turned without overflow.
  const Formula aligned = divisor_is_positive ? rest : rest * (b.number(1) - b.is_negative().as(b.type()) * 2);
  return (rest + aligned.is_negative().as(b.type()) * b).as(dividend.type());
}

const Value* compute_for_where(Rewriter& rewriter, const Node& node) {
  const Formula condition(rewriter, node.input(0)), if_true(rewriter, node.input(1)), if_false(rewriter, node.input(2));
  const ElemType type = if_true.type();
  if (type == ElemType::kBool)
    return condition.combine("And", if_true).combine("Or", condition.apply("Not").combine("And", if_false));
  if (!is_real(type) || type == ElemType::kUint64 || !is_surely_finite(if_true) || !is_surely_finite(if_false))
    return pick_elements(condition, if_true, if_false);
  const Formula a = if_true.computable(), b = if_false.computable(), chosen = condition.as(a.type());
  const auto is_zero = [&](Formula side) {
    return rewriter.shape(side) && side.rank() == 0 && is_filled_with(rewriter, side, 0);
  };
  if (is_zero(if_false)) return (chosen * a).as(type);
  const Formula otherwise = (chosen.number(1) - chosen) * b;
  return (is_zero(if_true) ? otherwise : otherwise + chosen * a).as(type);
}

}  // namespace ofn
