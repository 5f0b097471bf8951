// Getting a value that holds given sizes, from the values and tensors that are in scope.
#pragma once

#include "rewrite/rewriter.h"

namespace ofn {

// Some axes of one tensor.
struct Reading {
  const Value* tensor = nullptr;
  size_t rank = 0;
  Ints axes;

  bool is_range() const {
    return std::ranges::adjacent_find(axes, [](int64_t a, int64_t b) { return b != a + 1; }) == axes.end();
  }
  bool is_whole() const { return is_range() && axes.size() == rank; }
};

// Where `elements` can all be read: in the tensor in which the first symbol among them first appears.
// Other expressions may be cheaper to compute than to read, so they are read only on request.
std::optional<Reading> plan_reading(const Rewriter& rewriter, const Shape& elements, bool any_expression = false);
bool needs_only_shape(Rewriter& rewriter, const Reading& reading, bool scalar);
const Value* emit_reading(Rewriter& rewriter, const Reading& reading, bool scalar);

// A run of a vector's elements, and how to get it: as a constant, as it exists, from a scalar, or by reading it.
struct Piece {
  Shape elements;
  const Value* existing = nullptr;
  std::optional<Reading> reading = {};
};

std::optional<std::vector<Piece>> plan_pieces(Rewriter& rewriter, const Shape& elements);
const Value* emit_pieces(Rewriter& rewriter, const std::vector<Piece>& pieces);

// A vector of int64. What is not at hand is read from the shapes or the elements of `tensors`, or worked out
// from them if the rule may add nodes. Failing that, it declines.
const Value* emit_sizes(Rewriter& rewriter, const Shape& sizes, const std::vector<const Value*>& tensors);
// A scalar.
const Value* emit_size(Rewriter& rewriter, Dim size);

}  // namespace ofn
