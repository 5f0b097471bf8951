// Patterns of several nodes, written as their formula:
//
//   enum { kProduct, kBias };
//   static const Pattern kFormula = Pattern("MatMul", {any(), any()}).as(kProduct) + any(kBias);
//
// The operands of Add, Mul and the like match in either order. A slot that stands twice must be one value. The inner
// nodes of a match are absorbed: only the match reads them.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

class Pattern {
 public:
  static constexpr int kNoSlot = -1;

  // A node of one of these operators, which stand between spaces. Inputs beyond `inputs` are not looked at.
  Pattern(std::string_view op_types, std::vector<Pattern> inputs) : op_types_(op_types), inputs_(std::move(inputs)) {}

  Pattern as(int slot) &&;
  // The node is only looked through, so others may read it too.
  Pattern shared() &&;
  // A later output of the node whose first output has this pattern.
  Pattern output(uint32_t place) &&;

 private:
  friend class Matcher;
  friend Pattern any(int slot);
  friend Pattern any_constant(int slot);
  friend Pattern any_or_none();
  Pattern() = default;

  std::string_view op_types_;
  std::vector<Pattern> inputs_;
  int slot_ = kNoSlot;
  uint32_t place_ = 0;
  bool is_constant_ = false, is_shared_ = false, may_be_missing_ = false;
};

Pattern any(int slot = Pattern::kNoSlot);
Pattern any_constant(int slot = Pattern::kNoSlot);
Pattern any_or_none();

inline Pattern operator+(Pattern a, Pattern b) { return {"Add", {std::move(a), std::move(b)}}; }
inline Pattern operator-(Pattern a, Pattern b) { return {"Sub", {std::move(a), std::move(b)}}; }
inline Pattern operator*(Pattern a, Pattern b) { return {"Mul", {std::move(a), std::move(b)}}; }

// The value in each slot.
class Match {
 public:
  static constexpr int kSlots = 128;

  const Value* operator[](int slot) const { return values_[slot]; }
  const Node& node(int slot) const { return *values_[slot]->producer; }

 private:
  friend class Matcher;
  std::array<const Value*, kSlots> values_{};
};

// The first way in which `root` and the nodes before it have that pattern, and that `accept` takes.
std::optional<Match> match(Rewriter& rewriter, const Node& root, const Pattern& pattern,
                           const std::function<bool(const Match&)>& accept = {});

}  // namespace ofn
