// The algebra of dimensions.
//
// A Dim is an integer, an interned expression, or unknown. An expression is a polynomial with sorted terms over
// atoms: symbols, floor divisions by a constant, min, max, broadcast and "or else". Equal normal forms are one object,
// so equality is a comparison of pointers. Whatever overflows or grows too large becomes unknown, which equals nothing;
// the walk then gives it a fresh symbol. A `prove_` query that answers false means "not proved".
//
// The pool also holds what the graph demands of its dimensions. An expression never changes its meaning, so an old
// form stays true; `current` gives the simplest form that the demands so far allow.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/limits.h"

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
  bool is_sole_bearer = false;  // of its name, among the inputs' axes
};

class DimPool;

struct Expr {
  enum class Kind { kSymbol, kFloorDiv, kMin, kMax, kBroadcast, kOrElse, kPolynomial };
  Kind kind = Kind::kSymbol;
  std::vector<Dim> operands;
  std::vector<Term> terms;
  SymbolSource source;

  DimPool* pool = nullptr;
  size_t id = 0;
  size_t newest_symbol = 0;
  int size = 1;
  // What is known beyond what follows from the parts, where the walk is now.
  mutable Bounds given;
  mutable Dim equals;
  mutable Dim current;
  mutable uint64_t current_version = 0;
};

// What a node needs of two dimensions, if it is to run.
struct Demand {
  enum class Kind { kEqual, kBroadcast, kAtLeast };
  Kind kind;
  Dim a, b;
};

class DimPool {
 public:
  Dim symbol(SymbolSource source);
  Dim symbol(SymbolSource source, Bounds bounds);
  Dim intern(Expr expr);
  // The answer of `compute`, which must depend on its arguments alone. Layer after layer repeats the same few sums.
  using Operation = Dim (*)(Dim, Dim);
  Dim remembered(Operation compute, Dim a, Dim b);
  // Symbols made from now on have at least this id.
  size_t mark() const { return exprs_.size(); }

  // A node that has run proves its demands, and that each dimension of its results is a size.
  void learn(const Demand& demand);
  void learn_is_size(Dim dim) { learn_within(dim, {0, limits::kLargestDim}); }
  Dim current(Dim dim) const;
  // Changes whenever `current` may answer otherwise. It is 0 until then.
  uint64_t version() const { return version_; }

  // What is learnt while one of these lives is forgotten with it, since a branch or a body may not run.
  class Scope {
   public:
    explicit Scope(DimPool& pool) : pool_(pool), mark_(pool.trail_.size()) {}
    Scope(const Scope&) = delete;
    ~Scope() { pool_.forget_since(mark_); }

   private:
    DimPool& pool_;
    size_t mark_;
  };

 private:
  struct Change {
    const Expr* expr;
    Bounds given;
    Dim equals;
    bool changes_forms;
  };

  struct Answer {
    Operation operation = nullptr;
    Dim a, b, result;
  };

  Expr& keep(Expr expr);
  void remember(const Expr& expr, bool changes_forms);
  void forget_since(size_t mark);
  void learn_within(Dim dim, Bounds range);
  void learn_positive(const Expr& symbol);
  void learn_same(Dim dim, Dim simpler);
  void learn_equal(Dim a, Dim b);
  void learn_broadcast(Dim a, Dim b);

  std::deque<Expr> exprs_;
  std::unordered_multimap<uint64_t, const Expr*> interned_;
  std::vector<Answer> recent_answers_;
  std::vector<Change> trail_;
  uint64_t version_ = 0;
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
// `size`, or `fallback` where that is 0. Neither is negative.
Dim or_else(Dim size, Dim fallback);
Dim product(std::span<const Dim> dims);

Bounds bounds(Dim dim);
bool prove_at_most(Dim a, Dim b);
inline bool prove_less(Dim a, Dim b) { return prove_at_most(a + 1, b); }
inline bool prove_different(Dim a, Dim b) { return prove_less(a, b) || prove_less(b, a); }
// Whether one of `others` is 0 whenever the non-negative `dim` is.
bool prove_zero_implies_zero(Dim dim, std::span<const Dim> others);
// Whether `dim`, computed in an integer type of that range, cannot have wrapped.
bool prove_fits(Dim dim, Bounds range);

// Whether `dim` is an expression over the inputs' dimensions alone.
bool follows_from_inputs(Dim dim);

void collect_symbols(Dim dim, std::vector<const Expr*>& symbols);

}  // namespace ofn
