// Normal forms. The reasoning about them is in dim_proofs.cpp.
#include "ir/dim.h"

#include <algorithm>
#include <numeric>

#include "ir/hash.h"
#include "ir/limits.h"
#include "platform/checked.h"

namespace ofn {
namespace {

constexpr int kLargestExpr = 48;
using Terms = std::vector<Term>;

bool older(const Expr* a, const Expr* b) { return a->id < b->id; }

// By degree, then by age: an order that multiplication keeps, as long division needs.
bool precedes(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() < b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, older);
}

Terms terms_of(Dim dim) {
  if (dim.is_constant()) return dim.is(0) ? Terms{} : Terms{{dim.value(), {}}};
  return dim.expr()->kind == Expr::Kind::kPolynomial ? dim.expr()->terms : Terms{{1, {dim.expr()}}};
}

Dim sum_of(Terms terms) {
  std::ranges::sort(terms, precedes);
  Expr sum;
  sum.kind = Expr::Kind::kPolynomial;
  for (Term& term : terms) {
    if (sum.terms.empty() || sum.terms.back().factors != term.factors) {
      sum.terms.push_back(std::move(term));
    } else if (const auto total = checked_add(sum.terms.back().coefficient, term.coefficient)) {
      sum.terms.back().coefficient = *total;
    } else {
      return {};
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return 0;
  const Term& last = sum.terms.back();
  if (last.factors.empty()) return last.coefficient;
  if (sum.terms.size() == 1 && last.coefficient == 1 && last.factors.size() == 1) return Dim::of(*last.factors[0]);
  return last.factors[0]->pool->intern(std::move(sum));
}

Dim add_terms(Dim a, Dim b) {
  Terms terms = terms_of(a);
  for (Term& term : terms_of(b)) terms.push_back(std::move(term));
  return sum_of(std::move(terms));
}

Dim multiply_terms(Dim a, Dim b) {
  Terms terms;
  const Terms right = terms_of(b);
  for (const Term& x : terms_of(a)) {
    for (const Term& y : right) {
      const auto coefficient = checked_multiply(x.coefficient, y.coefficient);
      if (!coefficient) return {};
      terms.push_back({*coefficient, {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(terms.back().factors), older);
    }
  }
  return sum_of(std::move(terms));
}

DimPool& pool_of(Dim a, Dim b) { return *(a.expr() ? a : b).expr()->pool; }

Dim atom(Expr::Kind kind, std::vector<Dim> operands) {
  Expr expr;
  expr.kind = kind;
  expr.operands = std::move(operands);
  return expr.operands[0].expr()->pool->intern(std::move(expr));
}

// For min, max and broadcast, where neither order nor grouping nor repetition matters.
Dim set_atom(Expr::Kind kind, Dim a, Dim b) {
  std::vector<Dim> operands;
  for (const Dim dim : {a, b}) {
    if (dim.expr() && dim.expr()->kind == kind) {
      operands.insert(operands.end(), dim.expr()->operands.begin(), dim.expr()->operands.end());
    } else {
      operands.push_back(dim);
    }
  }
  std::ranges::sort(operands, {},
                    [](Dim dim) { return std::pair(dim.expr() ? dim.expr()->id : SIZE_MAX, dim.value()); });
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  return atom(kind, std::move(operands));
}

// min(whole, c) with c >= 1 is 1 only where `whole` or c is, so it never decides a broadcast with `whole`.
bool is_capped(Dim part, Dim whole) {
  const Expr* expr = part.expr();
  if (!expr || expr->kind != Expr::Kind::kMin || expr->operands.size() != 2) return false;
  return expr->operands[0] == whole && bounds(expr->operands[1]).low >= 2;
}

Dim or_unknown(std::optional<int64_t> value) { return value ? Dim(*value) : Dim(); }

}  // namespace

Dim Dim::of(const Expr& expr) {
  Dim dim(0);
  dim.expr_ = &expr;
  return dim;
}

uint64_t Dim::hash() const { return expr_ ? mix(1, expr_->id) : uint64_t(value_); }

Expr& DimPool::keep(Expr expr) {
  expr.pool = this;
  expr.id = exprs_.size();
  return exprs_.emplace_back(std::move(expr));
}

Dim DimPool::symbol(SymbolSource source) { return symbol(source, {0, limits::kLargestDim}); }

Dim DimPool::symbol(SymbolSource source, Bounds bounds) {
  Expr& expr = keep({});
  expr.source = source;
  expr.given = bounds;
  expr.newest_symbol = expr.id;
  return Dim::of(expr);
}

Dim DimPool::intern(Expr expr) {
  uint64_t hash = uint64_t(expr.kind);
  const auto include = [&](Dim part) {
    hash = mix(hash, part.hash());
    if (!part.expr()) return;
    expr.size += part.expr()->size;
    expr.newest_symbol = std::max(expr.newest_symbol, part.expr()->newest_symbol);
  };
  for (const Dim operand : expr.operands) include(operand);
  for (const Term& term : expr.terms) {
    include(term.coefficient);
    for (const Expr* factor : term.factors) include(Dim::of(*factor));
  }
  if (expr.size > kLargestExpr) return {};
  for (auto [it, end] = interned_.equal_range(hash); it != end; ++it) {
    const Expr& known = *it->second;
    if (known.kind == expr.kind && known.operands == expr.operands && known.terms == expr.terms) return Dim::of(known);
  }
  return Dim::of(*interned_.emplace(hash, &keep(std::move(expr)))->second);
}

Dim DimPool::remembered(Operation compute, Dim a, Dim b) {
  constexpr size_t kPlaces = 127;
  recent_answers_.resize(kPlaces);
  Answer& answer = recent_answers_[mix(a.hash(), b.hash()) % kPlaces];
  if (answer.operation != compute || answer.a != a || answer.b != b) answer = {compute, a, b, compute(a, b)};
  return answer.result;
}

Dim operator+(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.is_constant() && b.is_constant()) return or_unknown(checked_add(a.value(), b.value()));
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  return pool_of(a, b).remembered(add_terms, a, b);
}

Dim operator-(Dim a, Dim b) { return a == b ? 0 : a + b * -1; }

Dim operator*(Dim a, Dim b) {
  if (a.is(0) || b.is(0)) return 0;
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.is_constant() && b.is_constant()) return or_unknown(checked_multiply(a.value(), b.value()));
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  return pool_of(a, b).remembered(multiply_terms, a, b);
}

Dim floor_div(Dim a, int64_t divisor) {
  if (a.is_unknown() || divisor <= 0) return {};
  if (a.is_constant()) return floor_divide(a.value(), divisor);
  if (divisor == 1) return a;
  // Whole multiples move out, so that (2n + 3) / 2 and n + 1 are one form.
  Terms whole, rest;
  int64_t common = divisor;
  for (const Term& term : terms_of(a)) {
    const int64_t remainder = term.coefficient % divisor + (term.coefficient % divisor < 0 ? divisor : 0);
    if (term.factors.empty() || remainder == 0) {
      whole.push_back({floor_divide(term.coefficient, divisor), term.factors});
      rest.push_back({remainder, term.factors});
    } else {
      rest.push_back(term);
      common = std::gcd(common, remainder);
    }
  }
  for (Term& term : rest) term.coefficient = floor_divide(term.coefficient, common);
  divisor /= common;
  const Dim outside = sum_of(std::move(whole)), inside = sum_of(rest);
  if (!inside.expr()) return outside + floor_div(inside, divisor);

  // (x / c + k) / d is (x + k c) / (c d).
  const Term& last = rest.back();
  if (last.coefficient == 1 && last.factors.size() == 1 && last.factors[0]->kind == Expr::Kind::kFloorDiv) {
    const Expr& inner = *last.factors[0];
    const Dim offset = inside - Dim::of(inner), combined = inner.operands[1] * divisor;
    if (offset.is_constant() && combined.is_constant()) {
      return outside + floor_div(inner.operands[0] + offset * inner.operands[1], combined.value());
    }
  }
  return outside + atom(Expr::Kind::kFloorDiv, {inside, divisor});
}

Dim ceil_div(Dim a, int64_t divisor) { return divisor <= 0 ? Dim() : floor_div(a - 1, divisor) + 1; }

Dim exact_div(Dim a, Dim b) {
  if (b.is_unknown() || b.is(0)) return {};
  const Term leading = terms_of(b).back();
  Dim quotient = 0;
  for (int step = 0; step < kLargestExpr && !a.is_unknown(); ++step) {
    if (a.is(0)) return quotient;
    const Term top = terms_of(a).back();
    if (top.coefficient == INT64_MIN || top.coefficient % leading.coefficient != 0) break;
    if (!std::ranges::includes(top.factors, leading.factors, older)) break;
    Term next{top.coefficient / leading.coefficient, {}};
    std::ranges::set_difference(top.factors, leading.factors, std::back_inserter(next.factors), older);
    const Dim part = sum_of({next});
    quotient = quotient + part;
    a = a - part * b;
  }
  return {};
}

Dim min(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (prove_at_most(a, b)) return a;
  return prove_at_most(b, a) ? b : set_atom(Expr::Kind::kMin, a, b);
}

Dim max(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (prove_at_most(b, a)) return a;
  return prove_at_most(a, b) ? b : set_atom(Expr::Kind::kMax, a, b);
}

Dim broadcast(Dim a, Dim b) {
  if (a == b || b.is(1)) return a;
  if (a.is(1) || b.is_constant()) return b;
  if (a.is_constant()) return a;
  if (a.is_unknown() || b.is_unknown()) return {};
  if (is_capped(b, a)) return a;
  if (is_capped(a, b)) return b;
  return set_atom(Expr::Kind::kBroadcast, a, b);
}

Dim or_else(Dim size, Dim fallback) {
  if (size.is_unknown() || bounds(size).low >= 1) return size;
  if (size.is(0) || fallback.is_unknown()) return fallback;
  const Dim others[] = {fallback};
  return fallback.is(0) || prove_zero_implies_zero(size, others) ? size : atom(Expr::Kind::kOrElse, {size, fallback});
}

Dim product(std::span<const Dim> dims) {
  // Integers first: most of the work then needs no polynomial.
  Dim fixed = 1, symbolic = 1;
  for (const Dim dim : dims) {
    Dim& part = dim.is_constant() ? fixed : symbolic;
    part = part * dim;
  }
  return fixed * symbolic;
}

bool follows_from_inputs(Dim dim) {
  std::vector<const Expr*> symbols;
  collect_symbols(dim, symbols);
  return dim.expr() && std::ranges::all_of(symbols, [](const Expr* symbol) {
           return symbol->source.kind <= SymbolSource::Kind::kInputDim;
         });
}

void collect_symbols(Dim dim, std::vector<const Expr*>& symbols) {
  const Expr* expr = dim.expr();
  if (!expr) return;
  if (expr->kind == Expr::Kind::kSymbol && std::ranges::find(symbols, expr) == symbols.end()) symbols.push_back(expr);
  for (const Dim operand : expr->operands) collect_symbols(operand, symbols);
  for (const Term& term : expr->terms) {
    for (const Expr* factor : term.factors) collect_symbols(Dim::of(*factor), symbols);
  }
}

}  // namespace ofn
