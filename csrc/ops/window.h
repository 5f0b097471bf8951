// The sliding window of a convolution or a pool.
#pragma once

#include "ops/op.h"

namespace ofn {

// Has one entry for each spatial axis.
struct Window {
  Ints strides, dilations, pads;
  std::string_view padding;

  Window(const Node& node, size_t axes);

  bool is_same() const { return padding == "SAME_UPPER" || padding == "SAME_LOWER"; }
  Dim padding_of(size_t axis) const { return Dim(pads[axis]) + pads[strides.size() + axis]; }
  Dim reach(size_t axis, Dim kernel) const { return (kernel - 1) * dilations[axis] + 1; }
  // How far the window can move.
  Dim room(size_t axis, Dim size, Dim kernel) const { return size + padding_of(axis) - reach(axis, kernel); }
  // Where the last window of a pool with ceil_mode starts, counted from the front of the input.
  Dim last_start(size_t axis, Dim room) const { return ceil_div(room, strides[axis]) * strides[axis] - pads[axis]; }

  // Unknown where runtimes differ.
  Dim positions(size_t axis, Dim size, Dim kernel, bool ceil_mode, bool is_pool) const;
};

}  // namespace ofn
