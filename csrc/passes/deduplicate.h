// Finding an earlier node or constant, in this scope or an outer one, that equals a new one.
#pragma once

#include <array>
#include <unordered_map>

#include "ops/op.h"
#include "passes/scoped_table.h"

namespace ofn {

// Hashes of large constants, kept from walk to walk: of the first few elements, and of all.
using ConstantPrints = std::unordered_map<TensorPtr, std::array<std::optional<uint64_t>, 2>>;

class Duplicates {
 public:
  explicit Duplicates(ConstantPrints& prints) : prints_(prints) {}

  const Node* equal_node(const Op& op);
  void note(const Op& op);
  // Notes `value` if it is the first of its kind.
  Value* equal_constant(Value& value);

  std::pair<size_t, size_t> mark() const { return {nodes_.mark(), constants_.mark()}; }
  void forget_since(std::pair<size_t, size_t> mark) {
    nodes_.forget_since(mark.first);
    constants_.forget_since(mark.second);
  }

 private:
  bool can_merge(const Op& op);
  bool is_deterministic(const Function& function);
  Value* equal_large_constant(Value& value, uint64_t key);

  ConstantPrints& prints_;
  ScopedTable<const Node*> nodes_;
  ScopedTable<Value*> constants_;
  std::unordered_map<const Function*, bool> deterministic_;
};

}  // namespace ofn
