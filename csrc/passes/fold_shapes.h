// Shape arithmetic: evaluating it on expressions, and computing what remains of it once and early.
#pragma once

#include "ops/registry.h"
#include "passes/scoped_table.h"

namespace ofn {

class Driver;

// Gives a small integer or boolean output its elements as expressions.
void evaluate_symbolically(const OpRule& rule, Op& op);

// What is in scope: the first value with given elements, and the first tensor with a given symbol as a dimension.
class ShapeTable {
 public:
  struct Origin {
    Value* tensor;
    int64_t axis;
  };

  void note(Value& value);
  Value* find(ElemType elem, const Shape& shape, const Shape& elements);
  std::optional<Origin> origin(Dim symbol);

  std::pair<size_t, size_t> mark() const { return {values_.mark(), origins_.mark()}; }
  void forget_since(std::pair<size_t, size_t> mark) {
    values_.forget_since(mark.first);
    origins_.forget_since(mark.second);
  }

 private:
  ScopedTable<Value*> values_;
  ScopedTable<Origin> origins_;
};

Value* fold_shapes(Driver& driver, Node& node);

}  // namespace ofn
