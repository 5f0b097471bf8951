// Where a tensor holds the rows of the batch, and the nodes that move them.
//
// A tensor keeps the rank that it had. One of its axes has the size outer * rows * inner, as when a Reshape has merged
// the batch with heads or windows. What the tensor is for a single row is called its row shape.
#pragma once

#include "rewrite/emit/formula.h"

namespace ofn {

struct Place {
  size_t axis = 0;
  Dim outer = 1, inner = 1;
  bool was_scalar = false;  // and is now a vector, with an element for each row

  // For rows that follow one another, whole, along that axis.
  static Place along(size_t axis, const Shape& row) {
    return row.empty() ? Place{0, 1, 1, true} : Place{axis, 1, row[axis]};
  }
};

using Places = SideTable<Value, std::optional<Place>>;

// A tensor of the new model. Without a place it is shared: the same for all rows, and as it was.
struct Rows {
  Formula tensor;
  std::optional<Place> place;

  Shape shape_for(Dim rows) const;
  Shape row_shape() const { return shape_for(1); }
};

// Emits what moves the rows of a batch of that size.
class RowMover {
 public:
  explicit RowMover(Dim rows) : rows_(rows) {}

  // With the rows on a new first axis, before the row shape. What is shared is repeated for each.
  Formula stacked(const Rows& x) const;
  // The way back.
  Rows unstacked(Formula stack, Place place) const;
  // Onto that axis, after `outer` of its elements.
  Rows moved(const Rows& x, size_t axis, Dim outer) const;

 private:
  Formula repeated(Formula x, size_t axis) const;

  Dim rows_;
};

// Of a shared tensor that was made for `old_rows` rows at that place. Declines unless they are all the same.
Formula one_of_equal_rows(Formula shared, size_t axis, Dim outer, int64_t old_rows);

// A Reshape's target needs these to be exact.
Dim checked_quotient(Dim size, Dim divisor);

}  // namespace ofn
