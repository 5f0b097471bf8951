// What can be proved of dimensions: interval arithmetic, helped by case splits on min, max and division.
#include <algorithm>

#include "ir/dim.h"
#include "ir/limits.h"
#include "platform/checked.h"

namespace ofn {
namespace {

constexpr int kDeepestSplit = 3;

bool is_infinite(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

// `loosest` is the infinity on this bound's own side, which is always a safe answer.
int64_t add_bounds(int64_t a, int64_t b, int64_t loosest) {
  if (a == loosest || b == loosest) return loosest;
  return checked_add(a, b).value_or(loosest);
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  const int64_t infinity = (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
  return is_infinite(a) || is_infinite(b) ? infinity : checked_multiply(a, b).value_or(infinity);
}

Bounds multiply(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax({multiply_bounds(a.low, b.low), multiply_bounds(a.low, b.high),
                                        multiply_bounds(a.high, b.low), multiply_bounds(a.high, b.high)});
  return {low, high};
}

// A case to reason in.
struct Assumption {
  const Expr* zero = nullptr;  // this symbol is 0
  bool others_positive = false;
};

Bounds bounds_under(Dim dim, const Assumption& assumed);

Bounds bounds_of_parts(const Expr& expr, const Assumption& assumed) {
  using enum Expr::Kind;
  if (expr.kind == kSymbol) {
    if (&expr == assumed.zero) return {0, 0};
    return {assumed.others_positive && expr.given.low == 0 ? 1 : INT64_MIN, INT64_MAX};
  }
  if (expr.kind == kPolynomial) {
    Bounds sum{0, 0};
    for (const Term& term : expr.terms) {
      Bounds part{term.coefficient, term.coefficient};
      for (const Expr* factor : term.factors) part = multiply(part, bounds_under(Dim::of(*factor), assumed));
      sum = {add_bounds(sum.low, part.low, INT64_MIN), add_bounds(sum.high, part.high, INT64_MAX)};
    }
    return sum;
  }
  Bounds all = bounds_under(expr.operands[0], assumed);
  for (const Dim operand : std::span(expr.operands).subspan(1)) {
    const Bounds next = bounds_under(operand, assumed);
    if (expr.kind == kFloorDiv) {
      if (all.low != INT64_MIN) all.low = floor_divide(all.low, operand.value());
      if (all.high != INT64_MAX) all.high = floor_divide(all.high, operand.value());
    } else if (expr.kind == kMin) {
      all = {std::min(all.low, next.low), std::min(all.high, next.high)};
    } else if (expr.kind == kMax) {
      all = {std::max(all.low, next.low), std::max(all.high, next.high)};
    } else if (expr.kind == kOrElse) {
      if (all.low < 1) all = {std::min<int64_t>(1, next.low), std::max(all.high, next.high)};
    } else if (all.high == 0 || next.high == 0) {
      all = {0, 0};
    } else {
      all = {std::min(all.low, next.low), std::max(all.high, next.high)};
    }
  }
  return all;
}

Bounds bounds_under(Dim dim, const Assumption& assumed) {
  if (dim.is_unknown()) return {};
  if (dim.is_constant()) return {dim.value(), dim.value()};
  const Bounds parts = bounds_of_parts(*dim.expr(), assumed), given = dim.expr()->given;
  return {std::max(parts.low, given.low), std::min(parts.high, given.high)};
}

bool prove_non_negative(Dim dim, int depth) {
  const Bounds range = bounds(dim);
  if (range.low >= 0) return true;
  if (range.high < 0 || !dim.expr() || depth == 0) return false;
  // Only the newest atom that can be split is, so the search stays small.
  for (auto term = dim.expr()->terms.rbegin(); term != dim.expr()->terms.rend(); ++term) {
    if (term->factors.size() != 1) continue;
    const Expr& atom = *term->factors[0];
    if (atom.kind == Expr::Kind::kSymbol || atom.kind == Expr::Kind::kBroadcast || atom.kind == Expr::Kind::kOrElse)
      continue;
    const Dim scale = term->coefficient, rest = dim - scale * Dim::of(atom);
    if (atom.kind == Expr::Kind::kFloorDiv) {
      // x - (k - 1) <= k floor(x / k) <= x, and k dim > -k is enough for an integer.
      const Dim k = atom.operands[1], worst = term->coefficient > 0 ? atom.operands[0] - (k - 1) : atom.operands[0];
      return prove_non_negative(rest * k + scale * worst + (k - 1), depth - 1);
    }
    const auto holds = [&](Dim operand) { return prove_non_negative(rest + scale * operand, depth - 1); };
    const bool one_is_enough = (atom.kind == Expr::Kind::kMax) == (term->coefficient > 0);
    return one_is_enough ? std::ranges::any_of(atom.operands, holds) : std::ranges::all_of(atom.operands, holds);
  }
  return false;
}

// Sums and products of sizes with modest coefficients, which we assume never to overflow int64.
bool is_size_arithmetic(const Expr& expr) {
  const auto modest = [](int64_t value) { return value >= -limits::kLargestDim && value <= limits::kLargestDim; };
  const auto part = [&](Dim dim) { return dim.expr() ? is_size_arithmetic(*dim.expr()) : modest(dim.value()); };
  if (expr.kind == Expr::Kind::kSymbol) return modest(expr.given.low) && modest(expr.given.high);
  return std::ranges::all_of(expr.operands, part) && std::ranges::all_of(expr.terms, [&](const Term& term) {
           return modest(term.coefficient) &&
                  std::ranges::all_of(term.factors, [](const Expr* factor) { return is_size_arithmetic(*factor); });
         });
}

}  // namespace

Bounds bounds(Dim dim) { return bounds_under(dim, {}); }

bool prove_at_most(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return false;
  if (a.is_constant() && b.is_constant()) return a.value() <= b.value();
  if (a == b) return true;
  const Bounds left = bounds(a), right = bounds(b);
  if (left.high <= right.low && left.high != INT64_MAX && right.low != INT64_MIN) return true;
  return left.low <= right.high && prove_non_negative(b - a, kDeepestSplit);
}

bool prove_zero_implies_zero(Dim dim, std::span<const Dim> others) {
  if (bounds(dim).low >= 1 || std::ranges::find(others, dim) != others.end()) return true;
  if (!exact_div(product(others), dim).is_unknown()) return true;
  if (bounds_under(dim, {.others_positive = true}).low < 1) return false;
  // So `dim` is 0 only where one of its symbols is.
  std::vector<const Expr*> symbols;
  collect_symbols(dim, symbols);
  return std::ranges::all_of(symbols, [&](const Expr* symbol) {
    const Assumption assumed{.zero = symbol};
    return symbol->given.low > 0 || bounds_under(dim, assumed).low >= 1 ||
           std::ranges::any_of(others, [&](Dim other) { return bounds_under(other, assumed).high <= 0; });
  });
}

bool prove_fits(Dim dim, Bounds range) {
  if (dim.is_unknown()) return false;
  const Bounds own = bounds(dim);
  if (own.low < range.low || own.high > range.high) return false;
  if (dim.is_constant() || (!is_infinite(own.low) && !is_infinite(own.high))) return true;
  return dim.expr()->kind == Expr::Kind::kSymbol || is_size_arithmetic(*dim.expr());
}

}  // namespace ofn
