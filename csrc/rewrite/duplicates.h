// Finding an earlier node or constant, in this scope or an outer one, that equals a new one.
#pragma once

#include <array>
#include <unordered_map>

#include "analysis/analysis.h"
#include "rewrite/scoped_table.h"

namespace ofn {

// Hashes of large constants, kept from walk to walk: of the first few elements, and of all.
using ConstantPrints = std::unordered_map<TensorPtr, std::array<std::optional<uint64_t>, 2>>;

// Whether the node's two inputs may change places.
bool commutes(const Node& node);

class Duplicates {
 public:
  Duplicates(const Analysis& analysis, ConstantPrints& prints) : analysis_(analysis), prints_(prints) {}

  bool can_merge(const Node& node) const;
  const Node* equal_node(const Node& node) const;
  void note(const Node& node);

  const Value* equal_constant(const Value& value) const;
  // What is stored must not give way to what may never be.
  const Value* equal_small_constant(const Tensor& tensor, bool must_be_stored) const;
  // For a constant that has no equal.
  void note(const Value& value);

  std::pair<size_t, size_t> mark() const { return {nodes_.mark(), constants_.mark()}; }
  void forget_since(std::pair<size_t, size_t> mark) {
    nodes_.forget_since(mark.first);
    constants_.forget_since(mark.second);
  }

 private:
  bool is_deterministic(const Function& function) const;
  bool is_compared(const Value& value) const;
  const Value* holder_of(uint64_t key) const;
  uint64_t longer_key(uint64_t key, const Value& value, size_t level) const;

  const Analysis& analysis_;
  ConstantPrints& prints_;
  ScopedTable<const Node*> nodes_;
  ScopedTable<const Value*> constants_;
  mutable std::unordered_map<const Function*, bool> deterministic_;
};

}  // namespace ofn
