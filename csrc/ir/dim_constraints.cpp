// What the graph demands of its dimensions, and expressions in the light of it.
#include <algorithm>

#include "ir/dim.h"
#include "ir/limits.h"
#include "platform/checked.h"

namespace ofn {
namespace {

// `expr` over other parts.
template <class Part>
Dim rebuilt(const Expr& expr, Part part) {
  using enum Expr::Kind;
  if (expr.kind == kSymbol) return Dim::of(expr);
  if (expr.kind == kPolynomial) {
    Dim sum = 0;
    for (const Term& term : expr.terms) {
      Dim product = term.coefficient;
      for (const Expr* factor : term.factors) product = product * part(Dim::of(*factor));
      sum = sum + product;
    }
    return sum;
  }
  Dim result = part(expr.operands[0]);
  if (expr.kind == kFloorDiv) return floor_div(result, expr.operands[1].value());
  const DimPool::Operation broadcast_size = broadcast;
  const auto combine = expr.kind == kMin      ? min
                       : expr.kind == kMax    ? max
                       : expr.kind == kOrElse ? or_else
                                              : broadcast_size;
  for (const Dim operand : std::span(expr.operands).subspan(1)) result = combine(result, part(operand));
  return result;
}

Dim if_zero(Dim dim, const Expr* symbol) {
  if (!dim.expr() || dim.expr()->newest_symbol < symbol->id) return dim;
  return dim.expr() == symbol ? Dim(0) : rebuilt(*dim.expr(), [&](Dim part) { return if_zero(part, symbol); });
}

// The symbols of `a` and `b` that are sizes, and may still be 0.
std::vector<const Expr*> possible_zeros(Dim a, Dim b) {
  std::vector<const Expr*> symbols;
  collect_symbols(a, symbols);
  collect_symbols(b, symbols);
  std::erase_if(symbols, [](const Expr* symbol) { return symbol->given.low != 0; });
  return symbols;
}

// An expression c x + d of one atom x.
struct LinearForm {
  const Expr* atom;
  int64_t slope, offset;
};

std::optional<LinearForm> as_line(Dim dim) {
  const Expr* expr = dim.expr();
  if (!expr || expr->kind != Expr::Kind::kPolynomial) return std::nullopt;
  const bool has_offset = expr->terms[0].factors.empty();
  const Term& last = expr->terms.back();
  const int64_t offset = has_offset ? expr->terms[0].coefficient : 0;
  const auto is_modest = [](int64_t value) { return value >= -limits::kLargestDim && value <= limits::kLargestDim; };
  if (expr->terms.size() != 1u + has_offset || last.factors.size() != 1) return std::nullopt;
  if (!is_modest(offset) || !is_modest(last.coefficient)) return std::nullopt;
  return LinearForm{last.factors[0], last.coefficient, offset};
}

}  // namespace

void DimPool::forget_since(size_t mark) {
  for (; trail_.size() > mark; trail_.pop_back()) {
    trail_.back().expr->given = trail_.back().given;
    trail_.back().expr->equals = trail_.back().equals;
    version_ += trail_.back().changes_forms;
  }
}

void DimPool::remember(const Expr& expr, bool changes_forms) {
  trail_.push_back({&expr, expr.given, expr.equals, changes_forms});
  version_ += changes_forms;
}

Dim DimPool::current(Dim dim) const {
  const Expr* expr = dim.expr();
  if (!expr || version_ == 0) return dim;
  if (expr->kind == Expr::Kind::kSymbol && expr->equals.is_unknown()) return dim;
  if (expr->current_version == version_) return expr->current;
  // Until it is worked out, it stands for itself. That ends any circle among equal forms.
  expr->current_version = version_;
  expr->current = dim;
  Dim now = expr->equals.is_unknown() ? rebuilt(*expr, [&](Dim part) { return current(part); }) : expr->equals;
  if (now.expr() && !now.expr()->equals.is_unknown()) now = current(now);
  if (!expr->equals.is_unknown()) now = current(now);
  return expr->current = now.is_unknown() ? dim : now;
}

void DimPool::learn_within(Dim dim, Bounds range) {
  const Expr* expr = dim.expr();
  if (!expr || (expr->given.low >= range.low && expr->given.high <= range.high)) return;
  const Bounds old = bounds(dim), both{std::max(old.low, range.low), std::min(old.high, range.high)};
  if (both.low > both.high) return;  // then no run succeeds, and anything may be believed
  remember(*expr, both.low > old.low && (both.low > 0 || expr->kind == Expr::Kind::kSymbol));
  expr->given = both;
  if (both.low == both.high) return learn_same(dim, both.low);
  if (both.low <= old.low || both.low < -limits::kLargestDim || both.low > limits::kLargestDim) return;

  if (const auto line = as_line(dim); line && line->slope > 0) {
    learn_within(Dim::of(*line->atom), {ceil_divide(both.low - line->offset, line->slope), INT64_MAX});
  } else if (expr->kind == Expr::Kind::kFloorDiv) {
    learn_within(expr->operands[0],
                 {checked_multiply(both.low, expr->operands[1].value()).value_or(INT64_MIN), INT64_MAX});
  } else if (expr->kind == Expr::Kind::kMin) {
    for (const Dim operand : expr->operands) learn_within(operand, {both.low, INT64_MAX});
  } else if (both.low > 0) {
    for (const Expr* symbol : possible_zeros(dim, 0)) {
      if (prove_less(if_zero(dim, symbol), both.low)) learn_positive(*symbol);
    }
  }
}

void DimPool::learn_positive(const Expr& symbol) { learn_within(Dim::of(symbol), {1, INT64_MAX}); }

// `simpler` is a constant or an older expression.
void DimPool::learn_same(Dim dim, Dim simpler) {
  const Bounds known = bounds(dim);
  remember(*dim.expr(), true);
  dim.expr()->equals = simpler;
  learn_within(simpler, known);
}

void DimPool::learn_equal(Dim a, Dim b) {
  for (const Expr* symbol : possible_zeros(a, b)) {
    if (prove_different(if_zero(a, symbol), if_zero(b, symbol))) learn_positive(*symbol);
  }
  a = current(a);
  b = current(b);
  if (a.is_unknown() || b.is_unknown() || a == b || prove_different(a, b)) return;
  if (const auto line = as_line(a - b)) {
    if (line->offset % line->slope == 0) learn_same(Dim::of(*line->atom), -line->offset / line->slope);
    return;
  }
  if (!a.expr() || (b.expr() && b.expr()->id > a.expr()->id)) std::swap(a, b);
  learn_same(a, b);
}

void DimPool::learn_broadcast(Dim a, Dim b) {
  if (a.is_constant()) std::swap(a, b);
  if (b.is_constant() && b.value() > 1) learn_within(a, {1, b.value()});
  if (prove_different(a, 1) && prove_different(b, 1)) return learn_equal(a, b);
  for (const Expr* symbol : possible_zeros(a, b)) {
    const Dim x = if_zero(a, symbol), y = if_zero(b, symbol);
    if (prove_different(x, y) && prove_different(x, 1) && prove_different(y, 1)) learn_positive(*symbol);
  }
}

void DimPool::learn(const Demand& demand) {
  const Dim a = current(demand.a), b = current(demand.b);
  if (a.is_unknown() || b.is_unknown() || a == b) return;
  switch (demand.kind) {
    case Demand::Kind::kEqual: return learn_equal(a, b);
    case Demand::Kind::kBroadcast: return learn_broadcast(a, b);
    case Demand::Kind::kAtLeast: return learn_within(a, {bounds(b).low, INT64_MAX});
  }
}

}  // namespace ofn
