// Slice's arguments, for its rules and for the rewrites that merge slices.
#pragma once

#include "ops/op.h"

namespace ofn {

// As the node states it: not yet clamped.
struct AxisSlice {
  size_t axis;
  Dim start, end, step;
};

// Nothing where the rank or the axes are unknown.
std::optional<std::vector<AxisSlice>> slice_arguments(const Op& op);

struct SliceExtent {
  Dim first, count;
};
SliceExtent slice_extent(const AxisSlice& slice, Dim size);

// With a negative step, ONNX Runtime reads the largest integer as "to the front", and the specification as "nothing".
bool has_misread_end(const AxisSlice& slice);

}  // namespace ofn
