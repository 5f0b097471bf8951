// What the analysis knows of a value. Knowing a constant does not mean that the file will hold it.
#pragma once

#include "ir/graph.h"

namespace ofn {

// Marks that pass from a node's inputs to its outputs. Other folders define more of them.
using Doubts = unsigned;
constexpr Doubts kPastUnknownOperator = 1 << 0;

struct Facts {
  Type type;
  TensorPtr constant;
  std::optional<Shape> elements;              // of a small integer or boolean tensor that is not constant
  std::shared_ptr<std::vector<Facts>> items;  // of a sequence of known length, or of an optional
  const Value* held_by = nullptr;             // in an item: a value that is this item
  bool from_shapes = false;                   // the constant needed symbolic reasoning
  Doubts doubts = 0;

  // A constant, or a sequence or an optional of constants.
  bool is_known() const { return constant || (items && std::ranges::all_of(*items, &Facts::is_known)); }

  static Facts of(Type type) {
    Facts facts;
    facts.type = std::move(type);
    return facts;
  }
  static Facts of(TensorPtr tensor) {
    Facts facts = of(Type::tensor(tensor->type(), Shape(tensor->shape().begin(), tensor->shape().end())));
    if (tensor->has_value()) facts.constant = std::move(tensor);
    return facts;
  }
};

}  // namespace ofn
