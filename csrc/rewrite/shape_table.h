#pragma once

#include "analysis/analysis.h"
#include "rewrite/scoped_table.h"

namespace ofn {

// What is in scope: the first value with given elements, and the first tensor with a given symbol as a dimension.
// For any other expression, the origin is the first tensor that a Shape node reads it from.
class ShapeTable {
 public:
  struct Origin {
    const Value* tensor;
    int64_t axis;
  };

  explicit ShapeTable(const Analysis& analysis) : analysis_(analysis) {}

  void note(const Value& value);
  const Value* find(ElemType elem, const Shape& shape, const Shape& elements) const;
  const Value* equal_value(const Facts& facts) const {
    return facts.elements ? find(facts.type.elem, *facts.type.shape, *facts.elements) : nullptr;
  }
  std::optional<Origin> origin(Dim dim) const;

  std::pair<size_t, size_t> mark() const { return {values_.mark(), origins_.mark()}; }
  void forget_since(std::pair<size_t, size_t> mark) {
    values_.forget_since(mark.first);
    origins_.forget_since(mark.second);
  }

 private:
  const Analysis& analysis_;
  ScopedTable<const Value*> values_;
  ScopedTable<Origin> origins_;
};

}  // namespace ofn
