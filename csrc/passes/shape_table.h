#pragma once

#include "ir/graph.h"
#include "passes/scoped_table.h"

namespace ofn {

// What is in scope: the first value with given elements, and the first tensor with a given symbol as a dimension.
// For any other expression, the origin is the first tensor that a Shape node reads it from.
class ShapeTable {
 public:
  struct Origin {
    Value* tensor;
    int64_t axis;
  };

  void note(Value& value);
  Value* find(ElemType elem, const Shape& shape, const Shape& elements);
  std::optional<Origin> origin(Dim dim);

  std::pair<size_t, size_t> mark() const { return {values_.mark(), origins_.mark()}; }
  void forget_since(std::pair<size_t, size_t> mark) {
    values_.forget_since(mark.first);
    origins_.forget_since(mark.second);
  }

 private:
  ScopedTable<Value*> values_;
  ScopedTable<Origin> origins_;
};

}  // namespace ofn
