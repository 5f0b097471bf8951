// The algebra of dimensions.
//
// A Dim is an integer, an interned expression, or unknown. An expression is a polynomial with sorted terms over
// atoms: symbols, floor divisions by a constant, min, max and broadcast. Equal normal forms are one object, so
// equality is a comparison of pointers. Whatever overflows or grows too large becomes unknown, which equals
// nothing; the walk then gives it a fresh symbol. A `prove_` query that answers false means "not proved".
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ofn {

struct Expr;

// The two extreme values stand for "unbounded".
struct Bounds {
  int64_t low = INT64_MIN, high = INT64_MAX;
};

class Dim {
 public:
  Dim() = default;
  Dim(int64_t value) : value_(value), known_(true) {}
  static Dim of(const Expr& expr);

  bool is_unknown() const { return !known_; }
  bool is_constant() const { return known_ && !expr_; }
  bool is(int64_t value) const { return is_constant() && value_ == value; }
  int64_t value() const { return value_; }
  const Expr* expr() const { return expr_; }
  uint64_t hash() const;

  // Provably equal. Unknown is not equal to itself.
  bool operator==(const Dim& other) const {
    return known_ && other.known_ && expr_ == other.expr_ && value_ == other.value_;
  }

 private:
  const Expr* expr_ = nullptr;
  int64_t value_ = 0;
  bool known_ = false;
};

using Shape = std::vector<Dim>;

struct Term {
  int64_t coefficient;
  std::vector<const Expr*> factors;  // atoms in order of creation; none in the constant term
  bool operator==(const Term&) const = default;
};

// Where a symbol comes from.
struct SymbolSource {
  enum class Kind {
    kNamedDim,    // `label` is the dimension's name
    kInputDim,    // `label` is the input's name
    kDerivedDim,  // `label` is the operator that made it
    kElement,     // an integer read from a tensor, which arithmetic may overflow
  };
  Kind kind = Kind::kDerivedDim;
  std::string_view label;
};

class DimPool;

struct Expr {
  enum class Kind { kSymbol, kFloorDiv, kMin, kMax, kBroadcast, kPolynomial };
  Kind kind = Kind::kSymbol;
  std::vector<Dim> operands;
  std::vector<Term> terms;
  SymbolSource source;

  DimPool* pool = nullptr;
  size_t id = 0;
  size_t newest_symbol = 0;
  int size = 1;
  mutable Bounds given;  // what is known beyond what follows from the parts
};

class DimPool {
 public:
  Dim symbol(SymbolSource source);
  Dim symbol(SymbolSource source, Bounds bounds);
  Dim named(std::string_view name);
  bool has_name(std::string_view name) const { return named_.contains(name); }
  Dim intern(Expr expr);
  // Symbols made from now on have at least this id.
  size_t mark() const { return exprs_.size(); }

 private:
  Expr& keep(Expr expr);

  std::deque<Expr> exprs_;
  std::unordered_multimap<uint64_t, const Expr*> interned_;
  std::unordered_map<std::string_view, Dim> named_;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim floor_div(Dim a, int64_t divisor);
Dim ceil_div(Dim a, int64_t divisor);
// a / b where the division leaves no remainder as polynomials, so for every b but 0. Otherwise unknown.
Dim exact_div(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
// The common size of two dimensions, given that they can be broadcast.
Dim broadcast(Dim a, Dim b);
Dim product(std::span<const Dim> dims);

Bounds bounds(Dim dim);
bool prove_at_most(Dim a, Dim b);
inline bool prove_less(Dim a, Dim b) { return prove_at_most(a + 1, b); }
inline bool prove_different(Dim a, Dim b) { return prove_less(a, b) || prove_less(b, a); }
// Whether one of `others` is 0 whenever the non-negative `dim` is.
bool prove_zero_implies_zero(Dim dim, std::span<const Dim> others);
// Whether `dim`, computed in an integer type of that range, cannot have wrapped.
bool prove_fits(Dim dim, Bounds range);

// Records that `dim` is the size of a tensor that every successful run computes.
void learn_is_size(Dim dim);

// Whether `dim` is an expression over the inputs' dimensions alone.
bool follows_from_inputs(Dim dim);

void collect_symbols(Dim dim, std::vector<const Expr*>& symbols);

}  // namespace ofn
